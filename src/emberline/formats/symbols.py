"""What the readers of binary formats do to names before they make a Profile of them."""

from itertools import pairwise

import numpy as np

from emberline.model.columns import Records, Strings, UInt64s, offsets_of

# As a frame's `function`, until `name_by_address` has seen it.
NO_SYMBOL = -1

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def valid_utf8(strings: Strings) -> Strings:
    """The same strings, with U+FFFD for whatever is not UTF-8."""
    if strings.data.max(initial=0) < 0x80:
        return strings
    data = strings.data.tobytes()
    # Each is valid if the whole is, and none starts inside a character.
    starts = strings.offsets[strings.offsets < len(data)]
    if not (strings.data[starts] >> 6 == 0b10).any():
        try:
            data.decode()
        except UnicodeDecodeError:
            pass
        else:
            return strings
    bounds = pairwise(strings.offsets.tolist())
    return Strings.of(data[start:end].decode(errors="replace") for start, end in bounds)


def joined(*columns: Strings) -> Strings:
    """The strings of each column, one column after another."""
    return Strings(
        np.concatenate([column.data for column in columns]),
        offsets_of(np.concatenate([np.diff(column.offsets) for column in columns])),
    )


def name_by_address(frames: Records, strings: Strings) -> Strings:
    """Name each frame that has NO_SYMBOL, in place. Returns `strings` and the new names."""
    nameless = np.flatnonzero(frames["function"] == NO_SYMBOL)
    if not len(nameless):
        return strings
    frames["function"][nameless] = len(strings) + np.arange(len(nameless))
    return joined(strings, _hexadecimal(frames["address"][nameless]))


def _hexadecimal(numbers: UInt64s) -> Strings:
    pairs = numbers.astype(">u8").view(np.uint8).reshape(-1, 8)
    text = np.empty((len(numbers), 18), np.uint8)
    text[:, :2] = np.frombuffer(b"0x", np.uint8)
    text[:, 2::2], text[:, 3::2] = _DIGITS[pairs >> 4], _DIGITS[pairs & 15]
    shown = np.ones(text.shape, np.bool_)
    shown[:, 2:-1] = np.logical_or.accumulate(text[:, 2:-1] != ord("0"), axis=1)
    return Strings(text[shown], offsets_of(shown.sum(axis=1)))
