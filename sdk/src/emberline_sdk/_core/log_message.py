"""`template % arguments` straight into a buffer, for the templates that most log calls have."""

from typing import Any

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.emberline_sdk._core.buffer import BufferPointer, append, append_text
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_IS_ASCII,
    i64,
    u8,
    u64,
)
from cython.cimports.emberline_sdk._core.values import is_plain
from cython.cimports.libc.string import memchr


@cython.cfunc
@cython.inline
def _next_percent(start: Bytes, end: Bytes) -> Bytes:
    found: Bytes = cython.cast(Bytes, memchr(start, ord("%"), end - start))
    return found if found else end


def is_simple(template: object, arguments: object) -> cython.bint:
    """Whether the template is ASCII, with `%s` for each str and `%s` or `%d` for each int."""
    if type(template) is not str or type(arguments) is not tuple:
        return False
    if not PyUnicode_IS_ASCII(template):
        return False
    position: Bytes = cython.cast(Bytes, PyUnicode_DATA(template))
    end: Bytes = position + PyUnicode_GET_LENGTH(template)
    for argument in cython.cast(tuple, arguments):
        position = _next_percent(position, end)
        if end - position < 2:
            return False
        if type(argument) is int and is_plain(argument):
            if position[1] != ord("s") and position[1] != ord("d"):
                return False
        elif type(argument) is not str or position[1] != ord("s"):
            return False
        position += 2
    return _next_percent(position, end) == end


def append_message(out: BufferPointer, template: str, arguments: Any) -> None:
    """The two must be simple."""
    position: Bytes = cython.cast(Bytes, PyUnicode_DATA(template))
    end: Bytes = position + PyUnicode_GET_LENGTH(template)
    for argument in arguments:
        percent: Bytes = _next_percent(position, end)
        append(out, position, percent - position)
        if type(argument) is str:
            append_text(out, cython.cast(str, argument), PY_SSIZE_T_MAX)
        else:
            _append_decimal(out, argument)
        position = percent + 2
    append(out, position, end - position)


@cython.cfunc
def _append_decimal(out: BufferPointer, number: i64) -> None:
    digits = cython.declare(u8[20])
    start: cython.int = 20
    rest: u64 = -cython.cast(u64, number) if number < 0 else cython.cast(u64, number)
    while rest or start == 20:
        start -= 1
        digits[start] = ord("0") + rest % 10
        rest //= 10
    if number < 0:
        start -= 1
        digits[start] = ord("-")
    append(out, cython.address(digits[start]), 20 - start)
