"""Reads OTLP profiles, versions 1.8 to 1.10, as protobuf or JSON.

https://github.com/open-telemetry/opentelemetry-proto/tree/main/opentelemetry/proto/profiles
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emberline.formats.gzip import inflate
from emberline.formats.json_input import JsonObject, json_object
from emberline.formats.messages import Lists, Messages
from emberline.formats.otlp_dictionary import Dictionary, checked
from emberline.formats.otlp_json import as_protobuf
from emberline.formats.otlp_samples import CURRENT, EARLIER, read_samples
from emberline.formats.shared_stacks import (
    PROFILE_BYTES,
    check_samples,
    distinct_runs,
    runs,
    split_by_profile,
    values_by_type,
)
from emberline.formats.tags import distinct_tags, make_tags, tag_columns
from emberline.formats.units import spelled_out, uniquely_named
from emberline.model.columns import INT64_MAX, Bools, Int32s, Int64s, offsets_of
from emberline.model.errors import InputError
from emberline.model.labels import Labels
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import NumberSets, Profile, SampleType

_ON_CPU = ("samples", "cpu")


class OtlpProfile(NamedTuple):
    attributes: Labels  # of its resource and its scope, as text; the scope's win
    profile: Profile


class _Header(NamedTuple):
    attributes: Labels
    type: SampleType
    period_type: SampleType
    period: int
    time: int
    duration: int


def read_otlp_profiles(
    data: bytes, limits: Limits = FILE_LIMITS, *, is_json: bool = False
) -> list[OtlpProfile]:
    """Each profile of an export request, plain or gzipped, even if it has no samples.

    A profile has one type, as sent and not scaled by its period, and its own time, duration and
    period. A sample's attributes are tags, `service.name` included, but an integer with a unit
    is a number. Its link gives its span and trace ids. The limits are for the whole request.
    """
    samples, headers, offsets = _read(json_object(data, limits) if is_json else data, limits)
    return [
        OtlpProfile(
            header.attributes,
            replace(
                profile,
                types=(header.type,),
                period_type=header.period_type,
                period=header.period,
                time=header.time,
                duration=header.duration,
            ),
        )
        for header, profile in zip(headers, split_by_profile(samples, offsets, limits), strict=True)
    ]


def read_otlp(data: bytes | JsonObject, limits: Limits = FILE_LIMITS) -> Profile:
    """All the profiles of a request, as protobuf or parsed JSON, as one with each of their types.

    The attributes of resources and scopes are tags, like those of samples.
    """
    samples, headers, offsets = _read(data, limits)
    header_of = np.repeat(np.arange(len(headers)), np.diff(offsets))
    types: dict[SampleType, int] = {}
    type_of = np.array([types.setdefault(h.type, len(types)) for h in headers], np.int64)[header_of]

    own_tags = 0 if samples.tag_set is None else samples.tag_set
    pairs, pair_of = np.unique(header_of << 32 | own_tags, return_inverse=True)
    sets = (
        make_tags(dict(headers[pair >> 32].attributes + samples.tag_sets[pair % 2**32]).items())
        for pair in pairs.tolist()
    )
    tag_sets, tag_set = distinct_tags(sets, pair_of.astype(np.int32))
    start = min((header.time for header in headers if header.time), default=0)
    end = max(((header.time or start) + header.duration for header in headers), default=0)
    periods = {(header.period, header.period_type) for header in headers}
    period, period_type = periods.pop() if len(periods) == 1 else (0, SampleType("", ""))
    return replace(
        samples,
        types=uniquely_named(types),
        default_type=next((index for kind, index in types.items() if kind.name in _ON_CPU), 0),
        values=values_by_type(type_of, samples.values[0], len(types), limits),
        tag_set=tag_set,
        tag_sets=tag_sets,
        time=start,
        duration=min(end - start, INT64_MAX),
        period=period,
        period_type=period_type,
    )


def _read(data: bytes | JsonObject, limits: Limits) -> tuple[Profile, list[_Header], Int64s]:
    """The samples of all the profiles, each profile's header, and the offsets of its samples."""
    is_json = isinstance(data, dict)
    request = Messages.of(
        as_protobuf(data) if isinstance(data, dict) else inflate(data, limits), limits
    )
    resources, _ = request.children(1)
    scopes, scope_offsets = resources.children(2)
    profiles, profile_offsets = scopes.children(2)
    if profiles.occurrences(3, delimited_only=True).any():  # what were `location_indices`
        raise InputError("this is OTLP 1.7 or earlier; versions 1.8 to 1.10 are supported")
    if request.occurrences(2)[0] > 1:
        raise InputError("there are several dictionaries: requests cannot be joined end to end")
    if len(profiles) and not request.has(2)[0]:
        raise InputError("the request has no dictionary; is it cut short, or OTLP before 1.8?")
    limits.check("max_inflated_bytes", PROFILE_BYTES * len(scopes), "bytes of scopes")
    limits.check("max_inflated_bytes", PROFILE_BYTES * len(profiles), "bytes of profiles")
    dictionary = Dictionary(request.child(2), limits)

    messages, sample_offsets = profiles.children(2)
    stack = checked(messages.integers(1), len(dictionary.stacks), "stack").astype(np.int32)
    check_samples(dictionary.stacks, stack, limits)
    samples = read_samples(messages, dictionary, (CURRENT,) if is_json else (CURRENT, EARLIER))
    most = int(np.diff(samples.attributes.offsets).max(initial=0))
    limits.check("max_labels", most, "labels on a sample")
    tag_lists, tag_set = _distinct_lists(samples.attributes, ~dictionary.is_number)
    tags = (
        make_tags(dictionary.attributes[index] for index in tag_lists.items[start:end].tolist())
        for start, end in pairwise(tag_lists.offsets.tolist())
    )
    number_lists, number_set = _distinct_lists(samples.attributes, dictionary.is_number)
    every_sample = Profile(
        types=(SampleType("", ""),),
        strings=dictionary.strings,
        frames=dictionary.frames,
        stacks=dictionary.stacks,
        stack=stack,
        values=samples.values[np.newaxis],
        number_set=number_set if number_set.any() else None,
        number_sets=NumberSets(dictionary.numbers[number_lists.items], number_lists.offsets),
        **tag_columns(tags, tag_set, dictionary.links[samples.link]),
    )

    of_resources = dictionary.key_values(resources.child(1), 1)
    resource_of = np.repeat(np.arange(len(resources)), np.diff(scope_offsets)).tolist()
    of_scopes = [
        make_tags(dict(of_resources[resource] + own).items())
        for resource, own in zip(
            resource_of, dictionary.key_values(scopes.child(1), 3), strict=True
        )
    ]
    scope_of = np.repeat(np.arange(len(scopes)), np.diff(profile_offsets)).tolist()
    columns = zip(
        [of_scopes[scope] for scope in scope_of],
        _types(profiles.child(1), dictionary),
        _types(profiles.child(5), dictionary),
        profiles.integers(6).tolist(),
        profiles.integers(3).tolist(),
        profiles.integers(4).tolist(),
        strict=True,
    )
    headers = [_Header._make(row) for row in columns]
    if any(header.time < 0 or header.duration < 0 for header in headers):
        raise InputError("a profile's time or duration is more than 63 bits hold")
    return every_sample, headers, sample_offsets


def _types(value_types: Messages, dictionary: Dictionary) -> list[SampleType]:
    names, units = dictionary.words(value_types, 1), dictionary.words(value_types, 2)
    return [SampleType(name, spelled_out(unit)) for name, unit in zip(names, units, strict=True)]


def _distinct_lists(lists: Lists, wanted: Bools) -> tuple[Lists, Int32s]:
    """The distinct lists of wanted items, the empty one first, and each list's place among them."""
    keep = wanted[lists.items]
    items, offsets = lists.items[keep], np.append(0, offsets_of(keep)[lists.offsets])
    first, position = distinct_runs(items, offsets)
    return Lists(*runs(items, offsets, first)), position[1:]
