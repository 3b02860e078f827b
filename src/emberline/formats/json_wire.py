"""Encodes protobuf's JSON form, once parsed, as protobuf. Compiled."""

from __future__ import annotations

import base64
import re
from typing import Any

import cython
from cython.cimports.emberline.formats.output import Output
from cython.cimports.emberline.formats.wire import FIXED32, FIXED64, VARINT
from cython.cimports.emberline.model.native import BytePointer, i32, i64, u64
from cython.cimports.libc.string import memcpy

from emberline.formats.json_input import JsonObject, mismatch
from emberline.model.errors import InputError

# Each message's fields, as name: (number, type). A list's type is in a list. A type is a message's
# name, or one of: string, bytes, id, bool, double, int, enum, fixed, fixed32.
Schema = dict[str, dict[str, tuple[int, str | list[str]]]]

_WIRE_TYPES = {"int": VARINT, "enum": VARINT, "bool": VARINT, "fixed32": FIXED32}
_WIRE_TYPES |= {"fixed": FIXED64, "double": FIXED64}
_MOST_NESTING = cython.declare(i32, 110)


@cython.final
@cython.cclass
class _Field:
    number: i32
    wire_type: i32  # -1 if it has a length
    is_list: cython.bint
    kind: str
    fields: dict  # type: ignore[type-arg]  # None, unless it is a message

    def __init__(self, number: int, kind: str | list[str], messages: dict[str, Any]) -> None:
        self.number, self.is_list = number, isinstance(kind, list)
        self.kind = kind if isinstance(kind, str) else kind[0]
        self.wire_type, self.fields = _WIRE_TYPES.get(self.kind, -1), messages.get(self.kind)  # type: ignore[assignment]


@cython.final
@cython.cclass
class Encoder:
    """Fields that the schema lacks are passed over. An error names its place by a path."""

    messages: dict[str, Any]
    enums: dict[str, int]

    def __init__(self, schema: Schema, enums: dict[str, int]) -> None:
        self.messages, self.enums = {message: {} for message in schema}, enums
        for message, fields in schema.items():
            for name, (number, kind) in fields.items():
                # A field may also be spelled as the .proto file does.
                for spelling in (name, re.sub("([A-Z])", r"_\1", name).lower()):
                    self.messages[message][spelling] = _Field(number, kind, self.messages)

    def encode(self, message: JsonObject, message_type: str) -> bytes:
        output: Output = Output(1 << 12)
        try:
            self._message(output, message, self.messages[message_type], 0)
        except InputError as error:
            raise InputError(str(error).removeprefix(".")) from None
        return bytes(output.view())

    @cython.cfunc
    def _message(self, output: Output, message: JsonObject, fields: Any, depth: i32) -> None:
        if depth > _MOST_NESTING:
            raise InputError(": nested too deeply")
        field: _Field
        index: i64
        for name, value in message.items():
            field = cython.cast(dict, fields).get(name)
            if field is None or value is None:
                continue
            index = -1
            try:
                if not field.is_list:
                    self._field(output, field, value, depth)
                elif type(value) is not list:
                    raise mismatch(value, "a list", "")
                else:
                    for index, item in enumerate(value):  # noqa: B007
                        self._field(output, field, item, depth)
            except InputError as error:
                place = f".{name}" if index < 0 else f".{name}[{index}]"
                raise InputError(f"{place}{error}") from None

    @cython.cfunc
    def _field(self, output: Output, field: _Field, value: Any, depth: i32) -> None:
        if field.fields is not None:
            if type(value) is not dict:
                raise mismatch(value, "an object", "")
            start: i64 = output.open(field.number)
            self._message(output, value, field.fields, depth + 1)
            output.close(start)
        elif field.wire_type < 0:
            payload: bytes = _as_bytes(value, field.kind)
            characters: cython.p_const_char = payload
            output.text(field.number, cython.cast(BytePointer, characters), len(payload))
        else:
            if field.kind == "enum" and type(value) is str:
                value = self.enums.get(value, value)
            bits: u64 = _as_bits(value, field.kind)
            output.varint(field.number << 3 | field.wire_type)
            if field.wire_type == VARINT:
                output.varint(bits)
            else:
                size: i64 = 8 if field.wire_type == FIXED64 else 4
                output.raw(cython.cast(BytePointer, cython.address(bits)), size)


@cython.cfunc
def _as_bytes(value: Any, kind: str) -> bytes:
    if type(value) is not str:
        raise mismatch(value, "a string", "")
    text: str = value
    if kind == "string":
        return text.encode("utf-8", "replace")
    try:
        if kind == "id" and len(text) in (16, 32):  # OTLP's own form; base64 has other lengths
            return bytes.fromhex(text)
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        raise mismatch(value, f"a value of the type {kind}", "") from None


@cython.cfunc
@cython.exceptval(0x5EED5EED, check=True)
def _as_bits(value: Any, kind: str) -> u64:
    bits: u64 = 0
    try:
        if kind == "bool":
            return (False, True).index(value)
        if kind == "double":
            real: cython.double = float(value)
            memcpy(cython.address(bits), cython.address(real), 8)
            return bits
        number: Any = int(value)
        if type(value) is str or number == value:
            if number >= 0:
                return number
            signed: i64 = number
            return signed
    except (TypeError, ValueError, OverflowError):
        pass
    is_number = kind not in ("bool", "double")
    raise mismatch(value, "a 64-bit integer" if is_number else f"a value of the type {kind}", "")
