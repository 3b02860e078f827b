"""A span: a fresh handle, with its own name and ids, in front of pooled storage.

The handle gives its storage up when the span ends, so `self.storage` is read again after anything
that may have run Python code: another thread can end the span meanwhile.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import cython
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.attributes import (
    AttributeListPointer,
    AttributeRulePointer,
    clear_attributes,
    make_rule,
    put_attribute,
    put_attributes,
    put_plain_attributes,
)
from cython.cimports.emberline_sdk._core.buffer import (
    BufferPointer,
    append,
    clear,
    contents,
    release,
)
from cython.cimports.emberline_sdk._core.context import Identity, IdentityPointer, read_span_context
from cython.cimports.emberline_sdk._core.native import now_ns, u8, u32, u64
from cython.cimports.emberline_sdk._core.reader import decode_pairs, slice_of
from cython.cimports.emberline_sdk._core.span_queue import SpanQueue
from cython.cimports.emberline_sdk._core.storage import Storage, add_message
from cython.cimports.emberline_sdk._core.values import (
    clean_attributes,
    clean_text,
    clean_time,
    is_plain_pair,
)
from cython.cimports.emberline_sdk._core.writer import (
    close_field,
    open_field,
    put_count,
    put_fixed,
    put_span_id,
    put_text,
    put_trace_id,
)
from opentelemetry import trace
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from emberline_sdk._diagnostics import warn_once
from emberline_sdk._exceptions import describe_for_span

_MAX_SCRATCH = cython.declare(cython.size_t, 16 * 1024)


@cython.final
@cython.no_gc
@cython.cclass
class Recorder:
    """What all spans of a provider share: the queue, the limits and the sampler."""

    def __init__(self, queue: SpanQueue | None, limits: Any, sampler: Any) -> None:
        self.queue = queue
        self.span_rule = make_rule(tags.SPAN_ATTRIBUTE, limits.span)
        self.event_rule = make_rule(tags.EVENT_ATTRIBUTE, limits.event)
        self.link_rule = make_rule(tags.LINK_ATTRIBUTE, limits.link)
        self.max_events = limits.max_events
        self.max_links = limits.max_links
        self.follow_parent = sampler.follow_parent
        bound = round(sampler.ratio * 2**64)
        self.sample_all = bound >= 2**64
        self.sample_below = 0 if self.sample_all else bound

    def __dealloc__(self) -> None:
        release(cython.address(self.message))
        clear_attributes(cython.address(self.message_attributes), 0)

    def tie_with(self, ties: object) -> None:
        self.ties = ties

    def after_fork(self) -> None:
        """Leave the spans that are open now to the parent, which will end them too."""
        self.forks += 1

    def finish_message(
        self, rule: AttributeRulePointer, cleaned: dict[Any, object], dropped_tag: u8
    ) -> None:
        attributes: AttributeListPointer = cython.address(self.message_attributes)
        try:
            put_attributes(attributes, rule, cleaned)
            append(cython.address(self.message), attributes.encoded.data, attributes.encoded.size)
            put_count(cython.address(self.message), dropped_tag, attributes.dropped)
        finally:
            clear_attributes(attributes, _MAX_SCRATCH)


@cython.cfunc
@cython.inline
def _otlp_flags(remote: cython.bint) -> u32:
    # Bit 8 says that bit 9 is known; bit 9, that the parent or the linked span is remote.
    return 0x300 if remote else 0x100


@cython.final
@cython.no_gc
@cython.freelist(16)
@cython.cclass
class Span:
    def __init__(self) -> None:
        raise TypeError("spans are started by a tracer")

    def __dealloc__(self) -> None:
        if self.storage:
            self.recorder.queue.pool.give_back(self.storage)

    def __repr__(self) -> str:
        return f"Span(name={self.name!r}, context={self.get_span_context()!r})"

    def get_span_context(self) -> SpanContext:
        if self.span_context is None:
            high: Any = self.identity.trace_high
            self.span_context = SpanContext(
                high << 64 | self.identity.trace_low,
                self.identity.span_id,
                False,
                TraceFlags(self.identity.flags),
                self.trace_state,
            )
        return self.span_context

    @property
    def context(self) -> SpanContext:
        return self.get_span_context()

    @property
    def attributes(self) -> Mapping[str, object]:
        """A snapshot. It is empty once the span has ended."""
        encoded = b""
        if self.storage:
            encoded = contents(cython.address(self.storage.attributes.encoded))
        return MappingProxyType(decode_pairs(slice_of(encoded), tags.SPAN_ATTRIBUTE))

    def is_recording(self) -> bool:
        return self.storage != cython.NULL

    def set_attribute(self, key: object, value: object) -> None:
        if not self.storage:
            return
        if is_plain_pair(key, value):
            put_attribute(
                cython.address(self.storage.attributes),
                cython.address(self.recorder.span_rule),
                cython.cast(str, key),
                value,
            )
        else:
            self.set_attributes({clean_text(key) if isinstance(key, str) else None: value})

    def set_attributes(self, attributes: object) -> None:
        if self.storage:
            self.set_many(attributes)

    def set_many(self, attributes: Any) -> None:
        """The span must be recording."""
        rule: AttributeRulePointer = cython.address(self.recorder.span_rule)
        if type(attributes) is dict:
            done = put_plain_attributes(cython.address(self.storage.attributes), rule, attributes)
            if done == len(cython.cast(dict, attributes)):
                return
            attributes = dict(list(attributes.items())[done:])
        cleaned = clean_attributes(attributes)
        if self.storage:
            put_attributes(cython.address(self.storage.attributes), rule, cleaned)

    def add_event(self, name: object, attributes: object = None, timestamp: object = None) -> None:
        if not self.storage:
            return
        time: u64 = clean_time(timestamp)
        text = clean_text(name)
        cleaned = clean_attributes(attributes)
        if not self.storage:
            return
        recorder: Recorder = self.recorder
        message: BufferPointer = cython.address(recorder.message)
        try:
            put_fixed(message, tags.EVENT_TIME, time)
            put_text(message, tags.EVENT_NAME, text)
            recorder.finish_message(
                cython.address(recorder.event_rule), cleaned, tags.EVENT_DROPPED_ATTRIBUTES
            )
            add_message(
                cython.address(self.storage.events), tags.SPAN_EVENT, message, recorder.max_events
            )
        except MemoryError:
            self.storage.events.dropped += 1
        clear(message, _MAX_SCRATCH)

    def add_link(self, context: object, attributes: object = None) -> None:
        if self.storage:
            self.link(context, attributes)

    def link(self, context: Any, attributes: object) -> None:
        linked = cython.declare(Identity)
        try:
            if not (context and (context.is_valid or attributes or context.trace_state)):
                return
            read_span_context(context, cython.address(linked))
        except Exception as error:
            warn_once("a link needs a SpanContext: %r", error)
            return
        cleaned = clean_attributes(attributes)
        if not self.storage:
            return
        recorder: Recorder = self.recorder
        message: BufferPointer = cython.address(recorder.message)
        try:
            put_trace_id(message, tags.LINK_TRACE_ID, linked.trace_high, linked.trace_low)
            put_span_id(message, tags.LINK_SPAN_ID, linked.span_id)
            put_fixed(message, tags.LINK_FLAGS, _otlp_flags(linked.remote))
            recorder.finish_message(
                cython.address(recorder.link_rule), cleaned, tags.LINK_DROPPED_ATTRIBUTES
            )
            add_message(
                cython.address(self.storage.links), tags.SPAN_LINK, message, recorder.max_links
            )
        except MemoryError:
            self.storage.links.dropped += 1
        clear(message, _MAX_SCRATCH)

    def update_name(self, name: object) -> None:
        text = clean_text(name)
        if self.storage:
            self.name = text

    def set_status(self, status: object, description: object = None) -> None:
        if isinstance(status, Status):
            description = status.description
            status = status.status_code
        # OK is final, and UNSET changes nothing.
        if self.status == tags.STATUS_OK:
            return
        if status is StatusCode.OK:
            self.status = tags.STATUS_OK
            self.status_message = None
        elif status is StatusCode.ERROR:
            self.status_message = clean_text(description)
            self.status = tags.STATUS_ERROR

    def record_exception(
        self,
        exception: object,
        attributes: object = None,
        timestamp: object = None,
        escaped: object = False,
    ) -> None:
        if self.storage:
            described = describe_for_span(exception, escaped) | clean_attributes(attributes)
            self.add_event("exception", described, timestamp)

    def note_exception(self, exception: object, escaped: cython.bint) -> None:
        """Do what the span was asked to when an exception leaves its block."""
        if self.storage and self.records_exceptions:
            self.record_exception(exception, escaped=escaped)
        if self.storage and self.fails_on_exception:
            self.set_status(
                StatusCode.ERROR, f"{type(exception).__name__}: {clean_text(exception)}"
            )

    def __enter__(self) -> object:
        return self

    def __exit__(self, kind: object, exception: object, traceback: object, /) -> None:
        if exception is not None:
            self.note_exception(exception, True)
        self.finish(now_ns())

    def end(self, end_time: object = None) -> None:
        if self.storage:
            self.finish(clean_time(end_time))

    def finish(self, end_time: u64) -> None:
        storage: Storage = self.storage
        if not storage:
            return
        self.storage = cython.NULL
        if self.is_tied:
            self.recorder.ties.release(self)
        queue: SpanQueue = self.recorder.queue
        if self.forks != self.recorder.forks:
            queue.pool.give_back(storage)
            return
        try:
            self.write_header(storage, end_time)
            queue.push(storage)
        except MemoryError:
            queue.refused += 1
            queue.pool.give_back(storage)
        queue.notify()

    def write_header(self, storage: Storage, end_time: u64) -> None:
        out: BufferPointer = cython.address(storage.header)
        put_trace_id(out, tags.SPAN_TRACE_ID, self.identity.trace_high, self.identity.trace_low)
        put_span_id(out, tags.SPAN_ID, self.identity.span_id)
        if self.trace_state_header is not None:
            put_text(out, tags.SPAN_TRACE_STATE, self.trace_state_header)
        if self.parent_id:
            put_span_id(out, tags.SPAN_PARENT_ID, self.parent_id)
        put_text(out, tags.SPAN_NAME, self.name)
        put_count(out, tags.SPAN_KIND, self.kind_number)
        put_fixed(out, tags.SPAN_START, self.start_time)
        put_fixed(out, tags.SPAN_END, end_time)
        if storage.attributes.dropped or storage.events.dropped or storage.links.dropped:
            put_count(out, tags.SPAN_DROPPED_ATTRIBUTES, storage.attributes.dropped)
            put_count(out, tags.SPAN_DROPPED_EVENTS, storage.events.dropped)
            put_count(out, tags.SPAN_DROPPED_LINKS, storage.links.dropped)
        status: cython.size_t = open_field(out, tags.SPAN_STATUS)
        if self.status:
            if self.status_message:
                put_text(out, tags.STATUS_MESSAGE, self.status_message)
            put_count(out, tags.STATUS_CODE, self.status)
            close_field(out, status)
        put_fixed(out, tags.SPAN_FLAGS, _otlp_flags(self.remote_parent))


def identify(span: Any, identity: IdentityPointer) -> object:
    """Fill in the identity of anybody's span. Returns its TraceState, or None if that is empty."""
    if type(span) is Span:
        identity[0] = cython.cast(Span, span).identity
        return cython.cast(Span, span).trace_state
    if span is not None:
        try:
            context = span.get_span_context()
            if context is not None and context.is_valid:
                read_span_context(context, identity)
                return context.trace_state or None
        except Exception as error:
            warn_once("ignored a current span with no usable context: %r", error)
    identity[0] = Identity(0, 0, 0, 0, False)
    return None


def local_root(span: Span) -> Span:
    """The first of a span's ancestors in this process, or itself. None if that is not known."""
    return span.root if span.parent_id and not span.remote_parent else span


def storage_uses(span: Span) -> int:
    """How many spans this recording span's storage held before it."""
    if span is None or not span.storage:
        raise ValueError("the span is not recording")
    return int(span.storage.uses)


trace.Span.register(Span)
