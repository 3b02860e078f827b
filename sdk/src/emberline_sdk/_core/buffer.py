"""A growing run of bytes that keeps its capacity when cleared."""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.mem import PyMem_RawFree, PyMem_RawRealloc
from cython.cimports.emberline_sdk._core.buffer import BufferPointer, append, commit, reserve
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_IS_ASCII,
    PyUnicode_READ_CHAR,
    u32,
    write_byte,
)
from cython.cimports.libc.string import memmove


def grow(buffer: BufferPointer, room: cython.size_t) -> None:
    capacity: cython.size_t = max(2 * buffer.capacity, 160, buffer.size + room + 1)
    data: Bytes = cython.cast(Bytes, PyMem_RawRealloc(buffer.data, capacity))
    if not data:
        raise MemoryError
    buffer.data = data
    buffer.capacity = capacity


def release(buffer: BufferPointer) -> cython.void:
    if buffer.data:
        PyMem_RawFree(buffer.data)
    buffer.data = cython.NULL
    buffer.size = buffer.capacity = 0


def clear(buffer: BufferPointer, max_capacity: cython.size_t) -> cython.void:
    """Empty the buffer. It keeps its memory unless that is more than `max_capacity`."""
    buffer.size = 0
    if buffer.capacity > max_capacity:
        release(buffer)


def cut(buffer: BufferPointer, start: cython.size_t, size: cython.size_t) -> None:
    assert start + size <= buffer.size
    if size:
        buffer.size -= size
        memmove(buffer.data + start, buffer.data + start + size, buffer.size - start)


def contents(buffer: BufferPointer) -> bytes:
    copy: bytes = PyBytes_FromStringAndSize(cython.cast(cython.p_char, buffer.data), buffer.size)
    return copy


def append_text(buffer: BufferPointer, text: str, max_length: cython.Py_ssize_t) -> None:
    """Append the first `max_length` characters as UTF-8, with U+FFFD for each surrogate.

    Python's own encoder would allocate a copy, and refuse the surrogates.
    """
    length: cython.Py_ssize_t = min(PyUnicode_GET_LENGTH(text), max_length)
    if PyUnicode_IS_ASCII(text):
        append(buffer, PyUnicode_DATA(text), length)
        return
    out: Bytes = reserve(buffer, 4 * length)
    index: cython.Py_ssize_t
    for index in range(length):
        point: u32 = PyUnicode_READ_CHAR(text, index)
        if point < 0x80:
            out = write_byte(out, point)
            continue
        if 0xD800 <= point <= 0xDFFF:
            point = 0xFFFD
        if point < 0x800:
            out = write_byte(out, 0xC0 | point >> 6)
        else:
            if point < 0x10000:
                out = write_byte(out, 0xE0 | point >> 12)
            else:
                out = write_byte(out, 0xF0 | point >> 18)
                out = write_byte(out, 0x80 | point >> 12 & 0x3F)
            out = write_byte(out, 0x80 | point >> 6 & 0x3F)
        out = write_byte(out, 0x80 | point & 0x3F)
    commit(buffer, out)
