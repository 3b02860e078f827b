"""The children of one flame node, across many trees, grouped by function. Compiled.

A flame node is a set of cursors, one for each tree node that it merges. A cursor that walks
towards callees stands on its node. One that walks towards callers (its source has parents)
stands on the next caller; on the root, it has ended.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, U64s, i32, i64
from cython.cimports.emberline.tree.cursors import Candidate, Cursor, Group, Source
from cython.cimports.emberline.tree.structs import ConstNodes, NodePointer

from emberline.model.columns import Int32s, backing
from emberline.tree.frozen import WeightedTree
from emberline.tree.records import CURSOR, GROUP


@cython.final
@cython.cclass
class Children:
    """Two passes: `weigh` all the children, then `place` cursors for those worth keeping."""

    def __init__(self, trees: int, functions: int, divisors: Sequence[int]) -> None:
        storage: U64s = np.zeros(trees * cython.sizeof(Source) // 8 + 1, np.uint64)
        self.owners = list[object]()  # the arrays that `sources` points into
        self.owners.append(backing(storage))
        self.sources = cython.cast(cython.pointer[Source], cython.address(storage[0]))
        self.source_count = self.count = 0
        self.divisors = np.array([divisors[0], divisors[len(divisors) - 1]], np.int64)
        self.groups = np.empty(functions, GROUP)
        # By function: its group plus 1, 0 if it has none yet, or -1 if it is to have none.
        self.group_of = np.zeros(functions, np.int32)
        self.only_function = -1
        self.total, self.magnitude = [0, 0], [0, 0]  # of all the groups, by side
        # Cursors as they are met. Unless a node is wider than this, the second pass reads no tree.
        self.met = np.empty(1024, CURSOR)
        self.met_functions = np.empty(1024, np.int32)

    def add_source(
        self,
        weighted: WeightedTree,
        functions: Int32s,
        side: int,
        parents: Int32s | None,
    ) -> None:
        """`functions` maps the tree's names into the merged names. `side` is 0, or 1 in a diff."""
        self.owners += [weighted, functions, parents]
        source: cython.pointer[Source] = self.sources + self.source_count
        self.source_count += 1
        nodes: ConstNodes = weighted.tree.nodes
        ids: ConstI32s = functions
        values: ConstI64s = weighted.values
        magnitudes: ConstI64s = weighted.magnitudes
        source.nodes = cython.address(nodes[0])
        source.values = cython.address(values[0])
        source.magnitudes = cython.address(magnitudes[0])
        source.side = side
        if ids.shape[0]:
            source.functions = cython.address(ids[0])
        if parents is not None:
            ids = parents
            source.parents = cython.address(ids[0])

    def pass_over(self, functions: Int32s) -> None:
        """Make no groups for these functions, and again for all others."""
        self.count = 0
        backing(self.group_of).fill(0)
        backing(self.group_of)[functions] = -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def weigh(self, cursors: cython.pointer[Cursor], count: i64) -> cython.void:
        """Fill `groups`, and leave each one's weight in its `magnitude[0]`."""
        number: i32
        for number in range(self.count):
            self.group_of[self.groups[number].function] = 0
        self.count = self.total[0] = self.total[1] = self.magnitude[0] = self.magnitude[1] = 0
        self._visit(cursors, count, cython.NULL)
        for number in range(self.count):
            self.groups[number].magnitude[0] = self.weight_of(self.groups[number].magnitude)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def weight_of(self, magnitude: cython.pointer[i64]) -> i64:
        """The larger of two sides, on one scale."""
        if self.divisors[0] == self.divisors[1]:
            return max(magnitude[0], magnitude[1])
        weight: i64 = 0
        side: i32
        for side in range(2):
            if magnitude[side] != 0:
                weight = max(weight, (magnitude[side] - 1) // self.divisors[side] + 1)
        return weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(
        self, cursors: cython.pointer[Cursor], count: i64, pool: cython.pointer[Cursor]
    ) -> cython.void:
        """Write in `pool` the cursors of each group that has been given a `next_cursor`."""
        if self.is_wide:
            self._visit(cursors, count, pool)
        else:
            self._put(self.met_count, pool)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_up(
        self, cursors: cython.pointer[Cursor], candidate: cython.pointer[Candidate]
    ) -> cython.void:
        """Add its cursors' values to a candidate's total, and their own values to its own."""
        position: i64
        for position in range(candidate.cursors):
            source: cython.pointer[Source] = self.sources + cursors[position].source
            candidate.total[source.side] += cursors[position].value
            candidate.own[source.side] += _own(source, cursors + position)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _visit(
        self, cursors: cython.pointer[Cursor], count: i64, pool: cython.pointer[Cursor]
    ) -> cython.void:
        """Meet every child that has samples. Without a `pool`, this is the first pass."""
        self.is_wide = False
        met: i64 = 0
        position: i64
        for position in range(count):
            cursor: cython.pointer[Cursor] = cursors + position
            source: cython.pointer[Source] = self.sources + cursor.source
            node: NodePointer = source.nodes + cursor.node
            if source.parents:
                if cursor.node != 0:
                    self.met[met] = cursor[0]
                    self.met[met].node = source.parents[cursor.node]
                    self.met_functions[met] = source.functions[node.function]
                    met = self._after(met, pool)
                continue
            if node.subtree_size == 1:
                continue
            # The cursor knows the sums at both of its ends: only those between children are read.
            end: NodePointer = node + node.subtree_size
            before: i64 = cursor.before
            last: i64 = before + cursor.magnitude
            if node[1].first_stack != node.first_stack:
                before = source.magnitudes[node[1].first_stack]
            node += 1
            while before != last:
                sibling: NodePointer = node + node.subtree_size
                after: i64 = last if sibling == end else source.magnitudes[sibling.first_stack]
                if after != before:
                    child: cython.pointer[Cursor] = cython.address(self.met[met])
                    child.value = child.magnitude = after - before
                    if source.values != source.magnitudes:
                        child.value = source.values[sibling.first_stack]
                        child.value -= source.values[node.first_stack]
                    child.before, child.source = before, cursor.source
                    child.node = node - source.nodes
                    self.met_functions[met] = source.functions[node.function]
                    met = self._after(met, pool)
                before, node = after, sibling
        self.met_count = met
        self._take(met, pool)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _after(self, met: i64, pool: cython.pointer[Cursor]) -> i64:
        """The next free place in `met`, which is emptied when it is full."""
        if met + 1 < self.met.shape[0]:
            return met + 1
        self.is_wide = True
        self._take(met + 1, pool)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _take(self, count: i64, pool: cython.pointer[Cursor]) -> cython.void:
        if pool:
            self._put(count, pool)
            return
        position: i64
        for position in range(count):
            function: i32 = self.met_functions[position]
            number: i32 = self.group_of[function] - 1
            if number < -1 or (self.only_function >= 0 and function != self.only_function):
                continue
            group: cython.pointer[Group]
            if number < 0:
                number = self.count
                self.count += 1
                self.group_of[function] = self.count
                group = cython.address(self.groups[number])
                group.magnitude[0] = group.magnitude[1] = group.cursors = 0
                group.function, group.next_cursor = function, -1
            group = cython.address(self.groups[number])
            side: i64 = self.sources[self.met[position].source].side
            self.total[side] += self.met[position].value
            self.magnitude[side] += self.met[position].magnitude
            group.magnitude[side] += self.met[position].magnitude
            group.cursors += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _put(self, count: i64, pool: cython.pointer[Cursor]) -> cython.void:
        position: i64
        for position in range(count):
            number: i32 = self.group_of[self.met_functions[position]] - 1
            if number >= 0 and self.groups[number].next_cursor >= 0:
                pool[self.groups[number].next_cursor] = self.met[position]
                self.groups[number].next_cursor += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _own(source: cython.pointer[Source], cursor: cython.pointer[Cursor]) -> i64:
    """The part of a cursor's value that goes to no child."""
    if source.parents:
        return cursor.value if cursor.node == 0 else 0
    node: NodePointer = source.nodes + cursor.node
    if node.subtree_size == 1:
        return cursor.value
    if node[1].first_stack == node.first_stack:
        return 0
    return source.values[node[1].first_stack] - source.values[node.first_stack]
