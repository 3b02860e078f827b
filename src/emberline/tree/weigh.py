"""Sums samples by stack, into the prefix sums of a WeightedTree. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, I64s, i64

from emberline.model.columns import Int32s, Int64s


@cython.final
@cython.cclass
class StackSums:
    """A sum for every stack of a tree. The caller sees to it that the grand total fits 64 bits."""

    sums: I64s  # that of stack s is at s + 1, ready to become prefix sums in place

    def __init__(self, stack_count: int) -> None:
        self.sums = np.zeros(stack_count + 1, np.int64)

    def add(self, stacks: Int32s, values: Int64s, factor: i64 = 1) -> None:
        stack: ConstI32s = stacks
        value: ConstI64s = values
        sums: I64s = self.sums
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
        sums: I64s = self.sums
        row: i64
        sample: i64
        with cython.nogil:
            for row in range(start.shape[0]):
                times: i64 = factor[row]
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
        sums: I64s = self.sums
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
        sums: I64s = self.sums
        running: i64 = 0
        stack: i64
        with cython.nogil:
            for stack in range(sums.shape[0]):
                running += sums[stack]
                sums[stack] = running
        return np.asarray(sums)
