"""Finds the threads that the sampler starts. On Linux they inherit their starter's name."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emberline_sdk._core.fence import Fence

_OWN_NAME = Path("/proc/thread-self/comm")
_SETTLING_SECONDS = 2.0


@contextmanager
def naming_new_threads(name: bytes) -> Iterator[None]:
    own = None
    with suppress(OSError):
        own = _OWN_NAME.read_bytes().removesuffix(b"\n")
        _OWN_NAME.write_bytes(name)
    try:
        yield
    finally:
        if own is not None:
            with suppress(OSError):
                _OWN_NAME.write_bytes(own)


def fence_of_threads(name: bytes) -> Fence | None:
    """They start one another, so the list is whole only once all that are on it sleep."""
    deadline = time.monotonic() + _SETTLING_SECONDS
    while (threads := _threads_named(name)) and time.monotonic() < deadline:
        fence = Fence(threads)
        if fence.is_clear() and threads == _threads_named(name):
            return fence
        time.sleep(0.001)
    return None


def _threads_named(name: bytes) -> list[int]:
    found = []
    for path in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):
            if path.read_bytes().rstrip() == name:
                found.append(int(path.parent.name))
    return sorted(found)
