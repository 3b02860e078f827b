"""Reads the text that `perf script` prints: https://man7.org/linux/man-pages/man1/perf-script.1.html

A sample is a header line, then a line for each frame, leaf first. Without call graphs, its one
frame is on the header line.
"""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np

from emberline.formats.frame_table import FrameTable
from emberline.formats.gzip import inflate
from emberline.formats.shared_stacks import check_samples, values_by_type
from emberline.formats.tags import distinct_tags, make_tags
from emberline.formats.text import LineError, clean_text, quoted
from emberline.formats.units import uniquely_named
from emberline.model.columns import INT64_MAX, offsets_of
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile, SampleType, Stacks

# A command's name may have spaces and digits, so a header is first tried with its time.
_THREAD = r"(?P<command>\S(?:.{0,62}?\S)??)\s++-?\d++(?:/-?\d++)?\s++(?:\[-?\d++\]\s++)?"
_PERIOD = r"(?:(?P<period>[0-9]{1,19})(?:\s++|$))?"
_EVENT = r"(?:(?P<event>\S+):(?:\s++|$))"
_HEADERS = (
    re.compile(rf"{_THREAD}\d++\.\d++:(?:\s++|$){_PERIOD}{_EVENT}?(?P<rest>.*)"),
    re.compile(rf"{_THREAD}{_PERIOD}{_EVENT}(?P<rest>.*)"),
)
_FRAME = re.compile(r"([0-9a-fA-F]{1,16})(?:\s++(.*))?")
_SOURCE_LINE = re.compile(r"(\S+):([0-9]{1,9})(?: \(inlined\))?|\S+\[[0-9a-f]+\]")
_CPU_AND_TIME = re.compile(r" \[\d++\]\s++\d++\.\d++: ")
_OFFSET = re.compile(r"\+0x[0-9a-f]{1,16}$")
_ARGUMENTS = re.compile(r"\((?!anonymous namespace\))")
_JAVA_CLASS = re.compile(r"L[\w$]++/[\w$/.]++(?:;|::)")
_PUNCTUATION = str.maketrans(";", ":", "\"'")
_CLOCKS = ("cpu-clock", "task-clock")


class _Sample(NamedTuple):
    event: str
    command: str
    frames: tuple[int, ...]  # leaf first


def is_perf(first_line: str, next_line: str) -> bool:
    """Whether the first is a sample's header, and not a folded stack that looks like one."""
    if _header(first_line.strip()) is None:
        return False
    if not first_line.split()[-1].lstrip("-").isdigit():
        return True
    has_frame = next_line[:1].isspace() and bool(_FRAME.fullmatch(next_line.strip()))
    return has_frame or bool(_CPU_AND_TIME.search(first_line))


def read_perf(data: bytes, limits: Limits = FILE_LIMITS) -> Profile:
    """Each event gives the type `EVENT`, a count, and `EVENT:period` if periods are printed.

    Functions are named as by stackcollapse-perf.pl. A sample's command is the tag `command`.
    """
    data = inflate(data, limits)
    limits.check("max_inflated_bytes", len(data), "bytes in a profile")
    parser = _Parser()
    parser.read(clean_text(data).decode())
    samples = list(parser.counts)
    depths = np.array([len(sample.frames) for sample in samples], np.int64)
    calls = chain.from_iterable(reversed(sample.frames) for sample in samples)
    stacks = Stacks(np.fromiter(calls, np.int32), offsets_of(depths))
    stack = np.arange(len(samples), dtype=np.int32)
    check_samples(stacks, stack, limits)
    if max(parser.periods.values(), default=0) > INT64_MAX:
        raise InputError("a stack's periods add up to more than 64 bits hold")

    types: list[SampleType] = []
    count_type: dict[str, int] = {}  # an event's periods are the type after that of its count
    with_periods = {sample.event for sample in parser.periods}
    for event in dict.fromkeys(sample.event for sample in samples):
        count_type[event] = len(types)
        types.append(SampleType(event, "count"))
        if event in with_periods:
            unit = "nanoseconds" if event.startswith(_CLOCKS) else "count"
            types.append(SampleType(f"{event}:period", unit))
    type_of = np.array([count_type[sample.event] for sample in samples], np.int64)
    counts = np.array(list(parser.counts.values()), np.int64)
    values = values_by_type(type_of, counts, len(types), limits)
    periods = np.array([parser.periods[sample] for sample in samples], np.int64)
    timed = np.flatnonzero(periods)
    values[type_of[timed] + 1, timed] = periods[timed]
    tag_sets, tag_set = distinct_tags((make_tags([("command", s.command)]) for s in samples), stack)
    return Profile(
        types=uniquely_named(types),
        default_type=int(bool(samples) and samples[0].event in with_periods),
        strings=parser.table.strings(),
        frames=parser.table.frames(),
        stacks=stacks,
        stack=stack,
        values=values,
        tag_set=tag_set,
        tag_sets=tag_sets,
    )


