"""A pushed profile: what a caller hands over, its checks, and its rows."""

import hashlib
import os
import uuid
from dataclasses import dataclass

import numpy as np
import orjson

from emberline.formats.pprof_writer import write_pprof
from emberline.model.columns import INT64_MAX, Int32s, Int64s, exact_sum
from emberline.model.errors import InputError, LimitError
from emberline.model.labels import SERVICE, Labels, ProfileType, Series
from emberline.model.limits import Limits
from emberline.model.profile import Profile
from emberline.model.times import SECOND


@dataclass(frozen=True, kw_only=True)
class Upload:
    labels: Labels  # with `service_name`, without `__name__`
    types: tuple[ProfileType, ...]  # one for each of `profile.types`
    profile: Profile
    time: int  # Unix nanoseconds
    # The bytes, gzipped or not, that `read_pprof` turns into just this profile, if there are any.
    pprof: bytes | None = None
    # A retry is known by the client's id for the profile or else, only if the profile itself
    # carries a time finer than a second, by a digest of the body that it came in.
    sample_id: str = ""
    body: bytes | None = None


@dataclass(frozen=True, eq=False)
class Entry:
    """An upload, split into one row for each series that it adds to."""

    labels: Labels
    types: tuple[ProfileType, ...]
    time: int
    id: bytes
    retry_key: bytes | None
    pprof: bytes

    profile: Profile  # without samples that are negative, or zero throughout
    negative_samples: int
    series: list[Series]  # by row
    totals: Int64s  # by row
    # For each value that is not zero: its row, its sample in the profile, and itself.
    row: Int32s
    sample: Int64s
    value: Int64s

    @property
    def service(self) -> str:
        return dict(self.labels)[SERVICE]


def prepare(tenant: str, upload: Upload, limits: Limits) -> Entry:
    """Check an upload, and do all the work on it that needs no lock."""
    if SERVICE not in dict(upload.labels):
        raise InputError(f"the label {SERVICE} is missing")
    if not 0 <= upload.time < INT64_MAX:
        raise InputError(f"the profile's time, {upload.time} ns, is not between 1970 and 2262")
    if len(set(upload.types)) != len(upload.profile.types):
        raise InputError("each of a profile's sample types needs a profile type of its own")
    for profile_type in upload.types:
        if any(":" in part for part in profile_type):
            raise InputError(f'no part of a profile type may hold ":", as in "{profile_type}"')
    if any(sample_type.scale for sample_type in upload.profile.types):
        raise InputError("the store keeps whole numbers; this profile's values are fractions")
    limits.check("max_samples", len(upload.profile), "samples in a profile")
    try:
        profile_id = uuid.UUID(upload.sample_id).bytes
    except ValueError:
        profile_id = os.urandom(16)
    pprof = write_pprof(upload.profile) if upload.pprof is None else upload.pprof
    retry_key = _retry_key(tenant, upload)
    entry = make_entry(
        upload.labels, upload.types, upload.time, profile_id, retry_key, pprof, upload.profile
    )
    most_tags = max((len(series.tags) for series in entry.series), default=0)
    limits.check("max_labels", len(upload.labels) + most_tags, "labels in a series")
    return entry


def _retry_key(tenant: str, upload: Upload) -> bytes | None:
    if upload.sample_id:
        identity = upload.sample_id.encode()
    elif upload.body is not None and upload.profile.time % SECOND:
        identity = upload.body
    else:
        return None
    types = [str(profile_type) for profile_type in upload.types]
    digest = hashlib.sha256(orjson.dumps([tenant, upload.labels, types]))
    digest.update(identity)
    return digest.digest()[:16]


def make_entry(
    labels: Labels,
    types: tuple[ProfileType, ...],
    time: int,
    profile_id: bytes,
    retry_key: bytes | None,
    pprof: bytes,
    profile: Profile,
) -> Entry:
    lowest, highest = profile.values.min(0, initial=0), profile.values.max(0, initial=0)
    keep = (lowest == 0) & (highest > 0)
    if not keep.all():
        profile = profile.where(keep)
    if int(highest.max(initial=0)) * len(profile) > INT64_MAX:
        for profile_type, values in zip(types, profile.values, strict=True):
            if exact_sum(values) > INT64_MAX:
                raise LimitError(f"the values of {profile_type} add up to more than 64 bits hold")

    places = np.flatnonzero(profile.values != 0)
    value = profile.values.take(places)
    type_of, sample = np.divmod(places, max(len(profile), 1))
    tag_sets, tag_of = _tags_beside(labels, profile)
    pairs = type_of if tag_of is None else type_of * len(tag_sets) + tag_of.take(sample)
    present = np.bincount(pairs, minlength=len(types) * len(tag_sets)) > 0
    by_type = present.reshape(len(types), len(tag_sets))
    by_type[:, 0] |= ~by_type.any(1)  # a type with no samples has a row too: averages count it
    row = (np.cumsum(present, dtype=np.int32) - np.int32(1)).take(pairs)
    series = [
        Series(types[pair // len(tag_sets)], labels, tag_sets[pair % len(tag_sets)])
        for pair in np.flatnonzero(present).tolist()
    ]
    totals = np.zeros(len(series), np.int64)
    np.add.at(totals, row, value)
    return Entry(
        labels=labels,
        types=types,
        time=time,
        id=profile_id,
        retry_key=retry_key,
        pprof=pprof,
        profile=profile,
        negative_samples=int(np.count_nonzero(lowest)),
        series=series,
        totals=totals,
        row=row,
        sample=sample,
        value=value,
    )


def _tags_beside(labels: Labels, profile: Profile) -> tuple[list[Labels], Int32s | None]:
    """The distinct tag sets once pushed labels have won over tags, and each sample's."""
    if profile.tag_set is None:
        return [()], None
    taken = dict(labels)
    distinct: dict[Labels, int] = {(): 0}
    renumbered = [
        distinct.setdefault(tuple(tag for tag in tags if tag[0] not in taken), len(distinct))
        for tags in profile.tag_sets
    ]
    return list(distinct), np.array(renumbered, np.int32).take(profile.tag_set)
