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
    Calls,
    Edge,
    Edges,
    I32Pointer,
    I64Pointer,
    Lane,
    SiblingTable,
)

from emberline.model.columns import Int32s, Records, backing, grown
from emberline.model.errors import LimitError
from emberline.model.profile import Stacks
from emberline.tree.records import CALL, EDGE, SIBLING_LINKS


@cython.final
@cython.cclass
class StackTree:
    """Nodes in flat arrays, in the order made. Node 0 is the root; a parent precedes its children.

    The new part of a stack is written as one run of nodes, in which each node's first child is
    the very next and needs no link. The start of a run is found through the child index, a hash
    table keyed by (parent, frame): a wide node costs no more than a narrow one.

    A step reads one Edge: a slot of the index, or two neighbours in `calls`, which have the same
    layout. Its `next_frame` tells which of the two the next step needs.

    `child_index=False` keeps the runs in sibling lists, to measure what the index gains.
    """

    calls: Calls  # calls[count] is a sentinel with no parent
    count: i32
    index: Edges
    index_shift: i32
    indexed: i64
    seed: u64
    has_index: cython.bint
    siblings: SiblingTable
    listed: Edge
    cache: StackCache
    stacks_recur: cython.bint  # in the last batch, often enough for the cache to pay

    def __init__(self, cache: StackCache | None = None, child_index: bool = True) -> None:
        self.calls = np.empty(256, CALL)
        self.index = np.zeros(1 << 10, EDGE)
        self.index_shift = 64 - 10
        self.seed = secrets.randbits(64)
        self.has_index = child_index
        self.siblings = np.empty(0 if child_index else 256, SIBLING_LINKS)
        self.cache = cache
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
        if not self.has_index:
            backing(self.index)["parent"] = -1  # so that every step searches
            backing(self.siblings)[0] = (0, 0)
        self.count = 1
        self.indexed = 0
        self.stacks_recur = False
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
        has_cache: cython.bint = self.cache is not None
        cached: cython.bint = has_cache and self.stacks_recur
        new_stacks: i32 = 0
        if cached:
            self.cache.find(frames, offsets, count, leaves)

        # Walking is bound by cache misses and by mispredicted branches. So many stacks walk in
        # turn: each takes one step, which reads one edge, and asks for the memory of its next.
        calls: Calls = self.calls
        index: Edges = self.index
        last_slot: cython.pointer[Edge] = cython.address(index[index.shape[0] - 1])
        seed: u64 = self.seed
        shift: i32 = self.index_shift
        lanes = cython.declare(Lane[32])
        lane: cython.pointer[Lane]
        waiting: i32 = 0
        active: i32 = 0
        while True:
            while active < 32 and waiting < count:
                if offsets[waiting] == offsets[waiting + 1]:
                    leaves[waiting] = 0
                elif not cached or leaves[waiting] < 0:
                    lane = cython.address(lanes[active])
                    lane.stack = waiting
                    lane.frame, lane.last = (
                        frames + offsets[waiting],
                        frames + offsets[waiting + 1] - 1,
                    )
                    lane.node = lane.in_run = 0
                    lane.edge = cython.address(index[_home(0, lane.frame[0], seed, shift)])
                    prefetch(lane.last + 64)  # the frames of the stacks that come next
                    prefetch(lane.last + 80)
                    prefetch(lane.last + 96)
                    active += 1
                waiting += 1
            if active == 0:
                self.stacks_recur = 2 * new_stacks <= count
                return 0
            turn: i32 = 0
            while turn < active:
                lane = cython.address(lanes[turn])
                node: i32 = lane.node
                edge: cython.pointer[Edge] = lane.edge
                if edge.frame != lane.frame[0] or edge.parent != node:
                    if edge.child != 0 and edge != last_slot:  # another's slot: try the next
                        lane.edge = edge + 1
                        prefetch(edge + 1)
                        turn += 1
                        continue
                    edge = self._search(node, lane.frame[0])
                # `in_run` is all ones or all zeros, which chooses without a branch.
                child: i32 = edge.child ^ (lane.in_run & (edge.child ^ (node + 1)))
                if child != 0 and lane.frame != lane.last:
                    frame: i32 = lane.frame[1]
                    in_run: i64 = -((edge.child == child) & (edge.next_frame == frame))
                    in_nodes: i64 = cython.cast(i64, cython.address(calls[child + 1]))
                    home: i64 = cython.cast(
                        i64, cython.address(index[_home(child, frame, seed, shift)])
                    )
                    edge = cython.cast(cython.pointer[Edge], home ^ (in_run & (home ^ in_nodes)))
                    prefetch(edge)
                    prefetch(cython.address(edge.next_frame))
                    lane.frame += 1
                    lane.node, lane.in_run, lane.edge = child, in_run, edge
                    turn += 1
                    continue
                is_new: cython.bint = child == 0
                if is_new:
                    child = self._append(node, lane.frame, lane.last + 1 - lane.frame)
                    new_stacks += 1
                if cached or (has_cache and not is_new):
                    stack: I32Pointer = frames + offsets[lane.stack]
                    self.cache.remember(stack, lane.last + 1 - stack, child)
                leaves[lane.stack] = child
                active -= 1
                lanes[turn] = lanes[active]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot_of(self, parent: i32, frame: i32) -> u64:
        """The slot that holds the child, or the free one where it belongs."""
        slot: u64 = _home(parent, frame, self.seed, self.index_shift)
        while self.index[slot].child != 0 and (
            self.index[slot].parent != parent or self.index[slot].frame != frame
        ):
            slot = (slot + 1) & (self.index.shape[0] - 1)
        return slot

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _search(self, parent: i32, frame: i32) -> cython.pointer[Edge]:
        """The edge to the run that starts with this frame; its child is 0 if there is none."""
        if self.has_index:
            return cython.address(self.index[self._slot_of(parent, frame)])
        child: i32 = self.siblings[parent].first
        while child != 0 and self.calls[child].frame != frame:
            child = self.siblings[child].next
        self.listed.child = child
        has_next: cython.bint = self.calls[child + 1].parent == child
        self.listed.next_frame = self.calls[child + 1].frame if has_next else -1
        return cython.address(self.listed)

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
        if self.has_index:
            edge: cython.pointer[Edge] = self._search(parent, frames[0])
            edge.parent, edge.frame, edge.child = parent, frames[0], first
            edge.next_frame = frames[1] if depth > 1 else -1
            self.indexed += 1
        else:
            for step in range(depth):
                self.siblings[first + step].first = 0
            self.siblings[first].next = self.siblings[parent].first
            self.siblings[parent].first = first
        return self.count - 1

    @cython.cfunc
    def _reserve(self, nodes: i64, entries: i64) -> None:
        if nodes > 0x7FFFFFFF:
            raise LimitError("too many distinct stacks: a tree holds at most 2 billion nodes")
        if nodes > self.calls.shape[0]:
            self.calls = grown(self.calls, nodes)
            if not self.has_index:
                self.siblings = grown(self.siblings, self.calls.shape[0])
        while self.has_index and 2 * (self.indexed + entries) > self.index.shape[0]:
            old: Edges = self.index
            self.index = np.zeros(2 * old.shape[0], EDGE)
            self.index_shift -= 1
            slot: i64
            with cython.nogil:
                for slot in range(old.shape[0]):
                    if old[slot].child != 0:
                        self.index[self._slot_of(old[slot].parent, old[slot].frame)] = old[slot]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _home(parent: u32, frame: u32, seed: u64, shift: i32) -> u64:
    """Where a search of the index starts: the hash's top bits, so that growing keeps the order."""
    golden: u64 = 0x9E3779B97F4A7C15
    return fold((cython.cast(u64, parent) << 32 | frame) ^ seed, golden) >> shift
