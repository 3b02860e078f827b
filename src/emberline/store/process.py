"""Settings of the whole process that a store with background work depends on."""

import ctypes
import mmap
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_ARENA_MAX = -8


def tune_for_serving() -> None:
    # A push takes the GIL dozens of times, and beside a busy query would wait 5 ms for each.
    sys.setswitchinterval(0.0002)
    # By default each thread has an arena, and what one has freed is of no use to the others.
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory(above: int) -> None:
    """If more is resident: glibc keeps what was freed amid its heap, which --memory cannot count.

    Every thread that allocates waits for this, for tens of milliseconds after large work.
    """
    if _IS_GLIBC and (not above or _resident_bytes() > above):
        _LIBC.malloc_trim(0)


def _resident_bytes() -> int:
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return sys.maxsize
