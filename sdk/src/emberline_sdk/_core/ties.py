"""Keeps each thread's sampler tags on the request that it works for: the current local root span.

A sample must never go to the wrong request. So a thread is tagged only where the end of that work
is sure to be noticed, and in any doubt its samples stay untied.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.emberline_sdk._core.context import span_in
from cython.cimports.emberline_sdk._core.fence import Fence
from cython.cimports.emberline_sdk._core.native import thread_locals
from cython.cimports.emberline_sdk._core.span import Span, local_root

from emberline_sdk._diagnostics import warn_once

# The sample labels and the span attribute of pyroscope-otel, which Grafana also reads.
_LABELS = cython.declare(tuple, ("span_name", "trace_id", "span_id"))
_PROFILE_ID = cython.declare(str, "pyroscope.profile.id")
# Only Linux has fences. Elsewhere a sample from just before a request may go to it.
_NEEDS_FENCE = cython.declare(cython.bint, sys.platform == "linux")


@cython.cfunc
def _current_request() -> Span:
    found = span_in(None)
    if type(found) is not Span:
        return None
    span: Span = local_root(cython.cast(Span, found))
    return span if span is not None and span.storage and span.forks == span.recorder.forks else None


@cython.final
@cython.cclass
class _Thread:
    sampler: Any
    ident: object
    request: Span  # that this thread was seen to take up
    tags: Any  # the values that are set, or None
    task: object  # whose step is running
    set_aside: list[Span]  # requests that it left by an attach, and may come back to

    def __init__(self, sampler: object) -> None:
        self.sampler = sampler
        self.ident = threading.get_ident()
        self.set_aside = []

    def __del__(self) -> None:
        # Tags are kept by thread id, which a later thread may get.
        if self.tags is not None and self.ident == threading.get_ident():
            self.untag()

    @cython.cfunc
    def tag(self) -> None:
        span: Span = self.request
        ids = span.identity
        name = span.name.encode(errors="replace").decode()
        self.tags = (name, f"{ids.trace_high:016x}{ids.trace_low:016x}", f"{ids.span_id:016x}")
        for label, value in zip(_LABELS, self.tags):  # noqa: B905 (a keyword is slower)
            self.sampler.add_thread_tag(label, value)
        if not span.is_tied:
            span.is_tied = True
            cython.cast(object, span).set_attribute(_PROFILE_ID, self.tags[2])

    @cython.cfunc
    def untag(self) -> None:
        tags, self.tags, self.request = self.tags, None, None
        if tags is not None:
            for label, value in zip(_LABELS, tags):  # noqa: B905
                self.sampler.remove_thread_tag(label, value)


@cython.final
@cython.cclass
class Ties:
    """Stands in for the API's runtime context, and so sees every change of the current span."""

    runtime: Any
    sampler: object
    watch_loop: Any
    fence = cython.declare(Fence, visibility="public")  # None where the system allows none

    def __init__(self, runtime: object, sampler: object, watch_loop: Callable[..., bool]) -> None:
        """`watch_loop` is called when a thread is about to be tagged outside a `Tied` step.

        It tells whether an event loop shares the thread out.
        """
        self.runtime = runtime
        self.sampler = sampler
        self.watch_loop = watch_loop

    def get_current(self) -> object:
        return self.runtime.get_current()

    def attach(self, context: object) -> object:
        before: Span = _current_request()
        token = self.runtime.attach(context)
        self.follow(before, False)
        return token

    def detach(self, token: object) -> None:
        before: Span = _current_request()
        self.runtime.detach(token)
        self.follow(before, True)

    def release(self, span: Span) -> None:
        """The local root has ended."""
        thread: _Thread = self.thread()
        if thread.request is span:
            self.put_down(thread)

    @cython.cfunc
    def thread(self) -> _Thread:
        found = thread_locals().get(self)
        if found is None:
            found = thread_locals()[self] = _Thread(self.sampler)
        return cython.cast(_Thread, found)

    @cython.cfunc
    def follow(self, before: Span | None, is_detach: cython.bint) -> None:
        thread: _Thread = self.thread()
        # A request that came in a copied context will also leave unseen, when `Context.run` ends.
        request: Span = _current_request() if before is None or before is thread.request else None
        if request is thread.request:
            # A request that the fence held back gets another try with each of its spans.
            if request is None or thread.tags is not None:
                return
        elif is_detach and request in thread.set_aside:
            thread.set_aside.remove(request)
        elif is_detach:
            request = None
        elif thread.request is not None:
            thread.set_aside = [one for one in thread.set_aside if cython.cast(Span, one).storage]
            thread.set_aside.append(thread.request)
        self.put_down(thread)
        if request is not None and self.has_to_itself(thread):
            self.take_up(thread, request)

    @cython.cfunc
    def has_to_itself(self, thread: _Thread) -> cython.bint:
        """Whether the running code keeps the thread until it detaches, or its step ends."""
        if thread.task is not None:  # An eager task runs inside the step of another.
            return sys.modules["asyncio"].current_task() is thread.task
        return not self.watch_loop(self)

    @cython.cfunc
    def take_up(self, thread: _Thread, request: Span) -> None:
        thread.request = request
        if not _NEEDS_FENCE if self.fence is None else self.fence.wait():
            try:
                thread.tag()
            except Exception as error:
                warn_once("could not tie samples to a span: %r", error)

    @cython.cfunc
    def put_down(self, thread: _Thread) -> None:
        if thread.tags is not None and self.fence is not None:
            self.fence.wait()  # so that a sample just taken still finds its tags
        thread.untag()


@cython.final
@cython.freelist(16)
@cython.cclass
class Tied:
    """A function that runs with its thread tagged, and leaves it untagged.

    The step of a task works for the request that is current when it runs. Any other function
    works for the one that is current now.
    """

    ties: Ties
    function: Any
    request: Span
    __self__ = cython.declare(object, visibility="readonly")  # the task; asyncio's debug reads it

    def __init__(self, ties: Ties, function: object, task: object = None) -> None:
        self.ties = ties
        self.function = function
        self.__self__ = task
        self.request = _current_request() if task is None else None

    def __call__(self, *arguments: object) -> object:
        thread: _Thread = self.ties.thread()
        request: Span = self.request if self.__self__ is None else _current_request()
        self.ties.put_down(thread)
        thread.task = self.__self__
        try:
            if request is not None and request.storage:
                self.ties.take_up(thread, request)
            return self.function(*arguments)
        finally:
            thread.task = None
            self.ties.put_down(thread)
