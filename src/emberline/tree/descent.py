"""The best-first descent that finds the heaviest nodes of many trees at once. Compiled.

Nodes too light to be shown are never expanded, so the work follows the size of the answer and not
that of the trees.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.model.native import I32s, i32, i64
from cython.cimports.emberline.tree.children import Children
from cython.cimports.emberline.tree.cursors import (
    CLASSES,
    SCOUTS,
    Candidate,
    Candidates,
    Cursor,
    Cursors,
    Group,
    HeapEntry,
    class_of,
)
from cython.cimports.emberline.tree.cutoff import Cutoff
from cython.cimports.emberline.tree.heap import Heap
from cython.cimports.emberline.tree.lookahead import Lookahead
from cython.cimports.libc.stdint import INT32_MAX, INT64_MAX
from cython.cimports.libc.string import memcpy, memset

from emberline.model.columns import Int32s, Records, backing, grown
from emberline.tree.cutoff import Cut, best
from emberline.tree.records import CANDIDATE


class Found(NamedTuple):
    candidates: Records
    root: int
    cut: Cut
    nodes: int  # that the cut admits


@cython.final
@cython.cclass
class Descent:
    """One search, used once: `start`, any `enter` and `leave_out`, then `run` or `run_to`."""

    children: Children
    cutoff: Cutoff
    lookahead: Lookahead
    cursors: Cursors
    cursor_count: i64
    candidates: Candidates
    candidate_count: i32
    tighten_at: i64  # candidates
    root: i32
    max_depth: i32
    waiting: I32s  # by class of weight: the first of a list of candidates not yet expanded

    def __init__(self, children: Children) -> None:
        self.children, self.cutoff, self.lookahead = children, Cutoff(INT32_MAX), Lookahead()
        self.candidates = np.empty(1 << 15, CANDIDATE)
        self.waiting = np.zeros(CLASSES, np.int32)
        self.tighten_at, self.max_depth = INT64_MAX, INT32_MAX

    def start(self, cursors: Records) -> None:
        """Make the root of these CURSOR records, which the descent then owns."""
        self.cursors = cursors if len(cursors) else np.empty(1, cursors.dtype)
        self.cursor_count = len(cursors)
        root: cython.pointer[Candidate] = cython.address(self.candidates[0])
        memset(root, 0, cython.sizeof(Candidate))
        root.cursors = self.cursor_count
        self.candidate_count = 1
        magnitude = cython.declare(i64[2], [0, 0])
        position: i64
        with cython.nogil:
            self.children.add_up(self._cursors_of(0), root)
            for position in range(self.cursor_count):
                side: i64 = self.children.sources[self.cursors[position].source].side
                magnitude[side] += self.cursors[position].magnitude
        root.weight = self.children.weight_of(magnitude)

    def enter(self, function: i32) -> None:
        """Make the root's child with this function the root. There may be none, as for -1."""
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
        root: cython.pointer[Candidate] = cython.address(self.candidates[self.root])
        with cython.nogil:
            self.children.weigh(self._cursors_of(self.root), root.cursors)
        groups = backing(self.children.groups)[: self.children.count]
        gone = np.isin(groups["function"], functions)
        gone |= count > 0 and best(groups["magnitude"][:, 0], groups["function"], count)
        self.children.pass_over(groups["function"][gone])
        with cython.nogil:
            self.children.weigh(self._cursors_of(self.root), root.cursors)
        root.total[0], root.total[1] = self.children.total[0], self.children.total[1]
        root.own[0] = root.own[1] = 0
        root.weight = self.children.weight_of(self.children.magnitude)

    def run(self, cutoff: Cutoff, max_depth: i32) -> Found:
        """Find the best nodes under the root."""
        least = cutoff.weight
        first: i32 = self._expand_root(cutoff, max_depth)
        self.tighten_at = first + 3 * cutoff.limit + 16384
        heap: Heap = Heap()
        last: HeapEntry = HeapEntry(weight=0, depth=0, candidate=0)
        ties: i64 = 0
        child: i32
        with cython.nogil:
            self._expand_above_floor(first)
            found: i64 = cutoff.from_floor - cutoff.in_class[cutoff.floor]

            # The cut falls within the floor's class: there, strictly the best first.
            for child in range(first, self.candidate_count):
                if class_of(self.candidates[child].weight) == cutoff.floor:
                    heap.push(self.candidates[child].weight, self.candidates[child].depth, child)
            while found < cutoff.limit and heap.size > 0:
                before: HeapEntry = last
                last = heap.pop()
                is_tie: cython.bint = last.weight == before.weight and last.depth == before.depth
                ties = ties + 1 if is_tie else 1
                found += 1
                if self.candidates[last.candidate].first_child == 0:
                    first = self._expand(last.candidate)
                    for child in range(first, self.candidate_count):
                        heap.push(self.candidates[child].weight, last.depth + 1, child)
        if found < cutoff.limit:
            last.weight, last.depth = least, max_depth + 1
        return Found(self._made(), self.root, (last.weight, last.depth, ties), found)

    def run_to(self, limit: int, cut: Cut, max_depth: i32) -> Found:
        """Find the `limit` nodes that a known cut admits. Level by level is the order of paths."""
        parent: i32 = self._expand_root(Cutoff(limit, *cut), max_depth)
        with cython.nogil:
            while parent < self.candidate_count:
                self._expand(parent)
                parent += 1
        return Found(self._made(), self.root, cut, limit)

    def _made(self) -> Records:
        return backing(self.candidates)[: self.candidate_count]

    @cython.cfunc
    def _expand_root(self, cutoff: Cutoff, max_depth: i32) -> i32:
        self.cutoff, self.max_depth = cutoff, max_depth
        self.candidates[self.root].depth = 0
        with cython.nogil:
            first: i32 = self._expand(self.root)
        self.children.pass_over(np.empty(0, np.int32))
        return first

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cursors_of(self, candidate: i32) -> cython.pointer[Cursor]:
        return cython.address(self.cursors[self.candidates[candidate].first_cursor])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _expand_above_floor(self, listed: i32) -> i32:
        """The order matters only for speed: roughly the heaviest first, and in batches."""
        batch = cython.declare(i32[SCOUTS])
        top: i32 = CLASSES - 1
        number: i32
        while True:
            while listed < self.candidate_count:
                number = class_of(self.candidates[listed].weight)
                self.candidates[listed].next_waiting = self.waiting[number]
                self.waiting[number] = listed
                listed += 1
            while top > self.cutoff.floor and self.waiting[top] == 0:
                top -= 1
            if top <= self.cutoff.floor:
                return 0
            size: i32 = 0
            has_room: cython.bint = True
            for number in range(top, max(top - 16, self.cutoff.floor), -1):
                while has_room and size < SCOUTS and self.waiting[number] != 0:
                    parent: i32 = self.waiting[number]
                    self.waiting[number] = self.candidates[parent].next_waiting
                    batch[size] = parent
                    size += 1
                    has_room = self.lookahead.add(
                        self.children.sources,
                        self._cursors_of(parent),
                        self.candidates[parent].cursors,
                    )
            self.lookahead.fetch()
            for number in range(size):
                self._expand(batch[number])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _expand(self, parent: i32) -> i32:
        """Weigh all the children, and make candidates of some. Returns where those start."""
        first_child: i32 = self.candidate_count
        self.candidates[parent].first_child = first_child
        depth: i32 = self.candidates[parent].depth + 1
        if depth > self.max_depth:
            return first_child
        if first_child >= self.tighten_at:
            with cython.gil:
                self.cutoff.tighten(self._made()[self.candidates[self.root].first_child :])
            self.tighten_at = first_child + self.cutoff.limit + 16384
        self.children.weigh(self._cursors_of(parent), self.candidates[parent].cursors)
        kept: i32 = self.cutoff.choose(self.children.groups, self.children.count, depth)
        if kept > 0:
            self._make_candidates(parent, kept)
        return first_child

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
                self.children.groups[self.cutoff.kept[number] & 0x7FFFFFFF]
            )
            child = cython.address(self.candidates[first_child + number])
            memset(child, 0, cython.sizeof(Candidate))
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
            self.children.add_up(pool + start, child)
            start += child.cursors
        self.candidates[parent].children = kept
        self.candidate_count += kept
        return 0
