"""Writes pprof: https://github.com/google/pprof/blob/main/proto/profile.proto. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats import pprof_fields as fields
from cython.cimports.emberline.formats.output import Output
from cython.cimports.emberline.formats.pprof_fields import ConstNumbers, Function, Number
from cython.cimports.emberline.formats.wire import VARINT
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstFrames,
    ConstI32s,
    ConstI64s,
    ConstU8s,
    ConstU64s,
    Frame,
    I32s,
    i32,
    i64,
    u8,
    u64,
)
from cython.cimports.libc.string import memcmp

from emberline.formats.units import written_unit
from emberline.model.columns import offsets_of
from emberline.model.profile import Profile, SampleType


def write_pprof(profile: Profile) -> bytes:
    """The profile as pprof, not gzipped, with only the strings and frames that samples use.

    Nothing is lost: `read_pprof` gives back the same types, times and samples in the same
    order, each with its frames, tags, numbers and ids.
    """
    return _Encoder(profile).encode(profile)


@cython.final
@cython.cclass
class _Encoder:
    """Writes each string, mapping, function and location when a sample first needs it."""

    text: ConstU8s
    text_offsets: ConstI64s
    frames: ConstFrames
    calls: ConstI32s
    call_offsets: ConstI64s

    # Keyed by content. An id is a position plus 1, and a string's index is its position.
    strings: Interner
    functions: Interner
    locations: Interner  # each is a run of frame indices, outermost first
    # By the profile's own indices; 0 until written.
    string_of: I32s
    mapping_of: I32s
    location_of: I32s  # of a frame that is a location on its own
    mapping_count: i32

    sample_table: Output
    mapping_table: Output
    location_table: Output
    function_table: Output

    def __init__(self, profile: Profile) -> None:
        self.text = profile.strings.data if len(profile.strings.data) else b"\0"
        self.text_offsets = profile.strings.offsets
        self.frames = profile.frames
        self.calls, self.call_offsets = profile.stacks.frames, profile.stacks.offsets
        self.strings, self.functions, self.locations = Interner(), Interner(), Interner()
        self.strings.intern(b"")
        self.string_of = np.zeros(len(profile.strings), np.int32)
        self.mapping_of = np.zeros(len(profile.strings), np.int32)
        self.location_of = np.zeros(len(profile.frames), np.int32)
        self.sample_table = Output(128 * len(profile))
        self.mapping_table = Output(256)
        self.location_table = Output(24 * len(profile.frames))
        self.function_table = Output(12 * len(profile.frames))

    def encode(self, profile: Profile) -> bytes:
        header: Output = Output(256)
        for kind in profile.types:
            self._write_type(header, fields.PROFILE_SAMPLE_TYPE, kind)
        if any(profile.period_type):
            self._write_type(header, fields.PROFILE_PERIOD_TYPE, profile.period_type)
        header.integer(fields.PROFILE_TIME, profile.time)
        header.integer(fields.PROFILE_DURATION, profile.duration)
        header.integer(fields.PROFILE_PERIOD, profile.period)
        self._write_samples(profile)
        string_table: Output = self._string_table()
        if profile.types:
            default = self._intern(profile.types[profile.default_type].name)
            if default == 0:  # which would mean no default: an empty name gets its own index
                default = self.strings.count
                string_table.close(string_table.open(fields.PROFILE_STRING))
            header.integer(fields.PROFILE_DEFAULT_TYPE, default)
        tables = (self.sample_table, self.mapping_table, self.location_table, self.function_table)
        return b"".join([table.view() for table in (header, *tables, string_table)])

    def _intern(self, text: str) -> int:
        return int(self.strings.intern(text.encode(errors="replace")))

    @cython.cfunc
    def _write_type(self, output: Output, number: i32, kind: SampleType) -> None:
        start: i64 = output.open(number)
        output.integer(fields.TYPE_NAME, self._intern(kind.name))
        output.integer(fields.TYPE_UNIT, self._intern(written_unit(kind)))
        output.close(start)

    @cython.cfunc
    def _string_table(self) -> Output:
        offsets: ConstI64s = self.strings.offsets
        output: Output = Output(offsets[self.strings.count] + 4 * self.strings.count)
        index: i64
        with cython.nogil:
            for index in range(self.strings.count):
                text: BytePointer = cython.address(self.strings.data[offsets[index]])
                output.text(fields.PROFILE_STRING, text, offsets[index + 1] - offsets[index])
        return output

    @cython.cfunc
    def _write_samples(self, profile: Profile) -> None:
        count: i64 = len(profile)
        type_count: i64 = len(profile.types)
        stack: ConstI32s = profile.stack
        values: ConstI64s = profile.values.ravel()
        # A column that is None is empty here.
        no_sets, no_ids = np.empty(0, np.int32), np.empty(0, np.uint64)
        tag_set: ConstI32s = no_sets if profile.tag_set is None else profile.tag_set
        number_set: ConstI32s = no_sets if profile.number_set is None else profile.number_set
        span_id: ConstU64s = no_ids if profile.span_id is None else profile.span_id
        trace_id: ConstU64s = no_ids if profile.trace_id is None else profile.trace_id.ravel()
        words = [self._intern(word) for tags in profile.tag_sets for tag in tags for word in tag]
        tag_words: ConstI32s = np.array(words, np.int32)
        tag_offsets: ConstI64s = offsets_of(np.array([len(tags) for tags in profile.tag_sets]))
        numbers: ConstNumbers = profile.number_sets.numbers
        number_offsets: ConstI64s = profile.number_sets.offsets

        output: Output = self.sample_table
        sample: i64
        index: i64
        with cython.nogil:
            for sample in range(count):
                start: i64 = output.open(fields.PROFILE_SAMPLE)
                self._write_stack(stack[sample])
                packed: i64 = output.open(fields.SAMPLE_VALUE)
                for index in range(type_count):
                    output.varint(values[index * count + sample])
                output.close(packed)
                if tag_set.shape[0]:
                    which: i32 = tag_set[sample]
                    for index in range(tag_offsets[which], tag_offsets[which + 1]):
                        self._write_tag(tag_words[2 * index], tag_words[2 * index + 1])
                if number_set.shape[0]:
                    which = number_set[sample]
                    for index in range(number_offsets[which], number_offsets[which + 1]):
                        self._write_number(numbers[index])
                if span_id.shape[0] and span_id[sample]:
                    self._write_id("span_id", 7, cython.address(span_id[sample]), 1)
                if trace_id.shape[0] and trace_id[2 * sample] | trace_id[2 * sample + 1]:
                    self._write_id("trace_id", 8, cython.address(trace_id[2 * sample]), 2)
                output.close(start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _write_tag(self, key: i32, text: i32) -> i32:
        start: i64 = self.sample_table.open(fields.SAMPLE_LABEL)
        self.sample_table.integer(fields.LABEL_KEY, key)
        self.sample_table.integer(fields.LABEL_TEXT, text)
        return self.sample_table.close(start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _write_number(self, number: Number) -> i32:
        start: i64 = self.sample_table.open(fields.SAMPLE_LABEL)
        self.sample_table.integer(fields.LABEL_KEY, self._string(number.key))
        # Even a 0 is written, to tell the label from one with an empty string.
        self.sample_table.varint(fields.LABEL_NUMBER << 3 | VARINT)
        self.sample_table.varint(number.value)
        self.sample_table.integer(fields.LABEL_UNIT, self._string(number.unit))
        return self.sample_table.close(start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _write_id(
        self,
        key: cython.p_const_char,
        key_size: i64,
        id: cython.pointer[cython.const[u64]],
        words: i64,
    ) -> i32:
        digits = cython.declare(u8[32])
        word: i64
        for word in range(words):
            _write_hexadecimal(id[word], 16, cython.address(digits[16 * word]))
        key_index: i32 = self.strings.add(cython.cast(BytePointer, key), key_size)
        return self._write_tag(key_index, self.strings.add(digits, 16 * words))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _write_stack(self, stack: i32) -> i32:
        root: i64 = self.call_offsets[stack]
        end: i64 = self.call_offsets[stack + 1]
        if root == end:
            return 0
        start: i64 = self.sample_table.open(fields.SAMPLE_LOCATION)
        while end > root:
            first: i64 = end - 1
            while first > root and self._shares_location(self.calls[first - 1], self.calls[first]):
                first -= 1
            if first + 1 < end:
                self.sample_table.varint(self._location(first, end))
            else:
                frame: i32 = self.calls[first]
                if self.location_of[frame] == 0:
                    self.location_of[frame] = self._location(first, end)
                self.sample_table.varint(self.location_of[frame])
            end = first
        return self.sample_table.close(start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _shares_location(self, caller: i32, callee: i32) -> i32:
        return (
            self.frames[callee].inlined != 0
            and self.frames[callee].address == self.frames[caller].address
            and self.frames[callee].module == self.frames[caller].module
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _location(self, first: i64, end: i64) -> i32:
        known: i32 = self.locations.count
        run: BytePointer = cython.cast(BytePointer, cython.address(self.calls[first]))
        id: i32 = self.locations.add(run, 4 * (end - first)) + 1
        if id <= known:
            return id
        outermost: Frame = self.frames[self.calls[first]]
        start: i64 = self.location_table.open(fields.PROFILE_LOCATION)
        self.location_table.integer(fields.ID, id)
        self.location_table.integer(fields.LOCATION_MAPPING, self._mapping(outermost.module))
        self.location_table.integer(fields.LOCATION_ADDRESS, outermost.address)
        if first + 1 < end or not self._is_bare_address(outermost):
            index: i64
            for index in range(end - 1, first - 1, -1):
                frame: Frame = self.frames[self.calls[index]]
                line: i64 = self.location_table.open(fields.LOCATION_LINE)
                self.location_table.integer(fields.LINE_FUNCTION, self._function(frame))
                self.location_table.integer(fields.LINE_NUMBER, frame.line)
                self.location_table.close(line)
        self.location_table.integer(fields.LOCATION_ALL_INLINED, outermost.inlined)
        self.location_table.close(start)
        return id

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _is_bare_address(self, frame: Frame) -> i32:
        """Whether a location with no lines reads as this frame."""
        start: i64 = self.text_offsets[frame.function]
        count: i64 = self.text_offsets[frame.function + 1] - start - 2
        if frame.file or frame.line or frame.start_line or not 1 <= count <= 16:
            return False
        if not 1 <= frame.address >> 4 * (count - 1) <= 15:
            return False
        name = cython.declare(u8[18])
        name[0], name[1] = ord("0"), ord("x")
        _write_hexadecimal(frame.address, count, cython.address(name[2]))
        return memcmp(cython.address(self.text[start]), name, count + 2) == 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _function(self, frame: Frame) -> i32:
        function: Function = Function(
            self._string(frame.function), self._string(frame.file), frame.start_line
        )
        known: i32 = self.functions.count
        key: BytePointer = cython.cast(BytePointer, cython.address(function))
        id: i32 = self.functions.add(key, cython.sizeof(Function)) + 1
        if id > known:
            start: i64 = self.function_table.open(fields.PROFILE_FUNCTION)
            self.function_table.integer(fields.ID, id)
            self.function_table.integer(fields.FUNCTION_NAME, function.name)
            self.function_table.integer(fields.FUNCTION_FILE, function.file)
            self.function_table.integer(fields.FUNCTION_START_LINE, function.start_line)
            self.function_table.close(start)
        return id

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _mapping(self, module: i32) -> i32:
        if module != 0 and self.mapping_of[module] == 0:
            self.mapping_count += 1
            self.mapping_of[module] = self.mapping_count
            start: i64 = self.mapping_table.open(fields.PROFILE_MAPPING)
            self.mapping_table.integer(fields.ID, self.mapping_count)
            self.mapping_table.integer(fields.MAPPING_FILE, self._string(module))
            # Or pprof would look for the binary, and name addresses by whatever it finds.
            self.mapping_table.integer(fields.MAPPING_HAS_FUNCTIONS, True)
            self.mapping_table.close(start)
        return self.mapping_of[module]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _string(self, index: i32) -> i32:
        start: i64 = self.text_offsets[index]
        size: i64 = self.text_offsets[index + 1] - start
        if self.string_of[index] == 0 and size:
            self.string_of[index] = self.strings.add(cython.address(self.text[start]), size)
        return self.string_of[index]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _write_hexadecimal(value: u64, count: i64, digits: cython.pointer[u8]) -> cython.void:
    position: i64
    for position in range(count):
        digit: u8 = value >> 4 * (count - 1 - position) & 15
        digits[position] = digit + (ord("0") if digit < 10 else ord("a") - 10)
