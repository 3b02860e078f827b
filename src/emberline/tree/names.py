"""Columns of names in byte order: sort, merge, search and take. Compiled."""

from bisect import bisect_left
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstI32s,
    ConstI64s,
    ConstU8s,
    I32s,
    I64s,
    U8s,
    i32,
    i64,
    prefetch,
)
from cython.cimports.libc.string import memcmp, memcpy

from emberline.model.columns import Int32s, Strings, backing


@cython.final
@cython.cclass
class _Column:
    data: ConstU8s
    offsets: ConstI64s

    def __init__(self, strings: Strings) -> None:
        self.data = strings.data if len(strings.data) else b"\0"
        self.offsets = strings.offsets

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def text(self, index: i64) -> BytePointer:
        return cython.address(self.data[0]) + self.offsets[index]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def size(self, index: i64) -> i64:
        return self.offsets[index + 1] - self.offsets[index]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compare(left: _Column, a: i64, right: _Column, b: i64) -> i64:
    order: i64 = memcmp(left.text(a), right.text(b), min(left.size(a), right.size(b)))
    return order if order != 0 else left.size(a) - right.size(b)


def sorted_order(strings: Strings) -> Int32s:
    """The indices of the strings, from first to last. A bottom-up merge sort."""
    column: _Column = _Column(strings)
    count: i64 = len(strings)
    order: I32s = np.arange(count, dtype=np.int32)
    merged: I32s = np.empty(count, np.int32)
    width: i64 = 1
    out: i64
    with cython.nogil:
        while width < count:
            start: i64 = 0
            while start < count:
                middle: i64 = min(start + width, count)
                end: i64 = min(middle + width, count)
                a: i64 = start
                b: i64 = middle
                for out in range(start, end):
                    if b == end or (
                        a < middle and _compare(column, order[a], column, order[b]) <= 0
                    ):
                        merged[out] = order[a]
                        a += 1
                    else:
                        merged[out] = order[b]
                        b += 1
                start = end
            memcpy(cython.address(order[0]), cython.address(merged[0]), 4 * count)
            width *= 2
    return np.asarray(order)


def take(strings: Strings, indices: Int32s) -> Strings:
    """`strings[i]` for each i in `indices`."""
    column: _Column = _Column(strings)
    wanted: ConstI32s = np.ascontiguousarray(indices)
    starts: I64s = np.empty(len(indices) + 1, np.int64)
    count: i64 = wanted.shape[0]
    position: i64
    with cython.nogil:
        starts[0] = 0
        for position in range(count):
            starts[position + 1] = starts[position] + column.size(wanted[position])
    out: U8s = np.empty(starts[count] + 1, np.uint8)
    with cython.nogil:
        for position in range(count):
            index: i32 = wanted[min(position + 16, count - 1)]
            prefetch(column.text(index))
            prefetch(column.text(index + 1))
            index = wanted[position]
            memcpy(cython.address(out[starts[position]]), column.text(index), column.size(index))
    return Strings(backing(out)[: starts[count]], backing(starts))


def decode(strings: Strings) -> list[str]:
    """As `Strings.tolist`, but with no Python step for each."""
    column: _Column = _Column(strings)
    texts = []
    index: i64
    for index in range(len(strings)):
        text: cython.p_char = cython.cast(cython.p_char, column.text(index))
        texts.append(PyUnicode_DecodeUTF8(text, column.size(index), cython.NULL))
    return texts


def find(names: Strings, name: str) -> int:
    """The index of a name among sorted names, or -1."""
    index = bisect_left(range(len(names)), name, key=names.__getitem__)
    return index if index < len(names) and names[index] == name else -1


def merge_names(columns: Sequence[Strings]) -> tuple[Strings, list[Int32s]]:
    """The union of sorted columns, sorted, and where each column's names are in it."""
    if len(columns) == 0:
        return Strings.of([]), []
    # Neighbouring blocks of one service often have just the same functions.
    distinct, numbers = [columns[0]], [0]
    for column in columns[1:]:
        if not _are_equal(_Column(column), _Column(distinct[len(distinct) - 1])):
            distinct.append(column)
        numbers.append(len(distinct) - 1)
    union, places = _merge_all(distinct)
    return union, [places[number] for number in numbers]


@cython.cfunc
def _are_equal(left: _Column, right: _Column) -> cython.bint:
    count: i64 = left.offsets.shape[0]
    with cython.nogil:
        return (
            count == right.offsets.shape[0]
            and memcmp(cython.address(left.offsets[0]), cython.address(right.offsets[0]), 8 * count)
            == 0
            and memcmp(left.text(0), right.text(0), left.offsets[count - 1] - left.offsets[0]) == 0
        )


def _merge_all(columns: Sequence[Strings]) -> tuple[Strings, list[Int32s]]:
    if len(columns) == 1:
        return columns[0], [np.arange(len(columns[0]), dtype=np.int32)]
    left, within_left = _merge_all(columns[: len(columns) // 2])
    right, within_right = _merge_all(columns[len(columns) // 2 :])
    union, of_left, of_right = _merge_two(left, right)
    places = [of_left.take(ids) for ids in within_left]
    return union, places + [of_right.take(ids) for ids in within_right]


def _merge_two(left: Strings, right: Strings) -> tuple[Strings, Int32s, Int32s]:
    first: _Column = _Column(left)
    second: _Column = _Column(right)
    of_left: I32s = np.empty(len(left), np.int32)
    of_right: I32s = np.empty(len(right), np.int32)
    data: U8s = np.empty(len(left.data) + len(right.data) + 1, np.uint8)
    offsets: I64s = np.zeros(len(left) + len(right) + 1, np.int64)
    a: i64 = 0
    b: i64 = 0
    count: i64 = 0
    with cython.nogil:
        while a < of_left.shape[0] or b < of_right.shape[0]:
            order: i64 = -1 if b == of_right.shape[0] else 1
            if a < of_left.shape[0] and b < of_right.shape[0]:
                order = _compare(first, a, second, b)
            text: BytePointer = first.text(a) if order <= 0 else second.text(b)
            size: i64 = first.size(a) if order <= 0 else second.size(b)
            memcpy(cython.address(data[offsets[count]]), text, size)
            offsets[count + 1] = offsets[count] + size
            if order <= 0:
                of_left[a] = count
                a += 1
            if order >= 0:
                of_right[b] = count
                b += 1
            count += 1
    union = Strings(np.asarray(data)[: offsets[count]], np.asarray(offsets)[: count + 1])
    return union, np.asarray(of_left), np.asarray(of_right)
