"""A batch as the body of one Geneva upload, in buffers that are reused. Compiled."""

import struct

import cython
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.emberline_sdk._core.buffer import (
    Buffer,
    BufferPointer,
    clear,
    commit,
    contents,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    read_little,
    u64,
    write_byte,
    write_little,
    write_raw,
)
from cython.cimports.emberline_sdk._core.reader import Field, Slice, next_field, slice_of
from cython.cimports.emberline_sdk._export.geneva_row import BOND_STRING, Row
from cython.cimports.libc.stdint import UINT64_MAX
from cython.cimports.libc.string import memcmp

from emberline_sdk._export import geneva_row
from emberline_sdk._export.geneva_blob import (
    END,
    Schema,
    Source,
    Upload,
    blob_head,
    compress,
    make_schema,
)
from emberline_sdk._records import Batch

_MAX_ROW = 16 * 1024
_MAX_BATCH = 4 * 2**20
_SLOTS = cython.declare(cython.size_t, 1024)
_END = cython.declare(bytes, END)


@cython.final
@cython.cclass
class Shape:
    """A field list, its schema, and that schema's id in the last blob that used it."""

    fields: bytes
    schema: Schema
    blob: u64
    schema_id: u64


@cython.cfunc
def _hash(data: BufferPointer) -> u64:
    """Only picks a slot: a hit is always verified."""
    mixed: u64 = data.size
    offset: cython.size_t = 0
    while offset + 8 <= data.size:
        mixed = (mixed ^ read_little(data.data + offset, 8)) * cython.cast(u64, 0x9E3779B97F4A7C15)
        mixed ^= mixed >> 32
        offset += 8
    if offset < data.size:
        mixed ^= read_little(data.data + offset, data.size - offset)
    return mixed * cython.cast(u64, 0x9E3779B97F4A7C15) >> 32


@cython.final
@cython.cclass
class GenevaEncoder:
    """For the table "Log" or "Span", and for one thread.

    Without `reuse`, each row and each batch gets new buffers: the baseline of the benchmark.
    """

    source: Source
    table: str
    event_name: bytes
    max_row: cython.size_t
    max_batch: cython.size_t
    row: Row
    events: Buffer
    shapes: list[Shape | None]  # open addressing; emptied when half full
    shape_count: cython.size_t
    blob: u64  # counts the batches
    schemas: list[Schema]  # of this blob, in the order of their ids

    def __init__(self, source: Source, table: str, reuse: bool = True) -> None:
        self.source = source
        self.table = table
        name = table.encode("utf-16-le")
        self.event_name = struct.pack("<H", len(name)) + name
        self.max_row = _MAX_ROW if reuse else 0
        self.max_batch = _MAX_BATCH if reuse else 0
        self.row = Row(source, geneva_row.LOG_FIELDS if table == "Log" else geneva_row.SPAN_FIELDS)
        self.shapes = [None] * _SLOTS

    def __dealloc__(self) -> None:
        clear(cython.address(self.events), 0)

    @property
    def capacity(self) -> int:
        """The memory of the field list, row and batch buffers."""
        return int(self.row.fields.capacity + self.row.values.capacity + self.events.capacity)

    def encode(self, batch: Batch) -> Upload:
        self.blob += 1
        self.schemas = []
        holds_logs: cython.bint = self.table == "Log"
        earliest: u64 = UINT64_MAX
        latest: u64 = 0
        record = cython.declare(Field)
        try:
            for scope, records in batch.groups:
                logger = scope.name.encode(errors="replace")
                rest: Slice = slice_of(records)
                while next_field(cython.address(rest), cython.address(record)):
                    if holds_logs:
                        self.row.read_log(record.body, slice_of(logger))
                    else:
                        self.row.read_span(record.body)
                    self.add_event()
                    earliest = min(earliest, self.row.time)
                    latest = max(latest, self.row.time)
                    self.row.clear(self.max_row)
            data: cython.p_char = cython.cast(cython.p_char, self.events.data)
            with PyMemoryView_FromMemory(data, self.events.size, PyBUF_READ) as events:
                body = compress(blob_head(self.source, self.schemas), events)
            return Upload(body, self.schemas, earliest, latest)
        finally:
            clear(cython.address(self.events), self.max_batch)

    @cython.cfunc
    def add_event(self) -> None:
        shape: Shape = self.find_shape()
        if shape.blob != self.blob:
            self.schemas.append(shape.schema)
            shape.blob = self.blob
            shape.schema_id = len(self.schemas)
        values: BufferPointer = cython.address(self.row.values)
        out: Bytes = reserve(cython.address(self.events), 23 + len(self.event_name) + values.size)
        out = write_little(out, 2, 2)
        out = write_byte(write_little(out, shape.schema_id, 8), self.row.level)
        out = write_raw(out, cython.cast(cython.p_char, self.event_name), len(self.event_name))
        out = write_raw(write_little(out, values.size, 4), values.data, values.size)
        commit(cython.address(self.events), write_raw(out, cython.cast(cython.p_char, _END), 8))

    @cython.cfunc
    def find_shape(self) -> Shape:
        fields: BufferPointer = cython.address(self.row.fields)
        home: cython.size_t = _hash(fields) % _SLOTS
        slot: cython.size_t = home
        shape: Shape = self.shapes[slot]
        while shape is not None:
            known: Slice = slice_of(shape.fields)
            if known.size == fields.size and memcmp(known.data, fields.data, known.size) == 0:
                return shape
            slot = (slot + 1) % _SLOTS
            shape = self.shapes[slot]

        if 2 * self.shape_count >= _SLOTS:
            self.shapes = [None] * _SLOTS
            self.shape_count = 0
            slot = home
        shape = Shape()
        shape.fields = contents(fields)
        shape.schema = make_schema(f"Otlp{self.table}Record", _read_fields(shape.fields))
        self.shapes[slot] = shape
        self.shape_count += 1
        return shape


def _read_fields(field_list: bytes) -> list[tuple[str, int]]:
    fields = [(name, int(BOND_STRING)) for name in geneva_row.COMMON_FIELDS]
    offset = 0
    while offset < len(field_list):
        bond_type, size = struct.unpack_from("<BI", field_list, offset)
        offset += 5 + size
        fields.append((field_list[offset - size : offset].decode(), bond_type))
    return fields
