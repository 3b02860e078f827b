"""The NumPy dtypes of the records in structs.pxd and cursors.pxd."""

import numpy as np


def _int32s(*names: str) -> list[tuple[str, type]]:
    return [(name, np.int32) for name in names]


def _int64s(*names: str) -> list[tuple[str, type]]:
    return [(name, np.int64) for name in names]


def _per_side(*names: str) -> list[tuple[str, type, int]]:
    return [(name, np.int64, 2) for name in names]


CALL = np.dtype(_int32s("parent", "frame"))
EDGE = np.dtype(_int32s("parent", "frame", "child", "next_frame"))
SIBLING_LINKS = np.dtype(_int32s("first", "next"))
CACHE_SLOT = np.dtype([("tag", np.uint32), *_int32s("start", "depth", "leaf")])
NODE = np.dtype(_int32s("function", "subtree_size", "first_stack"))
CURSOR = np.dtype(_int64s("value", "magnitude", "before") + _int32s("source", "node"))
GROUP = np.dtype(
    [*_per_side("magnitude"), *_int32s("function", "cursors"), *_int64s("next_cursor")]
)
CANDIDATE = np.dtype(
    [
        *_per_side("total", "own"),
        *_int64s("weight", "first_cursor"),
        *_int32s("cursors", "function", "first_child", "children", "depth", "next_waiting"),
    ]
)
HEAP_ENTRY = np.dtype(_int64s("weight") + _int32s("depth", "candidate"))
