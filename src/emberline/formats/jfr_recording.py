"""Walks a JFR recording's chunks, and sums its sample events. Compiled.

A chunk is a header and then events, each led by its size and type. It stands alone: its metadata
event describes its types, and its checkpoint events hold every constant that it refers to.
"""

import struct
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats import jfr_layout as layout
from cython.cimports.emberline.formats.ids import IdTable
from cython.cimports.emberline.formats.jfr_constants import Constants
from cython.cimports.emberline.formats.jfr_layout import Origin, Type
from cython.cimports.emberline.formats.jfr_values import ValueReader
from cython.cimports.emberline.formats.wire import malformed
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import (
    BytePointer,
    I64s,
    add_overflows,
    i32,
    i64,
    multiply_overflows,
    u64,
)
from cython.cimports.libc.string import memset

from emberline.formats.gzip import inflate
from emberline.formats.jfr_metadata import read_metadata
from emberline.formats.symbols import valid_utf8
from emberline.model.columns import Int64s, Records, Strings, backing, grown
from emberline.model.errors import InputError
from emberline.model.limits import Limits
from emberline.model.profile import Stacks

# Everything that tells two samples apart. The same layout as Origin in jfr_layout.pxd.
ORIGIN = np.dtype(
    [
        ("kind", np.int64),  # a position in jfr_kinds.KINDS
        ("stack", np.int32),
        ("state", np.int32),  # the thread's, as an index into `strings`
        ("span", np.uint64),
        ("span_name", np.uint64),  # this and `context` are ids in the Java agent's labels
        ("context", np.uint64),
        ("trace_high", np.uint64),
        ("trace_low", np.uint64),
    ]
)

# Magic, version, size, offset of the metadata, start, duration, and ticks in a second.
_HEADER = struct.Struct(">4sHHq8xqqq8xq4x")
_METADATA = cython.declare(u64, 0)
_CHECKPOINT = cython.declare(u64, 1)


class Recording(NamedTuple):
    strings: Strings
    frames: Records
    stacks: Stacks
    origins: Records  # of ORIGIN, each once
    counts: Int64s  # of the events with each origin
    amounts: Int64s  # the sums of their kind's `amount`
    event: str  # async-profiler's setting of that name
    time: int
    duration: int


def read_recording(data: bytes, limits: Limits) -> Recording:
    data = inflate(data, limits)
    limits.check("max_inflated_bytes", len(data), "bytes in a profile")
    return _Recorder(data, limits).read(data)


