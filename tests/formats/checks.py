"""What the tests of every format ask of a Profile, and the means to make their input."""

from collections import Counter
from pathlib import Path

import numpy as np

from emberline.model.profile import FRAME, NUMBER

FIXTURES = Path(__file__).parents[1] / "fixtures"


def check_valid(profile):
    """Assert everything that model/profile.py promises, and return the profile."""
    strings = profile.strings.tolist()  # raises unless each is UTF-8
    assert strings[0] == ""
    assert len({kind.name for kind in profile.types}) == len(profile.types)
    assert 0 <= profile.default_type < max(len(profile.types), 1)
    count, stacks, numbers = len(profile), profile.stacks, profile.number_sets
    assert profile.values.shape == (len(profile.types), count)
    assert profile.tag_sets[0] == ()
    for tags in profile.tag_sets:
        assert tags == tuple(sorted(dict(tags).items()))
        assert all(key and value for key, value in tags)
    for offsets, items in (
        (profile.strings.offsets, profile.strings.data),
        (stacks.offsets, stacks.frames),
        (numbers.offsets, numbers.numbers),
    ):
        assert offsets.dtype == np.int64
        assert (offsets[0], offsets[-1]) == (0, len(items))
        assert (np.diff(offsets) >= 0).all()
    assert numbers.offsets[1] == 0
    for column, dtype, shape in (
        (profile.frames, FRAME, profile.frames.shape),
        (numbers.numbers, NUMBER, numbers.numbers.shape),
        (stacks.frames, np.int32, stacks.frames.shape),
        (profile.values, np.int64, profile.values.shape),
        (profile.stack, np.int32, (count,)),
        (profile.tag_set, np.int32, (count,)),
        (profile.number_set, np.int32, (count,)),
        (profile.span_id, np.uint64, (count,)),
        (profile.trace_id, np.uint64, (count, 2)),
    ):
        if column is not None:
            assert (column.dtype, column.shape) == (dtype, shape)
            assert column.flags.c_contiguous
    for indices, size in (
        *((profile.frames[field], len(strings)) for field in ("function", "file", "module")),
        *((numbers.numbers[field], len(strings)) for field in ("key", "unit")),
        (stacks.frames, len(profile.frames)),
        (profile.stack, len(stacks)),
        (profile.tag_set, len(profile.tag_sets)),
        (profile.number_set, len(numbers)),
    ):
        assert indices is None or ((indices >= 0) & (indices < size)).all()
    return profile


def samples_of(profile):
    """Each sample as a dict of plain values, in which no index is left."""
    text = profile.strings.tolist()
    frames = [
        (text[function], text[file], text[module], line, start_line, address, inlined)
        for address, function, file, module, line, start_line, inlined in profile.frames.tolist()
    ]
    numbers = [(text[key], value, text[unit]) for value, key, unit in profile.number_sets.numbers]

    def cell(column, sample, otherwise=0):
        return otherwise if column is None else column[sample].tolist()

    def run(items, offsets, index):
        return list(items[offsets[index] : offsets[index + 1]])

    stacks = profile.stacks
    return [
        {
            "frames": [frames[frame] for frame in run(stacks.frames, stacks.offsets, stack)],
            "values": profile.values[:, sample].tolist(),
            "tags": dict(profile.tag_sets[cell(profile.tag_set, sample)]),
            "numbers": run(numbers, profile.number_sets.offsets, cell(profile.number_set, sample)),
            "span": cell(profile.span_id, sample),
            "trace": cell(profile.trace_id, sample, [0, 0]),
        }
        for sample, stack in enumerate(profile.stack)
    ]


def self_values(profile, type=None):
    """{leaf function: value}; the key of samples with no stack is None."""
    text, stacks = profile.strings.tolist(), profile.stacks
    functions = profile.frames["function"][stacks.frames].tolist()
    offsets, totals = stacks.offsets.tolist(), Counter()
    values = profile.values[profile.type_index(type)].tolist()
    for stack, value in zip(profile.stack.tolist(), values, strict=True):
        is_empty = offsets[stack] == offsets[stack + 1]
        totals[None if is_empty else text[functions[offsets[stack + 1] - 1]]] += value
    return totals


def varint(value):
    value &= (1 << 64) - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def message(*fields):
    """Protobuf from (number, value) pairs. A value is a number, text, bytes or a packed list."""
    encoded = []
    for number, value in fields:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
            continue
        if isinstance(value, list):
            value = b"".join(map(varint, value))
        value = value.encode() if isinstance(value, str) else value
        encoded += [varint(number << 3 | 2), varint(len(value)), value]
    return b"".join(encoded)
