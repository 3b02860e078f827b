"""How Pyroscope names what arrives: the series of `/ingest`, profile types, and some frames."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from emberline.model.columns import INT64_MAX, Strings, offsets_of, ranges
from emberline.model.errors import InputError
from emberline.model.labels import CPU_TIME, ProfileType
from emberline.model.profile import Profile, SampleType

WALL = ProfileType.parse("wall:wall:nanoseconds:cpu:nanoseconds")
BYTES = ProfileType("memory", "samples", "bytes")

# Text says nothing of what it measures, so the end of the application's name does: shop.cpu.
_SUFFIXES = {
    **dict.fromkeys(("cpu", "itimer"), CPU_TIME),
    **dict.fromkeys(("wall", "seconds", "milliseconds", "microseconds", "nanoseconds"), WALL),
    **{
        suffix: ProfileType("memory", suffix, unit)
        for unit, suffixes in {
            "count": "inuse_objects alloc_objects alloc_in_new_tlab_objects "
            "alloc_outside_tlab_objects live",
            "bytes": "inuse_space alloc_space alloc_in_new_tlab_bytes alloc_outside_tlab_bytes",
        }.items()
        for suffix in suffixes.split()
    },
    "mutex_count": ProfileType("mutex", "contentions", "count"),
    "mutex_duration": ProfileType("mutex", "delay", "nanoseconds"),
    **dict.fromkeys(("block_count", "lock_count"), ProfileType("block", "contentions", "count")),
    **dict.fromkeys(
        ("block_duration", "lock_duration"), ProfileType("block", "delay", "nanoseconds")
    ),
    "goroutines": ProfileType("goroutine", "goroutines", "count"),
    "exceptions": ProfileType("exceptions", "samples", "count"),
    "bytes": BYTES,
}
_DISPLAY_NAMES = {
    "samples": "cpu",
    "goroutine": "goroutines",
    "contentions": "mutex_count",
    "delay": "mutex_duration",
}
# A profile's name, by what one of its sample types contains.
_NAMES = {
    "cpu": "process_cpu",
    "alloc_": "memory",
    "inuse_": "memory",
    "mutex_": "mutex",
    "block_": "block",
    "goroutines": "goroutines",
}


def parse_name(text: str) -> tuple[str, dict[str, str]]:
    """The application and labels of `shop.cpu{region=north,pod=a}`. Nothing in it is quoted."""
    application, brace, rest = (part.strip() for part in text.partition("{"))
    if not application:
        raise InputError("name: expected the application's name, as in shop{region=north}")
    if brace and not rest.endswith("}"):
        raise InputError(f'name: "{text}" must end with }}')
    labels: dict[str, str] = {}
    for pair in filter(str.strip, rest[:-1].split(",")):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InputError(f'name: expected label=value, found "{pair}"')
        if labels.setdefault(name, value) != value:
            raise InputError(f'name: the label "{name}" is given twice')
    return application, labels


def split_suffix(application: str) -> tuple[str, ProfileType | None]:
    """The service, and the type that its suffix stands for. An unknown suffix is no suffix."""
    service, _, suffix = application.rpartition(".")
    return (service, _SUFFIXES[suffix]) if service and suffix in _SUFFIXES else (application, None)


def guess_name(profile: Profile, display_names: Mapping[str, str] | None = None) -> str:
    """The first field of a pprof's type ids, when the client does not give it."""
    kinds = [kind.name for kind in profile.types]
    if "wall" in kinds:
        return "wall"
    shown = "unknown"
    for kind in kinds:
        shown = (_DISPLAY_NAMES if display_names is None else display_names).get(kind) or kind
        if shown in ("space", "objects"):
            return "memory"
        for part, name in _NAMES.items():
            if part in shown:
                return name
    return shown


def profile_types(name: str, profile: Profile) -> tuple[ProfileType, ...]:
    """The id of each of the profile's sample types."""
    period = profile.period_type
    fields = ((name, kind.name, kind.unit, period.name, period.unit) for kind in profile.types)
    return tuple(ProfileType(*(field.replace(":", "_") for field in row)) for row in fields)


def in_nanoseconds(profile: Profile, period: int) -> Profile:
    """A profile of counts of samples, each `period` long, as one of whole nanoseconds."""
    values, divisor = profile.values, 10 ** profile.types[0].scale
    if (
        max(int(values.max(initial=0)), -int(values.min(initial=0))) * period
        > INT64_MAX - divisor // 2
    ):
        raise InputError("a count times the sampling period needs more than 64 bits")
    nanoseconds = (values * period + divisor // 2) // divisor
    return replace(profile, types=(SampleType("time", "nanoseconds"),), values=nanoseconds)


def with_file_names(profile: Profile, only_relative: bool) -> Profile:
    """The profile with functions called "file function", as Pyroscope shows those of scripts."""
    strings, frames = profile.strings, profile.frames.copy()
    text = np.append(strings.data, np.uint8(ord(" ")))
    starts, lengths = strings.offsets[:-1], np.diff(strings.offsets)
    renamed = lengths[frames["file"]] > 0
    if only_relative:
        renamed &= text[starts[frames["file"]]] != ord("/")
    pairs = frames["file"][renamed].astype(np.int64) << 32 | frames["function"][renamed]
    pairs, pair_of_frame = np.unique(pairs, return_inverse=True)
    file, function = pairs >> 32, pairs & 0xFFFFFFFF
    space, one = np.full(len(pairs), len(text) - 1), np.ones(len(pairs), np.int64)
    piece_starts = np.column_stack([starts[file], space, starts[function]])
    piece_lengths = np.column_stack([lengths[file], one, lengths[function]])
    if piece_lengths.sum() > 64 * len(text) + (1 << 20):
        raise InputError("too many functions share very long names or files")
    names = text[ranges(piece_starts.ravel(), piece_lengths.ravel())]
    frames["function"][renamed] = len(strings) + pair_of_frame
    offsets = offsets_of(np.concatenate([lengths, piece_lengths.sum(axis=1)]))
    data = np.concatenate([strings.data[strings.offsets[0] : strings.offsets[-1]], names])
    return replace(profile, strings=Strings(data, offsets), frames=frames)
