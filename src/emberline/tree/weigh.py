"""Sums samples by stack, into the prefix sums of a WeightedTree. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, I64s, i64
from cython.cimports.emberline.tree.structs import RowCursor
from cython.cimports.libc.string import memcpy, memset

from emberline.model.columns import Int32s, Int64s, backing

_TILE = cython.declare(i64, 16384)  # stacks; their sums fit the CPU's second-level cache


@cython.final
@cython.cclass
class StackSums:
    """A sum for every stack of a tree. The caller sees to it that the grand total fits 64 bits."""

    sums: I64s  # that of stack s is at s + 1, ready to become prefix sums in place
    long_rows: list[tuple[Int32s, Int64s, int]]  # added tile by tile, at the end
    held_bytes: i64
    is_set: cython.bint

    def __init__(self, stack_count: int) -> None:
        self.sums = np.empty(stack_count + 1, np.int64)
        self.long_rows = []

    def add(self, stacks: Int32s, values: Int64s, factor: i64 = 1) -> None:
        stack: ConstI32s = stacks
        value: ConstI64s = values
        sums: I64s = self._zeroed()
        sample: i64
        with cython.nogil:
            for sample in range(stack.shape[0]):
                sums[stack[sample] + 1] += value[sample] * factor

    def add_rows(
        self, stacks: Int32s, values: Int64s, starts: Int64s, lengths: Int64s, factors: Int64s
    ) -> None:
        """Add the samples start <= i < start + length of each row, times the row's factor."""
        stack: ConstI32s = stacks
        value: ConstI64s = values
        start: ConstI64s = starts
        length: ConstI64s = lengths
        factor: ConstI64s = factors
        row: i64
        sample: i64
        # A long row would sweep all the sums through the CPU's cache, so such rows wait and share
        # one sweep. They keep their arrays alive meanwhile, up to four times the sums' own size.
        long_from: i64 = max(self.sums.shape[0] // 64, _TILE)
        if self.held_bytes >= 32 * self.sums.shape[0]:
            long_from = stack.shape[0] + 1
        for row in np.flatnonzero(lengths >= long_from):
            part = slice(start[row], start[row] + length[row])
            self.long_rows.append((stacks[part], values[part], factor[row]))
        if lengths.max() >= long_from:
            self.held_bytes += stacks.nbytes + values.nbytes
        if lengths.min() >= long_from:
            return
        sums: I64s = self._zeroed()
        with cython.nogil:
            for row in range(start.shape[0]):
                times: i64 = factor[row]
                if length[row] < long_from:
                    for sample in range(start[row], start[row] + length[row]):
                        sums[stack[sample] + 1] += value[sample] * times

    def sum_rows(
        self, stacks: Int32s, values: Int64s, starts: Int64s, lengths: Int64s
    ) -> tuple[Int32s, Int64s]:
        """Rows of positive values, summed: the stacks, ascending, and their sums. Leaves zeros."""
        stack: ConstI32s = stacks
        value: ConstI64s = values
        start: ConstI64s = starts
        length: ConstI64s = lengths
        sums: I64s = self._zeroed()
        touched: I32s = np.empty(min(lengths.sum(), sums.shape[0]) + 1, np.int32)
        count: i64 = 0
        row: i64
        sample: i64
        with cython.nogil:
            for row in range(start.shape[0]):
                for sample in range(start[row], start[row] + length[row]):
                    touched[count] = stack[sample]
                    count += sums[stack[sample] + 1] == 0
                    sums[stack[sample] + 1] += value[sample]
        found = np.sort(np.asarray(touched)[:count])
        by_stack = np.asarray(sums)[1:]
        summed = by_stack.take(found)
        by_stack[found] = 0
        return found, summed

    def into_prefix_sums(self) -> Int64s:
        """The last use of this object: element s of the result sums the stacks before s."""
        count: i64 = len(self.long_rows)
        storage: I64s = np.empty(count * cython.sizeof(RowCursor) // 8 + 1, np.int64)
        rows = cython.cast(cython.pointer[RowCursor], cython.address(storage[0]))
        number: i64
        for number in range(count):
            stacks: ConstI32s = self.long_rows[number][0]
            values: ConstI64s = self.long_rows[number][1]
            rows[number].stack = cython.address(stacks[0])
            rows[number].end = rows[number].stack + stacks.shape[0]
            rows[number].value = cython.address(values[0])
            rows[number].factor = self.long_rows[number][2]
        sums: I64s = self.sums
        tile: I64s = np.zeros(_TILE, np.int64)
        is_set: cython.bint = self.is_set
        first: i64 = 0
        at: i64
        with cython.nogil:
            sums[0] = 0
            while first < sums.shape[0] - 1:
                size: i64 = min(_TILE, sums.shape[0] - 1 - first)
                if is_set:
                    memcpy(cython.address(tile[0]), cython.address(sums[first + 1]), 8 * size)
                else:
                    memset(cython.address(tile[0]), 0, 8 * size)
                for number in range(count):
                    row: RowCursor = rows[number]
                    while row.stack < row.end and row.stack[0] < first + size:
                        if row.stack[0] >= first:
                            tile[row.stack[0] - first] += row.value[0] * row.factor
                        else:  # the stacks of one node are in no order, and may straddle tiles
                            for at in range(row.stack[0] + 1, first + 1):
                                sums[at] += row.value[0] * row.factor
                        row.stack += 1
                        row.value += 1
                    rows[number] = row
                running: i64 = sums[first]
                for at in range(size):
                    running += tile[at]
                    sums[first + 1 + at] = running
                first += size
        return np.asarray(sums)

    def _zeroed(self) -> Int64s:
        if not self.is_set:
            backing(self.sums).fill(0)
            self.is_set = True
        return backing(self.sums)
