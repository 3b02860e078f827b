"""Turns the mappings, functions and locations of a pprof message into frames. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats import pprof_fields as fields
from cython.cimports.emberline.formats.ids import IdTable
from cython.cimports.emberline.formats.pprof_fields import Function
from cython.cimports.emberline.formats.pprof_labels import string_index
from cython.cimports.emberline.formats.pprof_tables import Tables
from cython.cimports.emberline.formats.wire import Message, integer, malformed, nested, next_field
from cython.cimports.emberline.model.native import Frame, i32, i64, u64

from emberline.formats import symbols
from emberline.model.columns import Records, backing, grown
from emberline.model.limits import Limits
from emberline.model.profile import FRAME

FUNCTION = np.dtype([("name", np.int32), ("file", np.int32), ("start_line", np.int32)])
NO_SYMBOL = cython.declare(i32, symbols.NO_SYMBOL)


@cython.final
@cython.cclass
class Locations:
    """Scratch space for one profile at a time."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.mapping_ids, self.function_ids, self.location_ids = IdTable(), IdTable(), IdTable()
        self.modules = np.empty(64, np.int32)
        self.functions = np.empty(1024, FUNCTION)
        self.first_frame = np.empty(1024, np.int32)
        self.frames = np.empty(1024, FRAME)

    @property
    def nbytes(self) -> int:
        return 32 * (self.frames.shape[0] + self.functions.shape[0] + self.modules.shape[0])

    def read(self, limits: Limits) -> Records:
        """The frames, as a copy. The tables' sizes must be checked, and their strings read."""
        self.limits, self.max_frames = limits, limits.max_inflated_bytes // 32
        mappings: i64 = self.tables.found[fields.PROFILE_MAPPING].count
        functions: i64 = self.tables.found[fields.PROFILE_FUNCTION].count
        locations: i64 = self.tables.found[fields.PROFILE_LOCATION].count
        if mappings > self.modules.shape[0]:
            self.modules = np.empty(2 * mappings, np.int32)
        if functions > self.functions.shape[0]:
            self.functions = np.empty(2 * functions, FUNCTION)
        if locations >= self.first_frame.shape[0]:
            self.first_frame = np.empty(2 * locations, np.int32)
        for ids in (self.mapping_ids, self.function_ids, self.location_ids):
            ids.clear()
        self.frame_count = 0
        with cython.nogil:
            self._read_mappings()
            self._read_functions()
            self._read_locations()
        return backing(self.frames).view(np.uint8)[: self.frame_count * 32].copy().view(FRAME)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_mappings(self) -> i32:
        profile: Message = self.tables.table(fields.PROFILE_MAPPING)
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
                    module = string_index(mapping, self.tables.string_count)
            self.modules[self.mapping_ids.add(id)] = module
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_functions(self) -> i32:
        profile: Message = self.tables.table(fields.PROFILE_FUNCTION)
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
                    function.file = string_index(message, self.tables.string_count)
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
        index: i32 = string_index(field, self.tables.string_count)
        size: i64 = self.tables.string_offsets[index + 1] - self.tables.string_offsets[index]
        return index if size else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_locations(self) -> i32:
        profile: Message = self.tables.table(fields.PROFILE_LOCATION)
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
        if self.frame_count == self.frames.shape[0] or self.frame_count >= self.max_frames:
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
@cython.nogil
@cython.exceptval(check=False)
def _line_number(line: i64) -> i32:
    """A number too large to be a line is some profiler's way to say that it does not know."""
    return line if line == cython.cast(i32, line) else 0
