"""Appends protobuf fields to a buffer. Values must be clean (see `values`): no Python code runs."""

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.buffer import (
    Buffer,
    BufferPointer,
    append,
    append_text,
    commit,
    contents,
    release,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    u8,
    u32,
    u64,
    varint_size,
    write_big,
    write_byte,
    write_little,
    write_varint,
)
from cython.cimports.emberline_sdk._core.writer import write_number
from cython.cimports.libc.string import memmove


def open_field(buffer: BufferPointer, tag: u8) -> cython.size_t:
    """Begin a field of unknown size. `close_field` takes the result."""
    commit(buffer, write_byte(write_byte(reserve(buffer, 2), tag), 0))
    return buffer.size


def close_field(buffer: BufferPointer, start: cython.size_t) -> None:
    assert 0 < start <= buffer.size
    size: cython.size_t = buffer.size - start
    # One byte was left for the size; a longer size moves the contents up.
    extra: cython.size_t = varint_size(size) - 1
    if extra:
        commit(buffer, reserve(buffer, extra) + extra)
        memmove(buffer.data + start + extra, buffer.data + start, size)
    write_varint(buffer.data + start - 1, size)


def put_count(buffer: BufferPointer, tag: u8, count: u64) -> None:
    """A varint field, left out when it is zero."""
    if count:
        commit(buffer, write_varint(write_byte(reserve(buffer, 11), tag), count))


def put_fixed(buffer: BufferPointer, tag: u32, value: u64) -> None:
    out: Bytes = write_varint(reserve(buffer, 13), tag)
    if tag & 7 == tags.FIXED64:
        commit(buffer, write_little(out, value, 8))
    else:
        commit(buffer, write_little(out, value, 4))


def put_trace_id(buffer: BufferPointer, tag: u8, high: u64, low: u64) -> None:
    out: Bytes = write_byte(write_byte(reserve(buffer, 18), tag), 16)
    commit(buffer, write_big(write_big(out, high, 8), low, 8))


def put_span_id(buffer: BufferPointer, tag: u8, span_id: u64) -> None:
    out: Bytes = write_byte(write_byte(reserve(buffer, 10), tag), 8)
    commit(buffer, write_big(out, span_id, 8))


def put_text(buffer: BufferPointer, tag: u8, text: str) -> None:
    start: cython.size_t = open_field(buffer, tag)
    append_text(buffer, text, PY_SSIZE_T_MAX)
    close_field(buffer, start)


def put_value(buffer: BufferPointer, tag: u8, value: object, max_length: cython.Py_ssize_t) -> None:
    """An AnyValue, its strings cut to `max_length` characters."""
    start: cython.size_t = open_field(buffer, tag)
    inner: cython.size_t
    if type(value) is str:
        inner = open_field(buffer, tags.VALUE_STRING)
        append_text(buffer, cython.cast(str, value), max_length)
        close_field(buffer, inner)
    elif type(value) is bytes:
        inner = open_field(buffer, tags.VALUE_BYTES)
        append(buffer, cython.cast(cython.p_char, value), len(value))
        close_field(buffer, inner)
    elif type(value) is tuple:
        inner = open_field(buffer, tags.VALUE_LIST)
        for item in cython.cast(tuple, value):
            put_value(buffer, tags.ITEM, item, max_length)
        close_field(buffer, inner)
    elif type(value) is dict:
        inner = open_field(buffer, tags.VALUE_MAP)
        for key, item in cython.cast(dict, value).items():
            put_pair(buffer, tags.ITEM, key, item, max_length)
        close_field(buffer, inner)
    elif value is not None:
        commit(buffer, write_number(reserve(buffer, 11), value))
    close_field(buffer, start)


def put_pair(
    buffer: BufferPointer, tag: u8, key: str, value: object, max_length: cython.Py_ssize_t
) -> None:
    """A KeyValue."""
    start: cython.size_t = open_field(buffer, tag)
    put_text(buffer, tags.PAIR_KEY, key)
    put_value(buffer, tags.PAIR_VALUE, value, max_length)
    close_field(buffer, start)


def encode_pairs(number: int, attributes: dict[str, object]) -> bytes:
    """Clean attributes as the repeated KeyValue field with this number."""
    buffer: Buffer = Buffer(cython.NULL, 0, 0)
    tag: u8 = number << 3 | tags.SIZED
    try:
        for key, value in attributes.items():
            put_pair(cython.address(buffer), tag, key, value, PY_SSIZE_T_MAX)
        return contents(cython.address(buffer))
    finally:
        release(cython.address(buffer))


def field_head(number: int, size: int) -> bytes:
    """What precedes the `size` bytes of the field with this number."""
    head = cython.declare(u8[11])
    end: Bytes = write_varint(write_byte(head, number << 3 | tags.SIZED), size)
    return head[: end - head]
