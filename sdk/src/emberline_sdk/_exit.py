"""Catches each way that a process can end in order, so that what is queued gets sent."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType


def call_at_exit(shutdown: Callable[[], object], hurry: Callable[[], None]) -> None:
    """`hurry` is called instead when the end is near, but its moment is somebody else's choice."""
    atexit.register(shutdown)
    _watch_multiprocessing(shutdown)
    if threading.current_thread() is threading.main_thread():
        _watch_sigterm(shutdown, hurry)


def _watch_multiprocessing(shutdown: Callable[[], object]) -> None:
    """Its children leave through os._exit: they run their finalizers, but nothing of atexit's."""

    def add_finalizer(_: object = None) -> None:
        sys.modules["multiprocessing.util"].Finalize(None, shutdown, exitpriority=-1000)

    def after_fork() -> None:
        # A child drops the finalizers that it inherits, and then calls these functions.
        if util := sys.modules.get("multiprocessing.util"):
            util.register_after_fork(add_finalizer, add_finalizer)

    os.register_at_fork(after_in_child=after_fork)
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
        add_finalizer()


def _watch_sigterm(shutdown: Callable[[], object], hurry: Callable[[], None]) -> None:
    """SIGTERM skips atexit, and uvicorn raises it again after its own graceful stop."""
    previous = signal.getsignal(signal.SIGTERM)

    def terminate(number: int, frame: FrameType | None) -> None:
        if callable(previous):
            hurry()
            previous(number, frame)
        elif os.getpid() == 1:  # A container's first process outlives an unhandled SIGTERM.
            hurry()
        else:
            signal.signal(number, signal.SIG_DFL)
            shutdown()
            signal.raise_signal(number)

    if previous is signal.SIG_DFL or callable(previous):
        signal.signal(signal.SIGTERM, terminate)
