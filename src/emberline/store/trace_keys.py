"""Where a block keeps a trace. This is part of the stored format: see docs/storage-format.md.

A trace's *key* is a hash of its id. The keys are divided evenly among a block's chunks, and the
block lists those that it has, so that a chunk is read only if it very likely holds the trace.
"""

import numpy as np
from numpy.typing import NDArray

from emberline.model.columns import Int64s, UInt64s

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
CHUNKS_A_LIST = 8


def trace_keys(high: UInt64s, low: UInt64s) -> NDArray[np.uint32]:
    return ((high * _MULTIPLIER + low) * _MULTIPLIER >> np.uint64(32)).astype(np.uint32)


def chunks_of(keys: NDArray[np.uint32], chunks: int) -> Int64s:
    return keys.astype(np.int64) * chunks >> 32


def place_of(trace_id: int, chunks: int) -> tuple[np.uint32, int]:
    """A trace's key, and its chunk."""
    high, low = np.array(divmod(trace_id, 1 << 64), np.uint64)[:, None]
    keys = trace_keys(high, low)
    return keys[0], int(chunks_of(keys, chunks)[0])
