"""Sorts the labels of pprof samples into tags, numbers, span ids and trace ids. Compiled."""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats.pprof_fields import (
    LABEL_KEY,
    LABEL_NUMBER,
    LABEL_TEXT,
    LABEL_UNIT,
    Number,
)
from cython.cimports.emberline.formats.wire import Message, integer, malformed, next_field
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import BytePointer, i32, i64, u8, u64
from cython.cimports.libc.string import memcmp, strlen

from emberline.model.columns import Int32s, Strings, UInt64s, backing, grown
from emberline.model.limits import Limits
from emberline.model.profile import NUMBER


class SampleLabels(NamedTuple):
    """The label columns. One that no sample uses is None."""

    tag_sets: Strings  # each is int32 pairs: the string indices of a key and its value
    tag_set: Int32s | None
    number_sets: Strings  # each is NUMBER records
    number_set: Int32s | None
    span_id: UInt64s | None
    trace_id: UInt64s | None


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def string_index(field: Message, string_count: i64) -> i32:
    index: i64 = integer(field)
    if not 0 <= index < string_count:
        return malformed(field.start, "a string index is outside the string table")
    return index


@cython.final
@cython.cclass
class LabelDecoder:
    """Call `start`, then `read` for each label and `end_sample` after a sample's, then `finish`."""

    def __init__(self) -> None:
        self.tag_sets = Interner()
        self.number_sets = Interner()
        self.tags = np.empty(64, np.int32)
        self.numbers = np.empty(32, NUMBER)
        self.label_count = self.tag_count = self.number_count = 0
        self.alias = self.alias_key = self.alias_text = 0  # a span id given as `profile_id`

    @property
    def nbytes(self) -> int:
        return int(self.tag_sets.nbytes + self.number_sets.nbytes)

    def start(self, strings: Strings, samples: int, limits: Limits) -> None:
        self.limits, self.max_labels = limits, limits.max_labels
        self.text, self.text_offsets = strings.data, strings.offsets
        for sets in (self.tag_sets, self.number_sets):
            sets.clear()
            sets.intern(b"")
        self.tag_set = np.zeros(samples, np.int32)
        self.number_set = np.zeros(samples, np.int32)
        self.span_id = np.zeros(samples, np.uint64)
        self.trace_id = np.zeros(2 * samples, np.uint64)

    def finish(self) -> SampleLabels:
        tags, numbers = self.tag_sets.strings(), self.number_sets.strings()
        span_id, trace_id = backing(self.span_id), backing(self.trace_id)
        return SampleLabels(
            Strings(tags.data.copy(), tags.offsets.copy()),
            backing(self.tag_set) if len(tags) > 1 else None,
            Strings(numbers.data.copy(), numbers.offsets.copy()),
            backing(self.number_set) if len(numbers) > 1 else None,
            span_id if np.count_nonzero(span_id) else None,
            trace_id.reshape(-1, 2) if np.count_nonzero(trace_id) else None,
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read(self, label: Message, sample: i64) -> i32:
        self.label_count += 1
        if self.label_count > self.max_labels:
            with cython.gil:
                self.limits.check("max_labels", self.label_count, "labels on a sample")
        string_count: i64 = self.text_offsets.shape[0] - 1
        number: Number = Number(0, 0, 0)
        text: i32 = 0
        is_number: cython.bint = False
        while next_field(cython.address(label)):
            if label.number == LABEL_KEY:
                number.key = string_index(label, string_count)
            elif label.number == LABEL_TEXT:
                text = string_index(label, string_count)
            elif label.number == LABEL_NUMBER:
                number.value, is_number = integer(label), True
            elif label.number == LABEL_UNIT:
                number.unit, is_number = string_index(label, string_count), True
        if text != 0:
            return self._read_text(number.key, text, sample)
        if is_number:
            if self.number_count == self.numbers.shape[0]:
                with cython.gil:
                    self.numbers = grown(self.numbers)
            self.numbers[self.number_count] = number
            self.number_count += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def end_sample(self, sample: i64) -> i32:
        if self.alias != 0 and self.span_id[sample] == 0:
            self.span_id[sample] = self.alias
        elif self.alias != 0 and self.alias != self.span_id[sample]:
            self._add_tag(self.alias_key, self.alias_text)
        if self.tag_count:
            tags: BytePointer = cython.cast(BytePointer, cython.address(self.tags[0]))
            self.tag_set[sample] = self.tag_sets.add(tags, self.tag_count * 8)
        if self.number_count:
            numbers: BytePointer = cython.cast(BytePointer, cython.address(self.numbers[0]))
            size: i64 = self.number_count * cython.sizeof(Number)
            self.number_set[sample] = self.number_sets.add(numbers, size)
        self.label_count = self.tag_count = self.number_count = 0
        self.alias = 0
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_text(self, key: i32, text: i32, sample: i64) -> i32:
        id = cython.declare(u64[2])
        if self._is(key, "span_id") and self._parse_id(text, 1, id):
            self.span_id[sample] = id[0]
        elif self._is(key, "profile_id") and self._parse_id(text, 1, id):
            self.alias, self.alias_key, self.alias_text = id[0], key, text
        elif self._is(key, "trace_id") and self._parse_id(text, 2, id):
            self.trace_id[2 * sample], self.trace_id[2 * sample + 1] = id[0], id[1]
        else:
            self._add_tag(key, text)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _add_tag(self, key: i32, text: i32) -> i32:
        if 2 * self.tag_count == self.tags.shape[0]:
            with cython.gil:
                self.tags = grown(self.tags)
        self.tags[2 * self.tag_count], self.tags[2 * self.tag_count + 1] = key, text
        self.tag_count += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _is(self, string: i32, word: cython.p_const_char) -> i32:
        start: i64 = self.text_offsets[string]
        size: i64 = strlen(word)
        if self.text_offsets[string + 1] - start != size:
            return False
        return memcmp(cython.address(self.text[start]), word, size) == 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _parse_id(self, string: i32, words: i64, id: cython.pointer[u64]) -> i32:
        """Whether the string is 16 hexadecimal digits a word. If so, `id` holds them."""
        start: i64 = self.text_offsets[string]
        if self.text_offsets[string + 1] - start != 16 * words:
            return False
        id[0] = id[1] = 0
        position: i64
        for position in range(16 * words):
            digit: u8 = self.text[start + position] - ord("0")
            letter: u8 = (self.text[start + position] | 0x20) - ord("a")
            if digit > 9 and letter > 5:
                return False
            id[position >> 4] = id[position >> 4] << 4 | (digit if digit <= 9 else letter + 10)
        return True
