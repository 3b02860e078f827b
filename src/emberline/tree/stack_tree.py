"""The tree that stacks are inserted into. Compiled."""

import secrets

import cython
import numpy as np
from cython.cimports.emberline.model.native import (
    ConstI32s,
    ConstI64s,
    I32s,
    fold,
    i32,
    i64,
    prefetch,
    u32,
    u64,
)
from cython.cimports.emberline.tree.stack_cache import StackCache
from cython.cimports.emberline.tree.structs import (
    BATCH,
    LANES,
    Calls,
    ChildSlots,
    I32Pointer,
    I64Pointer,
    Lanes,
    SiblingTable,
)

from emberline.model.columns import Int32s, Records, backing, grown
from emberline.model.errors import LimitError
from emberline.model.profile import Stacks
from emberline.tree.records import CALL, CHILD_SLOT, LANE, SIBLING_LINKS


@cython.final
@cython.cclass
class StackTree:
    """Nodes in flat arrays, in the order made. Node 0 is the root; a parent precedes its children.

    The new part of a stack is written as one run of nodes, so a node's first child is usually
    the very next node and needs no link. Every other child is found through the child index, a
    hash table keyed by (parent, frame): a wide node costs no more than a narrow one.

    `child_index=False` keeps those children in lists, to measure what the index gains.
    """

    calls: Calls  # calls[count] is a sentinel with no parent
    count: i32
    index: ChildSlots
    index_shift: i32
    indexed: i64
    seed: u64
    has_index: cython.bint
    siblings: SiblingTable
    cache: StackCache
    lanes: Lanes

    def __init__(self, cache: StackCache | None = None, child_index: bool = True) -> None:
        self.calls = np.empty(256, CALL)
        self.index = np.zeros(1 << 10, CHILD_SLOT)
        self.index_shift = 64 - 10
        self.seed = secrets.randbits(64)
        self.has_index = child_index
        self.siblings = np.empty(0 if child_index else 256, SIBLING_LINKS)
        self.cache = cache
        self.lanes = np.empty(LANES, LANE)
        self.reset()

    def __len__(self) -> int:
        return self.count

    @property
    def nbytes(self) -> int:
        arrays = [backing(self.calls), backing(self.index), backing(self.siblings)]
        cached = 0 if self.cache is None else self.cache.nbytes
        return cached + sum([array.nbytes for array in arrays])

    def reset(self) -> None:
        """Leave only the root, and keep the memory. Earlier `nodes()` are no longer valid."""
        backing(self.calls)[:2] = (-1, -1)
        backing(self.index).view(np.uint8).fill(0)
        backing(self.siblings)[:1] = (0, 0)
        self.count = 1
        self.indexed = 0
        if self.cache is not None:
            self.cache.clear()

    def nodes(self) -> Records:
        """A view of the nodes so far (CALL records), which later inserts leave as it is."""
        return backing(self.calls)[: self.count]

    def insert(self, stacks: Stacks) -> Int32s:
        """Add the stacks, and return the leaf of each."""
        result = np.zeros(len(stacks), np.int32)
        if len(stacks.frames) == 0:
            return result
        frames: ConstI32s = stacks.frames
        offsets: ConstI64s = stacks.offsets
        leaves: I32s = result
        first: i64 = 0
        with cython.nogil:
            while first < leaves.shape[0]:
                self._insert_batch(
                    cython.address(frames[0]),
                    cython.address(offsets[first]),
                    min(BATCH, leaves.shape[0] - first),
                    cython.address(leaves[first]),
                )
                first += BATCH
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _insert_batch(
        self, frames: I32Pointer, offsets: I64Pointer, count: i32, leaves: cython.pointer[i32]
    ) -> i32:
        # A stack adds at most its depth in nodes, and one entry to the index.
        needed: i64 = self.count + offsets[count] - offsets[0] + 1
        if needed > self.calls.shape[0] or 2 * (self.indexed + count) > self.index.shape[0]:
            with cython.gil:
                self._reserve(needed, count)
        cached: cython.bint = self.cache is not None
        if cached:
            self.cache.find(frames, offsets, count, leaves)

        # Walking is bound by cache misses, so many stacks walk in turn: each takes the steps
        # that it has the memory for, asks for what its next step needs, and lets the others go.
        waiting: i32 = 0
        active: i32 = 0
        while True:
            while active < LANES and waiting < count:
                if offsets[waiting] == offsets[waiting + 1]:
                    leaves[waiting] = 0
                elif not cached or leaves[waiting] < 0:
                    self.lanes[active].stack = waiting
                    self.lanes[active].position = offsets[waiting]
                    self.lanes[active].end = offsets[waiting + 1]
                    self.lanes[active].node = 0
                    active += 1
                waiting += 1
            if active == 0:
                return 0
            lane: i32 = 0
            while lane < active:
                position: i64 = self.lanes[lane].position
                end: i64 = self.lanes[lane].end
                node: i32 = self.lanes[lane].node
                child: i32 = -1
                if self._is_next(node, frames[position]):
                    node += 1
                    position += 1
                    while position < end and self._is_next(node, frames[position]):
                        node += 1
                        position += 1
                else:
                    child = self._other_child(node, frames[position])
                    if child != 0:
                        node = child
                        position += 1
                        prefetch(cython.address(self.calls[node + 1]))
                if child != 0 and position < end:
                    prefetch(cython.address(self.index[self._home(node, frames[position])]))
                    self.lanes[lane].position = position
                    self.lanes[lane].node = node
                    lane += 1
                    continue
                stack: i32 = self.lanes[lane].stack
                if child == 0:
                    node = self._append(node, frames + position, end - position)
                elif cached:
                    # Only a stack that was in the tree already is likely to come again.
                    self.cache.remember(stack, frames + offsets[stack], end - offsets[stack], node)
                leaves[stack] = node
                active -= 1
                self.lanes[lane] = self.lanes[active]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_next(self, node: i32, frame: i32) -> cython.bint:
        return (self.calls[node + 1].parent == node) & (self.calls[node + 1].frame == frame)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _home(self, parent: i32, frame: i32) -> u64:
        """Where a search of the index starts: the hash's top bits, so growing keeps the order."""
        key: u64 = (cython.cast(u64, parent) << 32 | cython.cast(u32, frame)) ^ self.seed
        golden: u64 = 0x9E3779B97F4A7C15
        return (fold(key, golden) * golden) >> self.index_shift

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot_of(self, parent: i32, frame: i32) -> u64:
        """The slot that holds the child, or the free one where it belongs."""
        slot: u64 = self._home(parent, frame)
        while self.index[slot].child != 0 and (
            self.index[slot].parent != parent or self.index[slot].frame != frame
        ):
            slot = (slot + 1) & (self.index.shape[0] - 1)
        return slot

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _other_child(self, parent: i32, frame: i32) -> i32:
        """The child that is not the next node, or 0."""
        if self.has_index:
            return self.index[self._slot_of(parent, frame)].child
        child: i32 = self.siblings[parent].first
        while child != 0 and self.calls[child].frame != frame:
            child = self.siblings[child].next
        return child

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _append(self, parent: i32, frames: I32Pointer, depth: i64) -> i32:
        """Hang a run of new nodes under `parent`, and return the last."""
        first: i32 = self.count
        step: i32
        for step in range(depth):
            self.calls[first + step].parent = first + step - 1
            self.calls[first + step].frame = frames[step]
        self.calls[first].parent = parent
        self.count += depth
        self.calls[self.count].parent = -1
        if not self.has_index:
            for step in range(depth):
                self.siblings[first + step].first = 0
            if parent + 1 != first:
                self.siblings[first].next = self.siblings[parent].first
                self.siblings[parent].first = first
        elif parent + 1 != first:
            slot: u64 = self._slot_of(parent, frames[0])
            self.index[slot].parent = parent
            self.index[slot].frame = frames[0]
            self.index[slot].child = first
            self.indexed += 1
        return self.count - 1

    @cython.cfunc
    def _reserve(self, nodes: i64, entries: i64) -> None:
        if nodes > 0x7FFFFFFF:
            raise LimitError("too many distinct stacks: a tree holds at most 2 billion nodes")
        if nodes > self.calls.shape[0]:
            self.calls = grown(self.calls, nodes)
            if not self.has_index:
                self.siblings = grown(self.siblings, self.calls.shape[0])
        if 2 * (self.indexed + entries) > self.index.shape[0]:
            old: ChildSlots = self.index
            self.index = np.zeros(2 * old.shape[0], CHILD_SLOT)
            self.index_shift -= 1
            slot: i64
            with cython.nogil:
                for slot in range(old.shape[0]):
                    if old[slot].child != 0:
                        self.index[self._slot_of(old[slot].parent, old[slot].frame)] = old[slot]
