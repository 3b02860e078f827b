"""Brings into the CPU's cache what expanding a batch of nodes will read. Compiled.

Each child is found from the one before, so one node's cache misses come one after another. Those
of many nodes overlap if they take their steps in turn. No answer depends on any of this.
"""

import cython
import numpy as np
from cython.cimports.emberline.model.native import U64s, i32, i64, prefetch
from cython.cimports.emberline.tree.cursors import SCOUTS, Cursor, Scout, Source
from cython.cimports.emberline.tree.structs import NodePointer

from emberline.model.columns import backing

_MOST_CHILDREN = cython.declare(i32, 12)


@cython.final
@cython.cclass
class Lookahead:
    def __init__(self) -> None:
        storage: U64s = np.empty(SCOUTS * cython.sizeof(Scout) // 8, np.uint64)
        self.storage = backing(storage)
        self.scouts = cython.cast(cython.pointer[Scout], cython.address(storage[0]))
        self.count = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add(
        self,
        sources: cython.pointer[cython.const[Source]],
        cursors: cython.pointer[cython.const[Cursor]],
        count: i64,
    ) -> cython.bint:
        """Whether the batch has room for as many more."""
        position: i64
        for position in range(min(count, SCOUTS - self.count)):
            scout: cython.pointer[Scout] = self.scouts + self.count
            scout.source = sources + cursors[position].source
            scout.node = scout.source.nodes + cursors[position].node
            prefetch(scout.node)
            prefetch(cython.address(scout.node[2].first_stack))
            self.count += scout.source.parents == cython.NULL
        return self.count + count <= SCOUTS

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fetch(self) -> cython.void:
        """For all that was added since the last call."""
        scout: Scout
        number: i32
        active: i32 = 0
        for number in range(self.count):
            scout = self.scouts[number]
            scout.end = scout.node + scout.node.subtree_size
            if scout.node.subtree_size > 1:
                if scout.node[2].first_stack != scout.node.first_stack:  # own values
                    prefetch(scout.source.magnitudes + scout.node.first_stack)
                scout.node += 1
                self.scouts[active] = scout
                active += _step(self.scouts + active)
        self.count = 0
        _: i32
        for _ in range(_MOST_CHILDREN):
            still: i32 = 0
            for number in range(active):
                scout = self.scouts[number]
                prefetch(scout.source.magnitudes + scout.node.first_stack)
                self.scouts[still] = scout
                still += _step(self.scouts + still)
            active = still


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _step(scout: cython.pointer[Scout]) -> cython.bint:
    """From one child to the next, if there is one."""
    node: NodePointer = scout.node
    prefetch(scout.source.functions + node.function)
    scout.node = node + node.subtree_size
    has_next: cython.bint = node + node.subtree_size != scout.end
    node += node.subtree_size * has_next
    prefetch(node)
    prefetch(cython.address(node[1].first_stack))
    return has_next
