"""Reads speedscope's own format: https://www.speedscope.app/file-format-schema.json"""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emberline.formats.amounts import NANOSECONDS_IN, decimal_scale, multiplied, sums
from emberline.formats.call_tree import stacks_of_nodes
from emberline.formats.frame_table import FrameTable
from emberline.formats.json_input import (
    JsonObject,
    expect,
    integers,
    json_object,
    line_number,
    list_of,
    mismatch,
    numbers,
)
from emberline.formats.shared_stacks import (
    PROFILE_BYTES,
    check_samples,
    split_by_profile,
    values_by_type,
)
from emberline.formats.tags import distinct_tags, make_tags
from emberline.formats.units import spelled_out, uniquely_named
from emberline.model.columns import Int64s, offsets_of
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile, SampleType, Stacks


class NamedProfile(NamedTuple):
    name: str
    unit: str  # as the file has it, such as `seconds` or `none`
    profile: Profile


class _Part(NamedTuple):
    """One of a file's profiles. Each sample has a stack of its own."""

    name: str
    unit: str
    type: SampleType
    stacks: Stacks
    values: Int64s


def read_speedscope(data: bytes | JsonObject, limits: Limits = FILE_LIMITS) -> Profile:
    """All the profiles of a file as one, in which their names are the tag `profile_name`.

    The type is `weight`: in nanoseconds for any time, and a count if it has no unit. If the
    profiles differ in that, there are further types, such as `weight_bytes`.
    """
    return _read(json_object(data, limits), limits)[0]


def read_speedscope_profiles(data: bytes, limits: Limits = FILE_LIMITS) -> list[NamedProfile]:
    """Each profile of a file, plain or gzipped, with its name and no tags.

    Each has the one type `weight`, as in `read_speedscope`. Times are already nanoseconds, and
    need no sample rate. Other weights have a `scale` if any of the file's has a fraction.
    """
    whole, parts = _read(json_object(data, limits), limits)
    offsets = offsets_of(np.array([len(part.values) for part in parts], np.int64))
    untagged = replace(whole, tag_set=None, tag_sets=((),))
    units = [kind.unit for kind in whole.types]
    named = []
    for part, profile in zip(parts, split_by_profile(untagged, offsets, limits), strict=True):
        index = units.index(part.type.unit)
        types = (whole.types[index]._replace(name="weight"),)
        profile = replace(profile, types=types, values=profile.values[index : index + 1])
        named.append(NamedProfile(part.name, part.unit, profile))
    return named


def _read(document: JsonObject, limits: Limits) -> tuple[Profile, list[_Part]]:
    table = FrameTable()
    shared = expect(document.get("shared"), dict, "shared")
    frames = np.array(
        [
            table.add(
                expect(frame.get("name"), str, f"shared.frames[{index}].name"),
                file=expect(frame.get("file") or "", str, f"shared.frames[{index}].file"),
                line=line_number(frame.get("line")),
            )
            for index, frame in enumerate(list_of(shared.get("frames"), dict, "shared.frames"))
        ],
        np.int32,
    )
    parts, calls = [], 0
    profiles = list_of(document.get("profiles"), dict, "profiles")
    limits.check("max_inflated_bytes", PROFILE_BYTES * len(profiles), "bytes of profiles")
    for index, profile in enumerate(profiles):
        parts.append(_read_part(profile, f"profiles[{index}]", len(frames), limits))
        calls += len(parts[-1].stacks.frames)
        limits.check("max_inflated_bytes", 4 * calls, "bytes of stacks")

    scales: dict[str, int] = {} if parts else {"count": 0}
    for part in parts:
        scales[part.type.unit] = max(scales.get(part.type.unit, 0), part.type.scale)
    position = {unit: index for index, unit in enumerate(scales)}
    sizes = np.array([len(part.values) for part in parts], np.int64)
    part_of = np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
    type_of = np.array([position[part.type.unit] for part in parts], np.int64)[part_of]
    values = _joined(
        [multiplied(p.values, 10 ** (scales[p.type.unit] - p.type.scale)) for p in parts]
    )
    stacks = Stacks(
        frames[_joined([part.stacks.frames for part in parts])],
        offsets_of(_joined([np.diff(part.stacks.offsets) for part in parts])),
    )
    stack = np.arange(len(values), dtype=np.int32)
    check_samples(stacks, stack, limits)
    tag_sets, tag_set = distinct_tags(
        (make_tags([("profile_name", p.name)]) for p in parts), part_of
    )
    whole = Profile(
        types=uniquely_named(SampleType("weight", *pair) for pair in scales.items()),
        strings=table.strings(),
        frames=table.frames(),
        stacks=stacks,
        stack=stack,
        values=values_by_type(type_of, values, len(scales), limits),
        tag_set=tag_set,
        tag_sets=tag_sets,
    )
    return whole, parts


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(arrays) if arrays else np.empty(0, np.int64)


