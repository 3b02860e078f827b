"""Settings of the whole process that a store with background work depends on."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_ARENA_MAX = -8


def tune_for_serving() -> None:
    # A push takes the GIL dozens of times, and beside a busy query would wait 5 ms for each.
    sys.setswitchinterval(0.0002)
    # By default each thread has an arena, and what one has freed is of no use to the others.
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    """glibc keeps what was freed in the middle of its heap, which --memory could not count."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
