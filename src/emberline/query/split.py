"""An exact flame graph of trees that are not in one memory together: too many, or on workers.

The trees are taken in groups, in three rounds:

1. The best nodes of each group, added up, give a lower bound t on the K-th weight of the whole.
2. Each group gets a share of t. A node that weighs t in the whole reaches its share in some group,
   so those that do are the *guide*. A group that listed them all in round 1 is not asked again.
3. Every group gives its exact sums for the guide's nodes, among which the best K must be. A
   guide that is too large is taken in pieces, each together with the best K of those before it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from emberline.model.columns import INT64_MAX, Int64s
from emberline.model.errors import LimitError
from emberline.query.groups import Group, in_groups, run_round
from emberline.query.selection import Selection
from emberline.tree.flame import REMAINDER, FlameGraph
from emberline.tree.freeze import number_stacks, order_depth_first
from emberline.tree.frozen import FrozenTree, WeightedTree
from emberline.tree.layout import lay_out_tree
from emberline.tree.merge import merge_nodes
from emberline.tree.names import merge_names, sorted_order, take
from emberline.tree.records import CALL
from emberline.tree.resolve import Side, View, from_root, resolve
from emberline.tree.weigh import StackSums

BYTES_A_NODE = 400  # of a flame graph: its candidates, cursors and columns


class _Best(NamedTuple):
    """A group's best nodes, with the view's path above them."""

    tree: WeightedTree
    weight: int  # of all that the view has in the group
    cut: int  # no node that is left out weighs more


class Rounds:
    """Resolves as `resolve` would. No value may be negative."""

    def __init__(self, selections: Sequence[Selection], factor: int, *, remote: bool) -> None:
        """A descent needs `factor` times the size of its trees."""
        most = selections[0].room.most
        self._sides = [in_groups(one, most // 3 // factor, remote=remote) for one in selections]
        self._groups = [group for side in self._sides for group in side]
        self._divisors = [selection.divisor for selection in selections]
        self._most_nodes = most // 4 // BYTES_A_NODE
        self._run = partial(run_round, selections[0], factor=factor, extra_bytes=most // 4)
        here = (group.nbytes for group in self._groups if not group.is_remote)
        self.nbytes = (factor + 1) * max(here, default=0) + most // 4  # what to hold meanwhile

    def resolve(self, view: View) -> FlameGraph:
        if len(self._sides) == len(self._groups) == 1 and view.max_nodes:
            step = partial(_resolve_whole, view, self._divisors[0])
            return self._run([(self._groups[0], step)], is_last=True)[0]
        if view.skip:
            best = replace(view, max_nodes=view.skip, skip=0, max_depth=1)
            view = replace(view, skip=0, without=self.resolve(best).names.tolist())
        pending = self._guides(view)
        while True:
            count = len(pending) if sum(map(len, pending)) < self._most_nodes else 2
            guide, pending = _union(pending[:count]), pending[count:]
            while pending and len(guide.tree) + len(pending[0]) < self._most_nodes:
                guide = _union([guide.tree, pending.pop(0)])
            graph = self._best_among(guide, view, is_last=not pending)
            if not pending:
                return graph
            pending.insert(0, _as_tree(graph.under(view.path)).tree)

    def _best_among(self, guide: WeightedTree, view: View, *, is_last: bool) -> FlameGraph:
        # The guide is one side of a diff. Dividing the other by INT64_MAX leaves it a weight of at
        # most 1, so `least=2` shows just the guide's nodes, and in the same order for every group.
        guided = replace(view, max_nodes=None, least=2, divide=False)
        shape = _checked(_guided(guided, guide, []), self._most_nodes)
        steps = [(group, partial(_sums, guided, guide)) for group in self._groups]
        found = iter(self._run(steps, is_last=is_last))
        calls, order = _calls(shape)
        sums = np.zeros((2, len(self._sides), len(calls)), np.int64)
        for number, side in enumerate(self._sides):
            for _ in side:
                sums[:, number] += next(found)
        names = take(shape.names, order)
        return lay_out_tree(
            calls["parent"], calls["frame"], sums[0], sums[1], names, view.max_nodes, self._divisors
        )

    def _guides(self, view: View) -> list[FrozenTree]:
        # With a few more than K, alike groups reach below their shares, and need no second round.
        limit = view.max_nodes and 5 * view.max_nodes // 4
        first = self._best(dict.fromkeys(self._groups, 1), view, limit)
        sides = [[first[group].tree for group in side] for side in self._sides]
        bounds = resolve(list(map(Side, sides, self._divisors)), View(view.max_nodes, view.path))
        weights = bounds.weight[bounds.name >= 0]
        threshold = int(weights.min()) if len(weights) == view.max_nodes else 1

        shares = {}
        for side, divisor in zip(self._sides, self._divisors, strict=True):
            below = (threshold - 1) * (divisor if len(set(self._divisors)) > 1 else 1)
            whole = max(sum(first[group].weight for group in side), 1)
            for group in side:
                share = min(below * first[group].weight // whole + 1, INT64_MAX)
                if first[group].cut >= share:
                    shares[group] = share
        found = first | self._best(shares, view, None)
        return [best.tree.tree for best in found.values()]

    def _best(self, least: dict[Group, int], view: View, limit: int | None) -> dict[Group, _Best]:
        view = replace(view, max_nodes=min(limit or self._most_nodes, self._most_nodes))
        steps = [
            (group, partial(_best, replace(view, least=weight), self._most_nodes))
            for group, weight in least.items()
        ]
        return dict(zip(least, self._run(steps), strict=True))


def _resolve_whole(view: View, divisor: int, trees: Sequence[WeightedTree]) -> FlameGraph:
    return resolve([Side(trees, divisor)], view)


def _best(view: View, most_nodes: int, trees: Sequence[WeightedTree]) -> _Best:
    graph = _checked(resolve([Side(trees)], view), most_nodes)
    weights = graph.weight[graph.name >= 0]
    cut = int(weights.min()) if len(weights) == view.max_nodes else 0
    return _Best(_as_tree(graph.under(view.path)), int(graph.weight[0]), cut)


def _guided(view: View, guide: WeightedTree, trees: Sequence[WeightedTree]) -> FlameGraph:
    return resolve([Side(trees, INT64_MAX), Side([guide], start=from_root)], view)


def _sums(view: View, guide: WeightedTree, trees: Sequence[WeightedTree]) -> Int64s:
    graph = _guided(view, guide, trees)
    return np.stack([graph.total[0], graph.own[0]])[:, graph.name != REMAINDER]


def _checked(graph: FlameGraph, most_nodes: int) -> FlameGraph:
    if np.count_nonzero(graph.name >= 0) >= most_nodes:
        raise LimitError("this flame graph needs more than --memory; ask for fewer nodes")
    return graph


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
