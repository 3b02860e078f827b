"""Baseline for resolving: visit every node of a parent-pointer tree."""

from collections.abc import Sequence

import numpy as np
from cython.cimports.benchmarks.compiled.records import ValuedNodes
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, I64s, i32, i64
from cython.cimports.emberline.tree.structs import ConstCalls

from emberline.model.columns import Int32s, Int64s, Records

_NODE = np.dtype([("parent", np.int32), ("frame", np.int32), ("total", np.int64)])


def heaviest_nodes(
    tree: Records, profiles: Sequence[tuple[Int32s, Int64s]], limit: i64
) -> tuple[Records, Int64s]:
    """The nodes that reach the threshold (parent among them, frame, total), and each one's self."""
    calls: ConstCalls = tree
    count: i32 = calls.shape[0]
    copy = np.empty(count, _NODE)
    nodes: ValuedNodes = copy
    node: i32
    sample: i64
    for node in range(count):
        nodes[node].parent, nodes[node].frame = calls[node].parent, calls[node].frame
        nodes[node].total = 0

    for profile in profiles:
        leaves: ConstI32s = profile[0]
        values: ConstI64s = profile[1]
        for sample in range(leaves.shape[0]):
            nodes[leaves[sample]].total += values[sample]

    for node in range(count - 1, 0, -1):
        nodes[nodes[node].parent].total += nodes[node].total

    heap: I64s = np.zeros(min(limit, count), np.int64)  # the largest totals; the least is first
    for node in range(1, count):
        total: i64 = nodes[node].total
        if total > heap[0]:
            at: i64 = 0
            while 2 * at + 1 < heap.shape[0]:
                child: i64 = 2 * at + 1
                if child + 1 < heap.shape[0] and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= total:
                    break
                heap[at] = heap[child]
                at = child
            heap[at] = total
    threshold: i64 = max(heap[0], 1)

    # Mark every node, by moving those that remain to the front.
    place: I32s = np.empty(count, np.int32)
    own: I64s = np.empty(count, np.int64)
    place[0], own[0] = 0, nodes[0].total
    kept: i32 = 1
    for node in range(1, count):
        parent: i32 = place[nodes[node].parent]
        place[node] = -1
        if parent >= 0:
            own[parent] -= nodes[node].total
            if nodes[node].total >= threshold:
                place[node], own[kept] = kept, nodes[node].total
                nodes[kept] = nodes[node]
                nodes[kept].parent = parent
                kept += 1
    return copy[:kept], np.asarray(own)[:kept]
