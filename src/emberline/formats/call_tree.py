"""Stacks from a tree in which each node knows its parent. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI64s, I32s, I64s, i64

from emberline.model.columns import Int64s, backing
from emberline.model.errors import InputError
from emberline.model.limits import Limits
from emberline.model.profile import Stacks


def stacks_of_nodes(parents: Int64s, frames: Int64s, wanted: Int64s, limits: Limits) -> Stacks:
    """The path to each wanted node. A root's parent is -1, and so is the node of an empty path."""
    parent: ConstI64s = parents
    frame: ConstI64s = frames
    nodes: ConstI64s = wanted
    offsets: I64s = np.zeros(len(wanted) + 1, np.int64)
    deepest: i64 = min(len(parents), limits.max_stack_depth)
    most: i64 = limits.max_inflated_bytes // 4
    depth: i64 = 0
    index: i64
    with cython.nogil:
        for index in range(nodes.shape[0]):
            node: i64 = nodes[index]
            depth = 0
            while node >= 0 and depth <= deepest:
                node = parent[node]
                depth += 1
            offsets[index + 1] = offsets[index] + depth
            if depth > deepest or offsets[index + 1] > most:
                break
    if depth > len(parents):
        raise InputError("a node is its own ancestor")
    total = int(backing(offsets).max())
    limits.check("max_stack_depth", depth, "frames in a stack")
    limits.check("max_inflated_bytes", 4 * total, "bytes of stacks")

    calls: I32s = np.empty(total, np.int32)
    position: i64
    with cython.nogil:
        for index in range(nodes.shape[0]):
            node = nodes[index]
            for position in range(offsets[index + 1] - 1, offsets[index] - 1, -1):
                calls[position] = frame[node]
                node = parent[node]
    return Stacks(backing(calls), backing(offsets))
