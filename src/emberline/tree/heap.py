"""A binary heap whose first entry is the heaviest, and among equals the shallowest. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import i32, i64
from cython.cimports.emberline.tree.cursors import HeapEntry

from emberline.model.columns import grown
from emberline.tree.records import HEAP_ENTRY


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _precedes(a: HeapEntry, b: HeapEntry) -> cython.bint:
    return (a.weight > b.weight) | ((a.weight == b.weight) & (a.depth < b.depth))


@cython.final
@cython.cclass
class Heap:
    def __init__(self) -> None:
        self.entries = np.empty(1024, HEAP_ENTRY)
        self.size = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def push(self, weight: i64, depth: i32, candidate: i32) -> i32:
        if self.size == self.entries.shape[0]:
            with cython.gil:
                self.entries = grown(self.entries)
        entry: HeapEntry = HeapEntry(weight=weight, depth=depth, candidate=candidate)
        at: i64 = self.size
        self.size += 1
        while at > 0 and _precedes(entry, self.entries[(at - 1) // 2]):
            self.entries[at] = self.entries[(at - 1) // 2]
            at = (at - 1) // 2
        self.entries[at] = entry
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pop(self) -> HeapEntry:
        first: HeapEntry = self.entries[0]
        self.size -= 1
        last: HeapEntry = self.entries[self.size]
        # The hole sinks to the bottom without a branch to mispredict; `last` then rises into it.
        at: i64 = 0
        while 2 * at + 1 < self.size:
            child: i64 = 2 * at + 1
            child += _precedes(self.entries[child + 1], self.entries[child])
            self.entries[at] = self.entries[child]
            at = child
        while at > 0 and _precedes(last, self.entries[(at - 1) // 2]):
            self.entries[at] = self.entries[(at - 1) // 2]
            at = (at - 1) // 2
        self.entries[at] = last
        return first
