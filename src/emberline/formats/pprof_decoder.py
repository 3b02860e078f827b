"""The pprof message as columns, with every length, id and index checked. Compiled.

Fields come in any order. One pass finds where each table lies; then each table is read after
those that it refers to.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats import pprof_fields as fields
from cython.cimports.emberline.formats.ids import IdTable
from cython.cimports.emberline.formats.pprof_fields import Function, Functions, Table
from cython.cimports.emberline.formats.pprof_labels import LabelDecoder, string_index
from cython.cimports.emberline.formats.wire import (
    Message,
    integer,
    malformed,
    message_at,
    nested,
    next_field,
    next_varint,
    text_size,
    varints,
)
from cython.cimports.emberline.model.native import (
    BytePointer,
    Frame,
    Frames,
    I32s,
    I64s,
    U8s,
    i32,
    i64,
    u64,
)
from cython.cimports.libc.string import memcpy

from emberline.formats import symbols
from emberline.formats.pprof_labels import SampleLabels
from emberline.model.columns import Int64s, Records, Strings, backing, grown
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.profile import FRAME, Stacks

FUNCTION = np.dtype([("name", np.int32), ("file", np.int32), ("start_line", np.int32)])
MAX_TYPES = 1024
NO_SYMBOL = cython.declare(i32, symbols.NO_SYMBOL)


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
    whole: Message
    tables = cython.declare(Table[16])  # by field number
    scalars = cython.declare(i64[16])
    string_count: i64
    string_offsets: I64s
    type_count: i64

    mapping_ids: IdTable
    modules: I32s
    function_ids: IdTable
    functions: Functions
    location_ids: IdTable
    # Location i is frames[first_frame[i]:first_frame[i + 1]], innermost first.
    first_frame: I32s
    frames: Frames
    frame_count: i64

    # The stacks, leaf first, as the file has them.
    calls: I32s
    call_count: i64
    values: I64s
    labels: LabelDecoder

    def __init__(self) -> None:
        self.mapping_ids, self.function_ids, self.location_ids = IdTable(), IdTable(), IdTable()
        self.modules = np.empty(64, np.int32)
        self.functions = np.empty(1024, FUNCTION)
        self.first_frame = np.empty(1024, np.int32)
        self.frames = np.empty(1024, FRAME)
        self.calls = np.empty(1 << 14, np.int32)
        self.labels = LabelDecoder()

    @property
    def nbytes(self) -> int:
        tables = 32 * (self.frames.shape[0] + self.functions.shape[0] + self.modules.shape[0])
        return int(self.whole.size + tables + 4 * self.calls.shape[0] + self.labels.nbytes)

    def decode(self, data: bytes, limits: Limits) -> Decoded:
        characters: cython.p_const_char = data
        self.whole = message_at(cython.cast(BytePointer, characters), len(data), 0, len(data))
        with cython.nogil:
            self._find_tables()
        self._reserve(limits)
        strings = self._read_strings()
        value_types = self._read_value_types()
        with cython.nogil:
            self._read_mappings()
            self._read_functions()
            self._read_locations()
        self.labels.start(strings, self.tables[fields.PROFILE_SAMPLE].count, limits)
        stacks = self._read_samples()
        if not 0 <= self.scalars[fields.PROFILE_DEFAULT_TYPE] < self.string_count:
            raise InputError("the default sample type is outside the string table")
        return Decoded(
            strings,
            value_types,
            backing(self.frames).view(np.uint8)[: self.frame_count * 32].copy().view(FRAME),
            stacks,
            backing(self.values).reshape(self.type_count, len(stacks)),
            self.labels.finish(),
            self.scalars[fields.PROFILE_DEFAULT_TYPE],
            self.scalars[fields.PROFILE_TIME],
            self.scalars[fields.PROFILE_DURATION],
            self.scalars[fields.PROFILE_PERIOD],
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _find_tables(self) -> i32:
        number: i64
        for number in range(16):
            self.tables[number] = Table(0, 0, 0, 0)
            self.scalars[number] = 0
        profile: Message = self.whole
        start: i64 = 0
        while next_field(cython.address(profile)):
            number = profile.number
            if number <= fields.PROFILE_STRING or number == fields.PROFILE_PERIOD_TYPE:
                table: cython.pointer[Table] = cython.address(self.tables[number])
                if table.count == 0:
                    table.start = start
                table.count += 1
                table.payload_bytes += text_size(profile)
                table.end = profile.at
            elif number in (
                fields.PROFILE_TIME,
                fields.PROFILE_DURATION,
                fields.PROFILE_PERIOD,
                fields.PROFILE_DEFAULT_TYPE,
            ):
                self.scalars[number] = integer(profile)
            start = profile.at
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _table(self, number: i64) -> Message:
        table: Table = self.tables[number]
        return message_at(self.whole.data, self.whole.size, table.start, table.end)

    @cython.cfunc
    def _reserve(self, limits: Limits) -> None:
        """Check the tables' sizes before any memory is spent on them."""
        self.limits, self.max_depth = limits, limits.max_stack_depth
        self.max_frames = limits.max_inflated_bytes // 4
        self.type_count = self.tables[fields.PROFILE_SAMPLE_TYPE].count
        self.string_count = max(self.tables[fields.PROFILE_STRING].count, 1)
        samples: Table = self.tables[fields.PROFILE_SAMPLE]
        mappings: i64 = self.tables[fields.PROFILE_MAPPING].count
        functions: i64 = self.tables[fields.PROFILE_FUNCTION].count
        locations: i64 = self.tables[fields.PROFILE_LOCATION].count
        if self.whole.size and not self.tables[fields.PROFILE_STRING].count:
            raise InputError("the profile has no string table; is it cut short?")
        if self.type_count > MAX_TYPES:
            raise LimitError(f"too many sample types: {self.type_count:,}, above {MAX_TYPES:,}")
        limits.check("max_samples", samples.count, "samples in a profile")
        value_count: i64 = self.type_count * samples.count
        if value_count > samples.payload_bytes:
            raise InputError(f"samples have fewer values than the {self.type_count} sample types")
        size: i64 = 8 * (self.string_count + value_count) + 32 * (mappings + functions + locations)
        limits.check("max_inflated_bytes", size, "bytes in a profile's tables")

        if mappings > self.modules.shape[0]:
            self.modules = np.empty(2 * mappings, np.int32)
        if functions > self.functions.shape[0]:
            self.functions = np.empty(2 * functions, FUNCTION)
        if locations >= self.first_frame.shape[0]:
            self.first_frame = np.empty(2 * locations, np.int32)
        self.values = np.empty(value_count, np.int64)
        for ids in (self.mapping_ids, self.function_ids, self.location_ids):
            ids.clear()
        self.frame_count = self.call_count = 0

    @cython.cfunc
    def _read_strings(self) -> Strings:
        text: U8s = np.empty(self.tables[fields.PROFILE_STRING].payload_bytes, np.uint8)
        offsets: I64s = np.zeros(self.string_count + 1, np.int64)
        profile: Message = self._table(fields.PROFILE_STRING)
        count: i64 = 0
        with cython.nogil:
            while next_field(cython.address(profile)):
                if profile.number == fields.PROFILE_STRING:
                    size: i64 = text_size(profile)
                    if size and count == 0:
                        malformed(profile.start, "the string table's first string is not empty")
                    if size:
                        source: BytePointer = profile.data + profile.start
                        memcpy(cython.address(text[offsets[count]]), source, size)
                    offsets[count + 1] = offsets[count] + size
                    count += 1
        self.string_offsets = offsets
        return Strings(backing(text), backing(offsets))

    @cython.cfunc
    def _read_value_types(self) -> list[tuple[int, int]]:
        types, period_type = [], (0, 0)
        profile: Message = self._table(fields.PROFILE_SAMPLE_TYPE)
        while next_field(cython.address(profile)):
            if profile.number == fields.PROFILE_SAMPLE_TYPE:
                types.append(self._read_value_type(nested(profile)))
        profile = self._table(fields.PROFILE_PERIOD_TYPE)
        while next_field(cython.address(profile)):
            if profile.number == fields.PROFILE_PERIOD_TYPE:
                period_type = self._read_value_type(nested(profile))
        return [*types, period_type]

    @cython.cfunc
    def _read_value_type(self, value_type: Message) -> tuple[int, int]:
        name = unit = 0
        while next_field(cython.address(value_type)):
            if value_type.number == fields.TYPE_NAME:
                name = string_index(value_type, self.string_count)
            elif value_type.number == fields.TYPE_UNIT:
                unit = string_index(value_type, self.string_count)
        return name, unit

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_mappings(self) -> i32:
        profile: Message = self._table(fields.PROFILE_MAPPING)
        while next_field(cython.address(profile)):
            if profile.number != fields.PROFILE_MAPPING:
                continue
            mapping: Message = nested(profile)
            id: u64 = 0
            module: i32 = 0
            while next_field(cython.address(mapping)):
                if mapping.number == fields.ID:
                    id = integer(mapping)
                elif mapping.number == fields.MAPPING_FILE:
                    module = string_index(mapping, self.string_count)
            self.modules[self.mapping_ids.add(id)] = module
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_functions(self) -> i32:
        profile: Message = self._table(fields.PROFILE_FUNCTION)
        while next_field(cython.address(profile)):
            if profile.number != fields.PROFILE_FUNCTION:
                continue
            message: Message = nested(profile)
            function: Function = Function(0, 0, 0)
            id: u64 = 0
            system_name: i32 = 0
            while next_field(cython.address(message)):
                if message.number == fields.ID:
                    id = integer(message)
                elif message.number == fields.FUNCTION_NAME:
                    function.name = self._name(message)
                elif message.number == fields.FUNCTION_SYSTEM_NAME:
                    system_name = self._name(message)
                elif message.number == fields.FUNCTION_FILE:
                    function.file = string_index(message, self.string_count)
                elif message.number == fields.FUNCTION_START_LINE:
                    function.start_line = _line_number(integer(message))
            if function.name == 0:
                function.name = system_name
            position: i32 = self.function_ids.count
            if self.function_ids.add(id) != position:
                return malformed(profile.start, "two functions have the same id")
            self.functions[position] = function
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _name(self, field: Message) -> i32:
        """The index of a function's name, or 0 for any empty string."""
        index: i32 = string_index(field, self.string_count)
        return index if self.string_offsets[index + 1] > self.string_offsets[index] else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_locations(self) -> i32:
        profile: Message = self._table(fields.PROFILE_LOCATION)
        self.first_frame[0] = 0
        while next_field(cython.address(profile)):
            if profile.number == fields.PROFILE_LOCATION:
                self._read_location(nested(profile))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_location(self, location: Message) -> i32:
        start: i64 = location.at
        first: i64 = self.frame_count
        id: u64 = 0
        address: u64 = 0
        mapping: i32 = -1
        all_inlined: cython.bint = False
        while next_field(cython.address(location)):
            if location.number == fields.ID:
                id = integer(location)
            elif location.number == fields.LOCATION_MAPPING:
                mapping = self.mapping_ids.find(integer(location))  # pprof allows a missing one
            elif location.number == fields.LOCATION_ADDRESS:
                address = integer(location)
            elif location.number == fields.LOCATION_LINE:
                self._read_line(nested(location))
            elif location.number == fields.LOCATION_ALL_INLINED:
                all_inlined = integer(location) != 0
        if self.frame_count == first:
            self._add_frame(Function(NO_SYMBOL, 0, 0), 0)
        index: i64
        for index in range(first, self.frame_count):
            frame: cython.pointer[Frame] = cython.address(self.frames[index])
            frame.address = address
            frame.module = self.modules[mapping] if mapping >= 0 else 0
            frame.inlined = all_inlined or index + 1 < self.frame_count
            if frame.function == 0 and address != 0:
                frame.function = NO_SYMBOL
        position: i32 = self.location_ids.count
        if self.location_ids.add(id) != position:
            return malformed(start, "two locations have the same id")
        self.first_frame[position + 1] = self.frame_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_line(self, line: Message) -> i32:
        start: i64 = line.at
        id: u64 = 0
        number: i32 = 0
        while next_field(cython.address(line)):
            if line.number == fields.LINE_FUNCTION:
                id = integer(line)
            elif line.number == fields.LINE_NUMBER:
                number = _line_number(integer(line))
        function: i32 = self.function_ids.find(id)
        if function >= 0:
            return self._add_frame(self.functions[function], number)
        if id != 0:
            return malformed(start, "a location refers to a function that is not in the profile")
        return self._add_frame(Function(NO_SYMBOL, 0, 0), number)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _add_frame(self, function: Function, line: i32) -> i32:
        if self.frame_count == self.frames.shape[0] or 8 * self.frame_count >= self.max_frames:
            with cython.gil:
                size: i64 = 32 * (self.frame_count + 1)
                self.limits.check("max_inflated_bytes", size, "bytes in a profile's tables")
                self.frames = grown(self.frames)
        self.frames[self.frame_count] = Frame(
            0, function.name, function.file, 0, line, function.start_line, 0
        )
        self.frame_count += 1
        return 0

    @cython.cfunc
    def _read_samples(self) -> Stacks:
        count: i64 = self.tables[fields.PROFILE_SAMPLE].count
        offsets: I64s = np.zeros(count + 1, np.int64)
        profile: Message = self._table(fields.PROFILE_SAMPLE)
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
        dense: u64 = self.location_ids.dense
        inlining: cython.bint = self.frame_count != self.location_ids.count
        while next_varint(cython.address(ids)):
            location: i64 = ids.value - 1
            if ids.value - 1 >= dense:
                location = self.location_ids.find(ids.value)
                if location < 0:
                    malformed(ids.start, "a sample refers to a location that is not in the profile")
            frame: i64 = self.first_frame[location] if inlining else location
            end: i64 = self.first_frame[location + 1] if inlining else location + 1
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


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _line_number(line: i64) -> i32:
    """A number too large to be a line is some profiler's way to say that it does not know."""
    return line if line == cython.cast(i32, line) else 0