class _Parser:
    def __init__(self) -> None:
        self.table = FrameTable()
        self.counts: Counter[_Sample] = Counter()
        self.periods: Counter[_Sample] = Counter()

    def read(self, text: str) -> None:
        known: dict[str, int] = {}  # most lines are frames that have been seen before
        header: re.Match[str] | None = None
        frames: list[int] = []
        frame_line = ""
        for number, line in enumerate(text.split("\n"), 1):
            if header and (frame := known.get(line)) is not None:
                frames.append(frame)
                frame_line = line
                continue
            content = line.strip()
            if not content or content.startswith("#"):
                continue
            if not line.startswith("\t") and (following := _header(content)):
                if following["rest"].startswith("PERF_RECORD_"):
                    raise LineError(number, "not a sample; run perf script without --show-*-events")
                self._add(header, frames)
                header, frames = following, []
            elif header and line[0].isspace() and (frame := self._frame(content)) is not None:
                frames.append(known.setdefault(line, frame))
                frame_line = line
            elif frames and line[0].isspace() and (source := _SOURCE_LINE.fullmatch(content)):
                if source[1] and source[1] != "??":
                    frames[-1] = self._frame(frame_line.strip(), source[1], int(source[2])) or 0
            else:
                expected = "a sample's header or a frame" if header else "a sample's header"
                raise LineError(number, f"expected {expected}, found {quoted(content)}")
        self._add(header, frames)

    def _add(self, header: re.Match[str] | None, frames: list[int]) -> None:
        if header is None:
            return
        # What follows the event is a frame if it names a module, and else a tracepoint's text.
        rest = header["rest"]
        if not frames and rest.endswith(")") and (frame := self._frame(rest)) is not None:
            frames = [frame]
        sample = _Sample(header["event"] or "samples", header["command"], tuple(frames))
        self.counts[sample] += 1
        if header["period"]:
            self.periods[sample] += int(header["period"])

    def _frame(self, text: str, file: str = "", line: int = 0) -> int | None:
        match = _FRAME.fullmatch(text)
        if match is None:
            return None
        symbol, module = _split_module(match[2] or "")
        inlined = module == "inlined"
        module = "" if inlined or module == "[unknown]" else module
        return self.table.add(
            _function_name(symbol, module),
            module=module,
            address=int(match[1], 16),
            inlined=inlined,
            file=file,
            line=line,
        )


def _header(content: str) -> re.Match[str] | None:
    return _HEADERS[0].fullmatch(content) or _HEADERS[1].fullmatch(content)


def _split_module(text: str) -> tuple[str, str]:
    """From `symbol (module)`, where either may have brackets, and the module may be missing."""
    if not text.endswith(")"):
        return text, ""
    symbol, bracket, module = f" {text[:-1]}".replace(" (deleted)", "").rpartition(" (")
    if ")" in module and " (/" in symbol:  # a path such as /Program Files (x86)/app
        symbol, bracket, module = f" {text[:-1]}".rpartition(" (/")
        module = "/" + module
    return (symbol.strip(), module) if bracket else (text, "")


def _function_name(symbol: str, module: str) -> str:
    name = _OFFSET.sub("", symbol)
    if name in ("", "[unknown]"):
        return f"[{module.rpartition('/')[2].strip('[]') or 'unknown'}]"
    if _JAVA_CLASS.match(name):
        name = name[1:]
    is_go_method = ".(" in name and ")." in name
    if not is_go_method:
        name = _ARGUMENTS.split(name, maxsplit=1)[0].rstrip() or name
    return name.translate(_PUNCTUATION) or name