def _read_part(profile: JsonObject, where: str, frame_count: int, limits: Limits) -> _Part:
    name = expect(profile.get("name") or "", str, where + ".name").encode(errors="replace").decode()
    unit = expect(profile.get("unit") or "none", str, where + ".unit")
    if profile.get("type") == "sampled":
        samples = list_of(profile.get("samples"), list, where + ".samples")
        calls = _frames(list(chain.from_iterable(samples)), frame_count, where + ".samples")
        depths = np.fromiter(map(len, samples), np.int64, len(samples))
        stacks = Stacks(calls.astype(np.int32), offsets_of(depths))
        kind, values = _exact(numbers(profile.get("weights"), where + ".weights"), unit)
        if len(values) != len(samples):
            raise InputError(f"{where}: {len(samples):,} samples but {len(values):,} weights")
    elif profile.get("type") == "evented":
        events = list_of(profile.get("events"), dict, where + ".events")
        kind, times = _exact(numbers([e.get("at") for e in events], where + ".events: at"), unit)
        stacks, values = _replay(events, times, frame_count, where + ".events", limits)
    else:
        raise mismatch(profile.get("type"), '"sampled" or "evented"', where + ".type")
    return _Part(name, unit, kind, stacks, values)


def _frames(indices: list[Any], frame_count: int, where: str) -> Int64s:
    frames = integers(indices, where + ": frames")
    if len(outside := frames[(frames < 0) | (frames >= frame_count)]):
        raise InputError(f"{where}: no frame {outside[0]}; shared.frames has {frame_count:,}")
    return frames


def _exact(amounts: NDArray[Any], written: str) -> tuple[SampleType, Int64s]:
    unit = "count" if written == "none" else spelled_out(written.encode(errors="replace").decode())
    if unit in NANOSECONDS_IN:
        return SampleType("weight", "nanoseconds"), multiplied(amounts, NANOSECONDS_IN[unit])
    scale = decimal_scale(amounts)
    return SampleType("weight", unit, scale), multiplied(amounts, 10**scale)


def _replay(
    events: list[JsonObject], times: Int64s, frame_count: int, where: str, limits: Limits
) -> tuple[Stacks, Int64s]:
    """Give the time between two events to the frames that are open; if none is, it is idle."""
    frames = _frames([event.get("frame") for event in events], frame_count, where)
    spans = np.diff(times)
    if len(wrong := np.flatnonzero((times[1:] < times[:-1]) | (spans < 0))):
        raise InputError(f"{where}[{wrong[0] + 1}]: its time is before that of the one before")
    nodes: dict[tuple[int, int], int] = {}  # by parent and frame
    path = [(-1, -1)]  # each open node and its frame
    innermost = []
    for index, (event, frame) in enumerate(zip(events, frames.tolist(), strict=True)):
        if event.get("type") == "O":
            path.append((nodes.setdefault((path[-1][0], frame), len(nodes)), frame))
        elif event.get("type") != "C":
            raise mismatch(event.get("type"), '"O" or "C"', f"{where}[{index}].type")
        elif path.pop()[1] != frame:
            raise InputError(f"{where}[{index}]: frame {frame} is not the innermost one open")
        innermost.append(path[-1][0])
    if len(path) > 1:
        raise InputError(f"{where}: frame {path[-1][1]} is never closed")
    node_of = np.array(innermost[:-1], np.int64)
    totals = sums(spans[node_of >= 0], node_of[node_of >= 0], len(nodes))
    parents, frame_of = np.array(list(nodes), np.int64).reshape(-1, 2).T.copy()
    wanted = np.flatnonzero(totals)
    return stacks_of_nodes(parents, frame_of, wanted, limits), totals[wanted]
