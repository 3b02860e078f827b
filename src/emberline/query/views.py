"""A profile seen another way: some of its stacks, or its frames named by line or by file."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from emberline.formats.symbols import joined
from emberline.model.columns import Bools, Int32s, Strings, offsets_of, ranges
from emberline.model.errors import InputError
from emberline.model.profile import Profile
from emberline.model.selector import compile_regex

Grain = Literal["function", "line", "file"]


@dataclass(frozen=True, kw_only=True)
class View:
    focus: str | None = None  # keep the stacks with a function in which this expression is found
    ignore: str | None = None  # and drop those with one in which this is
    by: Grain = "function"

    def __post_init__(self) -> None:
        if self.by not in ("function", "line", "file"):
            raise InputError(f'by: expected function, line or file, found "{self.by}"')
        for pattern in filter(None, (self.focus, self.ignore)):
            compile_regex(pattern)

    def of(self, profile: Profile) -> Profile:
        if self.focus:
            profile = profile.where(_samples_with(profile, self.focus))
        if self.ignore:
            profile = profile.where(~_samples_with(profile, self.ignore))
        if self.by == "function":
            return profile
        return _by_line(profile) if self.by == "line" else _by_file(profile)


def _samples_with(profile: Profile, pattern: str) -> Bools:
    search = compile_regex(pattern).search
    functions, function_of = np.unique(profile.frames["function"], return_inverse=True)
    is_found = np.array([bool(search(profile.strings[one])) for one in functions], np.bool_)
    hits = np.flatnonzero(is_found[function_of][profile.stacks.frames])
    return (np.diff(np.searchsorted(hits, profile.stacks.offsets)) > 0)[profile.stack]


def _by_file(profile: Profile) -> Profile:
    """A frame with no file goes by its module, or else as "[unknown]"."""
    strings = joined(profile.strings, Strings.of(["[unknown]"]))
    has_text = np.diff(strings.offsets) > 0
    file, module = profile.frames["file"], profile.frames["module"]
    names = np.select([has_text[file], has_text[module]], [file, module], len(strings) - 1)
    return _renamed(profile, strings, names)


def _by_line(profile: Profile) -> Profile:
    """Names are "function file:line", less what is not known."""
    frames, first = profile.frames, len(profile.strings)
    lines, line_of = np.unique(frames["line"], return_inverse=True)
    endings = [f":{line}" if line > 0 else "" for line in lines.tolist()]
    strings = joined(profile.strings, Strings.of([" ", *endings]))
    lengths = np.diff(strings.offsets)
    space = np.where(lengths[frames["file"]] > 0, first, 0)
    pieces = np.column_stack([frames["function"], space, frames["file"], first + 1 + line_of])
    text = strings.data[ranges(strings.offsets[pieces.ravel()], lengths[pieces.ravel()])]
    names = Strings(text, offsets_of(lengths[pieces].sum(axis=1)))
    ids = np.arange(first, first + len(frames), dtype=np.int32)
    return _renamed(profile, joined(profile.strings, names), ids)


def _renamed(profile: Profile, strings: Strings, names: Int32s) -> Profile:
    frames = profile.frames.copy()
    frames["function"] = names
    return replace(profile, strings=strings, frames=frames)
