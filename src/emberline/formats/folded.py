"""Reads folded stacks, `root;caller;leaf 12` on each line. Compiled.

The format is that of https://github.com/brendangregg/FlameGraph#2-fold-stacks
"""

import cython
import numpy as np
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstU8s,
    I32s,
    I64s,
    add_overflows,
    i32,
    i64,
    multiply_overflows,
    u8,
)
from cython.cimports.libc.string import memchr

from emberline.formats.gzip import inflate
from emberline.formats.scratch import Scratch
from emberline.formats.text import LineError, clean_text, quoted
from emberline.model.columns import Strings, backing, grown
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import FRAME, Profile, SampleType, Stacks

MAX_DECIMALS = cython.declare(i64, 18)


def read_folded(data: bytes, limits: Limits = FILE_LIMITS, *, counts: bool = True) -> Profile:
    """Folded stacks, plain or gzipped, as the one type `samples`, with a sample for each line.

    Without `counts`, a line is a stack alone and counts 1: Pyroscope calls that format `lines`.
    Counts with decimals give the type a scale. Blank lines and comments are the only lines that
    add nothing; any other that cannot be read raises LineError.
    """
    data = inflate(data, limits)
    limits.check("max_inflated_bytes", len(data), "bytes in a profile")
    parser = _PARSERS.take()
    profile = parser.parse(clean_text(data), limits, counts)
    _PARSERS.give_back(parser)
    return profile


