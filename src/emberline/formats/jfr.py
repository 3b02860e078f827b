"""Reads Java Flight Recorder files, as the JDK and async-profiler write them.

The format has no specification; the JDK's `jdk.jfr.internal.consumer` package defines it.
"""

import numpy as np

from emberline.formats.jfr_kinds import KINDS
from emberline.formats.jfr_recording import Recording, read_recording
from emberline.formats.shared_stacks import check_samples, distinct
from emberline.formats.tags import make_tags, tag_columns
from emberline.model.columns import UInt64s
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile, SampleType


def read_jfr(data: bytes, limits: Limits = FILE_LIMITS) -> Profile:
    """Every chunk of a recording, plain or gzipped, as one profile.

    Each kind of event that it has gives the type `EVENT`, which counts them, and if they have a
    size or a duration, `EVENT:field`, which sums that. A thread's state is the tag `state`.
    """
    recording = read_recording(data, limits)
    origins = recording.origins
    stack = origins["stack"].copy()
    check_samples(recording.stacks, stack, limits)
    types, values = [], []
    present = np.unique(origins["kind"]).tolist() or [0]
    for position in present:
        kind, is_of_kind = KINDS[position], origins["kind"] == position
        types.append(SampleType(kind.event, "count"))
        values.append(recording.counts * is_of_kind)
        if kind.amount:
            types.append(SampleType(f"{kind.event}:{kind.amount}", kind.unit))
            values.append(recording.amounts * is_of_kind)
    states, state_of = distinct(origins["state"])
    tags = (make_tags([("state", recording.strings[state])]) for state in states)
    return Profile(
        types=tuple(types),
        default_type=1 if KINDS[present[0]].amount else 0,
        strings=recording.strings,
        frames=recording.frames,
        stacks=recording.stacks,
        stack=stack,
        values=np.array(values),
        time=recording.time,
        duration=recording.duration,
        **tag_columns(tags, state_of, ids_of(recording)),
    )


def ids_of(recording: Recording) -> UInt64s:
    """Each sample's span id and the halves of its trace id."""
    return np.stack([recording.origins[id] for id in ("span", "trace_high", "trace_low")], axis=1)
