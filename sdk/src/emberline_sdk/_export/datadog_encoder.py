"""OTLP spans as the body of a v0.4 request: an array of chunks, one for each trace. Compiled."""

from typing import Any

import cython
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.buffer import (
    Buffer,
    BufferPointer,
    append,
    clear,
    commit,
    contents,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    double_of,
    i64,
    read_big,
    u8,
    u64,
    write_hex,
    write_raw,
)
from cython.cimports.emberline_sdk._core.reader import (
    Field,
    KeySet,
    Pair,
    PairPointer,
    Slice,
    next_field,
    read_pair,
    slice_of,
)
from cython.cimports.emberline_sdk._export.datadog_encoder import Place, Tags
from cython.cimports.emberline_sdk._export.msgpack import (
    MAX_HEAD,
    pack_array,
    pack_double,
    pack_map,
    pack_number,
    pack_string,
    pack_word,
)
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import INT64_MAX
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcmp

from emberline_sdk._records import Batch, Scope

_MAX_KEPT_BYTES = 4 * 2**20  # of a buffer, and of the remembered outlines
_FIXED_ROOM = cython.declare(cython.size_t, 256)  # for ids, times, trace tags and map heads
_MAX_EXACT = cython.declare(i64, 2**53)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    one = cython.cast(cython.pointer[Place], left)
    other = cython.cast(cython.pointer[Place], right)
    if one.trace_low != other.trace_low:
        return -1 if one.trace_low < other.trace_low else 1
    if one.trace_high != other.trace_high:
        return -1 if one.trace_high < other.trace_high else 1
    return (one.start > other.start) - (one.start < other.start)


@cython.cfunc
@cython.inline
def _write_bytes(out: Bytes, data: bytes) -> Bytes:
    return write_raw(out, slice_of(data).data, len(data))


@cython.cfunc
def _add_text(out: BufferPointer, text: str) -> None:
    encoded = text.encode(errors="replace")
    view: Slice = slice_of(encoded)
    commit(out, pack_string(reserve(out, MAX_HEAD + view.size), view.data, view.size))


@cython.final
@cython.cclass
class Packed:
    """The rules' description of an outline, in MessagePack."""

    fields: bytes
    field_count: cython.size_t
    meta: bytes
    meta_count: cython.size_t
    metrics: bytes
    metric_count: cython.size_t
    size: cython.size_t
    scope: object
    outline: bytes

    def __init__(self, scope: object, outline: bytes, description: Any) -> None:
        self.scope = scope
        self.outline = outline
        fields = description.fields | ({"error": 1} if description.error else {})
        self.fields, self.field_count = _pack_pairs(fields, False), len(fields)
        self.meta, self.meta_count = _pack_pairs(description.meta, False), len(description.meta)
        # Every span that gets here was sampled: tell the agent to keep it.
        metrics = description.metrics | {"_sampling_priority_v1": 1}
        self.metrics, self.metric_count = _pack_pairs(metrics, True), len(metrics)
        self.size = len(self.fields) + len(self.meta) + len(self.metrics)


@cython.cfunc
def _pack_pairs(pairs: dict[str, Any], doubles: cython.bint) -> bytes:
    buffer: Buffer = Buffer(cython.NULL, 0, 0)
    out: BufferPointer = cython.address(buffer)
    try:
        for key, value in pairs.items():
            _add_text(out, key)
            if isinstance(value, str):
                _add_text(out, value)
            elif doubles:
                commit(out, pack_double(reserve(out, MAX_HEAD), value))
            else:
                commit(out, pack_number(reserve(out, MAX_HEAD), value))
        return contents(out)
    finally:
        clear(out, 0)


