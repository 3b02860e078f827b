"""Reads protobuf: our own records, to translate them, and the replies of collectors."""

from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.cpython.mem import PyMem_RawCalloc, PyMem_RawFree
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.native import Bytes, double_of, i64, read_little, u32, u64
from cython.cimports.emberline_sdk._core.reader import (
    Field,
    FieldPointer,
    Pair,
    PairPointer,
    Slice,
    SlicePointer,
    next_field,
    slice_of,
)
from cython.cimports.libc.string import memcmp


def bytes_of(data: Slice) -> bytes:
    copy: bytes = data.data[: data.size]
    return copy


@cython.cfunc
@cython.inline
def _advance(rest: SlicePointer, size: u64) -> Bytes:
    if size > rest.size:
        raise ValueError("protobuf message ends within a field")
    start: Bytes = rest.data
    rest.data += size
    rest.size -= size
    return start


@cython.cfunc
@cython.inline
def _varint(rest: SlicePointer) -> u64:
    value: u64 = 0
    data: Bytes = rest.data
    index: cython.size_t
    for index in range(min(rest.size, 10)):
        value |= cython.cast(u64, data[index] & 0x7F) << 7 * index
        if data[index] < 0x80:
            rest.data += index + 1
            rest.size -= index + 1
            return value
    raise ValueError("protobuf varint has no end")


def read_field(rest: SlicePointer, field: FieldPointer) -> cython.bint:
    """Move the first field of `rest` to `field`; false at the end."""
    if rest.size == 0:
        return False
    field.tag = _varint(rest)
    wire_type: u32 = field.tag & 7
    if wire_type == tags.SIZED:
        field.body.size = _varint(rest)
        field.body.data = _advance(rest, field.body.size)
    elif wire_type == tags.VARINT:
        field.number = _varint(rest)
    elif wire_type == tags.FIXED64:
        field.number = read_little(_advance(rest, 8), 8)
    elif wire_type == tags.FIXED32:
        field.number = read_little(_advance(rest, 4), 4)
    else:
        raise ValueError("unknown protobuf wire type")
    return True


def read_value(message: Slice, value: FieldPointer) -> None:
    """Read an AnyValue."""
    if not next_field(cython.address(message), value):
        value.tag = 0


def read_pair(message: Slice, pair: PairPointer) -> None:
    """Read a KeyValue as `writer` lays it out: the key, then the value."""
    data: Bytes = message.data
    if 4 <= message.size < 128 and data[0] == tags.PAIR_KEY and data[1] <= message.size - 4:
        # Every size is one byte.
        pair.key = Slice(data + 2, data[1])
        value: Slice = Slice(data + 4 + data[1], message.size - 4 - data[1])
        if not next_field(cython.address(value), cython.address(pair.value)):
            pair.value.tag = 0
        return
    field = cython.declare(Field)
    if not next_field(cython.address(message), cython.address(field)) or field.tag != tags.PAIR_KEY:
        raise ValueError("attribute has no key")
    pair.key = field.body
    pair.value.tag = 0
    if next_field(cython.address(message), cython.address(field)) and field.tag == tags.PAIR_VALUE:
        read_value(field.body, cython.address(pair.value))


def decode_value(value: FieldPointer) -> object:
    if value.tag == tags.VALUE_STRING:
        return bytes_of(value.body).decode()
    if value.tag == tags.VALUE_INT:
        return cython.cast(i64, value.number)
    if value.tag == tags.VALUE_DOUBLE:
        return double_of(value.number)
    if value.tag == tags.VALUE_BOOL:
        return value.number != 0
    if value.tag == tags.VALUE_BYTES:
        return bytes_of(value.body)
    if value.tag == tags.VALUE_MAP:
        return decode_pairs(value.body, tags.ITEM)
    if value.tag == tags.VALUE_LIST:
        rest: Slice = value.body
        item = cython.declare(Field)
        items = []
        while next_field(cython.address(rest), cython.address(item)):
            read_value(item.body, cython.address(item))
            items.append(decode_value(cython.address(item)))
        return tuple(items)
    return None


def decode_pairs(message: Slice, tag: u32) -> dict[str, object]:
    field = cython.declare(Field)
    pair = cython.declare(Pair)
    pairs = {}
    while next_field(cython.address(message), cython.address(field)):
        if field.tag == tag:
            read_pair(field.body, cython.address(pair))
            pairs[bytes_of(pair.key).decode()] = decode_value(cython.address(pair.value))
    return pairs


def attributes_of(message: bytes, number: int) -> dict[str, object]:
    """The repeated KeyValue field with this number."""
    return decode_pairs(slice_of(message), number << 3 | tags.SIZED)


def fields_of(message: bytes) -> list[tuple[int, Any]]:
    """Each field's number and its bytes or integer. Raises ValueError if this is not protobuf."""
    rest: Slice = slice_of(message)
    field = cython.declare(Field)
    fields: list[tuple[int, Any]] = []
    while next_field(cython.address(rest), cython.address(field)):
        if field.tag & 7 == tags.SIZED:
            fields.append((field.tag >> 3, bytes_of(field.body)))
        else:
            fields.append((field.tag >> 3, field.number))
    return fields


@cython.final
@cython.cclass
class KeySet:
    """A few attribute keys, looked up without making an object."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = [key.encode(errors="replace") for key in keys if key]
        self.mask = 255
        while self.mask < 4 * cython.cast(cython.size_t, len(self.keys)):
            self.mask = 2 * self.mask + 1
        self.slots = cython.cast(SlicePointer, PyMem_RawCalloc(self.mask + 1, cython.sizeof(Slice)))
        if not self.slots:
            raise MemoryError
        for key in self.keys:
            self.find(slice_of(key))[0] = slice_of(key)

    def __dealloc__(self) -> None:
        PyMem_RawFree(self.slots)

    def find(self, key: Slice) -> SlicePointer:
        """The slot that holds this key, which is not empty, or else the free one where it goes."""
        index: cython.size_t = key.data[0] * 961 + key.data[key.size - 1] * 31 + key.size * 7
        while True:
            slot: SlicePointer = self.slots + (index & self.mask)
            if not slot.size or (
                slot.size == key.size and not memcmp(slot.data, key.data, key.size)
            ):
                return slot
            index += 1

    def holds(self, key: Slice) -> cython.bint:
        return key.size != 0 and self.find(key).size != 0
