"""The tables that all the profiles of an OTLP request share."""

from itertools import pairwise

import numpy as np

from emberline.formats.messages import Messages
from emberline.formats.symbols import NO_SYMBOL, name_by_address, valid_utf8
from emberline.model.columns import Bools, Int64s, Records, Strings, UInt64s, offsets_of, ranges
from emberline.model.errors import InputError
from emberline.model.limits import Limits
from emberline.model.profile import FRAME, NUMBER, Stacks

Pairs = list[tuple[str, str]]

_MAPPINGS, _LOCATIONS, _FUNCTIONS, _LINKS, _STRINGS, _ATTRIBUTES, _STACKS = range(1, 8)
_STRING, _BOOL, _INT, _DOUBLE, _ARRAY, _BYTES, _STRING_INDEX = 1, 2, 3, 4, 5, 7, 8


def checked(indices: Int64s, size: int, table: str) -> Int64s:
    if len(outside := indices[(indices < 0) | (indices >= size)]):
        raise InputError(f"index {outside[0]} is outside the {table} table, which has {size:,}")
    return indices


class Dictionary:
    """Entry 0 of each table means "none". A table that is left out has that entry alone."""

    def __init__(self, dictionary: Messages, limits: Limits) -> None:
        self._dictionary, self._limits = dictionary, limits
        self.strings = valid_utf8(self._table(_STRINGS).payloads())
        if self.strings[0]:
            raise InputError("the string table's first string is not empty")
        self._text = self.strings.tolist()
        self.frames, first_frame = self._read_frames()
        self.strings = name_by_address(self.frames, self.strings)
        self.stacks = self._read_stacks(first_frame)
        self.links = self._read_links()

        attributes = self._table(_ATTRIBUTES)
        values = attributes.child(2)
        self.numbers = np.zeros(len(attributes), NUMBER)
        self.numbers["key"] = self.string_indices(attributes, 1)
        self.numbers["value"] = values.integers(_INT)
        self.numbers["unit"] = self.string_indices(attributes, 3)
        # An integer with a unit is a measurement. Any other attribute says where or who.
        self.is_number: Bools = values.has(_INT) & (self.numbers["unit"] != 0)
        self.attributes: Pairs = list(
            zip(self.words(attributes, 1), self._values(values), strict=True)
        )

        locations, mappings = self._table(_LOCATIONS), self._table(_MAPPINGS)
        self._attribute_users = ((locations, 4), (mappings, 5))

    def string_indices(self, messages: Messages, number: int) -> Int64s:
        return checked(messages.integers(number), len(self._text), "string")

    def words(self, messages: Messages, number: int) -> list[str]:
        return [self._text[index] for index in self.string_indices(messages, number).tolist()]

    def key_values(self, owners: Messages, number: int) -> list[Pairs]:
        """The attributes that each resource or scope spells out."""
        entries, offsets = owners.children(number)
        self._limits.check("max_labels", int(np.diff(offsets).max(initial=0)), "attributes")
        keys = zip(valid_utf8(entries.text(1)).tolist(), self.words(entries, 3), strict=True)
        values = self._values(entries.child(2))
        pairs = [(key or shared, value) for (key, shared), value in zip(keys, values, strict=True)]
        return [pairs[start:end] for start, end in pairwise(offsets.tolist())]

    def attributes_of_frames(self) -> Int64s:
        return np.concatenate(
            [table.lists(number).items for table, number in self._attribute_users]
        )

    def _table(self, number: int) -> Messages:
        entries, _ = self._dictionary.children(number)
        return entries if len(entries) else Messages.of(b"", self._limits)

    def _values(self, values: Messages, in_array: bool = False) -> list[str]:
        """Each AnyValue as text. A list is joined by commas; a map has no text."""
        text = valid_utf8(values.text(_STRING)).tolist()
        for number, column in (
            (_STRING_INDEX, self.words(values, _STRING_INDEX)),
            (_BOOL, np.where(values.integers(_BOOL), "true", "false").tolist()),
            (_INT, values.integers(_INT).tolist()),
            (_DOUBLE, values.integers(_DOUBLE).view(np.float64).tolist()),
        ):
            for index in np.flatnonzero(values.has(number)).tolist():
                text[index] = str(column[index])
        blobs = values.text(_BYTES)
        for index in np.flatnonzero(np.diff(blobs.offsets)).tolist():
            text[index] = (
                blobs.data[blobs.offsets[index] : blobs.offsets[index + 1]].tobytes().hex()
            )
        if not in_array and values.has(_ARRAY).any():
            items, offsets = values.child(_ARRAY).children(1)
            words = self._values(items, in_array=True)
            self._limits.check("max_inflated_bytes", sum(map(len, words)), "bytes of attributes")
            for index in np.flatnonzero(np.diff(offsets)).tolist():
                text[index] = ",".join(words[offsets[index] : offsets[index + 1]])
        return text

    def _read_frames(self) -> tuple[Records, Int64s]:
        """Location i is frames[first[i]:first[i + 1]], innermost first."""
        locations, functions = self._table(_LOCATIONS), self._table(_FUNCTIONS)
        lines, line_offsets = locations.children(3)
        line_counts = np.diff(line_offsets)
        sizes = np.maximum(line_counts, 1)
        first = offsets_of(sizes)
        modules = self.string_indices(self._table(_MAPPINGS), 4)
        frames = np.zeros(first[-1], FRAME)
        frames["address"] = np.repeat(locations.integers(2).view(np.uint64), sizes)
        mapping = checked(locations.integers(1), len(modules), "mapping")
        frames["module"] = np.repeat(modules[mapping], sizes)
        frames["inlined"] = 1
        frames["inlined"][first[1:] - 1] = 0

        function = checked(lines.integers(1), len(functions), "function")
        names = self.string_indices(functions, 1)
        has_text = np.diff(self.strings.offsets) > 0
        names = np.where(has_text[names], names, self.string_indices(functions, 2))
        with_line = ranges(first[:-1], line_counts)
        frames["function"][with_line] = names[function]
        frames["file"][with_line] = self.string_indices(functions, 3)[function]
        frames["line"][with_line] = _line_numbers(lines.integers(2))
        frames["start_line"][with_line] = _line_numbers(functions.integers(4))[function]
        frames["function"][~has_text[frames["function"]]] = NO_SYMBOL
        return frames, first

    def _read_stacks(self, first_frame: Int64s) -> Stacks:
        locations, offsets = self._table(_STACKS).lists(1)
        sizes = np.diff(first_frame)[checked(locations, len(first_frame) - 1, "location")]
        self._limits.check("max_inflated_bytes", 4 * int(sizes.sum()), "bytes of stacks")
        leaf_first = ranges(first_frame[locations], sizes).astype(np.int32)
        offsets = offsets_of(sizes)[offsets]
        mirrors = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets))
        return Stacks(leaf_first[mirrors - np.arange(len(leaf_first))], offsets)

    def _read_links(self) -> UInt64s:
        """Each link's span id and the halves of its trace id."""
        links = self._table(_LINKS)
        return np.hstack([_ids(links.text(2), 1, "span"), _ids(links.text(1), 2, "trace")])


def _line_numbers(lines: Int64s) -> Int64s:
    return np.where(lines == lines.astype(np.int32), lines, 0)


def _ids(blobs: Strings, words: int, what: str) -> UInt64s:
    sizes = np.diff(blobs.offsets)
    if len(wrong := sizes[(sizes != 0) & (sizes != 8 * words)]):
        raise InputError(f"a link's {what} id has {wrong[0]} bytes, not {8 * words}")
    ids = np.zeros((len(blobs), words), np.uint64)
    ids[sizes != 0] = blobs.data.view(">u8").reshape(-1, words)
    return ids
