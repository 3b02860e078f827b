"""Sums by function straight from a profile's stacks, with no tree. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, I64s, i32, i64

from emberline.model.columns import Int32s, Int64s
from emberline.model.profile import Profile


def sums_by_function(
    profile: Profile, sample_values: Int64s, function_of_frame: Int32s, functions: int
) -> Int64s:
    """Rows of self and total, by function. The values' magnitudes must add up within 64 bits."""
    calls: ConstI32s = profile.stacks.frames
    offsets: ConstI64s = profile.stacks.offsets
    stack_of: ConstI32s = profile.stack
    values: ConstI64s = sample_values
    function_of: ConstI32s = function_of_frame
    weights: I64s = np.zeros(len(profile.stacks), np.int64)
    sums = np.zeros((2, functions), np.int64)
    own: I64s = sums[0]
    total: I64s = sums[1]
    # The last stack in each function's total, so that recursion counts once.
    counted: I32s = np.full(functions, -1, np.int32)
    sample: i64
    stack: i32
    call: i64
    with cython.nogil:
        for sample in range(stack_of.shape[0]):
            weights[stack_of[sample]] += values[sample]
        for stack in range(weights.shape[0]):
            weight: i64 = weights[stack]
            if weight == 0 or offsets[stack] == offsets[stack + 1]:
                continue
            for call in range(offsets[stack], offsets[stack + 1]):
                function: i32 = function_of[calls[call]]
                total[function] += weight * (counted[function] != stack)
                counted[function] = stack
            own[function_of[calls[offsets[stack + 1] - 1]]] += weight
    return sums
