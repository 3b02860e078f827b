"""Small profiles from plain Python, and back."""

from collections import Counter

import numpy as np

from emberline.model.columns import Strings, offsets_of
from emberline.model.profile import FRAME, Profile, SampleType, Stacks

CPU = SampleType("cpu", "nanoseconds")


def make_profile(samples, types=(CPU,), **fields):
    """A profile of (stack, value or values) pairs, or of a dict of them.

    A stack is "a;b" or a sequence, root first. A frame is a name, or a pair of name and line.
    """
    samples = list(samples.items() if isinstance(samples, dict) else samples)
    strings, frames, flat, depths = {"": 0}, {}, [], []
    for stack, _ in samples:
        if isinstance(stack, str):
            stack = stack.split(";") if stack else []
        depths.append(len(stack))
        for frame in stack:
            name, line = (frame, 0) if isinstance(frame, str) else frame
            key = (0, strings.setdefault(name, len(strings)), 0, 0, line, 0, 0)
            flat.append(frames.setdefault(key, len(frames)))
    values = np.array([value for _, value in samples], np.int64).reshape(-1, len(types))
    return Profile(
        types=tuple(types),
        strings=Strings.of(strings),
        frames=np.array(list(frames), FRAME),
        stacks=Stacks(np.array(flat, np.int32), offsets_of(np.array(depths, np.int64))),
        stack=np.arange(len(samples), dtype=np.int32),
        values=np.ascontiguousarray(values.T),
        **fields,
    )


def stacks_of(profile, type=None, lines=False):
    """{stack: value}, zeros left out. A stack is a tuple of names, or of (name, line)."""
    strings = profile.strings.tolist()
    frames = [strings[function] for function in profile.frames["function"]]
    if lines:
        frames = list(zip(frames, profile.frames["line"].tolist(), strict=True))
    flat, offsets = profile.stacks.frames.tolist(), profile.stacks.offsets.tolist()
    values = profile.values[profile.type_index(type)].tolist()
    totals = Counter()
    for stack, value in zip(profile.stack.tolist(), values, strict=True):
        totals[tuple(frames[frame] for frame in flat[offsets[stack] : offsets[stack + 1]])] += value
    return {stack: value for stack, value in totals.items() if value}
