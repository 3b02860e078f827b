"""A JFR recording as Pyroscope's Java agent uploads it, and as Pyroscope names what is in it."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emberline.formats import jfr_kinds as kinds
from emberline.formats.gzip import inflate
from emberline.formats.jfr import ids_of
from emberline.formats.jfr_recording import Recording, read_recording
from emberline.formats.messages import Messages
from emberline.formats.shared_stacks import (
    check_samples,
    distinct,
    distinct_runs,
    only_what_is_used,
)
from emberline.formats.symbols import valid_utf8
from emberline.formats.tags import TagColumns, make_tags, tag_columns
from emberline.model.columns import INT64_MAX, Bools, Int64s, Strings, offsets_of
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile, SampleType

DEFAULT_SAMPLE_RATE = 100

_CPU = SampleType("cpu", "nanoseconds")
_WALL = SampleType("wall", "nanoseconds")
_SPACE = SampleType("space", "bytes")
# For each kind: its profile's name, its period type, and the types of its count and its amount.
_COUNTED = {
    kinds.IN_NEW_TLAB: ("memory", _SPACE, "alloc_in_new_tlab_objects", "alloc_in_new_tlab_bytes"),
    kinds.OUTSIDE_TLAB: (
        "memory",
        _SPACE,
        "alloc_outside_tlab_objects",
        "alloc_outside_tlab_bytes",
    ),
    kinds.ALLOCATION: ("memory", _SPACE, "alloc_sample_objects", "alloc_sample_bytes"),
    kinds.LIVE_OBJECT: ("memory", SampleType("objects", "count"), "live", ""),
    kinds.MALLOC: ("memory", SampleType("", ""), "malloc_objects", "malloc_bytes"),
    kinds.MONITOR_ENTER: ("mutex", SampleType("mutex", "count"), "contentions", "delay"),
    kinds.THREAD_PARK: ("block", SampleType("block", "count"), "contentions", "delay"),
}

# What differs from one run of a program to the next: the numbers of generated classes, and the
# names under which libraries are unpacked. Each pattern's first group stays, followed by `_`.
_VARYING = [
    re.compile(pattern)
    for pattern in (
        rb"(\$\$Lambda)[$./+0-9][$./+0-9a-fx]{0,80}(?=\.)",
        rb"(/LambdaForm\$[A-Z]{1,4})[./+]0x[./0-9a-f]{1,40}(?=\.)",
        rb"(/Generated[A-Za-z]{1,24}Accessor)[0-9]{1,10}(?=\.)",
        rb"(BySpringCGLIB\$\$)[$\w]{1,200}(?=\.)",
        rb"(libzstd-jni-|libasyncProfiler-|libamazonCorrettoCryptoProvider)[-.\w]{1,80}?(?=\.so)",
    )
]
_END_OF_NAME = 0xFF  # which UTF-8 never has


class JfrUpload(NamedTuple):
    event: str  # the recording's `event` setting, for the label `jfr_event`; may be empty
    profiles: list[tuple[str, Profile]]  # each with its `__name__`; `memory` may come many times


def read_jfr_upload(
    data: bytes,
    labels: bytes = b"",
    limits: Limits = FILE_LIMITS,
    *,
    sample_rate: int = DEFAULT_SAMPLE_RATE,
) -> JfrUpload:
    """The profiles in an upload's `jfr` and `labels` parts, each plain or gzipped.

    A profile has Pyroscope's sample types and period type, and there is none without samples.
    CPU and wall time are already scaled by `sample_rate`, in Hz. Time and duration are the
    recording's own. Context labels and `span_name` are tags; span and trace ids are columns.
    """
    recording = read_recording(data, limits)
    stack = recording.origins["stack"].copy()
    check_samples(recording.stacks, stack, limits)
    every_sample = Profile(
        types=(),
        strings=_stable_names(recording.strings),
        frames=recording.frames,
        stacks=recording.stacks,
        stack=stack,
        values=np.empty((0, len(stack)), np.int64),
        time=recording.time,
        duration=recording.duration,
        **_context_tags(recording, labels, limits),
    )
    profiles = []

    def add(
        name: str,
        keep: Bools,
        values: dict[SampleType, Int64s],
        period_type: SampleType,
        period: int = 0,
    ) -> None:
        if keep.any():
            table = np.array(list(values.values()))
            profile = replace(every_sample, types=tuple(values), values=table).where(keep)
            profile = replace(
                profile, default_type=len(values) - 1, period=period, period_type=period_type
            )
            profiles.append((name, only_what_is_used(profile)))

    period = max(10**9 // (sample_rate if sample_rate > 0 else DEFAULT_SAMPLE_RATE), 1)
    time, on_cpu, on_wall = _time_spent(recording, period)
    add("process_cpu", on_cpu, {_CPU: time}, _CPU, period)
    add("wall", on_wall, {_WALL: time}, _WALL, period)
    for kind, (name, period_type, count, amount) in _COUNTED.items():
        values = {SampleType(count, "count"): recording.counts}
        if amount:
            values[SampleType(amount, kind.unit)] = recording.amounts
        add(name, _is_of(recording, kind), values, period_type)
    return JfrUpload(recording.event, profiles)


def _is_of(recording: Recording, kind: kinds.Kind) -> Bools:
    return recording.origins["kind"] == kinds.KINDS.index(kind)


def _time_spent(recording: Recording, period: int) -> tuple[Int64s, Bools, Bools]:
    """Each sample's nanoseconds, whether they are CPU time, and whether they are wall time."""
    execution, wall_clock = _is_of(recording, kinds.EXECUTION), _is_of(recording, kinds.WALL_CLOCK)
    ticks = recording.counts * execution + recording.amounts * wall_clock
    if max(int(ticks.max(initial=0)), -int(ticks.min(initial=0))) * period > INT64_MAX:
        raise InputError("a stack's time is more than 64 bits hold")
    states, state_of = distinct(recording.origins["state"])
    names = [recording.strings[state] for state in states]
    sleeping = np.array([name == "STATE_SLEEPING" for name in names], np.bool_)[state_of]
    runnable = np.array([name == "STATE_RUNNABLE" for name in names], np.bool_)[state_of]
    by_wall = recording.event == "wall"
    on_cpu = execution & ~sleeping | wall_clock & runnable & by_wall
    # The JDK's CPU-time sampler runs beside its older one, and would count the same time again.
    cpu_time = _is_of(recording, kinds.CPU_TIME)
    time = ticks * period + recording.amounts * cpu_time
    return time, on_cpu if on_cpu.any() else cpu_time, wall_clock | execution & by_wall


