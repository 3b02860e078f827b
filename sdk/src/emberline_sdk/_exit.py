"""Catches each way that a process can end in order, so that what is queued gets sent."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable


def call_at_exit(shutdown: Callable[[], object], flush: Callable[[], object]) -> None:
    def terminate(number: int, frame: object) -> None:
        if os.getpid() == 1:  # A container's first process outlives an unhandled SIGTERM.
            flush()
            return
        signal.signal(number, signal.SIG_DFL)
        shutdown()
        signal.raise_signal(number)

    def add_finalizer(_: object = None) -> None:
        sys.modules["multiprocessing.util"].Finalize(None, shutdown, exitpriority=-1000)

    def after_fork() -> None:
        # A child of `multiprocessing` drops the finalizers it inherits, then calls these functions.
        if util := sys.modules.get("multiprocessing.util"):
            util.register_after_fork(add_finalizer, add_finalizer)

    atexit.register(shutdown)
    # Such a child leaves through os._exit: it runs its finalizers, but nothing of atexit's.
    os.register_at_fork(after_in_child=after_fork)
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
        add_finalizer()
    # SIGTERM skips atexit too, and uvicorn raises it again after a graceful stop.
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
