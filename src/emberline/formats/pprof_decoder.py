"""The pprof message as columns, with every length, id and index checked. Compiled.

Fields come in any order. One pass finds where each table lies; then each table is read after
those that it refers to.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats import pprof_fields as fields
from cython.cimports.emberline.formats.pprof_fields import Table
from cython.cimports.emberline.formats.pprof_labels import LabelDecoder
from cython.cimports.emberline.formats.pprof_locations import Locations
from cython.cimports.emberline.formats.pprof_tables import Tables
from cython.cimports.emberline.formats.wire import (
    Message,
    malformed,
    message_at,
    nested,
    next_field,
    next_varint,
    varints,
)
from cython.cimports.emberline.model.native import BytePointer, I32s, I64s, i32, i64, u64

from emberline.formats.pprof_labels import SampleLabels
from emberline.model.columns import Int64s, Records, Strings, backing, grown
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.profile import Stacks

MAX_TYPES = 1024


class Decoded(NamedTuple):
    """Columns that belong to the caller. Text is given as indices into `strings`."""

    strings: Strings  # not yet known to be UTF-8
    value_types: list[tuple[int, int]]  # each sample type's name and unit, then the period's
    frames: Records  # some may have NO_SYMBOL
    stacks: Stacks
    values: Int64s
    labels: SampleLabels
    default_type: int
    time: int
    duration: int
    period: int


@cython.final
@cython.cclass
class Decoder:
    """Scratch space for one profile at a time. Not to be used again once it has raised."""

    limits: Limits
    max_depth: i64
    max_frames: i64
    type_count: i64
    tables: Tables
    locations: Locations
    labels: LabelDecoder

    # The stacks, leaf first, as the file has them.
    calls: I32s
    call_count: i64
    values: I64s

    def __init__(self) -> None:
        self.tables = Tables()
        self.locations = Locations(self.tables)
        self.labels = LabelDecoder()
        self.calls = np.empty(1 << 14, np.int32)

    @property
    def nbytes(self) -> int:
        parts = self.locations.nbytes + self.labels.nbytes
        return int(self.tables.whole.size + parts + 4 * self.calls.shape[0])

    def decode(self, data: bytes, limits: Limits) -> Decoded:
        characters: cython.p_const_char = data
        whole: Message = message_at(cython.cast(BytePointer, characters), len(data), 0, len(data))
        with cython.nogil:
            self.tables.find(whole)
        self._reserve(limits)
        strings = self.tables.read_strings()
        value_types = self.tables.read_value_types()
        frames = self.locations.read(limits)
        self.labels.start(strings, self.tables.found[fields.PROFILE_SAMPLE].count, limits)
        stacks = self._read_samples()
        scalars: cython.pointer[i64] = self.tables.scalars
        if not 0 <= scalars[fields.PROFILE_DEFAULT_TYPE] < self.tables.string_count:
            raise InputError("the default sample type is outside the string table")
        return Decoded(
            strings,
            value_types,
            frames,
            stacks,
            backing(self.values).reshape(self.type_count, len(stacks)),
            self.labels.finish(),
            scalars[fields.PROFILE_DEFAULT_TYPE],
            scalars[fields.PROFILE_TIME],
            scalars[fields.PROFILE_DURATION],
            scalars[fields.PROFILE_PERIOD],
        )

    @cython.cfunc
    def _reserve(self, limits: Limits) -> None:
        """Check the tables' sizes before any memory is spent on them."""
        self.limits, self.max_depth = limits, limits.max_stack_depth
        self.max_frames = limits.max_inflated_bytes // 4
        self.type_count = self.tables.found[fields.PROFILE_SAMPLE_TYPE].count
        samples: Table = self.tables.found[fields.PROFILE_SAMPLE]
        mappings: i64 = self.tables.found[fields.PROFILE_MAPPING].count
        functions: i64 = self.tables.found[fields.PROFILE_FUNCTION].count
        locations: i64 = self.tables.found[fields.PROFILE_LOCATION].count
        if self.tables.whole.size and not self.tables.found[fields.PROFILE_STRING].count:
            raise InputError("the profile has no string table; is it cut short?")
        if self.type_count > MAX_TYPES:
            raise LimitError(f"too many sample types: {self.type_count:,}, above {MAX_TYPES:,}")
        limits.check("max_samples", samples.count, "samples in a profile")
        value_count: i64 = self.type_count * samples.count
        if value_count > samples.payload_bytes:
            raise InputError(f"samples have fewer values than the {self.type_count} sample types")
        size: i64 = 8 * (self.tables.string_count + value_count)
        size += 32 * (mappings + functions + locations)
        limits.check("max_inflated_bytes", size, "bytes in a profile's tables")

        self.values = np.empty(value_count, np.int64)
        self.call_count = 0

    @cython.cfunc
    def _read_samples(self) -> Stacks:
        count: i64 = self.tables.found[fields.PROFILE_SAMPLE].count
        offsets: I64s = np.zeros(count + 1, np.int64)
        profile: Message = self.tables.table(fields.PROFILE_SAMPLE)
        sample: i64 = 0
        with cython.nogil:
            while next_field(cython.address(profile)):
                if profile.number == fields.PROFILE_SAMPLE:
                    self._read_sample(nested(profile), sample, count)
                    sample += 1
                    offsets[sample] = self.call_count
        root_first: I32s = np.empty(self.call_count, np.int32)
        leaf_first: I32s = self.calls
        index: i64
        with cython.nogil:
            for sample in range(count):
                start: i64 = offsets[sample]
                end: i64 = offsets[sample + 1]
                for index in range(start, end):
                    root_first[index] = leaf_first[start + end - 1 - index]
        return Stacks(backing(root_first), backing(offsets))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_sample(self, message: Message, sample: i64, sample_count: i64) -> i32:
        start: i64 = message.at
        first_call: i64 = self.call_count
        value_count: i64 = 0
        while next_field(cython.address(message)):
            if message.number == fields.SAMPLE_LOCATION:
                self._read_calls(varints(message), first_call)
            elif message.number == fields.SAMPLE_VALUE:
                values: Message = varints(message)
                while next_varint(cython.address(values)):
                    if value_count < self.type_count:
                        self.values[value_count * sample_count + sample] = values.value
                    value_count += 1
            elif message.number == fields.SAMPLE_LABEL:
                self.labels.read(nested(message), sample)
        if value_count != self.type_count:
            return malformed(start, "a sample does not have one value for each sample type")
        if self.labels.label_count:
            self.labels.end_sample(sample)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_calls(self, ids: Message, first_call: i64) -> i32:
        # One comparison a location guards both limits and the end of the buffer.
        room: i64 = min(first_call + self.max_depth, self.max_frames, self.calls.shape[0])
        count: i64 = self.call_count
        dense: u64 = self.locations.location_ids.dense
        inlining: cython.bint = self.locations.frame_count != self.locations.location_ids.count
        while next_varint(cython.address(ids)):
            location: i64 = ids.value - 1
            if ids.value - 1 >= dense:
                location = self.locations.location_ids.find(ids.value)
                if location < 0:
                    malformed(ids.start, "a sample refers to a location that is not in the profile")
            frame: i64 = self.locations.first_frame[location] if inlining else location
            end: i64 = self.locations.first_frame[location + 1] if inlining else location + 1
            if count + end - frame > room:
                with cython.gil:
                    self._make_room(count + end - frame, first_call)
                room = min(first_call + self.max_depth, self.max_frames, self.calls.shape[0])
            self.calls[count] = frame
            count += 1
            while frame + 1 < end:
                frame += 1
                self.calls[count] = frame
                count += 1
        self.call_count = count
        return 0

    @cython.cfunc
    def _make_room(self, calls: i64, first_call: i64) -> None:
        self.limits.check("max_stack_depth", calls - first_call, "frames in a stack")
        self.limits.check("max_inflated_bytes", 4 * calls, "bytes of stacks")
        self.calls = grown(self.calls, calls)