@cython.final
@cython.cclass
class _Parser:
    limits: Limits
    max_samples: i64
    max_depth: i64
    max_frames: i64
    text: ConstU8s
    line: i64

    names: Interner  # a name's id is also that of its frame
    calls: I32s
    call_count: i64
    offsets: I64s
    values: I64s  # each stands for value / 10**scale
    scale: i64
    sample_count: i64

    def __init__(self) -> None:
        self.names = Interner()
        self.calls = np.empty(1 << 14, np.int32)
        self.offsets = np.zeros(1025, np.int64)
        self.values = np.empty(1024, np.int64)

    @property
    def nbytes(self) -> int:
        samples = 16 * self.values.shape[0]
        return int(self.text.shape[0] + self.names.nbytes + 4 * self.calls.shape[0] + samples)

    def parse(self, text: bytes, limits: Limits, counts: cython.bint) -> Profile:
        self.limits, self.text = limits, text
        self.max_samples, self.max_depth = limits.max_samples, limits.max_stack_depth
        self.max_frames = limits.max_inflated_bytes // 4
        self.line = self.call_count = self.sample_count = self.scale = 0
        self.names.clear()
        self.names.intern(b"")
        start: i64 = 0
        with cython.nogil:
            while start < self.text.shape[0]:
                end: i64 = self._find(ord("\n"), start, self.text.shape[0])
                self.line += 1
                self._read_line(start, end, counts)
                start = end + 1

        names = self.names.strings()
        limits.check("max_inflated_bytes", FRAME.itemsize * len(names), "bytes of frames")
        frames = np.zeros(len(names), FRAME)
        frames["function"] = np.arange(len(names))
        return Profile(
            types=(SampleType("samples", "count", self.scale),),
            strings=Strings(names.data.copy(), names.offsets.copy()),
            frames=frames,
            stacks=Stacks(
                backing(self.calls)[: self.call_count].copy(),
                backing(self.offsets)[: self.sample_count + 1].copy(),
            ),
            stack=np.arange(self.sample_count, dtype=np.int32),
            values=backing(self.values)[np.newaxis, : self.sample_count].copy(),
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_line(self, start: i64, end: i64, counts: cython.bint) -> i32:
        start = self._after_blanks(start, end)
        end = self._trimmed(start, end)
        if start == end or self._is_comment(start, end):
            return 0
        if self.sample_count == min(self.values.shape[0], self.max_samples):
            with cython.gil:
                self.limits.check("max_samples", self.sample_count + 1, "samples in a profile")
                self.values, self.offsets = grown(self.values), grown(self.offsets)
        self.values[self.sample_count] = 1
        if counts:
            count_start: i64 = end
            while count_start > start and not _is_blank(self.text[count_start - 1]):
                count_start -= 1
            self._read_count(count_start, end)
            end = self._trimmed(start, count_start)
        if start < end:
            self._read_stack(start, end)
        self.sample_count += 1
        self.offsets[self.sample_count] = self.call_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _is_comment(self, start: i64, end: i64) -> i32:
        # Ruby has names such as #<Class:Foo>.
        is_ruby: cython.bint = start + 1 < end and self.text[start + 1] == ord("<")
        return self.text[start] == ord("#") and not is_ruby

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_stack(self, start: i64, end: i64) -> i32:
        first: i64 = self.call_count
        while start <= end:
            if self.call_count >= min(first + self.max_depth, self.max_frames, self.calls.shape[0]):
                with cython.gil:
                    calls = self.call_count + 1
                    self.limits.check("max_stack_depth", calls - first, "frames in a stack")
                    self.limits.check("max_inflated_bytes", 4 * calls, "bytes of stacks")
                    self.calls = grown(self.calls)
            name_end: i64 = self._find(ord(";"), start, end)
            start = self._after_blanks(start, name_end)
            name: BytePointer = cython.address(self.text[0]) + start
            size: i64 = self._trimmed(start, name_end) - start
            self.calls[self.call_count] = self.names.add(name, size)
            self.call_count += 1
            start = name_end + 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _read_count(self, start: i64, end: i64) -> i32:
        sign: i64 = -1 if self.text[start] == ord("-") else 1
        first: i64 = start + (sign < 0 or self.text[start] == ord("+"))
        point: i64 = self._find(ord("."), first, end)
        if end - first == (point < end):
            return self._refuse("expected a count after the last space, found", start, end)
        last: i64 = end
        while last > point + 1 and self.text[last - 1] == ord("0"):
            last -= 1
        decimals: i64 = max(last - point - 1, 0)
        value: i64 = 0
        overflowed: cython.bint = decimals > MAX_DECIMALS
        at: i64
        for at in range(first, last):
            digit: u8 = self.text[at] - ord("0")
            if digit <= 9:
                overflowed |= multiply_overflows(value, 10, cython.address(value))
                overflowed |= add_overflows(value, sign * digit, cython.address(value))
            elif at != point:
                return self._refuse("expected a count after the last space, found", start, end)
        # All values share the scale of the one with the most decimals.
        while self.scale < decimals and not overflowed:
            self.scale += 1
            for at in range(self.sample_count):
                overflowed |= multiply_overflows(
                    self.values[at], 10, cython.address(self.values[at])
                )
        for at in range(decimals, self.scale):  # noqa: B007
            overflowed |= multiply_overflows(value, 10, cython.address(value))
        if overflowed:
            return self._refuse("counts need more than 64 bits to stay exact, given", start, end)
        self.values[self.sample_count] = value
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _refuse(self, cause: cython.p_const_char, start: i64, end: i64) -> i32:
        with cython.gil:
            found = quoted(bytes(backing(self.text)[start:end]))
            raise LineError(self.line, f"{cause.decode()} {found}")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _after_blanks(self, start: i64, end: i64) -> i64:
        while start < end and _is_blank(self.text[start]):
            start += 1
        return start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _trimmed(self, start: i64, end: i64) -> i64:
        while end > start and _is_blank(self.text[end - 1]):
            end -= 1
        return end

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _find(self, character: u8, start: i64, end: i64) -> i64:
        """The character's first position in text[start:end], or else `end`."""
        text: BytePointer = cython.address(self.text[0])
        found: BytePointer = cython.cast(BytePointer, memchr(text + start, character, end - start))
        return found - text if found else end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_blank(character: u8) -> cython.bint:
    return character == ord(" ") or character == ord("\t")


_PARSERS = Scratch(_Parser)
