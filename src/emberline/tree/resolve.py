"""Exact flame graphs of many weighted trees together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from emberline.model.columns import Int32s, Records, Strings
from emberline.tree import names as sorted_names
from emberline.tree.children import Children
from emberline.tree.cutoff import Cutoff
from emberline.tree.descent import Descent
from emberline.tree.flame import FlameGraph
from emberline.tree.frozen import WeightedTree
from emberline.tree.layout import lay_out
from emberline.tree.records import CURSOR
from emberline.tree.tabulate import outermost_calls
from emberline.tree.walk import parents_of

_MOST = (1 << 31) - 1

# Where a walk of one tree starts: its cursors, and the tree's parents if it goes towards callers.
Start = Callable[[WeightedTree], tuple[Records, Int32s | None]]


def from_root(weighted: WeightedTree) -> tuple[Records, None]:
    """The ordinary flame graph."""
    return np.array([(weighted.total, weighted.magnitudes[-1], 0, 0, 0)], CURSOR), None


def from_leaves(weighted: WeightedTree) -> tuple[Records, Int32s]:
    """The inverted one: the functions that were running, and under each its callers."""
    tree = weighted.tree
    has_samples = np.diff(weighted.magnitudes.take(tree.nodes["first_stack"])) != 0
    nodes = np.flatnonzero(has_samples).astype(np.int32)
    return _cursors(weighted, nodes, nodes + 1), parents_of(tree.nodes)


def from_function(name: str, *, to_callers: bool) -> Start:
    """One function's callees or callers. In a recursive stack its outermost call counts."""
    return partial(_from_function, name, to_callers)


def _from_function(
    name: str, to_callers: bool, weighted: WeightedTree
) -> tuple[Records, Int32s | None]:
    tree = weighted.tree
    function = sorted_names.find(tree.names, name)
    if function < 0:
        return np.empty(0, CURSOR), None
    calls = outermost_calls(weighted, np.arange(len(tree.names)) == function)
    cursors = _cursors(weighted, calls, calls + tree.nodes["subtree_size"][calls])
    if not to_callers:
        return cursors, None
    parents = parents_of(tree.nodes)
    cursors["node"] = parents[calls]
    return cursors, parents


@dataclass(frozen=True)
class Side:
    """Trees to add up, and what to divide the sums by."""

    trees: Sequence[WeightedTree]
    divisor: int = 1
    start: Start | None = None  # in place of the view's


@dataclass(frozen=True)
class View:
    """Which nodes to show: the best `max_nodes` under `path`, besides the root and remainders.

    Nodes rank by weight, then depth, then path of names, so the answer does not depend on how
    samples are split among trees.
    """

    max_nodes: int | None
    path: Sequence[str] = ()
    start: Start = from_root
    # Either opens a remainder: the root loses its own value, and its best children or these.
    skip: int = 0
    without: Sequence[str] | None = None
    least: int = 1  # no lighter node is shown
    max_depth: int = _MOST - 1
    divide: bool = True  # if not, divisors only rank


def resolve(sides: Sequence[Side], view: View) -> FlameGraph:
    names, functions = sorted_names.merge_names(
        [weighted.tree.names for side in sides for weighted in side.trees]
    )
    limit = min(view.max_nodes or _MOST, _MOST)
    cutoff = Cutoff(limit, view.least)
    found = _descent(sides, view, names, functions).run(cutoff, view.max_depth)
    if cutoff.dropped_ties_at(found.cut):
        cut = found.cut
        del found
        found = _descent(sides, view, names, functions).run_to(limit, cut, view.max_depth)
    return lay_out(*found, names, [side.divisor if view.divide else 1 for side in sides])


def _descent(
    sides: Sequence[Side], view: View, names: Strings, functions: Sequence[Int32s]
) -> Descent:
    """One that stands at the view's root."""
    sources = [(side, tree) for side in range(len(sides)) for tree in sides[side].trees]
    children = Children(len(sources), len(names), [side.divisor for side in sides])
    cursors = [np.empty(0, CURSOR)]
    for number, (side, weighted) in enumerate(sources):
        own_cursors, parents = (sides[side].start or view.start)(weighted)
        own_cursors["source"] = number
        cursors.append(own_cursors)
        children.add_source(weighted, functions[number], side, parents)
    descent = Descent(children)
    descent.start(np.concatenate([part.view(np.uint8) for part in cursors]).view(CURSOR))
    del cursors
    for name in view.path:
        descent.enter(sorted_names.find(names, name))
    if view.skip or view.without is not None:
        unwanted = [sorted_names.find(names, name) for name in view.without or ()]
        descent.leave_out(view.skip, np.array(unwanted, np.int32))
    return descent


def _cursors(weighted: WeightedTree, nodes: Int32s, ends: Int32s) -> Records:
    """A cursor on each node, with the value of the nodes from it up to its end."""
    first_stack = weighted.tree.nodes["first_stack"]
    low, high = first_stack[nodes], first_stack[ends]
    cursors = np.empty(len(nodes), CURSOR)
    cursors["node"] = nodes
    cursors["value"] = weighted.values[high] - weighted.values[low]
    cursors["before"] = weighted.magnitudes[low]
    cursors["magnitude"] = weighted.magnitudes[high] - cursors["before"]
    return cursors
