"""Turns an encoded message into JSON, with no Python per value. Compiled.

The mapping is https://protobuf.dev/programming-guides/json/, for the types that answers hold.
"""

import base64

import cython
import numpy as np
from cython.cimports.emberline.formats.output import Output
from cython.cimports.emberline.formats.wire import (
    Message,
    message_at,
    nested,
    next_field,
    next_varint,
    varints,
)
from cython.cimports.emberline.model.native import BytePointer, ConstU8s, i32, i64, u8, u64
from cython.cimports.emberline.server.pyroscope.schema import Field, Fields
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.string import memcpy, strlen
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from emberline.model.columns import Strings

DOUBLE = cython.declare(i32, FieldDescriptor.TYPE_DOUBLE)
INT64 = cython.declare(i32, FieldDescriptor.TYPE_INT64)
UINT64 = cython.declare(i32, FieldDescriptor.TYPE_UINT64)
BOOL = cython.declare(i32, FieldDescriptor.TYPE_BOOL)
STRING = cython.declare(i32, FieldDescriptor.TYPE_STRING)
MESSAGE = cython.declare(i32, FieldDescriptor.TYPE_MESSAGE)
BYTES = cython.declare(i32, FieldDescriptor.TYPE_BYTES)

_FIELD_NAMES = ("number", "type", "repeats", "key_start", "key_end", "first_child", "last_child")
_FIELD = np.dtype([(name, np.int32) for name in _FIELD_NAMES])


@cython.final
@cython.cclass
class Transcoder:
    """For one type of message, which must not contain itself. Safe in any thread."""

    fields: Fields
    keys: ConstU8s
    top_count: i32

    def __init__(self, descriptor: Descriptor) -> None:
        found = list(descriptor.fields)
        self.top_count = len(found)
        children = []
        for field in found:  # which grows meanwhile
            if field.type not in (DOUBLE, INT64, UINT64, BOOL, STRING, MESSAGE, BYTES):
                raise TypeError(f"{field.full_name} has a type that is not transcoded")
            first = len(found)
            found += field.message_type.fields if field.message_type else ()
            children.append((first, len(found)))
        keys = Strings.of([f'"{field.json_name}":' for field in found])
        self.keys = keys.data
        rows = [
            (field.number, field.type, field.is_repeated, *keys.offsets[at : at + 2], *children[at])
            for at, field in enumerate(found)
        ]
        self.fields = np.array(rows, _FIELD)

    def to_json(self, data: bytes) -> bytes:
        size: i64 = len(data)
        message: Message = message_at(cython.cast(BytePointer, data), size, 0, size)
        output: Output = Output(3 * size)
        with cython.nogil:
            self._write_message(output, message, 0, self.top_count)
        return bytes(output.view())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _write_message(self, output: Output, message: Message, first: i32, last: i32) -> i32:
        _put(output, "{")
        start: i64 = output.size
        index: i32
        # One pass a field, since the items of a repeated one need not be together.
        for index in range(first, last):
            field: Field = self.fields[index]
            cursor: Message = message
            is_open: cython.bint = False
            while next_field(cython.address(cursor)):
                if cursor.number != cython.cast(u64, field.number):
                    continue
                if output.size > start:
                    _put(output, ",")
                if not is_open:
                    key: BytePointer = cython.address(self.keys[field.key_start])
                    output.raw(key, field.key_end - field.key_start)
                    _put(output, "[" if field.repeats else "")
                    is_open = True
                if field.type == MESSAGE:
                    self._write_message(output, nested(cursor), field.first_child, field.last_child)
                else:
                    _write_scalars(output, cursor, field.type)
            if is_open and field.repeats:
                _put(output, "]")
        return _put(output, "}")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _write_scalars(output: Output, field: Message, kind: i32) -> i32:
    if kind == STRING:
        return _write_string(output, field.data + field.start, field.at - field.start)
    if kind == BOOL:
        return _put(output, "true" if field.value else "false")
    if kind == DOUBLE:
        return _write_double(output, field.value)
    if kind == BYTES:
        with cython.gil:
            text: bytes = base64.b64encode(field.data[field.start : field.at])
            return _write_string(output, text, len(text))
    numbers: Message = varints(field)
    while next_varint(cython.address(numbers)):
        is_negative: cython.bint = kind == INT64 and numbers.value >> 63 != 0
        _write_integer(output, 0 - numbers.value if is_negative else numbers.value, is_negative)
        if numbers.at < numbers.end:
            _put(output, ",")
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _write_integer(output: Output, magnitude: u64, is_negative: cython.bint) -> i32:
    """In quotes, as 64-bit integers are."""
    text = cython.declare(u8[24])
    at: i32 = 23
    text[at] = ord('"')
    while at == 23 or magnitude:
        at -= 1
        text[at] = ord("0") + magnitude % 10
        magnitude //= 10
    if is_negative:
        at -= 1
        text[at] = ord("-")
    text[at - 1] = ord('"')
    return output.raw(cython.address(text[at - 1]), 25 - at)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _write_double(output: Output, bits: u64) -> i32:
    """It must be finite."""
    value: cython.double = 0
    memcpy(cython.address(value), cython.address(bits), 8)
    text = cython.declare(cython.char[32])
    snprintf(text, 32, "%.17g", value)
    return _put(output, text)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _write_string(output: Output, text: BytePointer, size: i64) -> i32:
    escape = cython.declare(cython.char[8])
    written: i64 = 0
    at: i64
    _put(output, '"')
    for at in range(size):
        if text[at] < 0x20 or text[at] == ord('"') or text[at] == ord("\\"):
            output.raw(text + written, at - written)
            snprintf(escape, 8, "\\u%04x", text[at])
            _put(output, escape)
            written = at + 1
    output.raw(text + written, size - written)
    return _put(output, '"')


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def _put(output: Output, text: cython.p_const_char) -> i32:
    return output.raw(cython.cast(BytePointer, text), strlen(text))
