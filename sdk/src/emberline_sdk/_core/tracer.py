"""Starts spans: their parent, ids and sampling, and making them current."""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.emberline_sdk._core.context import (
    RANDOM_TRACE_ID,
    SAMPLED,
    Identity,
    make_current,
    random_id,
    restore,
    span_in,
)
from cython.cimports.emberline_sdk._core.native import now_ns, u8, u32
from cython.cimports.emberline_sdk._core.span import Recorder, Span, identify, local_root
from cython.cimports.emberline_sdk._core.values import clean_text, clean_time
from opentelemetry import trace

from emberline_sdk._decorator import decorate
from emberline_sdk._diagnostics import warn_once
from emberline_sdk._records import Scope

# OTLP numbers the kinds in this order, from 1.
_KINDS = cython.declare(tuple, tuple(trace.SpanKind))


@cython.cfunc
@cython.inline
def _kind_number(kind: object) -> u8:
    index: cython.Py_ssize_t
    for index in range(len(_KINDS)):
        if _KINDS[index] is kind:
            return index + 1
    return 1


@cython.final
@cython.cclass
class Tracer:
    __weakref__: object
    recorder: Recorder
    scope: u32

    def __init__(self, recorder: Recorder, scope: Scope) -> None:
        self.recorder = recorder
        if recorder.queue is not None:
            self.scope = recorder.queue.scope_id(scope)

    @cython.cfunc
    def start(
        self,
        name: object,
        context: object,
        kind: object,
        attributes: object,
        links: Any,
        start_time: object,
        record_exception: cython.bint,
        set_status_on_exception: cython.bint,
    ) -> Span:
        recorder: Recorder = self.recorder
        span: Span = Span.__new__(Span)
        span.recorder = recorder
        span.name = clean_text(name)
        span.kind_number = _kind_number(kind)
        span.kind = _KINDS[span.kind_number - 1]
        self.place(span, context)
        if not span.identity.flags & SAMPLED or recorder.queue is None:
            return span

        span.records_exceptions = record_exception
        span.fails_on_exception = set_status_on_exception
        span.forks = recorder.forks
        span.start_time = clean_time(start_time)
        try:
            span.storage = recorder.queue.pool.acquire()
            span.storage.scope = self.scope
            if attributes is not None:
                span.set_many(attributes)
            if links is not None:
                for link in links:
                    span.link(link.context, link.attributes)
        except Exception as error:
            if not span.storage:
                recorder.queue.refused += 1
            warn_once("could not record all of the span %r: %r", span.name, error)
        return span

    @cython.cfunc
    @cython.inline
    def place(self, span: Span, context: object) -> None:
        """Give the span its parent, its ids and the sampler's decision."""
        parent: Identity = Identity(0, 0, 0, 0, False)
        try:
            above = span_in(context)
            if self.recorder.ties is not None and type(above) is Span:
                span.root = local_root(cython.cast(Span, above))
            trace_state: Any = identify(above, cython.address(parent))
            if trace_state is not None:
                span.trace_state_header = clean_text(trace_state.to_header())
                span.trace_state = trace_state
        except Exception as error:
            warn_once("ignored an unusable parent context: %r", error)
        if not parent.span_id:
            parent = Identity(random_id(), random_id(), 0, RANDOM_TRACE_ID, False)

        sampled: cython.bint
        if parent.span_id and self.recorder.follow_parent:
            sampled = parent.flags & SAMPLED
        else:
            sampled = self.recorder.sample_all or parent.trace_low < self.recorder.sample_below
        flags: u8 = parent.flags & RANDOM_TRACE_ID | (SAMPLED if sampled else 0)
        span.identity = Identity(parent.trace_high, parent.trace_low, random_id(), flags, False)
        span.parent_id = parent.span_id
        span.remote_parent = parent.remote

    def start_span(
        self,
        name: object,
        context: object = None,
        kind: object = trace.SpanKind.INTERNAL,
        attributes: object = None,
        links: object = None,
        start_time: object = None,
        record_exception: cython.bint = True,
        set_status_on_exception: cython.bint = True,
    ) -> Span:
        return self.start(
            name,
            context,
            kind,
            attributes,
            links,
            start_time,
            record_exception,
            set_status_on_exception,
        )

    def start_as_current_span(
        self,
        name: object,
        context: object = None,
        kind: object = trace.SpanKind.INTERNAL,
        attributes: object = None,
        links: object = None,
        start_time: object = None,
        record_exception: cython.bint = True,
        set_status_on_exception: cython.bint = True,
        end_on_exit: cython.bint = True,
    ) -> object:
        activation: Activation = Activation.__new__(Activation)
        activation.tracer = self
        activation.name = name
        activation.context = context
        activation.kind = kind
        activation.attributes = attributes
        activation.links = links
        activation.start_time = start_time
        activation.record_exception = record_exception
        activation.set_status_on_exception = set_status_on_exception
        activation.end_on_exit = end_on_exit
        return activation


@cython.final
@cython.freelist(16)
@cython.cclass
class Activation:
    """The arguments of a span that starts, and is current, when this is entered."""

    tracer: Tracer
    name: object
    context: object
    kind: object
    attributes: object
    links: object
    start_time: object
    record_exception: cython.bint
    set_status_on_exception: cython.bint
    end_on_exit: cython.bint
    span: Span
    token: object
    outer: Any  # the span, token and outer of an entry that this one is nested in

    def __init__(self) -> None:
        raise TypeError("use Tracer.start_as_current_span")

    def __enter__(self) -> Span:
        span: Span = self.tracer.start(
            self.name,
            self.context,
            self.kind,
            self.attributes,
            self.links,
            self.start_time,
            self.record_exception,
            self.set_status_on_exception,
        )
        token = make_current(span)
        if self.span is not None:
            self.outer = (self.span, self.token, self.outer)
        self.span = span
        self.token = token
        return span

    def __exit__(self, kind: object, exception: object, traceback: object, /) -> None:
        span: Span = self.span
        token = self.token
        if span is None:
            return
        self.span, self.token, self.outer = self.outer or (None, None, None)
        restore(token)
        # GeneratorExit, CancelledError and the like are not failures.
        if exception is not None and isinstance(exception, Exception):
            span.note_exception(exception, False)
        if self.end_on_exit:
            span.finish(now_ns())

    def again(self) -> object:
        return self.tracer.start_as_current_span(
            self.name,
            self.context,
            self.kind,
            self.attributes,
            self.links,
            self.start_time,
            self.record_exception,
            self.set_status_on_exception,
            self.end_on_exit,
        )

    def __call__(self, function: Callable[..., Any]) -> object:
        return decorate(function, self.again)


trace.Tracer.register(Tracer)
