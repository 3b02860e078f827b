"""The parts of Pyroscope's messages that are too long for Python to walk. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats.output import Output
from cython.cimports.emberline.formats.wire import (
    DELIMITED,
    FIXED64,
    Message,
    message_at,
    nested,
    next_field,
)
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstI32s,
    ConstI64s,
    ConstU8s,
    I32s,
    i32,
    i64,
)

from emberline.model.columns import Int32s, Int64s, Strings


def field(number: int, payload: bytes) -> bytes:
    """An encoded message as a field of another. Fields are joined by adding their bytes."""
    output: Output = Output(len(payload))
    output.text(number, payload, len(payload))
    return bytes(output.view())


def level_fields(levels: list[Int64s]) -> bytes:
    """The `levels` of a FlameGraph."""
    output: Output = Output(3 * sum(map(len, levels)))
    values: ConstI64s
    at: i64
    for values in levels:
        level: i64 = output.open(2)
        packed: i64 = output.open(1)
        for at in range(values.shape[0]):
            output.varint(values[at])
        output.close(packed)
        output.close(level)
    return bytes(output.view())


def point_fields(values: object, times: ConstI64s) -> bytes:
    """The `points` of a timeline's series."""
    doubles: ConstU8s = np.ascontiguousarray(values, "<f8").view(np.uint8)
    output: Output = Output(20 * times.shape[0])
    at: i64
    for at in range(times.shape[0]):
        point: i64 = output.open(2)
        output.varint(1 << 3 | FIXED64)
        output.raw(cython.address(doubles[8 * at]), 8)
        output.integer(2, times[at])
        output.close(point)
    return bytes(output.view())


def tree_bytes(names: Strings, name: Int32s, parent: Int32s, own: Int64s) -> bytes:
    """The format TREE: depth first, each node's name, self value and number of children.

    The nodes are given level by level, the root first, so siblings are next to each other.
    """
    counts = np.bincount(parent[1:], minlength=len(name))
    child_count: ConstI64s = counts
    first_child: ConstI64s = 1 + np.cumsum(counts) - counts
    text: ConstU8s = np.append(names.data, np.uint8(0))
    offsets: ConstI64s = names.offsets
    name_of: ConstI32s = name
    own_of: ConstI64s = own
    waiting: I32s = np.zeros(len(name), np.int32)
    waiting_count: i64 = 1
    output: Output = Output(32 * len(name))
    child: i64
    with cython.nogil:
        while waiting_count:
            waiting_count -= 1
            node: i32 = waiting[waiting_count]
            start: i64 = offsets[name_of[node]]
            size: i64 = offsets[name_of[node] + 1] - start if node else 0
            output.varint(size)
            output.raw(cython.address(text[start]), size)
            output.varint(own_of[node])
            output.varint(child_count[node])
            for child in range(child_count[node] - 1, -1, -1):
                waiting[waiting_count] = first_child[node] + child
                waiting_count += 1
    return bytes(output.view())


def count_push_fields(data: bytes) -> int:
    """How many series, labels and samples parsing this PushRequest would allocate."""
    size: i64 = len(data)
    request: Message = message_at(cython.cast(BytePointer, data), size, 0, size)
    count: i64 = 0
    with cython.nogil:
        while next_field(cython.address(request)):
            count += 1
            if request.number == 1 and request.wire_type == DELIMITED:
                series: Message = nested(request)
                while next_field(cython.address(series)):
                    count += 1
    return count
