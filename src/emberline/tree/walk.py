"""Finds the way around the nodes of a FrozenTree. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import I32s, i32, i64
from cython.cimports.emberline.tree.structs import ConstNodes

from emberline.model.columns import Int32s, Records


def find_child(tree: Records, parent: i32, function: i32) -> int:
    """The child of `parent` that calls this function, or -1."""
    nodes: ConstNodes = tree
    child: i32 = parent + 1
    while child < parent + nodes[parent].subtree_size:
        if nodes[child].function == function:
            return child
        child += nodes[child].subtree_size
    return -1


def frame_count(tree: Records) -> int:
    """The depths of all stacks, added up."""
    nodes: ConstNodes = tree
    count: i64 = 0
    node: i32
    with cython.nogil:
        for node in range(1, nodes.shape[0] - 1):
            count += nodes[node + nodes[node].subtree_size].first_stack - nodes[node].first_stack
    return count


def parents_of(tree: Records) -> Int32s:
    """The parent of each node of a FrozenTree; the root's is -1."""
    nodes: ConstNodes = tree
    parents: I32s = np.empty(nodes.shape[0] - 1, np.int32)
    node: i32
    with cython.nogil:
        parents[0] = -1
        for node in range(1, parents.shape[0]):
            parent: i32 = node - 1
            while parent + nodes[parent].subtree_size <= node:
                parent = parents[parent]
            parents[node] = parent
    return np.asarray(parents)
