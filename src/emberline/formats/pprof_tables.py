"""Finds where each table of a pprof message lies, and reads its strings and types. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats import pprof_fields as fields
from cython.cimports.emberline.formats.pprof_fields import Table
from cython.cimports.emberline.formats.pprof_labels import string_index
from cython.cimports.emberline.formats.wire import (
    Message,
    integer,
    malformed,
    message_at,
    nested,
    next_field,
    text_size,
)
from cython.cimports.emberline.model.native import BytePointer, I64s, U8s, i32, i64
from cython.cimports.libc.string import memcpy

from emberline.model.columns import Strings, backing


@cython.final
@cython.cclass
class Tables:
    """Call `find` first. The message's bytes must outlive every later call."""

    def __init__(self) -> None:
        self.found, self.scalars = [Table(0, 0, 0, 0)] * 16, [0] * 16

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def find(self, whole: Message) -> i32:
        self.whole = whole
        number: i64
        for number in range(16):
            self.found[number] = Table(0, 0, 0, 0)
            self.scalars[number] = 0
        profile: Message = self.whole
        start: i64 = 0
        while next_field(cython.address(profile)):
            number = profile.number
            if number <= fields.PROFILE_STRING or number == fields.PROFILE_PERIOD_TYPE:
                table: cython.pointer[Table] = cython.address(self.found[number])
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
        self.string_count = max(self.found[fields.PROFILE_STRING].count, 1)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def table(self, number: i64) -> Message:
        table: Table = self.found[number]
        return message_at(self.whole.data, self.whole.size, table.start, table.end)

    def read_strings(self) -> Strings:
        text: U8s = np.empty(self.found[fields.PROFILE_STRING].payload_bytes, np.uint8)
        offsets: I64s = np.zeros(self.string_count + 1, np.int64)
        profile: Message = self.table(fields.PROFILE_STRING)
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

    def read_value_types(self) -> list[tuple[int, int]]:
        types, period_type = [], (0, 0)
        profile: Message = self.table(fields.PROFILE_SAMPLE_TYPE)
        while next_field(cython.address(profile)):
            if profile.number == fields.PROFILE_SAMPLE_TYPE:
                types.append(_read_value_type(nested(profile), self.string_count))
        profile = self.table(fields.PROFILE_PERIOD_TYPE)
        while next_field(cython.address(profile)):
            if profile.number == fields.PROFILE_PERIOD_TYPE:
                period_type = _read_value_type(nested(profile), self.string_count)
        return [*types, period_type]


@cython.cfunc
def _read_value_type(value_type: Message, string_count: i64) -> tuple[int, int]:
    name = unit = 0
    while next_field(cython.address(value_type)):
        if value_type.number == fields.TYPE_NAME:
            name = string_index(value_type, string_count)
        elif value_type.number == fields.TYPE_UNIT:
            unit = string_index(value_type, string_count)
    return name, unit
