"""Baseline for inserting: find each child by walking a first-child, next-sibling list."""

import cython
import numpy as np
from cython.cimports.benchmarks.compiled.records import ListNodes
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, i32, i64

from emberline.model.columns import Int32s, Records, backing, grown
from emberline.model.profile import Stacks
from emberline.tree.records import CALL

_NODE = np.dtype([(name, np.int32) for name in ("parent", "frame", "first_child", "next_sibling")])


@cython.final
@cython.cclass
class SiblingScanTree:
    listed: ListNodes
    count: i32

    def __init__(self) -> None:
        self.listed = np.zeros(256, _NODE)
        self.count = 1

    def nodes(self) -> Records:
        return backing(self.listed)[["parent", "frame"]][: self.count].astype(CALL)

    def insert(self, stacks: Stacks) -> Int32s:
        frames: ConstI32s = stacks.frames
        offsets: ConstI64s = stacks.offsets
        leaves: I32s = np.zeros(len(stacks), np.int32)
        nodes: ListNodes = self.listed
        count: i32 = self.count
        stack: i64
        position: i64
        with cython.nogil:
            for stack in range(leaves.shape[0]):
                if count + offsets[stack + 1] - offsets[stack] > nodes.shape[0]:
                    with cython.gil:
                        nodes = grown(nodes, count + offsets[stack + 1] - offsets[stack])
                node: i32 = 0
                for position in range(offsets[stack], offsets[stack + 1]):
                    last: i32 = 0
                    child: i32 = nodes[node].first_child
                    while child != 0 and nodes[child].frame != frames[position]:
                        last = child
                        child = nodes[child].next_sibling
                    if child == 0:
                        child = count
                        count += 1
                        nodes[child].parent = node
                        nodes[child].frame = frames[position]
                        nodes[child].first_child = nodes[child].next_sibling = 0
                        if last == 0:
                            nodes[node].first_child = child
                        else:
                            nodes[last].next_sibling = child
                    node = child
                leaves[stack] = node
        self.listed, self.count = nodes, count
        return np.asarray(leaves)
