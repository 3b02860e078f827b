"""The best-first descent that finds the heaviest nodes of many trees at once. Compiled.

Nodes too light to be shown are never expanded, so the work follows the size of the answer and not
that of the trees.
"""

import cython
import numpy as np
from cython.cimports.emberline.model.native import (
    ConstI32s,
    I32s,
    I64s,
    U64s,
    i32,
    i64,
    u64,
)
from cython.cimports.emberline.tree.children import Children
from cython.cimports.emberline.tree.heap import Heap
from cython.cimports.emberline.tree.structs import (
    BUCKETS,
    Candidate,
    Candidates,
    Cursor,
    Cursors,
    Group,
    HeapEntry,
)
from cython.cimports.libc.stdint import INT64_MAX
from cython.cimports.libc.string import memcpy, memset

from emberline.model.columns import Bools, Int32s, Int64s, Records, backing, grown
from emberline.tree.records import CANDIDATE


@cython.final
@cython.cclass
class Descent:
    """One search, used once: `start`, any `enter` and `leave_out`, then `run`."""

    children: Children
    cursors: Cursors
    cursor_count: i64
    candidates: Candidates
    candidate_count: i32
    root: i32
    limit: i64
    max_depth: i32
    left_out: ConstI32s  # among the root's groups

    kept: U64s  # of one expansion: function << 32 | group

    # The candidates by class of weight. At least `limit` are in classes from `floor` up, once
    # it is above 0, so no lighter node can be shown.
    buckets: I64s
    first_in: I32s
    last_in: I32s
    floor: i32
    from_floor: i64

    def __init__(self, children: Children) -> None:
        self.children = children
        self.candidates = np.empty(1 << 16, CANDIDATE)
        self.kept = np.empty(children.groups.shape[0], np.uint64)
        self.buckets = np.zeros(BUCKETS, np.int64)
        self.first_in = np.zeros(BUCKETS, np.int32)
        self.last_in = np.zeros(BUCKETS, np.int32)
        self.left_out = np.empty(0, np.int32)

    def start(self, cursors: Records) -> None:
        """Make the root of these CURSOR records, which the descent then owns."""
        self.cursors = cursors if len(cursors) else np.empty(1, cursors.dtype)
        self.cursor_count = len(cursors)
        root: cython.pointer[Candidate] = cython.address(self.candidates[0])
        memset(root, 0, cython.sizeof(Candidate))
        root.cursors = self.cursor_count
        self.candidate_count = 1
        position: i64
        with cython.nogil:
            for position in range(self.cursor_count):
                cursor: cython.pointer[Cursor] = cython.address(self.cursors[position])
                root.total[self.children.sources[cursor.source].side] += cursor.value
                root.own[self.children.sources[cursor.source].side] += self.children.own(cursor)
                root.weight += min(cursor.magnitude, INT64_MAX - root.weight)

    def enter(self, function: i32) -> None:
        """Make the root's child with this function the root. There may be none, as for -1."""
        self.limit = self.max_depth = 0x7FFFFFFF
        self.children.only_function = function
        if function >= 0:
            with cython.nogil:
                self._expand(self.root)
        self.children.only_function = -1
        if self.candidates[self.root].children:
            self.root = self.candidates[self.root].first_child
        else:
            memset(cython.address(self.candidates[self.root]), 0, cython.sizeof(Candidate))

    def leave_out(self, count: int, functions: Int32s) -> None:
        """Take from the root its own value, its `count` best children and these functions."""
        with cython.nogil:
            self.children.weigh(self._cursors_of(self.root), self.candidates[self.root].cursors)
        groups = backing(self.children.groups)[: self.children.count]
        gone = np.isin(groups["function"], functions)
        gone |= count > 0 and _best(groups["magnitude"][:, 0], groups["function"], count)
        self.left_out = np.flatnonzero(gone).astype(np.int32)
        root = backing(self.candidates)[self.root]
        root["total"], root["own"] = groups["total"][~gone].sum(0), 0
        root["weight"] = groups["magnitude"][~gone, 0].sum()

    def run(
        self, limit: i64, least: i64, max_depth: i32
    ) -> tuple[Records, int, tuple[int, int, int], int]:
        """Find the `limit` best nodes under the root that weigh `least` or more.

        Returns the candidates, the root among them, the cut and the number of nodes found. The
        cut (weight, depth, ties) admits all heavier nodes, all as heavy but shallower, and the
        first `ties` by path of those with just that weight and depth.
        """
        backing(self.buckets).fill(0)
        self.limit, self.floor, self.from_floor = limit, _bucket(least), 0
        self.max_depth = max_depth
        self.candidates[self.root].depth = 0
        heap: Heap = Heap()
        best: HeapEntry = HeapEntry(weight=0, depth=0, candidate=0)
        ties: i64 = 0
        child: i32
        with cython.nogil:
            # Every node above the floor's class is shown, so their order does not matter.
            self._expand_and_list(self.root)
            bucket: i32 = BUCKETS - 1
            while bucket > self.floor:
                self._expand_bucket(bucket)
                bucket -= 1
            found: i64 = self.from_floor - self.buckets[self.floor]

            # The cut falls within that class: there, strictly the best first.
            child = self.first_in[self.floor]
            while child != 0:
                heap.push(self.candidates[child].weight, self.candidates[child].depth, child)
                child = self.candidates[child].next_in_bucket
            while found < limit and heap.size > 0 and heap.entries[0].weight >= least:
                before: HeapEntry = best
                best = heap.pop()
                is_tie: cython.bint = best.weight == before.weight and best.depth == before.depth
                ties = ties + 1 if is_tie else 1
                found += 1
                if self.candidates[best.candidate].first_child == 0:
                    self._expand(best.candidate)
                    for child in range(
                        self.candidates[best.candidate].first_child, self.candidate_count
                    ):
                        heap.push(self.candidates[child].weight, best.depth + 1, child)
        if found < limit:
            best.weight, best.depth = least, max_depth + 1
        cut = best.weight, best.depth, ties
        return backing(self.candidates)[: self.candidate_count], self.root, cut, found

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cursors_of(self, candidate: i32) -> cython.pointer[Cursor]:
        return cython.address(self.cursors[self.candidates[candidate].first_cursor])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _expand_bucket(self, bucket: i32) -> i32:
        """Expand a class, and what that adds to it, in batches whose cache misses overlap."""
        batch = cython.declare(i32[16])
        waiting: i32 = self.first_in[bucket]
        step: i32
        number: i32
        while waiting != 0 and bucket > self.floor:
            size: i32 = 0
            while waiting != 0 and size < 16:
                batch[size] = waiting
                size += 1
                waiting = self.candidates[waiting].next_in_bucket
            for step in range(3):
                for number in range(size):
                    cursors: i32 = self.candidates[batch[number]].cursors
                    self.children.prefetch(self._cursors_of(batch[number]), cursors, step)
            for number in range(size):
                self._expand_and_list(batch[number])
            waiting = self.candidates[batch[size - 1]].next_in_bucket
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _expand_and_list(self, parent: i32) -> i32:
        self._expand(parent)
        child: i32
        for child in range(self.candidates[parent].first_child, self.candidate_count):
            bucket: i32 = _bucket(self.candidates[child].weight)
            if self.first_in[bucket] == 0:
                self.first_in[bucket] = child
            else:
                self.candidates[self.last_in[bucket]].next_in_bucket = child
            self.last_in[bucket] = child
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _expand(self, parent: i32) -> i32:
        """Two passes: weigh all the children, then make cursors for those that may be shown."""
        self.candidates[parent].first_child = self.candidate_count
        if self.candidates[parent].depth >= self.max_depth:
            return 0
        self.children.weigh(self._cursors_of(parent), self.candidates[parent].cursors)
        number: i32
        if parent == self.root:
            for number in range(self.left_out.shape[0]):
                self.children.groups[self.left_out[number]].magnitude[0] = 0
        kept: i32 = self._choose()
        if kept > 0:
            self._make_candidates(parent, kept)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _choose(self) -> i32:
        """List in `kept`, by name, the groups that may yet be shown. Returns how many."""
        number: i32
        for number in range(self.children.count):
            bucket: i32 = _bucket(self.children.groups[number].magnitude[0])
            if bucket >= self.floor:
                self.buckets[bucket] += 1
                self.from_floor += 1
        while self.from_floor - self.buckets[self.floor] >= self.limit:
            self.from_floor -= self.buckets[self.floor]
            self.floor += 1
        kept: i32 = 0
        in_order: cython.bint = True
        for number in range(self.children.count):
            if _bucket(self.children.groups[number].magnitude[0]) >= self.floor:
                self.kept[kept] = (
                    cython.cast(u64, self.children.groups[number].function) << 32 | number
                )
                in_order &= kept == 0 or self.kept[kept - 1] < self.kept[kept]
                kept += 1
        if kept > self.limit or (not in_order and kept > 256):
            with cython.gil:
                return self._choose_among_many(kept)
        if not in_order:
            for number in range(1, kept):
                key: u64 = self.kept[number]
                at: i32 = number
                while at > 0 and self.kept[at - 1] > key:
                    self.kept[at] = self.kept[at - 1]
                    at -= 1
                self.kept[at] = key
        return kept

    @cython.cfunc
    def _choose_among_many(self, kept: i32) -> i32:
        keys = backing(self.kept)[:kept]
        weights = backing(self.children.groups)["magnitude"][keys.astype(np.int32), 0]
        best = np.sort(keys[_best(weights, keys, self.limit)])
        keys[: len(best)] = best
        return len(best)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _make_candidates(self, parent: i32, kept: i32) -> i32:
        if self.candidate_count + kept > self.candidates.shape[0]:
            with cython.gil:
                self.candidates = grown(self.candidates, self.candidate_count + kept)
        first_child: i32 = self.candidate_count
        start: i64 = self.cursor_count
        end: i64 = start
        number: i32
        child: cython.pointer[Candidate]
        for number in range(kept):
            group: cython.pointer[Group] = cython.address(
                self.children.groups[self.kept[number] & 0x7FFFFFFF]
            )
            child = cython.address(self.candidates[first_child + number])
            memset(child, 0, cython.sizeof(Candidate))
            child.total[0], child.total[1] = group.total[0], group.total[1]
            child.weight = group.magnitude[0]
            child.function = group.function
            child.depth = self.candidates[parent].depth + 1
            child.cursors = group.cursors
            group.next_cursor = end
            end += group.cursors
        if end > self.cursors.shape[0]:
            with cython.gil:
                self.cursors = grown(self.cursors, max(end, 1 << 15))
        pool: cython.pointer[Cursor] = cython.address(self.cursors[0])
        self.children.place(self._cursors_of(parent), self.candidates[parent].cursors, pool)

        # The parent has no more use for its cursors: the children's take their place if they fit.
        if end - start <= self.candidates[parent].cursors:
            home: i64 = self.candidates[parent].first_cursor
            size: i64 = (end - start) * cython.sizeof(Cursor)
            memcpy(cython.address(self.cursors[home]), cython.address(self.cursors[start]), size)
            start = home
        else:
            self.cursor_count = end
        for number in range(kept):
            child = cython.address(self.candidates[first_child + number])
            child.first_cursor = start
            while start < child.first_cursor + child.cursors:
                cursor: cython.pointer[Cursor] = pool + start
                child.own[self.children.sources[cursor.source].side] += self.children.own(cursor)
                start += 1
        self.candidates[parent].children = kept
        self.candidate_count += kept
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bucket(weight: i64) -> i32:
    """A weight's class: the exponent and first four bits of it as a float. Negative for 0."""
    approximate: cython.double = weight
    bits: i64 = 0
    memcpy(cython.address(bits), cython.address(approximate), 8)
    return (bits >> 48) - (1023 << 4)


def _best(weights: Int64s, names: Records, count: int) -> Bools:
    """Marks the `count` heaviest; among equals, the first by name."""
    if count >= len(weights):
        return np.ones(len(weights), np.bool_)
    least = np.partition(weights, len(weights) - count)[len(weights) - count]
    heavier, tied = weights > least, weights == least
    last = count - np.count_nonzero(heavier) - 1
    return heavier | (tied & (names <= np.partition(names[tied], last)[last]))