@cython.final
@cython.cclass
class DatadogEncoder:
    rules: Any
    outline_keys: KeySet
    described: dict[Scope, dict[bytes, Packed]]
    described_bytes: cython.size_t
    places: Buffer
    body: Buffer
    # Of the span being written:
    outline: Buffer
    meta: Tags
    metrics: Tags
    last: Packed  # the description of the span before

    def __init__(self, rules: Any) -> None:
        self.rules = rules
        self.outline_keys = KeySet(rules.keys)
        self.described = {}

    def __dealloc__(self) -> None:
        self.clear_buffers(0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear_buffers(self, max_capacity: cython.size_t) -> cython.void:
        clear(cython.address(self.places), max_capacity)
        clear(cython.address(self.body), max_capacity)
        clear(cython.address(self.outline), max_capacity)
        clear(cython.address(self.meta.packed), max_capacity)
        clear(cython.address(self.metrics.packed), max_capacity)

    def encode(self, batch: Batch) -> tuple[memoryview, int]:
        """The body, which lasts until the next call, and how many chunks it has."""
        self.clear_buffers(_MAX_KEPT_BYTES)
        if self.described_bytes > _MAX_KEPT_BYTES:
            self.described.clear()
            self.described_bytes = 0
        scopes = [group.scope for group in batch.groups]
        known = [self.described.setdefault(scope, {}) for scope in scopes]
        body: BufferPointer = cython.address(self.body)
        for index, group in enumerate(batch.groups):
            self.find_spans(index, group.records)
        count: cython.size_t = self.places.size // cython.sizeof(Place)
        places = cython.cast(cython.pointer[Place], self.places.data)
        qsort(places, count, cython.sizeof(Place), _compare)

        chunks: cython.size_t = 0
        first: cython.size_t = 0
        while first < count:
            first = _end_of_trace(places, first, count)
            chunks += 1
        commit(body, pack_array(reserve(body, MAX_HEAD), chunks))
        end: cython.size_t = 0
        position: cython.size_t
        for position in range(count):
            leads: cython.bint = position == end
            if leads:
                end = _end_of_trace(places, position, count)
                commit(body, pack_array(reserve(body, MAX_HEAD), end - position))
            place = places + position
            self.pack_span(place, leads, scopes[place.group], known[place.group])
        data: cython.p_char = cython.cast(cython.p_char, body.data)
        return PyMemoryView_FromMemory(data, body.size, PyBUF_READ), chunks

    @cython.cfunc
    def find_spans(self, group: cython.Py_ssize_t, records: bytes) -> None:
        rest: Slice = slice_of(records)
        record = cython.declare(Field)
        field = cython.declare(Field)
        while next_field(cython.address(rest), cython.address(record)):
            place: Place = Place(0, 0, 0, group, record.body)
            while next_field(cython.address(record.body), cython.address(field)):
                if field.tag == tags.SPAN_TRACE_ID:
                    place.trace_high = read_big(field.body.data, 8)
                    place.trace_low = read_big(field.body.data + 8, 8)
                elif field.tag == tags.SPAN_START:
                    place.start = min(field.number, cython.cast(u64, INT64_MAX))
                    break
            append(cython.address(self.places), cython.address(place), cython.sizeof(Place))

    @cython.cfunc
    def pack_span(
        self,
        place: cython.pointer[Place],
        leads: cython.bint,
        scope: object,
        known: dict[bytes, Packed],
    ) -> None:
        span_id: u64 = 0
        parent_id: u64 = 0
        end: u64 = 0
        self.outline.size = self.meta.packed.size = self.metrics.packed.size = 0
        self.meta.count = self.metrics.count = 0
        rest: Slice = place.message
        field = cython.declare(Field)
        pair = cython.declare(Pair)
        while rest.size:
            start: Bytes = rest.data
            next_field(cython.address(rest), cython.address(field))
            if field.tag == tags.SPAN_ATTRIBUTE:
                read_pair(field.body, cython.address(pair))
                if self.outline_keys.holds(pair.key) or not self.add_tag(cython.address(pair)):
                    append(cython.address(self.outline), start, rest.data - start)
            elif field.tag == tags.SPAN_ID:
                span_id = read_big(field.body.data, 8)
            elif field.tag == tags.SPAN_PARENT_ID:
                parent_id = read_big(field.body.data, 8)
            elif field.tag == tags.SPAN_END:
                end = min(field.number, cython.cast(u64, INT64_MAX))
            elif field.tag != tags.SPAN_TRACE_ID and field.tag != tags.SPAN_START:
                append(cython.address(self.outline), start, rest.data - start)
        packed: Packed = self.describe(scope, known)

        room: cython.size_t = _FIXED_ROOM + self.meta.packed.size + self.metrics.packed.size
        out: Bytes = reserve(cython.address(self.body), room + packed.size)
        out = pack_map(out, packed.field_count + (7 if parent_id else 6))
        out = _write_bytes(out, packed.fields)
        # The agent refuses a whole chunk for a zero id, which only a foreign parent can bring.
        out = pack_number(pack_word(out, b"trace_id"), place.trace_low or place.trace_high)
        out = pack_number(pack_word(out, b"span_id"), span_id)
        if parent_id:
            out = pack_number(pack_word(out, b"parent_id"), parent_id)
        out = pack_number(pack_word(out, b"start"), place.start)
        out = pack_number(pack_word(out, b"duration"), max(end, place.start) - place.start)
        out = _open_meta(out, place, leads, self.meta.count + packed.meta_count)
        out = write_raw(out, self.meta.packed.data, self.meta.packed.size)
        out = _write_bytes(out, packed.meta)
        out = pack_map(pack_word(out, b"metrics"), self.metrics.count + packed.metric_count)
        out = write_raw(out, self.metrics.packed.data, self.metrics.packed.size)
        commit(cython.address(self.body), _write_bytes(out, packed.metrics))

    @cython.cfunc
    @cython.inline
    def add_tag(self, pair: PairPointer) -> cython.bint:
        """Add an ordinary attribute to the meta or the metrics. False if it is not ordinary."""
        value: Field = pair.value
        is_text: cython.bint = value.tag == tags.VALUE_STRING
        target = cython.address(self.metrics)
        if is_text or value.tag == tags.VALUE_BOOL:
            target = cython.address(self.meta)
        room: cython.size_t = 2 * MAX_HEAD + pair.key.size + (value.body.size if is_text else 0)
        out: Bytes = reserve(cython.address(target.packed), room)
        out = pack_string(out, pair.key.data, pair.key.size)
        whole: i64 = cython.cast(i64, value.number)
        if is_text:
            out = pack_string(out, value.body.data, value.body.size)
        elif value.tag == tags.VALUE_BOOL:
            out = pack_word(out, b"true") if whole else pack_word(out, b"false")
        elif value.tag == tags.VALUE_INT and -_MAX_EXACT <= whole <= _MAX_EXACT:
            out = pack_double(out, whole)
        elif value.tag == tags.VALUE_DOUBLE and isfinite(double_of(value.number)):
            out = pack_double(out, double_of(value.number))
        else:
            return False
        commit(cython.address(target.packed), out)
        target.count += 1
        return True

    @cython.cfunc
    def describe(self, scope: object, known: dict[bytes, Packed]) -> Packed:
        if self.last is not None and self.last.scope is scope:
            last: Slice = slice_of(self.last.outline)
            if last.size == self.outline.size and not memcmp(
                last.data, self.outline.data, last.size
            ):
                return self.last
        outline = contents(cython.address(self.outline))
        packed: Packed | None = known.get(outline)
        if packed is None:
            packed = known[outline] = Packed(scope, outline, self.rules.describe(scope, outline))
            self.described_bytes += len(outline) + packed.size + 300
        self.last = packed
        return packed


@cython.cfunc
def _end_of_trace(
    places: cython.pointer[Place], first: cython.size_t, count: cython.size_t
) -> cython.size_t:
    end: cython.size_t = first + 1
    while (
        end < count
        and places[end].trace_low == places[first].trace_low
        and places[end].trace_high == places[first].trace_high
    ):
        end += 1
    return end


@cython.cfunc
def _open_meta(
    out: Bytes, place: cython.pointer[Place], leads: cython.bint, others: cython.size_t
) -> Bytes:
    """The head of the meta map, and its tags about the trace. Two go on a chunk's first span."""
    digits = cython.declare(u8[32])
    write_hex(write_hex(digits, place.trace_high), place.trace_low)
    has_high: cython.bint = leads and place.trace_high != 0
    out = pack_map(pack_word(out, b"meta"), others + 1 + leads + has_high)
    out = pack_string(pack_word(out, b"otel.trace_id"), digits, 32)
    if leads:
        out = pack_word(pack_word(out, b"_dd.p.dm"), b"-0")
    if has_high:
        out = pack_string(pack_word(out, b"_dd.p.tid"), digits, 16)
    return out
