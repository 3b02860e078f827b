"""One OTLP log record or span as a Bond row and its list of fields. Compiled."""

import cython
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.buffer import (
    BufferPointer,
    append,
    clear,
    commit,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    double_of,
    read_big,
    u8,
    u32,
    u64,
    write_byte,
    write_hex,
    write_little,
    write_raw,
)
from cython.cimports.emberline_sdk._core.reader import (
    Field,
    FieldPointer,
    KeySet,
    Pair,
    Slice,
    bytes_of,
    decode_value,
    next_field,
    read_pair,
    read_value,
    slice_of,
)
from cython.cimports.emberline_sdk._export.geneva_row import (
    BOND_BOOL,
    BOND_DOUBLE,
    BOND_I32,
    BOND_I64,
    BOND_STRING,
    BOND_U32,
)
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import UINT64_MAX
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.libc.time import gmtime_r, strftime, time_t, tm

from emberline_sdk._export.geneva_blob import MAGIC, Source, bond_string
from emberline_sdk._export.span_details import events_of, links_of, to_json, to_text

COMMON_FIELDS = ("env_name", "env_ver", "timestamp", "env_time", "Tenant", "Role", "RoleInstance")
_BOTH = ("env_dt_traceId", "env_dt_spanId", "env_dt_traceFlags", "name")
LOG_FIELDS = (*_BOTH, "SeverityNumber", "SeverityText", "body")
SPAN_FIELDS = (
    *_BOTH,
    *("kind", "startTime", "endTime", "success", "traceState", "parentId"),
    *("links", "events", "statusMessage"),
)


@cython.cfunc
def _index(message: Slice, by_number: FieldPointer) -> None:
    """Fill 17 fields: at each number, the message's last field with it, or else zeros."""
    field = cython.declare(Field)
    memset(by_number, 0, 17 * cython.sizeof(Field))
    while next_field(cython.address(message), cython.address(field)):
        if field.tag >> 3 < 17:
            by_number[field.tag >> 3] = field


