"""Many protobuf messages of one type, read a field at a time into columns. Compiled."""

from __future__ import annotations

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats.wire import (
    DELIMITED,
    FIXED64,
    Message,
    integer,
    malformed,
    message_at,
    next_field,
    next_varint,
    text_size,
    varints,
)
from cython.cimports.emberline.model.native import BytePointer, ConstI64s, I64s, U8s, i64
from cython.cimports.libc.string import memcpy

from emberline.model.columns import Bools, Int64s, Strings, backing, offsets_of
from emberline.model.limits import Limits


class Lists(NamedTuple):
    """The list of message i is `items[offsets[i]:offsets[i + 1]]`."""

    items: Int64s
    offsets: Int64s


@cython.final
@cython.cclass
class Messages:
    """Message i is `data[starts[i]:ends[i]]`. Each method gives one result for each message.

    A field that is absent reads as 0 or as empty; of one that should not repeat, the last counts.
    """

    data: bytes
    base: BytePointer
    size: i64
    starts: ConstI64s
    ends: ConstI64s
    limits: Limits

    def __init__(self, data: bytes, starts: Int64s, ends: Int64s, limits: Limits) -> None:
        characters: cython.p_const_char = data
        self.data, self.base, self.size = data, cython.cast(BytePointer, characters), len(data)
        self.starts, self.ends, self.limits = starts, ends, limits

    @staticmethod
    def of(data: bytes, limits: Limits) -> Messages:
        """The one message that is all of `data`."""
        limits.check("max_inflated_bytes", len(data), "bytes in a profile")
        return Messages(data, np.zeros(1, np.int64), np.array([len(data)], np.int64), limits)

    def __len__(self) -> int:
        return int(self.starts.shape[0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _message(self, index: i64) -> Message:
        return message_at(self.base, self.size, self.starts[index], self.ends[index])

    def has(self, number: i64) -> Bools:
        return self.occurrences(number) > 0

    def occurrences(self, number: i64, delimited_only: cython.bint = False) -> Int64s:
        counts: I64s = np.zeros(len(self), np.int64)
        index: i64
        with cython.nogil:
            for index in range(counts.shape[0]):
                message: Message = self._message(index)
                while next_field(cython.address(message)):
                    if cython.cast(i64, message.number) == number:
                        counts[index] += not delimited_only or message.wire_type == DELIMITED
        return backing(counts)

    def integers(self, number: i64) -> Int64s:
        """A varint or 64-bit field; of a double, its bits."""
        values: I64s = np.zeros(len(self), np.int64)
        index: i64
        with cython.nogil:
            for index in range(values.shape[0]):
                message: Message = self._message(index)
                while next_field(cython.address(message)):
                    if cython.cast(i64, message.number) == number:
                        values[index] = integer(message)
        return backing(values)

    def lists(self, number: i64) -> Lists:
        """A repeated varint field, packed or not."""
        offsets: I64s = np.zeros(len(self) + 1, np.int64)
        items: I64s = np.empty(0, np.int64)
        index: i64
        counting: cython.bint
        for counting in (True, False):
            count: i64 = 0
            with cython.nogil:
                for index in range(offsets.shape[0] - 1):
                    message: Message = self._message(index)
                    while next_field(cython.address(message)):
                        if cython.cast(i64, message.number) == number:
                            numbers: Message = varints(message)
                            while next_varint(cython.address(numbers)):
                                if not counting:
                                    items[count] = numbers.value
                                count += 1
                    offsets[index + 1] = count
            if counting:
                self.limits.check("max_inflated_bytes", 8 * count, "bytes in a profile's tables")
                items = np.empty(count, np.int64)
        return Lists(backing(items), backing(offsets))

    def fixed64_counts(self, number: i64) -> Int64s:
        """How many items a repeated 64-bit field has, packed or not."""
        counts: I64s = np.zeros(len(self), np.int64)
        index: i64
        with cython.nogil:
            for index in range(counts.shape[0]):
                message: Message = self._message(index)
                while next_field(cython.address(message)):
                    if cython.cast(i64, message.number) == number:
                        size: i64 = 8 if message.wire_type == FIXED64 else text_size(message)
                        if size % 8:
                            malformed(message.start, "a list of 64-bit numbers is cut short")
                        counts[index] += size // 8
        return backing(counts)

    def children(self, number: i64) -> tuple[Messages, Int64s]:
        """A repeated message field: all of them, and the offsets of each message's own."""
        offsets = offsets_of(self.occurrences(number))
        count = int(offsets[len(self)])
        self.limits.check("max_inflated_bytes", 32 * count, "bytes in a profile's tables")
        return self._nested(number, count, True), offsets

    def child(self, number: i64) -> Messages:
        return self._nested(number, len(self), False)

    def text(self, number: i64) -> Strings:
        """A string or bytes field, which may not be UTF-8."""
        return self.child(number).payloads()

    def payloads(self) -> Strings:
        """The bytes of each message: for `children` that are really strings."""
        offsets: I64s = offsets_of(backing(self.ends) - backing(self.starts))
        text: U8s = np.empty(offsets[len(self)], np.uint8)
        index: i64
        with cython.nogil:
            for index in range(self.starts.shape[0]):
                size: i64 = offsets[index + 1] - offsets[index]
                if size:
                    memcpy(
                        cython.address(text[offsets[index]]), self.base + self.starts[index], size
                    )
        return Strings(backing(text), backing(offsets))

    @cython.cfunc
    def _nested(self, number: i64, count: i64, repeated: cython.bint) -> Messages:
        starts: I64s = np.zeros(count, np.int64)
        ends: I64s = np.zeros(count, np.int64)
        found: i64 = 0
        index: i64
        with cython.nogil:
            for index in range(self.starts.shape[0]):
                message: Message = self._message(index)
                while next_field(cython.address(message)):
                    if cython.cast(i64, message.number) == number:
                        position: i64 = found if repeated else index
                        starts[position] = message.start
                        ends[position] = message.start + text_size(message)
                        found += 1
        return Messages(self.data, backing(starts), backing(ends), self.limits)