def _stable_names(names: Strings) -> Strings:
    text = np.insert(names.data, names.offsets[1:], _END_OF_NAME).tobytes()
    for pattern in _VARYING:
        text = pattern.sub(rb"\1_", text)
    data = np.frombuffer(text, np.uint8)
    is_end = data == _END_OF_NAME
    return Strings(data[~is_end], offsets_of(np.diff(np.flatnonzero(is_end), prepend=-1) - 1))


def _context_tags(recording: Recording, labels: bytes, limits: Limits) -> TagColumns:
    try:
        contexts, text = _read_labels(inflate(labels, limits), limits)
    except InputError as error:
        raise type(error)(f"the labels part: {error}") from None
    pairs = np.stack([recording.origins["context"], recording.origins["span_name"]], axis=1)
    firsts, of_sample = distinct_runs(pairs.ravel(), 2 * np.arange(len(pairs) + 1))
    sets = []
    for context, span_name in pairs.view(np.int64)[firsts].tolist():
        found = dict(contexts.get(context, ()))
        if name := text.get(span_name):
            found["span_name"] = name
        sets.append(make_tags(found.items()))
    return tag_columns(sets, of_sample, ids_of(recording))


def _read_labels(
    data: bytes, limits: Limits
) -> tuple[dict[int, list[tuple[str, str]]], dict[int, str]]:
    """The agent's LabelsSnapshot: the labels of each context, and the strings, both by id."""
    key, value = 1, 2  # the fields of an entry in any protobuf map
    snapshot = Messages.of(data, limits)
    contexts, _ = snapshot.children(1)
    strings, _ = snapshot.children(2)
    words = valid_utf8(strings.text(value)).tolist()
    text = dict(zip(strings.integers(key).tolist(), words, strict=True))
    entries, offsets = contexts.child(value).children(1)
    limits.check("max_labels", int(np.diff(offsets).max(initial=0)), "labels on a sample")
    ids = zip(entries.integers(key).tolist(), entries.integers(value).tolist(), strict=True)
    pairs = [(text.get(name, ""), text.get(content, "")) for name, content in ids]
    sets = (pairs[start:end] for start, end in pairwise(offsets.tolist()))
    return dict(zip(contexts.integers(key).tolist(), sets, strict=True)), text
