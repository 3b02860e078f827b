"""Exact integers from the numbers in a file, and sums that cannot wrap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emberline.model.columns import INT64_MAX, Int64s
from emberline.model.errors import InputError

NANOSECONDS_IN = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}

_MAX_SCALE = 18
_EXACT_IN_A_FLOAT = 2**53


def multiplied(numbers: NDArray[Any], factor: int) -> Int64s:
    """Each number times the factor, to the nearest integer."""
    largest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
    if (largest + (numbers.dtype.kind == "f")) * factor > INT64_MAX:
        raise InputError(f"a value of about {largest:.3g} needs more than 64 bits to stay exact")
    if numbers.dtype.kind != "f":
        return numbers * factor
    fraction, whole = np.modf(numbers)
    return whole.astype(np.int64) * factor + np.rint(fraction * factor).astype(np.int64)


def decimal_scale(numbers: NDArray[Any]) -> int:
    """The fewest decimals that hold every number, or that a float could tell in their sum."""
    if numbers.dtype.kind != "f":
        return 0
    total = np.abs(numbers).sum()
    for scale in range(_MAX_SCALE):
        scaled = numbers * 10.0**scale
        is_whole = np.allclose(scaled, np.rint(scaled), rtol=1e-15, atol=0)
        if is_whole or total * 10.0 ** (scale + 1) > _EXACT_IN_A_FLOAT:
            return scale
    return _MAX_SCALE


def sums(values: Int64s, group: NDArray[Any], groups: int) -> Int64s:
    """The sum of the values in each group."""
    high, low = np.zeros(groups, np.int64), np.zeros(groups, np.int64)
    np.add.at(high, group, values >> 32)
    np.add.at(low, group, values & 0xFFFFFFFF)
    high += low >> 32
    if (high != high.astype(np.int32)).any():
        raise InputError("a stack's values add up to more than 64 bits hold")
    return high << 32 | low & 0xFFFFFFFF
