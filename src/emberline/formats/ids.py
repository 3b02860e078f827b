"""Numbers a file's own 64-bit ids in the order first seen. Compiled."""

import secrets

import cython
import numpy as np
from cython.cimports.emberline.model.native import fold, i32, i64, u64

from emberline.model.columns import UInt64s, backing, grown

_SEED = secrets.randbits(64)


@cython.final
@cython.cclass
class IdTable:
    """Most files count their ids from 1. The first `dense` ids do, and need no look-up."""

    def __init__(self) -> None:
        self.ids = np.empty(64, np.uint64)
        self.slots = np.zeros(64, np.int32)  # a position plus 1; 0 in a free slot
        self.count = self.dense = 0
        self.seed = _SEED
        self.multiplier = 0x9E3779B97F4A7C15

    def __len__(self) -> int:
        return int(self.count)

    def clear(self) -> None:
        if self.count > self.dense:
            backing(self.slots).fill(0)
        self.count = self.dense = 0

    def keys(self) -> UInt64s:
        """A view of the ids, by position."""
        return backing(self.ids)[: self.count]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add(self, id: u64) -> i32:
        """The position of `id`, which is `count` as it was if the id is new."""
        if id - 1 < cython.cast(u64, self.dense):
            return id - 1
        if self.count == self.ids.shape[0]:
            with cython.gil:
                self.ids = grown(self.ids)
        if self.count == self.dense and cython.cast(i64, id) == self.dense + 1:
            self.dense += 1
        else:
            if self.count - self.dense >= self.slots.shape[0] // 2:
                with cython.gil:
                    self._grow_slots()
            slot: i64 = self._slot(id)
            if self.slots[slot] != 0:
                return self.slots[slot] - 1
            self.slots[slot] = self.count + 1
        self.ids[self.count] = id
        self.count += 1
        return self.count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=False)
    def find(self, id: u64) -> i32:
        """The position of `id`, or -1."""
        if id - 1 < cython.cast(u64, self.dense):
            return id - 1
        return self.slots[self._slot(id)] - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _slot(self, id: u64) -> i64:
        mask: u64 = self.slots.shape[0] - 1
        slot: u64 = fold(fold(id ^ self.seed, self.multiplier), self.multiplier) & mask
        while self.slots[slot] != 0 and self.ids[self.slots[slot] - 1] != id:
            slot = (slot + 1) & mask
        return slot

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _grow_slots(self) -> i32:
        self.slots = np.zeros(4 * self.slots.shape[0], np.int32)
        position: i64
        with cython.nogil:
            for position in range(self.dense, self.count):
                self.slots[self._slot(self.ids[position])] = position + 1
        return 0
