"""Numbers byte strings in the order first seen. Compiled; other kernels call `add` directly."""

import secrets

import cython
import numpy as np
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstI32s,
    ConstI64s,
    ConstU8s,
    HashSlot,
    HashSlots,
    I32s,
    hash_bytes,
    i32,
    i64,
    u32,
    u64,
)
from cython.cimports.libc.string import memcmp, memcpy

from emberline.model.columns import Int32s, Strings, backing, grown

HASH_SLOT = np.dtype([("tag", np.uint32), ("entry", np.int32)])
_SEED = secrets.randbits(64)


@cython.final
@cython.cclass
class Interner:
    """A set of byte strings with dense ids. Append-only until `clear`; for one thread at a time."""

    def __init__(self) -> None:
        self.data = np.empty(256, np.uint8)
        self.offsets = np.zeros(32, np.int64)
        self.slots = np.zeros(64, HASH_SLOT)
        self.count = 0
        self.seed = _SEED

    def __len__(self) -> int:
        return int(self.count)

    @property
    def nbytes(self) -> int:
        return int(self.data.shape[0] + 8 * (self.offsets.shape[0] + self.slots.shape[0]))

    def clear(self) -> None:
        """Forget every string and keep the memory. Earlier `strings()` are no longer valid."""
        backing(self.slots).view(np.uint8).fill(0)
        self.count = 0

    def strings(self) -> Strings:
        """A view of the strings so far, which later additions leave as it is."""
        data, offsets = backing(self.data), backing(self.offsets)
        return Strings(data[: self.offsets[self.count]], offsets[: self.count + 1])

    def intern(self, text: bytes) -> int:
        characters: cython.p_char = text
        return int(self.add(cython.cast(BytePointer, characters), len(text)))

    def intern_all(self, strings: Strings, wanted: Int32s | None = None) -> Int32s:
        """The id of each string, or of `strings[i]` for each i in `wanted`."""
        if wanted is None:
            wanted = np.arange(len(strings), dtype=np.int32)
        data: ConstU8s = strings.data if len(strings.data) else b"\0"
        offsets: ConstI64s = strings.offsets
        indices: ConstI32s = np.ascontiguousarray(wanted)
        result = np.empty(len(wanted), np.int32)
        ids: I32s = result
        known: I32s = np.full(len(strings), -1, np.int32)
        base: BytePointer = cython.address(data[0])
        position: i64
        with cython.nogil:
            for position in range(indices.shape[0]):
                index: i64 = indices[position]
                if known[index] < 0:
                    start: i64 = offsets[index]
                    known[index] = self.add(base + start, offsets[index + 1] - start)
                ids[position] = known[index]
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add(self, text: BytePointer, size: i64) -> i32:
        # A slot's entry is an id plus 1, and its tag alone decides where it belongs.
        tag: u32 = hash_bytes(text, size, self.seed) >> 32
        mask: u64 = self.slots.shape[0] - 1
        slot: u64 = tag & mask
        while self.slots[slot].entry != 0:
            if self.slots[slot].tag == tag:
                found: i32 = self.slots[slot].entry - 1
                start: i64 = self.offsets[found]
                if (
                    self.offsets[found + 1] - start == size
                    and memcmp(cython.address(self.data[start]), text, size) == 0
                ):
                    return found
            slot = (slot + 1) & mask
        self._append(text, size)
        self.slots[slot].tag = tag
        self.slots[slot].entry = self.count
        if self.count > self.slots.shape[0] // 2:
            with cython.gil:
                self._grow_slots()
        return self.count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _append(self, text: BytePointer, size: i64) -> i32:
        # `data` always has a spare byte, so that even an empty last string has an address.
        start: i64 = self.offsets[self.count]
        if start + size >= self.data.shape[0]:
            with cython.gil:
                self.data = grown(self.data, start + size + 1)
        if self.count + 1 >= self.offsets.shape[0]:
            with cython.gil:
                self.offsets = grown(self.offsets)
        memcpy(cython.address(self.data[start]), text, size)
        self.count += 1
        self.offsets[self.count] = start + size
        return 0

    @cython.cfunc
    def _grow_slots(self) -> None:
        old: HashSlots = self.slots
        self.slots = np.zeros(old.shape[0] * (4 if old.shape[0] < 1 << 16 else 2), HASH_SLOT)
        mask: u64 = self.slots.shape[0] - 1
        position: i64
        with cython.nogil:
            for position in range(old.shape[0]):
                moved: HashSlot = old[position]
                if moved.entry != 0:
                    slot: u64 = moved.tag & mask
                    while self.slots[slot].entry != 0:
                        slot = (slot + 1) & mask
                    self.slots[slot] = moved
