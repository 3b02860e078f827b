"""Lays the nodes that a descent found out in levels. Compiled."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import (
    ConstI32s,
    ConstI64s,
    I32s,
    I64s,
    i32,
    i64,
    prefetch,
)
from cython.cimports.emberline.tree.cursors import Candidate, Candidates, I64Rows

from emberline.model.columns import Int32s, Int64s, Records, Strings, offsets_of
from emberline.tree.flame import REMAINDER, FlameGraph
from emberline.tree.names import take
from emberline.tree.records import CANDIDATE


def lay_out(
    found: Records,
    root: i32,
    cut: tuple[int, int, int],
    count: i64,
    names: Strings,
    divisors: Sequence[int],
) -> FlameGraph:
    """The first four are a descent's `Found`. Values are divided by their side's divisor."""
    candidates: Candidates = found
    first: cython.pointer[Candidate] = cython.address(candidates[0])
    cut_weight: i64 = cut[0]
    cut_depth: i64 = cut[1]
    ties: i64 = cut[2]
    divisor: ConstI64s = np.array(divisors, np.int64)
    sides: i32 = len(divisors)
    most: i64 = 2 * count + 2  # every node and the root may have a remainder
    candidate_of: I32s = np.empty(most, np.int32)
    parent: I32s = np.empty(most, np.int32)
    name: I32s = np.empty(most, np.int32)
    weight: I64s = np.empty(most, np.int64)
    left: I64Rows = np.empty((sides, most), np.int64)
    total: I64Rows = np.empty((sides, most), np.int64)
    own: I64Rows = np.empty((sides, most), np.int64)
    level_starts: I64s = np.empty(count + 3, np.int64)
    name_of: I32s = np.zeros(len(names), np.int32)  # by function: its index in the graph, plus 1
    used: I32s = np.empty(min(len(names), count), np.int32)
    remainder: i32 = REMAINDER
    edge: I64s = np.empty(2, np.int64)
    rest: I64s = np.empty(2, np.int64)

    name_count: i32 = 0
    levels: i64 = 1
    size: i64 = 1
    node: i64 = 0
    side: i32
    number: i32
    with cython.nogil:
        candidate_of[0], parent[0], name[0], weight[0] = root, -1, -1, candidates[root].weight
        level_starts[0], level_starts[1] = 0, 1
        for side in range(sides):
            left[side, 0] = 0
            total[side, 0] = _divide(candidates[root].total[side], divisor[side])
            own[side, 0] = _divide(candidates[root].own[side], divisor[side])
        # Level by level, and children by name: within a level that is the order of paths.
        while node < size:
            if node == level_starts[levels]:
                levels += 1
                level_starts[levels] = size
            if candidate_of[node] < 0:
                node += 1
                continue
            above: cython.pointer[Candidate] = cython.address(candidates[candidate_of[node]])
            for side in range(sides):
                edge[side] = left[side, node] + own[side, node]
                rest[side] = above.total[side] - above.own[side]
            for number in range(above.first_child, above.first_child + above.children):
                child: cython.pointer[Candidate] = cython.address(candidates[number])
                if child.weight < cut_weight or (child.weight == cut_weight and levels > cut_depth):
                    continue
                if child.weight == cut_weight and levels == cut_depth:
                    if ties == 0:
                        continue
                    ties -= 1
                if name_of[child.function] == 0:
                    used[name_count] = child.function
                    name_count += 1
                    name_of[child.function] = name_count
                candidate_of[size], parent[size], weight[size] = number, node, child.weight
                name[size] = name_of[child.function] - 1
                below: cython.pointer[Candidate] = first + child.first_child
                prefetch(below)
                prefetch(cython.address(below.children))
                prefetch(cython.address(below[1].children))
                for side in range(sides):
                    left[side, size] = edge[side]
                    total[side, size] = _divide(child.total[side], divisor[side])
                    own[side, size] = _divide(child.own[side], divisor[side])
                    edge[side] += total[side, size]
                    rest[side] -= child.total[side]
                size += 1
            if rest[0] != 0 or rest[sides - 1] != 0:
                candidate_of[size], parent[size], name[size] = -1, node, remainder
                weight[size] = max(rest[0], -rest[0], rest[sides - 1], -rest[sides - 1])
                for side in range(sides):
                    left[side, size] = edge[side]
                    total[side, size] = own[side, size] = _divide(rest[side], divisor[side])
                size += 1
            node += 1
    return FlameGraph(
        names=take(names, np.asarray(used)[:name_count]),
        level_starts=np.asarray(level_starts)[: levels + 1].copy(),
        parent=np.asarray(parent)[:size],
        name=np.asarray(name)[:size],
        weight=np.asarray(weight)[:size],
        left=np.asarray(left)[:, :size],
        total=np.asarray(total)[:, :size],
        own=np.asarray(own)[:, :size],
    )


def lay_out_tree(
    parents: Int32s,
    functions: Int32s,
    totals: Int64s,
    owns: Int64s,
    names: Strings,
    limit: int | None,
    divisors: Sequence[int],
) -> FlameGraph:
    """The flame graph of nodes whose exact sums, [side, node] and none negative, are known.

    Node 0 is the root and a parent precedes its children. The best `limit` must be among them.
    """
    parent: ConstI32s = np.ascontiguousarray(parents)
    depths = np.zeros(len(parents), np.int32)
    depth: I32s = depths
    node: i64
    for node in range(1, parent.shape[0]):
        depth[node] = depth[parent[node]] + 1
    order = np.append(0, 1 + np.argsort(parents[1:].astype(np.int64) << 32 | functions[1:]))
    children = np.bincount(parents[1:], minlength=len(parents))
    weights = _ranking_weights(totals, divisors)
    found = np.zeros(len(parents), CANDIDATE)
    found["total"][:, : len(totals)] = totals.take(order, axis=1).T
    found["own"][:, : len(owns)] = owns.take(order, axis=1).T
    found["weight"], found["function"] = weights[order], functions[order]
    found["children"], found["first_child"] = children[order], 1 + offsets_of(children)[order]
    count = min(int(np.count_nonzero(weights[1:])), limit or len(parents))
    if count == 0:
        return lay_out(found, 0, (1, 0, 0), 0, names, divisors)
    least = np.partition(weights[1:], len(parents) - 1 - count)[len(parents) - 1 - count]
    tied = np.sort(depths[1:][weights[1:] == least])[
        : count - np.count_nonzero(weights[1:] > least)
    ]
    deepest = tied.max()
    return lay_out(
        found, 0, (least, deepest, int(np.count_nonzero(tied == deepest))), count, names, divisors
    )


def _ranking_weights(totals: Int64s, divisors: Sequence[int]) -> Int64s:
    """As a descent ranks nodes: by the larger side, once both are on one scale."""
    if len(set(divisors)) > 1:
        totals = -(-totals // np.array(divisors)[:, None])
    return totals.max(0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _divide(value: i64, divisor: i64) -> i64:
    """Rounds down, so that the parts of an average never outgrow the whole."""
    return value if divisor == 1 else value // divisor
