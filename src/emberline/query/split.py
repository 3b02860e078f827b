"""An exact flame graph of more trees than fit in memory together.

The trees are taken in G groups, three times over:

1. The best K nodes of each group, added up, give a lower bound t on the K-th weight of the whole.
2. A node that weighs t in the whole weighs t / G in some group. Those nodes are the *guide*.
3. Every group gives its exact sums for the guide's nodes, among which the best K must be.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from emberline.model.columns import INT64_MAX, Int64s
from emberline.model.errors import LimitError
from emberline.query.selection import Part, Selection
from emberline.tree.flame import REMAINDER, FlameGraph
from emberline.tree.freeze import number_stacks, order_depth_first
from emberline.tree.frozen import FrozenTree, WeightedTree
from emberline.tree.layout import lay_out_tree
from emberline.tree.merge import merge_nodes
from emberline.tree.names import merge_names, sorted_order, take
from emberline.tree.records import CALL
from emberline.tree.resolve import Side, View, from_root, resolve
from emberline.tree.weigh import StackSums

Group = Callable[[], Side]


def resolve_in_groups(
    selections: Sequence[Selection], view: View, group_bytes: int, most_nodes: int
) -> FlameGraph:
    """What `resolve` would give. No value may be negative."""
    groups = [list(_groups(selection, group_bytes)) for selection in selections]
    divisors = [selection.divisor for selection in selections]
    if view.skip:
        best = replace(view, max_nodes=view.skip, skip=0, max_depth=1)
        skipped = resolve_in_groups(selections, best, group_bytes, most_nodes).names.tolist()
        view = replace(view, skip=0, without=skipped)

    def checked(graph: FlameGraph) -> FlameGraph:
        if np.count_nonzero(graph.name >= 0) >= most_nodes:
            raise LimitError("this flame graph needs more than --memory; ask for fewer nodes")
        return graph

    def found_in(group: Group, limit: int | None, least: int = 1) -> FlameGraph:
        bounded = replace(view, max_nodes=min(limit or most_nodes, most_nodes), least=least)
        return checked(resolve([group()], bounded))

    partial = [[_as_tree(found_in(group, view.max_nodes)) for group in side] for side in groups]
    bounds = resolve(list(map(Side, partial, divisors)), View(view.max_nodes))
    weights = bounds.weight[bounds.name >= 0]
    threshold = int(weights.min()) if len(weights) == view.max_nodes else 1

    guide = _union([])
    for side, divisor in zip(groups, divisors, strict=True):
        least = (threshold - 1) * divisor + 1 if len(set(divisors)) > 1 else threshold
        for group in side:
            heavy = found_in(group, None, -(-least // len(side))).under(view.path)
            guide = _union([guide.tree, _as_tree(heavy).tree])

    # The guide is one side of a diff. Dividing the other by INT64_MAX leaves it a weight of at
    # most 1, so `least=2` shows just the guide's nodes, and in the same order for every group.
    guided = replace(view, max_nodes=None, least=2, divide=False)
    pointer = Side([guide], start=from_root)
    shape = checked(resolve([Side([], INT64_MAX), pointer], guided))
    real = shape.name != REMAINDER
    sums = np.zeros((2, len(groups), np.count_nonzero(real)), np.int64)
    for number, side in enumerate(groups):
        for group in side:
            graph = resolve([replace(group(), divisor=INT64_MAX), pointer], guided)
            sums[:, number] += np.stack([graph.total[0], graph.own[0]])[:, graph.name != REMAINDER]
    calls, order = _calls(shape)
    names = take(shape.names, order)
    return lay_out_tree(
        calls["parent"], calls["frame"], sums[0], sums[1], names, view.max_nodes, divisors
    )


def _groups(selection: Selection, group_bytes: int) -> Iterator[Group]:
    def group_of(parts: Sequence[Part]) -> Group:
        selection.cancel.check()
        return lambda: Side([part.weigh() for part in parts])

    start = size = 0
    for end, part in enumerate(selection.parts):
        if end > start and size + part.nbytes > group_bytes:
            yield group_of(selection.parts[start:end])
            start, size = end, 0
        size += part.nbytes
    yield group_of(selection.parts[start:])


def _calls(graph: FlameGraph) -> tuple[np.ndarray, np.ndarray]:
    """The nodes but for remainders, with their names' ranks as frames; and the names' order."""
    real = graph.name != REMAINDER
    order = sorted_order(graph.names)
    calls = np.full(np.count_nonzero(real), -1, CALL)
    calls["parent"][1:] = (np.cumsum(real) - 1)[graph.parent[real][1:]]
    calls["frame"][1:] = np.argsort(order)[graph.name[real][1:]]
    return calls, order


def _as_tree(graph: FlameGraph) -> WeightedTree:
    """A graph of one side, with each remainder added to its parent's own value."""
    calls, order = _calls(graph)
    nodes, ids = order_depth_first(calls, np.arange(len(order), dtype=np.int32))
    own, is_rest = graph.own[0].copy(), graph.name == REMAINDER
    own[graph.parent[is_rest]] += own[is_rest]
    return _weighted(FrozenTree(take(graph.names, order), nodes), ids, own[~is_rest])


def _union(trees: Sequence[FrozenTree]) -> WeightedTree:
    """Every node of the trees, each with the value 2."""
    names, functions = merge_names([tree.names for tree in trees])
    tree = FrozenTree(names, merge_nodes(trees, functions)[0])
    return _weighted(tree, np.arange(len(tree), dtype=np.int32), np.full(len(tree), 2))


def _weighted(tree: FrozenTree, nodes: np.ndarray, values: Int64s) -> WeightedTree:
    stacks, _ = number_stacks(tree.nodes, nodes, np.zeros_like(nodes))
    sums = StackSums(len(stacks))
    sums.add(stacks, values)
    prefix_sums = sums.into_prefix_sums()
    return WeightedTree(tree, prefix_sums, prefix_sums)