@cython.final
@cython.cclass
class Row:
    """Reused for every row of one table, whose own field names are `fixed`."""

    def __init__(self, source: Source, fixed: tuple[str, ...]) -> None:
        self.before_time = MAGIC + bond_string(source.environment) + bond_string(source.version)
        sender = (source.tenant, source.role, source.role_instance)
        self.after_time = b"".join([bond_string(text) for text in sender])
        self.reserved = KeySet(COMMON_FIELDS + fixed)
        self.formatted_second = UINT64_MAX

    def __dealloc__(self) -> None:
        self.clear(0)

    def clear(self, max_capacity: cython.size_t) -> cython.void:
        clear(cython.address(self.fields), max_capacity)
        clear(cython.address(self.values), max_capacity)

    def read_log(self, message: Slice, logger: Slice) -> None:
        log = cython.declare(Field[17])
        _index(message, log)
        self.begin(log[tags.LOG_TIME >> 3].number or log[tags.LOG_OBSERVED_TIME >> 3].number)
        self.level = log[tags.LOG_SEVERITY >> 3].number
        self.add_id(b"env_dt_traceId", log[tags.LOG_TRACE_ID >> 3].body)
        self.add_id(b"env_dt_spanId", log[tags.LOG_SPAN_ID >> 3].body)
        flags: u64 = log[tags.LOG_FLAGS >> 3].number
        if flags:
            self.add_number(slice_of(b"env_dt_traceFlags"), BOND_U32, flags, 4)
        self.add_if_any(b"name", logger)
        self.add_number(slice_of(b"SeverityNumber"), BOND_I32, self.level, 4)
        self.add_if_any(b"SeverityText", log[tags.LOG_SEVERITY_TEXT >> 3].body)
        body = cython.declare(Field)
        read_value(log[tags.LOG_BODY >> 3].body, cython.address(body))
        self.add_value(slice_of(b"body"), cython.address(body))
        self.add_attributes(message, tags.LOG_ATTRIBUTE)

    def read_span(self, message: Slice) -> None:
        span = cython.declare(Field[17])
        status = cython.declare(Field[17])
        _index(message, span)
        _index(span[tags.SPAN_STATUS >> 3].body, status)
        self.begin(span[tags.SPAN_START >> 3].number)
        self.level = 5
        self.add_number(slice_of(b"kind"), BOND_I32, span[tags.SPAN_KIND >> 3].number, 4)
        self.add_time(b"startTime", self.time)
        success: cython.bint = status[tags.STATUS_CODE >> 3].number != tags.STATUS_ERROR
        self.add_number(slice_of(b"success"), BOND_BOOL, success, 1)
        self.add_id(b"env_dt_traceId", span[tags.SPAN_TRACE_ID >> 3].body)
        self.add_id(b"env_dt_spanId", span[tags.SPAN_ID >> 3].body)
        self.add_number(slice_of(b"env_dt_traceFlags"), BOND_U32, 1, 4)  # sampled
        self.add_if_any(b"name", span[tags.SPAN_NAME >> 3].body)
        self.add_if_any(b"traceState", span[tags.SPAN_TRACE_STATE >> 3].body)
        self.add_id(b"parentId", span[tags.SPAN_PARENT_ID >> 3].body)
        if span[tags.SPAN_LINK >> 3].tag or span[tags.SPAN_EVENT >> 3].tag:
            self.add_details(message)
        self.add_if_any(b"statusMessage", status[tags.STATUS_MESSAGE >> 3].body)
        self.add_time(b"endTime", span[tags.SPAN_END >> 3].number)
        self.add_attributes(message, tags.SPAN_ATTRIBUTE)

    def begin(self, time: u64) -> None:
        """Start over with the common fields, which are in every schema and not in the list."""
        values: BufferPointer = cython.address(self.values)
        self.fields.size = self.values.size = 0
        self.time = time
        append(values, cython.cast(cython.p_char, self.before_time), len(self.before_time))
        self.write_time(time)
        self.write_time(time)
        append(values, cython.cast(cython.p_char, self.after_time), len(self.after_time))

    def add_field(self, name: Slice, bond_type: u8) -> None:
        fields: BufferPointer = cython.address(self.fields)
        out: Bytes = write_byte(reserve(fields, 5 + name.size), bond_type)
        commit(fields, write_raw(write_little(out, name.size, 4), name.data, name.size))

    def add_number(self, name: Slice, bond_type: u8, number: u64, size: cython.int) -> None:
        self.add_field(name, bond_type)
        out: Bytes = reserve(cython.address(self.values), 8)
        write_little(out, number, 8)
        commit(cython.address(self.values), out + size)

    def add_string(self, name: Slice, text: Slice) -> None:
        self.add_field(name, BOND_STRING)
        out: Bytes = write_little(reserve(cython.address(self.values), 4 + text.size), text.size, 4)
        commit(cython.address(self.values), write_raw(out, text.data, text.size))

    def add_if_any(self, name: bytes, text: Slice) -> None:
        if text.size:
            self.add_string(slice_of(name), text)

    def add_text(self, name: Slice, text: str) -> None:
        encoded = text.encode()
        self.add_string(name, slice_of(encoded))

    def add_id(self, name: bytes, id: Slice) -> None:
        digits = cython.declare(u8[32])
        if id.size >= 8:
            write_hex(digits, read_big(id.data, 8))
            if id.size == 16:
                write_hex(digits + 16, read_big(id.data + 8, 8))
            self.add_string(
                slice_of(name), Slice(cython.address(digits[0]), 32 if id.size == 16 else 16)
            )

    def add_time(self, name: bytes, time: u64) -> None:
        self.add_field(slice_of(name), BOND_STRING)
        self.write_time(time)

    def add_value(self, name: Slice, value: FieldPointer) -> None:
        if value.tag == tags.VALUE_STRING:
            self.add_string(name, value.body)
        elif value.tag == tags.VALUE_INT:
            self.add_number(name, BOND_I64, value.number, 8)
        elif value.tag == tags.VALUE_BOOL:
            self.add_number(name, BOND_BOOL, value.number, 1)
        elif value.tag == tags.VALUE_DOUBLE and isfinite(double_of(value.number)):
            self.add_number(name, BOND_DOUBLE, value.number, 8)
        elif value.tag:
            # Rows hold no containers, and one NaN may fail a whole blob.
            self.add_text(name, to_text(decode_value(value)))

    def add_attributes(self, message: Slice, tag: u8) -> None:
        field = cython.declare(Field)
        pair = cython.declare(Pair)
        while next_field(cython.address(message), cython.address(field)):
            if field.tag != tag:
                continue
            read_pair(field.body, cython.address(pair))
            # "name" becomes "attr_name", and so that one becomes "attr_attr_name".
            stem: Slice = pair.key
            while stem.size > 5 and memcmp(stem.data, b"attr_", 5) == 0:
                stem = Slice(stem.data + 5, stem.size - 5)
            if self.reserved.holds(stem):
                renamed = b"attr_" + bytes_of(pair.key)
                self.add_value(slice_of(renamed), cython.address(pair.value))
            else:
                self.add_value(pair.key, cython.address(pair.value))

    def add_details(self, message: Slice) -> None:
        span = bytes_of(message)
        if links := links_of(span, "toTraceId", "toSpanId"):
            self.add_text(slice_of(b"links"), to_json(links))
        if events := events_of(span):
            self.add_text(slice_of(b"events"), to_json(events))

    def write_time(self, time: u64) -> None:
        """A string in RFC 3339, with 0, 3, 6 or 9 digits of fraction."""
        second: time_t = time // 1_000_000_000
        if cython.cast(u64, second) != self.formatted_second:
            calendar = cython.declare(tm)
            gmtime_r(cython.address(second), cython.address(calendar))
            strftime(self.second_text, 20, b"%Y-%m-%dT%H:%M:%S", cython.address(calendar))
            self.formatted_second = second
        fraction: u32 = time % 1_000_000_000
        digits: cython.int = 9
        while digits and fraction % 1000 == 0:
            fraction //= 1000
            digits -= 3

        start: Bytes = reserve(cython.address(self.values), 40)
        out: Bytes = write_raw(start + 4, self.second_text, 19)
        if digits:
            out = write_byte(out, ord("."))
            index: cython.int
            for index in range(digits - 1, -1, -1):
                out[index] = ord("0") + fraction % 10
                fraction //= 10
            out += digits
        out = write_raw(out, cython.cast(cython.p_char, b"+00:00"), 6)
        write_little(start, out - start - 4, 4)
        commit(cython.address(self.values), out)
