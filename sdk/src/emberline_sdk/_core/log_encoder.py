"""Turns a `logging.LogRecord` into an OTLP LogRecord in buffers that its thread reuses."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import cython
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.cpython.tuple import PyTuple_GET_ITEM
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.attributes import (
    AttributeList,
    AttributeListPointer,
    AttributeRule,
    clear_attributes,
    make_rule,
    put_attribute,
    put_attributes,
)
from cython.cimports.emberline_sdk._core.buffer import Buffer, BufferPointer, append, clear, release
from cython.cimports.emberline_sdk._core.context import Identity, IdentityPointer, span_in
from cython.cimports.emberline_sdk._core.log_message import append_message, is_simple
from cython.cimports.emberline_sdk._core.log_queue import MAX_ROW, LogQueue, ThreadBatch
from cython.cimports.emberline_sdk._core.native import Borrowed, now_ns, thread_locals, u32, u64
from cython.cimports.emberline_sdk._core.span import identify
from cython.cimports.emberline_sdk._core.values import (
    clean_attributes,
    clean_text,
    clean_value,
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
    put_value,
)

from emberline_sdk._exceptions import describe_for_log
from emberline_sdk._records import Scope

_LogRecord = cython.declare(object, logging.LogRecord)
# Every record has these attributes first, in this order, so most keys are known by their position.
_STANDARD = cython.declare(tuple, tuple(vars(logging.LogRecord("", 0, "", 0, "", (), None))))
_RESERVED = cython.declare(
    frozenset, frozenset((*_STANDARD, "asctime", "getMessage", "message", "taskName"))
)
_SEVERITY_TEXT = cython.declare(dict, {"WARNING": "WARN", "CRITICAL": "FATAL"})


@cython.cfunc
@cython.inline
def _severity(level: cython.long) -> u64:
    """Each of Python's levels 10, 20 ... 50 starts a range of four severities."""
    if level < 10:
        return 0
    return 24 if level >= 60 else 1 + 4 * (level // 10) + min(level % 10, 3)


@cython.cfunc
def _body(record: Any) -> object:
    message = record.msg
    is_data = message is None or isinstance(message, (int, float, Mapping, Sequence))
    if is_data and not record.args and not isinstance(message, str):
        with suppress(ValueError):  # It holds itself, which its text can show.
            return clean_value(message, 0)
    return clean_text(record.getMessage())


@cython.final
@cython.no_gc
@cython.cclass
class ThreadBuffers:
    """The field list, row and batch of one thread. The first two are empty between records."""

    fields: AttributeList
    row: Buffer
    batch: ThreadBatch

    def __dealloc__(self) -> None:
        clear_attributes(cython.address(self.fields), 0)
        release(cython.address(self.row))
        if self.batch is not None:
            # Rows that still wait are freed once they have been taken.
            self.batch.orphaned = True
            if self.batch.rows.size == 0:
                release(cython.address(self.batch.rows))


@cython.final
@cython.cclass
class LogEncoder:
    queue: LogQueue
    rule: AttributeRule
    scopes: dict[str, int]  # by the name of the logger

    def __init__(self, queue: LogQueue, limits: Any) -> None:
        self.queue = queue
        self.rule = make_rule(tags.LOG_ATTRIBUTE, limits)
        self.scopes = {}

    def write(self, record: Any, formatted: object, /) -> None:
        """Queue a record, with `formatted` as its body unless that is None. May raise."""
        # Up to `self.buffers()`, the application's code may run, and may itself log.
        span = cython.declare(Identity)
        identify(span_in(None), cython.address(span))
        scope: u32 = self.scope_of(clean_text(record.name))
        time: u64 = cython.cast(u64, max(cython.cast(cython.double, record.created), 0) * 1e9)
        severity: u64 = _severity(record.levelno or 0)
        level = clean_text(record.levelname)

        body = record.msg
        arguments = record.args
        if formatted is not None:
            body, arguments = clean_text(formatted), None
        elif type(record) is not _LogRecord or type(body) is not str:
            body, arguments = _body(record), None
        elif not arguments:
            arguments = None
        elif not is_simple(body, arguments):
            body, arguments = _body(record), None

        path = clean_value(record.pathname, 0)
        function = clean_value(record.funcName, 0)
        line = clean_value(record.lineno, 0)
        failure = record.exc_info
        failure = clean_attributes(describe_for_log(failure)) if failure else None

        values: dict[Any, object] = record.__dict__
        buffers: ThreadBuffers = self.buffers()
        fields: AttributeListPointer = cython.address(buffers.fields)
        row: BufferPointer = cython.address(buffers.row)
        try:
            if not self.put_plain_extras(fields, values):
                clear_attributes(fields, MAX_ROW)
                extras = {key: item for key, item in list(values.items()) if key not in _RESERVED}
                put_attributes(fields, cython.address(self.rule), clean_attributes(extras))
            put_attribute(fields, cython.address(self.rule), "code.file.path", path)
            put_attribute(fields, cython.address(self.rule), "code.function.name", function)
            put_attribute(fields, cython.address(self.rule), "code.line.number", line)
            if failure is not None:
                put_attributes(fields, cython.address(self.rule), failure)

            put_fixed(row, tags.LOG_TIME, time)
            put_count(row, tags.LOG_SEVERITY, severity)
            put_text(row, tags.LOG_SEVERITY_TEXT, _SEVERITY_TEXT.get(level, level))
            _put_body(row, body, arguments)
            append(row, fields.encoded.data, fields.encoded.size)
            put_count(row, tags.LOG_DROPPED_ATTRIBUTES, fields.dropped)
            _put_span(row, cython.address(span))
            put_fixed(row, tags.LOG_OBSERVED_TIME, now_ns())
            self.queue.push(buffers.batch, scope, row)
        finally:
            clear_attributes(fields, MAX_ROW)
            clear(row, MAX_ROW)
        self.queue.notify()

    @cython.cfunc
    def scope_of(self, logger: str) -> u32:
        found = self.scopes.get(logger)
        if found is None:
            found = self.scopes[logger] = self.queue.scope_id(Scope(logger))
        return found

    @cython.cfunc
    def buffers(self) -> ThreadBuffers:
        thread = thread_locals()
        found: ThreadBuffers = thread.get(self)
        if found is None:
            found = ThreadBuffers()
            found.batch = self.queue.new_batch()
            thread[self] = found
        return found

    @cython.cfunc
    def put_plain_extras(self, fields: AttributeListPointer, values: object) -> cython.bint:
        """Put the record's extras. False, having put only some, if one needs cleaning."""
        standard: cython.Py_ssize_t = len(_STANDARD)
        index: cython.Py_ssize_t = -1
        position: cython.Py_ssize_t = 0
        name: Borrowed = cython.NULL
        value: Borrowed = cython.NULL
        while PyDict_Next(
            values, cython.address(position), cython.address(name), cython.address(value)
        ):
            index += 1
            if index < standard and name == PyTuple_GET_ITEM(_STANDARD, index):
                continue
            key, item = cython.cast(object, name), cython.cast(object, value)
            if type(key) is str and key in _RESERVED:
                continue
            if not is_plain_pair(key, item):
                return False
            put_attribute(fields, cython.address(self.rule), cython.cast(str, key), item)
        return True


@cython.cfunc
def _put_body(row: BufferPointer, body: object, arguments: object) -> None:
    if arguments is None:
        put_value(row, tags.LOG_BODY, body, PY_SSIZE_T_MAX)
        return
    value: cython.size_t = open_field(row, tags.LOG_BODY)
    text: cython.size_t = open_field(row, tags.VALUE_STRING)
    append_message(row, cython.cast(str, body), cython.cast(tuple, arguments))
    close_field(row, text)
    close_field(row, value)


@cython.cfunc
def _put_span(row: BufferPointer, span: IdentityPointer) -> None:
    if span.span_id:
        put_fixed(row, tags.LOG_FLAGS, span.flags)
        put_trace_id(row, tags.LOG_TRACE_ID, span.trace_high, span.trace_low)
        put_span_id(row, tags.LOG_SPAN_ID, span.span_id)
