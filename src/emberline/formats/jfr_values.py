"""Reads JFR's numbers, strings and structs, as a chunk's own metadata lays them out. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats.jfr_layout import (
    AS_BYTE,
    AS_FLOAT,
    AS_STRING,
    AS_STRUCT,
    AS_VARINT,
    SLOT_COUNT,
    Field,
)
from cython.cimports.emberline.formats.wire import leading_zeros, malformed, trailing_zeros
from cython.cimports.emberline.model.native import i32, i64, load64, u64
from cython.cimports.libc.string import memcpy

from emberline.model.columns import Records, grown

_MAX_NESTING = cython.declare(i32, 32)
_ONES = cython.declare(u64, 0x0101010101010101)


@cython.final
@cython.cclass
class ValueReader:
    """A cursor over data[at:end]. Nothing else in the JFR reader touches the data."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = self.end = self.number = self.text_size = 0
        self.text = np.empty(1024, np.uint8)
        self.slots = np.zeros(SLOT_COUNT, np.uint64)

    def follow(self, types: Records, fields: Records) -> None:
        """Read values as these tables of jfr_metadata.py lay them out."""
        self.types, self.fields = types, fields

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def varint(self) -> i32:
        """Read into `number`: seven bits a byte, but all eight of a ninth."""
        at: i64 = self.at
        number: u64 = 0
        shift: i32 = 0
        while at < self.end:
            byte: u64 = self.data[at]
            at += 1
            if byte < 0x80 or shift == 56:
                self.at, self.number = at, number | byte << shift
                return 0
            number |= (byte & 0x7F) << shift
            shift += 7
        return malformed(at, "a number is cut short")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def count(self) -> i64:
        """The number of items that follow, each of which takes a byte or more."""
        self.varint()
        if self.number > cython.cast(u64, self.end - self.at):
            return malformed(self.at, "a list is longer than the event that holds it")
        return self.number

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def skip(self, size: i64) -> i32:
        if size > self.end - self.at:
            return malformed(self.at, "an event is cut short")
        self.at += size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def skip_varints(self, count: i64) -> i32:
        """Most of a recording is frames, so this takes eight bytes at a time."""
        at: i64 = self.at
        while count and at + 9 <= self.end:
            # The low bit of each byte that ends a varint. A word always starts where one does.
            ends: u64 = ~load64(cython.address(self.data[at])) >> 7 & _ONES
            found: i64 = ends * _ONES >> 56
            if found == 0:
                at, count = at + 9, count - 1
            elif found <= count:
                at, count = at + 8 - (leading_zeros(ends) >> 3), count - found
            else:
                while count > 1:
                    ends, count = ends & ends - 1, count - 1
                at, count = at + 1 + (trailing_zeros(ends) >> 3), 0
        self.at = at
        while count:
            self.varint()
            count -= 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read(self, type: i32, depth: i32) -> i32:
        """Move past one value, and leave its wanted fields in `slots`."""
        index: i32
        for index in range(self.types[type].first_field, self.types[type].end_field):
            field: Field = self.fields[index]
            self.slots[field.slot] = self.at
            if field.is_array and field.encoding == AS_STRUCT and self.types[field.type].varints:
                self.skip_varints(self.count() * self.types[field.type].varints)
            elif field.is_array:
                _item: i64
                for _item in range(self.count()):
                    self._read_field(field, depth)
            elif field.encoding == AS_VARINT:
                self.varint()
                self.slots[field.slot] = self.number
            else:
                self._read_field(field, depth)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_field(self, field: Field, depth: i32) -> i32:
        if field.encoding == AS_STRUCT:
            # Either would let a few bytes take for ever.
            if depth == _MAX_NESTING:
                return malformed(self.at, "a type contains itself")
            if self.types[field.type].first_field == self.types[field.type].end_field:
                return malformed(self.at, "a value has a type with no fields")
            return self.read(field.type, depth + 1)
        if field.encoding == AS_VARINT:
            return self.varint()
        if field.encoding == AS_STRING:
            return self.read_string(False)
        return self.skip(1 if field.encoding == AS_BYTE else 4 if field.encoding == AS_FLOAT else 8)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read_string(self, keep: cython.bint) -> i32:
        """Move past a string and, if `keep`, append it to `text` as UTF-8.

        Returns 1 if it is only the id of a constant, which is then in `number`.
        """
        self.skip(1)
        encoding: i32 = self.data[self.at - 1]
        if encoding <= 1:  # null, or empty
            return 0
        if encoding == 2:
            self.varint()
            return 1
        if encoding > 5:
            return malformed(self.at - 1, "a string has an unknown encoding")
        size: i64 = self.count()
        index: i64
        if encoding == 4:  # UTF-16 units, each a varint
            previous: u64 = 0
            for index in range(size):  # noqa: B007
                self.varint()
                unit: u64 = self.number & 0xFFFF
                if keep and 0xD800 <= previous < 0xDC00 and 0xDC00 <= unit < 0xE000:
                    self.text_size -= 3  # the pair's first half
                    self.append(0x10000 + ((previous & 0x3FF) << 10 | unit & 0x3FF))
                elif keep:
                    self.append(unit)
                previous = unit
            return 0
        if keep and encoding == 5:  # Latin-1
            for index in range(self.at, self.at + size):
                self.append(self.data[index])
        elif keep and size:  # UTF-8
            self._reserve(size)
            source = cython.address(self.data[self.at])
            memcpy(cython.address(self.text[self.text_size]), source, size)
            self.text_size += size
        self.at += size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def append(self, character: u64) -> i32:
        self._reserve(4)
        more: i32 = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
        lead: u64 = 0xFF80 >> more & 0xFF if more else 0
        self.text[self.text_size] = lead | character >> 6 * more
        index: i32
        for index in range(1, more + 1):
            self.text[self.text_size + index] = 0x80 | character >> 6 * (more - index) & 0x3F
        self.text_size += more + 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _reserve(self, size: i64) -> i32:
        if self.text_size + size > self.text.shape[0]:
            with cython.gil:
                self.text = grown(self.text, self.text_size + size)
        return 0
