"""A bounded map from a whole stack to its leaf in a StackTree. Compiled."""

import secrets

import cython
import numpy as np
from cython.cimports.emberline.model.native import (
    BytePointer,
    fold,
    hash_bytes,
    i32,
    i64,
    load64,
    prefetch,
    u32,
    u64,
)
from cython.cimports.emberline.tree.structs import BATCH, CacheSlots, I32Pointer, I64Pointer
from cython.cimports.libc.string import memcmp, memcpy

from emberline.model.columns import backing, grown
from emberline.tree.records import CACHE_SLOT


@cython.final
@cython.cclass
class StackCache:
    """Keeps a copy of each stack and compares it, so a hash collision costs time and nothing else.

    When it reaches `max_bytes` it starts again, empty. Tests force collisions with `hash_bits`.
    """

    def __init__(self, max_bytes: int = 48 << 20, hash_bits: int = 32) -> None:
        # Two thirds for the frames, and at most one third for the slots.
        self.max_frames = min(max_bytes // 6, 1 << 30)
        self.slots = np.zeros(16, CACHE_SLOT)
        self.frames = np.empty(max(min(256, self.max_frames), 1), np.int32)
        self.tags = np.empty(BATCH, np.uint64)
        self.seed = secrets.randbits(64)
        self.tag_mask = (1 << hash_bits) - 1
        self.used_slots = self.used_frames = self.hits = 0

    @property
    def nbytes(self) -> int:
        return backing(self.slots).nbytes + backing(self.frames).nbytes

    def clear(self) -> None:
        backing(self.slots).view(np.uint8).fill(0)
        self.used_slots = self.used_frames = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(
        self, frames: I32Pointer, offsets: I64Pointer, count: i32, leaves: cython.pointer[i32]
    ) -> cython.void:
        """Set the leaf of each of a batch of stacks, or -1.

        Hashing, finding the slot and comparing each run some stacks ahead of the next, and ask for
        its memory.
        """
        mask: u64 = self.slots.shape[0] - 1
        ahead: i32
        for ahead in range(count + 16):
            member: i32 = ahead
            if member < count:
                stack: I32Pointer = frames + offsets[member]
                prefetch(stack + 512)
                prefetch(stack + 528)
                prefetch(stack + 544)
                self.tags[member] = self._tag(stack, offsets[member + 1] - offsets[member])
                prefetch(cython.address(self.slots[self.tags[member] & mask]))
            member -= 8
            if 0 <= member < count:
                slot: u64 = self.tags[member] & mask
                while self.slots[slot].depth != 0 and self.slots[slot].tag != self.tags[member]:
                    slot = (slot + 1) & mask
                self.tags[member] |= slot << 32
                stack = cython.address(self.frames[self.slots[slot].start])
                prefetch(stack)
                prefetch(stack + self.slots[slot].depth // 2)
                prefetch(stack + self.slots[slot].depth - 1)
            member -= 8
            if member >= 0:
                depth: i64 = offsets[member + 1] - offsets[member]
                slot = self._slot_of(
                    self.tags[member] >> 32, self.tags[member], frames + offsets[member], depth
                )
                leaves[member] = self.slots[slot].leaf if self.slots[slot].depth != 0 else -1
                self.hits += self.slots[slot].depth != 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def remember(self, stack: I32Pointer, depth: i64, leaf: i32) -> i32:
        if depth > self.max_frames:
            return 0
        if (
            self.used_frames + depth > self.frames.shape[0]
            or 2 * self.used_slots >= self.slots.shape[0]
        ):
            with cython.gil:
                self._make_room(depth)
        tag: u32 = self._tag(stack, depth)
        slot: i64 = self._slot_of(tag & (self.slots.shape[0] - 1), tag, stack, depth)
        if self.slots[slot].depth == 0:
            memcpy(cython.address(self.frames[self.used_frames]), stack, 4 * depth)
            self.slots[slot].tag = tag
            self.slots[slot].start = self.used_frames
            self.slots[slot].depth = depth
            self.slots[slot].leaf = leaf
            self.used_frames += depth
            self.used_slots += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _tag(self, stack: I32Pointer, depth: i64) -> u32:
        data: BytePointer = cython.cast(BytePointer, stack)
        # Unlike in hash_bytes, no multiplication waits for the one before.
        golden: u64 = 0x9E3779B97F4A7C15
        key: u64 = self.seed * golden
        total: u64 = self.seed + depth
        at: i64 = 0
        while at + 16 < 4 * depth:
            total += fold(load64(data + at) ^ key, load64(data + at + 8) ^ self.seed)
            key += golden
            at += 16
        at = max(4 * depth - 16, 0)
        return (hash_bytes(data + at, 4 * depth - at, total) >> 32) & self.tag_mask

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot_of(self, slot: u64, tag: u32, stack: I32Pointer, depth: i64) -> i64:
        """From `slot` on: the one that holds the stack, or the free one where it belongs."""
        mask: u64 = self.slots.shape[0] - 1
        while self.slots[slot].depth != 0:
            if (
                self.slots[slot].tag == tag
                and self.slots[slot].depth == depth
                and memcmp(cython.address(self.frames[self.slots[slot].start]), stack, 4 * depth)
                == 0
            ):
                break
            slot = (slot + 1) & mask
        return slot

    @cython.cfunc
    def _make_room(self, depth: i64) -> None:
        crowded: cython.bint = 2 * self.used_slots >= self.slots.shape[0]
        if self.used_frames + depth > self.max_frames or (
            crowded and 16 * self.slots.shape[0] > self.max_frames
        ):
            self.clear()
            crowded = False
        if self.used_frames + depth > self.frames.shape[0]:
            self.frames = grown(self.frames, self.used_frames + depth, self.max_frames)
        if crowded:
            old: CacheSlots = self.slots
            self.slots = np.zeros(2 * old.shape[0], CACHE_SLOT)
            mask: u64 = self.slots.shape[0] - 1
            position: i64
            for position in range(old.shape[0]):
                if old[position].depth != 0:
                    slot: u64 = old[position].tag & mask
                    while self.slots[slot].depth != 0:
                        slot = (slot + 1) & mask
                    self.slots[slot] = old[position]
