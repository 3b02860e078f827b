"""Whole-tree sums by function, in which recursion counts once. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI64s, ConstU8s, I32s, I64s, i32, i64
from cython.cimports.emberline.tree.structs import ConstNodes

from emberline.model.columns import Bools, Int32s, Int64s
from emberline.tree.frozen import WeightedTree


def function_sums(weighted: WeightedTree) -> tuple[Int64s, Int64s]:
    """Self and total for each of the tree's names."""
    nodes: ConstNodes = weighted.tree.nodes
    values: ConstI64s = weighted.values
    own: I64s = np.zeros(len(weighted.tree.names), np.int64)
    total: I64s = np.zeros(len(weighted.tree.names), np.int64)
    # A node before counted_until[f] lies under a call of f that is already in f's total.
    counted_until: I32s = np.zeros(len(weighted.tree.names), np.int32)
    node: i32
    with cython.nogil:
        for node in range(1, nodes.shape[0] - 1):
            function: i32 = nodes[node].function
            before: i64 = values[nodes[node].first_stack]
            own[function] += values[nodes[node + 1].first_stack] - before
            if node >= counted_until[function]:
                end: i32 = node + nodes[node].subtree_size
                total[function] += values[nodes[end].first_stack] - before
                counted_until[function] = end
    return np.asarray(own), np.asarray(total)


def outermost_calls(weighted: WeightedTree, functions: Bools) -> Int32s:
    """The nodes with samples that call a marked function and lie under no other such node."""
    nodes: ConstNodes = weighted.tree.nodes
    marked: ConstU8s = functions.view(np.uint8)
    magnitudes: ConstI64s = weighted.magnitudes
    found: I32s = np.empty(weighted.tree.stack_count, np.int32)
    count: i64 = 0
    node: i32 = 1
    with cython.nogil:
        while node < nodes.shape[0] - 1:
            if marked[nodes[node].function]:
                end: i32 = node + nodes[node].subtree_size
                if magnitudes[nodes[end].first_stack] != magnitudes[nodes[node].first_stack]:
                    found[count] = node
                    count += 1
                node = end
            else:
                node += 1
    return np.asarray(found)[:count]
