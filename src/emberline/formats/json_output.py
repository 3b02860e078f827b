"""Writes JSON without the GIL. Whatever bytes it is given, the result is valid. Compiled."""

# mypy: disable-error-code="attr-defined"

import cython
from cython.cimports.emberline.formats.output import Output
from cython.cimports.emberline.model.native import BytePointer, i32, i64, u8, u64
from cython.cimports.libc.math import isinf, isnan
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.string import strlen

from emberline.model.limits import Limits

_DIGITS = cython.declare(cython.p_const_char, b"0123456789abcdef")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _character_size(text: BytePointer, size: i64) -> i64:
    """Of the UTF-8 character of several bytes that `text` starts with; 0 if there is none."""
    lead: u8 = text[0]
    length: i64 = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or length > size:
        return 0
    # The second byte rules out overlong forms, surrogates, and what is past U+10FFFF.
    lowest: u8 = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    highest: u8 = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not lowest <= text[1] <= highest:
        return 0
    at: i64
    for at in range(2, length):
        if text[at] >> 6 != 0b10:
            return 0
    return length


@cython.final
@cython.cclass
class JsonOutput:
    """Documents end to end. The caller writes brackets; `key` and `item` see to the commas."""

    def __init__(self, capacity: int, limits: Limits) -> None:
        self.output = Output(capacity)
        self.limits, self.most_bytes = limits, limits.max_inflated_bytes

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def literal(self, text: cython.p_const_char) -> i32:
        return self.output.raw(cython.cast(BytePointer, text), strlen(text))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def item(self) -> i32:
        last: u8 = self.output.data[self.output.size - 1]
        if last != ord("{") and last != ord("["):
            self.output.varint(ord(","))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def key(self, name: cython.p_const_char) -> i32:
        self.item()
        self.output.varint(ord('"'))
        self.literal(name)
        return self.literal(b'":')

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def string(self, text: BytePointer, size: i64) -> i32:
        """A byte that is not part of a UTF-8 character becomes U+FFFD."""
        self.output.varint(ord('"'))
        written: i64 = 0
        at: i64 = 0
        while at < size:
            byte: u8 = text[at]
            if 0x20 <= byte < 0x80 and byte != ord('"') and byte != ord("\\"):
                at += 1
                continue
            length: i64 = _character_size(text + at, size - at)
            if length:
                at += length
                continue
            self.output.raw(text + written, at - written)
            if byte >= 0x80:
                self.literal(b"\xef\xbf\xbd")
            elif byte >= 0x20 or byte == ord("\n"):
                self.output.varint(ord("\\"))
                self.output.varint(ord("n") if byte == ord("\n") else byte)
            else:
                self.literal(b"\\u00")
                self.output.varint(_DIGITS[byte >> 4])
                self.output.varint(_DIGITS[byte & 15])
            self.check_size()
            at += 1
            written = at
        self.output.raw(text + written, size - written)
        return self.output.varint(ord('"'))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def hexadecimal(self, data: BytePointer, size: i64) -> i32:
        self.output.varint(ord('"'))
        at: i64
        for at in range(size):
            self.output.varint(_DIGITS[data[at] >> 4])
            self.output.varint(_DIGITS[data[at] & 15])
        return self.output.varint(ord('"'))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def integer(self, magnitude: u64, is_negative: cython.bint) -> i32:
        digits = cython.declare(u8[21])
        start: i64 = 21
        while magnitude or start == 21:
            start -= 1
            digits[start] = ord("0") + magnitude % 10
            magnitude //= 10
        if is_negative:
            self.output.varint(ord("-"))
        return self.output.raw(cython.address(digits[start]), 21 - start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def real(self, value: cython.double) -> i32:
        """With every digit. What JSON has no number for is a string, as in protobuf's JSON."""
        if isnan(value):
            return self.literal(b'"NaN"')
        if isinf(value):
            if value < 0:
                return self.literal(b'"-Infinity"')
            return self.literal(b'"Infinity"')
        text = cython.declare(cython.char[48])
        size: i64 = snprintf(text, 48, b"%.17g", value)
        is_whole: cython.bint = True
        at: i64
        for at in range(size):
            letter: u8 = text[at]
            if ord("0") <= letter <= ord("9") or letter in (ord("-"), ord("+"), ord("e")):
                self.output.varint(letter)
                is_whole &= letter != ord("e")
            elif is_whole:  # the decimal point, however the locale spells it
                self.output.varint(ord("."))
                is_whole = False
        return self.literal(b".0") if is_whole else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def check_size(self) -> i32:
        if self.output.size > self.most_bytes:
            with cython.gil:
                self.limits.check("max_inflated_bytes", self.output.size, "bytes once decoded")
        return 0
