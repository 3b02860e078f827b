"""The children of one flame node, across many trees, grouped by function. Compiled.

A flame node is a set of cursors, one for each tree node that it merges. A cursor that walks
towards callees stands on its node. One that walks towards callers (its source has parents)
stands on the next caller; on the root, it has ended.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, U64s, i32, i64, prefetch
from cython.cimports.emberline.tree.structs import ConstNodes, Cursor, Group, NodePointer, Source
from cython.cimports.libc.string import memset

from emberline.model.columns import Int32s, backing
from emberline.tree.frozen import WeightedTree
from emberline.tree.records import CURSOR, GROUP


@cython.final
@cython.cclass
class Children:
    """Two passes: `weigh` all the children, then `place` cursors for those worth keeping."""

    def __init__(self, trees: int, functions: int, divisors: Sequence[int]) -> None:
        storage: U64s = np.zeros(trees * cython.sizeof(Source) // 8 + 1, np.uint64)
        self.owners = [backing(storage)]  # the arrays that `sources` points into
        self.sources = cython.cast(cython.pointer[Source], cython.address(storage[0]))
        self.source_count = self.count = self.met_count = 0
        self.divisors = np.array([divisors[0], divisors[len(divisors) - 1]], np.int64)
        self.groups = np.empty(functions, GROUP)
        self.group_of = np.zeros(functions, np.int32)  # by function: its group, plus 1
        self.only_function = -1
        # What the first pass met. Unless the node is wider than this, the second reads no tree.
        self.met = np.empty(1024, CURSOR)
        self.met_groups = np.empty(1024, np.int32)

    def add_source(
        self, weighted: WeightedTree, functions: Int32s, side: int, parents: Int32s | None
    ) -> None:
        """`functions` maps the tree's names into the merged names. `side` is 0, or 1 in a diff."""
        self.owners += [weighted, functions, parents]
        source: cython.pointer[Source] = self.sources + self.source_count
        self.source_count += 1
        nodes: ConstNodes = weighted.tree.nodes
        values: ConstI64s = weighted.values
        magnitudes: ConstI64s = weighted.magnitudes
        ids: ConstI32s = functions
        source.nodes = cython.address(nodes[0])
        source.values = cython.address(values[0])
        source.magnitudes = cython.address(magnitudes[0])
        source.side = side
        if ids.shape[0]:
            source.functions = cython.address(ids[0])
        if parents is not None:
            ids = parents
            source.parents = cython.address(ids[0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def weigh(self, cursors: cython.pointer[Cursor], count: i64) -> cython.void:
        """Fill `groups`. A group's weight, its larger side on one scale, is in `magnitude[0]`."""
        number: i32
        side: i32
        for number in range(self.count):
            self.group_of[self.groups[number].function] = 0
        self.count = self.met_count = 0
        self._visit(cursors, count, cython.NULL)
        for number in range(self.count):
            magnitude: cython.pointer[i64] = self.groups[number].magnitude
            if self.divisors[0] != self.divisors[1]:
                for side in range(2):
                    if magnitude[side] != 0:
                        magnitude[side] = (magnitude[side] - 1) // self.divisors[side] + 1
            magnitude[0] = max(magnitude[0], magnitude[1])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(
        self, cursors: cython.pointer[Cursor], count: i64, pool: cython.pointer[Cursor]
    ) -> cython.void:
        """Write in `pool` the cursors of each group that has been given a `next_cursor`."""
        if self.met_count > self.met.shape[0]:
            self._visit(cursors, count, pool)
            return
        number: i64
        for number in range(self.met_count):
            _put(cython.address(self.groups[self.met_groups[number]]), self.met[number], pool)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def prefetch(self, cursors: cython.pointer[Cursor], count: i64, step: i32) -> cython.void:
        """For each cursor, ask for the sum before its child number `step`, and the next child."""
        position: i64
        _: i32
        for position in range(min(count, 32)):
            source: cython.pointer[Source] = self.sources + cursors[position].source
            node: NodePointer = source.nodes + cursors[position].node
            end: NodePointer = node + node.subtree_size
            node += 1
            for _ in range(step):
                node += node.subtree_size * (node < end)
            prefetch(source.magnitudes + node.first_stack)
            prefetch(node + node.subtree_size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def own(self, cursor: cython.pointer[Cursor]) -> i64:
        """The part of a cursor's value that goes to no child."""
        source: cython.pointer[Source] = self.sources + cursor.source
        if source.parents:
            return cursor.value if cursor.node == 0 else 0
        node: NodePointer = source.nodes + cursor.node
        return source.values[node[1].first_stack] - source.values[node[0].first_stack]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _visit(
        self, cursors: cython.pointer[Cursor], count: i64, pool: cython.pointer[Cursor]
    ) -> cython.void:
        position: i64
        for position in range(count):
            cursor: Cursor = cursors[position]
            source: cython.pointer[Source] = self.sources + cursor.source
            nodes: NodePointer = source.nodes
            node: i32 = cursor.node
            if source.parents:
                if node != 0:
                    cursor.node = source.parents[node]
                    self._meet(source.functions[nodes[node].function], cursor, pool)
                continue
            end: i32 = node + nodes[node].subtree_size
            node += 1
            while node < end:
                sibling: i32 = node + nodes[node].subtree_size
                low: i32 = nodes[node].first_stack
                high: i32 = nodes[sibling].first_stack
                cursor.magnitude = source.magnitudes[high] - source.magnitudes[low]
                if cursor.magnitude != 0:
                    cursor.value = source.values[high] - source.values[low]
                    cursor.node = node
                    self._meet(source.functions[nodes[node].function], cursor, pool)
                node = sibling

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _meet(self, function: i32, cursor: Cursor, pool: cython.pointer[Cursor]) -> cython.void:
        if self.only_function >= 0 and function != self.only_function:
            return
        group: cython.pointer[Group]
        if self.group_of[function] == 0:
            group = cython.address(self.groups[self.count])
            memset(group, 0, cython.sizeof(Group))
            group.function = function
            group.next_cursor = -1
            self.count += 1
            self.group_of[function] = self.count
        group = cython.address(self.groups[self.group_of[function] - 1])
        if pool:
            _put(group, cursor, pool)
            return
        side: i64 = self.sources[cursor.source].side
        group.total[side] += cursor.value
        group.magnitude[side] += cursor.magnitude
        group.cursors += 1
        if self.met_count < self.met.shape[0]:
            self.met[self.met_count] = cursor
            self.met_groups[self.met_count] = self.group_of[function] - 1
        self.met_count += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put(group: cython.pointer[Group], cursor: Cursor, pool: cython.pointer[Cursor]) -> cython.void:
    if group.next_cursor >= 0:
        pool[group.next_cursor] = cursor
        group.next_cursor += 1
