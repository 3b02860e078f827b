"""For formats whose samples share their stacks, and whose profiles share their tables."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emberline.formats.stack_subset import subset
from emberline.model.columns import Int32s, Int64s, Strings, offsets_of, ranges
from emberline.model.interner import Interner
from emberline.model.limits import Limits
from emberline.model.profile import NumberSets, Profile, Stacks

# What a profile counts for against max_inflated_bytes, however few bytes it took to send.
PROFILE_BYTES = 4096

_FRAME_TEXT = ("function", "file", "module")
_NUMBER_TEXT = ("key", "unit")


def check_samples(stacks: Stacks, stack: Int32s, limits: Limits) -> None:
    """Hold the samples to the limits that they would meet as pprof, where each has its stack."""
    limits.check("max_samples", len(stack), "samples in a profile")
    depths = np.diff(stacks.offsets)[stack]
    limits.check("max_stack_depth", int(depths.max(initial=0)), "frames in a stack")
    limits.check("max_inflated_bytes", 4 * int(depths.sum()), "bytes of stacks")


def values_by_type(type_of: NDArray[Any], values: Int64s, types: int, limits: Limits) -> Int64s:
    """A Profile's `values`, for samples that each have a value of one type alone."""
    limits.check("max_inflated_bytes", 8 * types * len(values), "bytes of values")
    table = np.zeros((types, len(values)), np.int64)
    table[type_of, np.arange(len(values))] = values
    return table


def runs(items: NDArray[Any], offsets: Int64s, wanted: NDArray[Any]) -> tuple[NDArray[Any], Int64s]:
    """The items of the wanted runs, end to end, and their offsets."""
    starts = offsets[wanted]
    lengths = offsets[wanted + 1] - starts
    return items[ranges(starts, lengths)], offsets_of(lengths)


def distinct(indices: NDArray[Any]) -> tuple[NDArray[Any], Int32s]:
    """The distinct indices in order, and the position of each index among them."""
    size = int(indices.max(initial=0)) + 1
    if size <= 8 * len(indices):  # marking beats sorting, unless the table is far larger
        is_used = np.zeros(size, np.bool_)
        is_used[indices] = True
        return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[indices]
    used, renumbered = np.unique(indices, return_inverse=True)
    return used, renumbered.astype(np.int32)


def distinct_runs(items: NDArray[Any], offsets: Int64s) -> tuple[Int64s, Int32s]:
    """The first of each distinct run, in order, and the position of each run among those."""
    position = Interner().intern_all(Strings.of_records(items, offsets))
    is_new = np.diff(np.maximum.accumulate(position), prepend=-1) > 0
    return np.flatnonzero(is_new), position


def split_by_profile(samples: Profile, offsets: Int64s, limits: Limits) -> Iterator[Profile]:
    """A profile for the samples between each two offsets, with only what it uses."""
    text = 0
    for start, end in pairwise(offsets.tolist()):
        part = only_what_is_used(samples.where(slice(start, end)))  # type: ignore[arg-type]
        text += len(part.strings.data)
        limits.check("max_inflated_bytes", text, "bytes of names")
        yield part


def only_what_is_used(profile: Profile) -> Profile:
    """The same samples with tables of their own. The work grows with them, not with the tables."""
    used_stacks, stack = distinct(profile.stack)
    stacks, used_frames = subset(profile.stacks, used_stacks.astype(np.int64))
    frames = profile.frames[used_frames]
    used_tags, tag_set = _distinct_sets(profile.tag_set)
    used_numbers, number_set = _distinct_sets(profile.number_set)
    numbers = NumberSets(
        *runs(profile.number_sets.numbers, profile.number_sets.offsets, used_numbers)
    )
    text = [frames[field] for field in _FRAME_TEXT] + [numbers.numbers[f] for f in _NUMBER_TEXT]
    used_strings = distinct(np.concatenate([[0], *text]))[0]
    for column in text:
        column[:] = np.searchsorted(used_strings, column)
    return replace(
        profile,
        strings=Strings(*runs(profile.strings.data, profile.strings.offsets, used_strings)),
        frames=frames,
        stacks=stacks,
        stack=stack,
        tag_set=tag_set,
        tag_sets=tuple(profile.tag_sets[index] for index in used_tags),
        number_set=number_set,
        number_sets=numbers,
    )


def _distinct_sets(column: Int32s | None) -> tuple[NDArray[Any], Int32s | None]:
    """As `distinct`, but set 0 stays set 0, used or not."""
    if column is None or not column.any():
        return np.zeros(1, np.int32), None
    used, renumbered = distinct(np.append(column, 0))
    return used, renumbered[:-1]
