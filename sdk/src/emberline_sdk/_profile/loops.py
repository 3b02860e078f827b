"""Event loops, under which requests take turns on one thread."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from emberline_sdk._core.ties import Tied, Ties
from emberline_sdk._diagnostics import warn_once

_WATCHED = "_emberline_watched"


def watch_loop(ties: Ties) -> bool:
    """Whether this thread is shared. If by asyncio, the steps scheduled from now on are tied."""
    if "gevent" in sys.modules or "eventlet" in sys.modules:
        warn_once("samples are not tied to spans in a process that imports gevent or eventlet")
        return True
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if loop is None:
        # Trio and its kind set these hooks for as long as they run.
        return sys.get_asyncgen_hooks().firstiter is not None
    # Without a fence, tags that change this often would stray.
    if ties.fence is not None and not hasattr(loop, _WATCHED):
        try:
            setattr(loop, _WATCHED, True)
        except AttributeError:
            warn_once("samples are not tied to spans under the event loop %r", type(loop))
        else:
            _tie_steps(ties, loop)
            _tie_executor(ties, loop)
            _tie_anyio_threads(ties)
    return True


def _tie_steps(ties: Ties, loop: Any) -> None:
    """Tasks and futures schedule every step through this method, on uvloop too."""
    from asyncio import Task

    call_soon = loop.call_soon

    def call_soon_tied(callback: Callable[..., Any], *arguments: Any, context: Any = None) -> Any:
        if isinstance(task := getattr(callback, "__self__", None), Task):
            callback = Tied(ties, callback, task)
        return call_soon(callback, *arguments, context=context)

    loop.call_soon = call_soon_tied


def _tie_executor(ties: Ties, loop: Any) -> None:
    """`asyncio.to_thread` comes through here. Other executors may pickle the function."""
    from concurrent.futures import ThreadPoolExecutor

    run_in_executor = loop.run_in_executor

    def run_in_executor_tied(executor: Any, func: Callable[..., Any], *arguments: Any) -> Any:
        if executor is None or type(executor) is ThreadPoolExecutor:
            func = Tied(ties, func)
        return run_in_executor(executor, func, *arguments)

    loop.run_in_executor = run_in_executor_tied


def _tie_anyio_threads(ties: Ties) -> None:
    """Starlette and FastAPI run plain `def` endpoints through here."""
    module: Any = sys.modules.get("anyio.to_thread")
    if module is None or hasattr(module.run_sync, _WATCHED):
        return
    run_sync = module.run_sync

    @functools.wraps(run_sync)
    async def run_sync_tied(func: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return await run_sync(Tied(ties, func), *arguments, **options)

    setattr(run_sync_tied, _WATCHED, True)
    module.run_sync = run_sync_tied