@cython.final
@cython.cclass
class _Recorder:
    limits: Limits
    max_samples: i64
    reader: ValueReader
    constants: Constants
    type_ids: IdTable
    frame_type: i32
    metadata: bytes  # from which those were made
    ticks_per_second: i64
    event_name: i32
    event: i32
    origins: Interner
    counts: I64s
    amounts: I64s

    def __init__(self, data: bytes, limits: Limits) -> None:
        self.limits, self.max_samples = limits, limits.max_samples
        self.reader = ValueReader(data)
        self.constants = Constants(self.reader, limits)
        self.metadata = b""
        self.event_name, self.event = self.constants.names.intern(b"event"), 0
        self.origins = Interner()
        self.counts, self.amounts = np.empty(256, np.int64), np.empty(256, np.int64)

    def read(self, data: bytes) -> Recording:
        start: i64 = 0
        times = []
        while start < len(data):
            size, metadata, time, duration, self.ticks_per_second = _read_header(data, start)
            end: i64 = start + size
            self._read_metadata(data, start + metadata, end)
            self.constants.start_chunk(self.frame_type)
            first: i64 = start + _HEADER.size
            with cython.nogil:
                self._read_events(first, end, True)
                self._read_events(first, end, False)
            times += [time, time + duration]
            start = end
        names, frames, stacks = self.constants.finish()
        strings, count = valid_utf8(names), len(self.origins)
        return Recording(
            strings,
            frames,
            stacks,
            self.origins.strings().data.view(ORIGIN),
            backing(self.counts)[:count],
            backing(self.amounts)[:count],
            strings[self.event],
            min(times, default=0),
            max(times, default=0) - min(times, default=0),
        )

    @cython.cfunc
    def _read_metadata(self, data: bytes, start: i64, chunk_end: i64) -> None:
        self._open_event(start, chunk_end)
        if self.reader.number != _METADATA:
            malformed(start, "the chunk's metadata is not where its header says")
        for _ in ("time", "duration", "id"):
            self.reader.varint()
        text = data[self.reader.at : self.reader.end]
        if text and text == self.metadata:
            return
        metadata = read_metadata(self.reader)
        self.metadata, self.frame_type = text, metadata.frame_type
        self.reader.follow(metadata.types, metadata.fields)
        self.type_ids = IdTable()
        for id in metadata.ids:
            self.type_ids.add(id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _open_event(self, start: i64, chunk_end: i64) -> i64:
        """Bound the reader by the event, and return its end. Its type is left in `number`."""
        self.reader.at, self.reader.end = start, chunk_end
        self.reader.varint()
        if not 0 < self.reader.number <= cython.cast(u64, chunk_end - start):
            return malformed(start, "an event does not fit in its chunk")
        self.reader.end = start + self.reader.number
        self.reader.varint()
        return self.reader.end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_events(self, start: i64, chunk_end: i64, checkpoints: cython.bint) -> i32:
        while start < chunk_end:
            start = self._open_event(start, chunk_end)
            if checkpoints and self.reader.number == _CHECKPOINT:
                self._read_checkpoint()
            if checkpoints or self.reader.number <= _CHECKPOINT:
                continue
            position: i32 = self.type_ids.find(self.reader.number)
            if position < 0 or self.reader.types[position].role == layout.IGNORED:
                continue
            type: Type = self.reader.types[position]
            self._read_value(position)
            self.reader.end = chunk_end
            if type.role == layout.SAMPLE:
                self._add_sample(type, start)
            elif (
                type.role == layout.SETTING
                and self.constants.text(self.reader.slots[layout.TEXT]) == self.event_name
            ):
                self.event = self.constants.text(self.reader.slots[layout.AMOUNT])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_value(self, type: i32) -> i32:
        memset(self.reader.slots, 0, 8 * layout.SLOT_COUNT)
        return self.reader.read(type, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_checkpoint(self) -> i32:
        _index: i64
        for _index in range(3):  # its time, its duration, and the distance to the one before
            self.reader.varint()
        self.reader.skip(1)  # why it was written
        _pool: i64
        for _pool in range(self.reader.count()):
            self.reader.varint()
            type: i32 = self.type_ids.find(self.reader.number)
            count: i64 = self.reader.count()
            if type < 0 and count:
                return malformed(self.reader.at, "constants have a type that is not described")
            for _index in range(count):
                self.reader.varint()
                id: u64 = self.reader.number
                self._read_value(type)
                self.constants.define(self.reader.types[type].role, id)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _add_sample(self, type: Type, offset: i64) -> i32:
        slots: cython.pointer[u64] = self.reader.slots
        amount: i64 = slots[layout.AMOUNT]
        origin: Origin = Origin(
            type.kind,
            0,
            self.constants.state(slots[layout.STATE]) if type.has_state else 0,
            slots[layout.SPAN],
            slots[layout.SPAN_NAME],
            slots[layout.CONTEXT],
            slots[layout.TRACE_HIGH],
            slots[layout.TRACE_LOW],
        )
        origin.stack = self.constants.stack(slots[layout.STACK])
        overflowed: cython.bint = False
        if type.in_ticks:  # rounded down, as the JDK does it
            part: cython.double = amount % self.ticks_per_second
            seconds: i64 = amount // self.ticks_per_second
            overflowed |= multiply_overflows(seconds, 1_000_000_000, cython.address(amount))
            nanoseconds: i64 = cython.cast(i64, part * 1e9 / self.ticks_per_second)
            overflowed |= add_overflows(amount, nanoseconds, cython.address(amount))

        known: i32 = self.origins.count
        key: BytePointer = cython.cast(BytePointer, cython.address(origin))
        sample: i32 = self.origins.add(key, cython.sizeof(Origin))
        if sample == known:
            if sample == min(self.counts.shape[0], self.max_samples):
                with cython.gil:
                    self.limits.check("max_samples", sample + 1, "samples in a profile")
                    self.counts, self.amounts = grown(self.counts), grown(self.amounts)
            self.counts[sample] = self.amounts[sample] = 0
        self.counts[sample] += 1
        overflowed |= add_overflows(amount, self.amounts[sample], cython.address(amount))
        if overflowed:
            return malformed(offset, "the events up to here add up to more than 64 bits hold")
        self.amounts[sample] = amount
        return 0


def _read_header(data: bytes, start: int) -> tuple[int, int, int, int, int]:
    """The chunk's size, the offset of its metadata, its start, its duration and its clock rate."""
    where = f"at byte {start:,}"
    if not data.startswith(b"FLR\0", start):
        raise InputError(f"{where}: expected a JFR chunk")
    if len(data) - start < _HEADER.size:
        raise InputError(f"{where}: the chunk's header is cut short")
    _, major, minor, size, metadata, time, duration, rate = _HEADER.unpack_from(data, start)
    if major not in (1, 2):
        raise InputError(f"{where}: JFR version {major}.{minor} is not supported; 1 and 2 are")
    if size > len(data) - start or metadata == 0:
        raise InputError(f"{where}: the chunk is cut short; is it still being recorded?")
    if not _HEADER.size <= metadata < size or rate <= 0 or not 0 <= time < 1 << 62:
        raise InputError(f"{where}: the chunk's header is damaged")
    return size, metadata, time, duration if 0 <= duration < 1 << 62 else 0, rate
