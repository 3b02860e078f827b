"""Decodes the spans or log records of an OTLP request into rows. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats.fields import (
    Fields,
    find_fields,
    next_repeated,
    read_last,
    repeated,
)
from cython.cimports.emberline.formats.json_output import JsonOutput
from cython.cimports.emberline.formats.otlp_details import (
    write_log,
    write_resource,
    write_scope,
    write_span,
)
from cython.cimports.emberline.formats.otlp_fields import (
    FLAG_KNOWS_IF_REMOTE,
    FLAG_PARENT_IS_REMOTE,
    GROUP_MEMBERS,
    KIND_CONSUMER,
    KIND_SERVER,
    LOG_FLAGS,
    LOG_OBSERVED_TIME,
    LOG_SPAN_ID,
    LOG_TIME,
    LOG_TRACE_ID,
    REQUEST_GROUPS,
    ROLE_LOG,
    ROLE_REQUEST,
    ROLE_SPAN,
    SPAN_END,
    SPAN_FLAGS,
    SPAN_ID,
    SPAN_KIND,
    SPAN_NAME,
    SPAN_PARENT_ID,
    SPAN_START,
    SPAN_STATUS,
    SPAN_TRACE_ID,
    STATUS_CODE,
    STATUS_ERROR,
    FieldsOf,
    Row,
    Rows,
)
from cython.cimports.emberline.formats.wire import (
    DELIMITED,
    FIXED32,
    FIXED64,
    VARINT,
    Message,
    malformed,
    message_at,
    nested,
    next_field,
)
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import BytePointer, I64s, i32, i64, u32, u64
from cython.cimports.libc.stdint import INT64_MAX
from cython.cimports.libc.string import memcpy

from emberline.formats.symbols import valid_utf8
from emberline.model.columns import Strings, backing, grown
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.traces import ROW, Traces


def decode_records(data: bytes, are_logs: bool, limits: Limits) -> Traces:
    """A log record that tells no time has the time 0."""
    decoder: _Decoder = _Decoder(len(data), are_logs, limits)
    characters: cython.p_const_char = data
    request: Message = message_at(cython.cast(BytePointer, characters), len(data), 0, len(data))
    try:
        with cython.nogil:
            while next_field(cython.address(request)):
                if request.number == REQUEST_GROUPS:
                    decoder.read_resource(nested(request))
    except LimitError:
        raise
    except InputError as error:
        what = "log record" if are_logs else "span"
        raise InputError(f"{what} {decoder.count + 1:,}, {error}") from None
    return decoder.finish()


@cython.final
@cython.cclass
class _Decoder:
    are_logs: cython.bint
    limits: Limits
    most_rows: i64
    rows: Rows
    count: i64
    details: JsonOutput
    ends: I64s  # of each row's details, after a 0
    texts: Interner
    owner: JsonOutput  # the resource or scope being read

    def __init__(self, size: int, are_logs: bool, limits: Limits) -> None:
        self.are_logs, self.limits = are_logs, limits
        self.most_rows = min(limits.max_samples, limits.max_inflated_bytes // ROW.itemsize)
        self.rows = np.empty(min(size // 128 + 1, self.most_rows), ROW)
        self.ends = np.zeros(self.rows.shape[0] + 1, np.int64)
        self.details, self.owner = JsonOutput(size, limits), JsonOutput(1024, limits)
        self.texts = Interner()
        self.texts.intern(b"")

    def finish(self) -> Traces:
        # Copies, so that what is kept holds no spare room.
        data = np.array(self.details.output.view(), np.uint8)
        details = Strings(data, backing(self.ends)[: self.count + 1].copy())
        rows = backing(self.rows)[: self.count].view(np.uint8).copy().view(ROW)
        return Traces(rows, details, valid_utf8(self.texts.strings()))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read_resource(self, message: Message) -> i32:
        group = cython.declare(Fields)
        find_fields(message, cython.address(group))
        write_resource(self.owner, cython.address(group))
        resource: i32 = self._take_owner()
        cursor: Message = repeated(cython.address(group), GROUP_MEMBERS)
        while next_repeated(cython.address(group), GROUP_MEMBERS, cython.address(cursor)):
            self._read_scope(nested(cursor), resource)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_scope(self, message: Message, resource: i32) -> i32:
        group = cython.declare(Fields)
        record = cython.declare(Fields)
        find_fields(message, cython.address(group))
        write_scope(self.owner, cython.address(group))
        scope: i32 = self._take_owner()
        cursor: Message = repeated(cython.address(group), GROUP_MEMBERS)
        while next_repeated(cython.address(group), GROUP_MEMBERS, cython.address(cursor)):
            if self.count == self.rows.shape[0]:
                with cython.gil:
                    self._grow()
            row: cython.pointer[Row] = cython.address(self.rows[self.count])
            row[0] = Row(0, 0, 0, 0, 0, 0, 0, resource, scope, ROLE_LOG, 0, 0, 0)
            find_fields(nested(cursor), cython.address(record))
            if self.are_logs:
                self._read_log(cython.address(record), row)
            else:
                self._read_span(cython.address(record), row)
            self.details.check_size()
            self.count += 1
            self.ends[self.count] = self.details.output.size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_span(self, span: FieldsOf, row: cython.pointer[Row]) -> i32:
        at: i64 = span.whole.at
        if _read_id(span, SPAN_TRACE_ID, 2, cython.address(row.trace_id_high)) != 16 or not (
            row.trace_id_high | row.trace_id_low
        ):
            return malformed(at, "a span's trace id must be 16 bytes, and not all 0")
        if _read_id(span, SPAN_ID, 1, cython.address(row.span_id)) != 8 or not row.span_id:
            return malformed(at, "a span's id must be 8 bytes, and not all 0")
        if _read_id(span, SPAN_PARENT_ID, 1, cython.address(row.parent_id)) not in (0, 8):
            return malformed(at, "the id of a span's parent must be 8 bytes, or empty")
        row.time = _time(span, SPAN_START)
        if not row.time:
            return malformed(at, "a span has no start time")
        row.duration = max(_time(span, SPAN_END) - row.time, 0)  # a clock may step back

        field = cython.declare(Message)
        read_last(span, SPAN_NAME, DELIMITED, cython.address(field))
        row.name = self.texts.add(field.data + field.start, field.at - field.start)
        read_last(span, SPAN_KIND, VARINT, cython.address(field))
        row.kind = field.value if field.value <= KIND_CONSUMER else 0
        status = cython.declare(Fields)
        read_last(span, SPAN_STATUS, DELIMITED, cython.address(field))
        find_fields(nested(field), cython.address(status))
        read_last(cython.address(status), STATUS_CODE, VARINT, cython.address(field))
        row.status = field.value if field.value <= STATUS_ERROR else 0

        flags: i64 = _flags(span, SPAN_FLAGS)
        row.flags = flags & 0xFF
        is_entered: cython.bint = row.kind in (KIND_SERVER, KIND_CONSUMER)
        if flags & FLAG_KNOWS_IF_REMOTE:
            is_entered = flags & FLAG_PARENT_IS_REMOTE != 0
        row.role = ROLE_REQUEST if is_entered or not row.parent_id else ROLE_SPAN
        return write_span(self.details, span, cython.address(status))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_log(self, log: FieldsOf, row: cython.pointer[Row]) -> i32:
        # OTLP asks that an id which is not valid be taken as none.
        _read_id(log, LOG_TRACE_ID, 2, cython.address(row.trace_id_high))
        _read_id(log, LOG_SPAN_ID, 1, cython.address(row.span_id))
        row.time = _time(log, LOG_TIME) or _time(log, LOG_OBSERVED_TIME)
        row.flags = _flags(log, LOG_FLAGS) & 0xFF
        return write_log(self.details, log)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _take_owner(self) -> i32:
        size: i64 = self.owner.output.size
        self.owner.output.size = 0
        return self.texts.add(cython.address(self.owner.output.data[0]), size)

    @cython.cfunc
    def _grow(self) -> None:
        needed = self.count + 1
        self.limits.check("max_samples", needed, "spans or log records in a request")
        self.limits.check("max_inflated_bytes", needed * ROW.itemsize, "bytes once decoded")
        self.rows = grown(self.rows, needed, self.most_rows)
        self.ends = grown(self.ends, self.rows.shape[0] + 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _read_id(fields: FieldsOf, number: i32, words: i64, target: cython.pointer[u64]) -> i64:
    """Gives the field's size. Only if that is so many words are they read."""
    field = cython.declare(Message)
    read_last(fields, number, DELIMITED, cython.address(field))
    at: i64
    if field.at - field.start == 8 * words:
        for at in range(8 * words):
            target[at >> 3] = target[at >> 3] << 8 | field.data[field.start + at]
    return field.at - field.start


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _time(fields: FieldsOf, number: i32) -> i64:
    field = cython.declare(Message)
    read_last(fields, number, FIXED64, cython.address(field))
    if field.value >= cython.cast(u64, INT64_MAX):
        return malformed(field.start, "a time is not between 1970 and 2262")
    return field.value


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _flags(fields: FieldsOf, number: i32) -> i64:
    field = cython.declare(Message)
    read_last(fields, number, FIXED32, cython.address(field))
    flags: u32 = 0
    memcpy(cython.address(flags), field.data + field.start, field.at - field.start)
    return flags
