"""`/ingest`: one profile in the body, and what it is in the query string."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import orjson
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.responses import Response

from emberline.formats.folded import read_folded
from emberline.formats.jfr_upload import read_jfr_upload
from emberline.formats.pprof import read_pprof
from emberline.formats.speedscope import read_speedscope_profiles
from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError, LimitError
from emberline.model.labels import CPU_TIME, SERVICE, Labels, ProfileType, make_labels
from emberline.model.profile import Profile, SampleType
from emberline.model.times import SECOND, calendar_time
from emberline.server.access import Scope
from emberline.server.call import Call, Route
from emberline.server.failures import HttpError
from emberline.server.intake import Intake
from emberline.server.parameters import Parameters
from emberline.server.pyroscope import naming
from emberline.store.upload import Upload

_MOST_PARTS = 16
_LARGEST_CONFIG = 1 << 16
_DEFAULT_RATE = 100
_RATE = re.compile("[0-9]{1,10}")
_SPAN_ID = re.compile("[0-9a-fA-F]{16}")

Parts = Mapping[str, bytes]


@dataclass(frozen=True, kw_only=True)
class _Heading:
    """What the query string and headers say of the body."""

    application: str
    labels: dict[str, str]
    format: str
    boundary: str | None  # if the body is multipart
    start: int
    duration: int
    rate: int  # samples a second
    spy: str
    span: int  # of every sample, or 0

    @classmethod
    def of(cls, call: Call) -> Self:
        given = Parameters(call)
        application, labels = naming.parse_name(given.text("name"))
        call.sender.service = labels.get(SERVICE, application)
        boundary = None
        if call.content_type == "multipart/form-data":
            boundary = parse_options_header(call.headers["content-type"])[1].get("boundary", "")
        name = given.text("format", "").lower()
        if name in ("trie", "tree") or call.content_type.endswith(("+trie", "+tree")):
            raise HttpError(415, "the formats trie and tree are not read; upgrade the client")
        start, end = given.time("from", "now"), given.time("until", "now")
        if not (0 <= start < INT64_MAX and end < INT64_MAX):
            raise InputError("from and until cannot be before 1970 or after 2261")
        rate = given.text("sampleRate", "")
        is_span = _SPAN_ID.fullmatch(labels.get("profile_id", ""))
        span = int(labels.pop("profile_id"), 16) if is_span else 0
        return cls(
            application=application,
            labels=labels,
            format=name if name in _READERS else "folded" if boundary is None else "pprof",
            boundary=boundary,
            start=start,
            duration=max(end - start, 0) if "until" in given else 0,
            rate=int(rate) if _RATE.fullmatch(rate) else _DEFAULT_RATE,
            span=span,
            spy=given.text("spyName", "unknown"),
        )

    def with_span(self, profile: Profile) -> Profile:
        if not self.span:
            return profile
        return replace(profile, span_id=np.full(len(profile), self.span, np.uint64))

    def series_labels(self, service: str, **more: str) -> Labels:
        labels = {name: value for name, value in self.labels.items() if name[:2] != "__"}
        if not labels.get(SERVICE):
            labels[SERVICE] = service
        elif self.format != "pprof":
            labels.setdefault("app_name", service)
        return make_labels({"pyroscope_spy": self.spy, **more, **labels}.items())


async def ingest(call: Call) -> Response:
    await call.write(partial(_decode, _Heading.of(call)))
    return Response()


def _decode(heading: _Heading, body: bytes, intake: Intake) -> None:
    main_part = "jfr" if heading.format == "jfr" else "profile"
    try:
        parts: Parts = {main_part: body}
        if heading.boundary is not None:
            parts = _read_parts(intake.inflate(body), heading.boundary)
        if main_part not in parts:
            raise InputError(f'the multipart body has no part called "{main_part}"')
        _READERS[heading.format](heading, parts, intake)
    except LimitError:
        raise
    except InputError as error:
        raise HttpError(422, f"not a valid {heading.format} profile: {error}") from None


def _read_parts(body: bytes, boundary: str) -> Parts:
    chunks: dict[str, list[bytes]] = {}
    try:
        with PushMultipartParser(boundary, max_segment_count=_MOST_PARTS) as parser:
            for event in parser.parse(body):
                if isinstance(event, MultipartSegment):
                    if event.name in chunks:
                        raise InputError(f'the multipart body has two parts called "{event.name}"')
                    current = chunks[event.name] = []
                elif event:
                    current.append(event)
    except MultipartError as error:
        raise InputError(f"the multipart body is malformed: {error}") from None
    return {name: b"".join(pieces) for name, pieces in chunks.items()}


def _add_pprof(heading: _Heading, parts: Parts, intake: Intake) -> None:
    if parts.get("prev_profile"):
        raise InputError("a cumulative profile (prev_profile) is not read; upgrade the client")
    raw = parts["profile"]
    profile = as_sent = read_pprof(intake.inflate(raw), intake.limits)
    if heading.spy in ("pyspy", "rbspy", "scripting"):
        profile = naming.with_file_names(profile, only_relative=heading.spy == "pyspy")
    profile = heading.with_span(profile)
    name = naming.guess_name(profile, _display_names(parts.get("sample_type_config")))
    types = naming.profile_types(name, profile)
    if heading.spy == "dotnetspy":
        types = tuple(t._replace(sample_type=t.sample_type.replace("-", "_")) for t in types)
    upload = Upload(
        labels=heading.series_labels(heading.application),
        types=types,
        profile=profile,
        time=calendar_time(profile.time) or heading.start,
        pprof=raw if profile is as_sent else None,
        body=raw,
    )
    intake.add(upload)


def _display_names(config: bytes | None) -> dict[str, str] | None:
    if not config:
        return None
    try:
        kinds = orjson.loads(config[:_LARGEST_CONFIG])
        return {kind: str(about.get("display-name") or "") for kind, about in kinds.items()}
    except (ValueError, AttributeError):
        raise InputError("sample_type_config must be a small JSON object of objects") from None


def _add_jfr(heading: _Heading, parts: Parts, intake: Intake) -> None:
    recording, contexts = (intake.inflate(parts.get(name, b"")) for name in ("jfr", "labels"))
    event, profiles = read_jfr_upload(recording, contexts, intake.limits, sample_rate=heading.rate)
    labels = heading.series_labels(heading.application, jfr_event=event)
    digest = hashlib.sha256(parts["jfr"]).digest()
    for name, profile in profiles:
        types, profile = naming.profile_types(name, profile), heading.with_span(profile)
        intake.add(
            Upload(labels=labels, types=types, profile=profile, time=heading.start, body=digest)
        )


def _add_text(heading: _Heading, parts: Parts, intake: Intake) -> None:
    text = intake.inflate(parts["profile"])
    profile = read_folded(text, intake.limits, counts=heading.format != "lines")
    service, kind = naming.split_suffix(heading.application)
    intake.add(_typed(heading, profile, kind or CPU_TIME, heading.series_labels(service)))


def _add_speedscope(heading: _Heading, parts: Parts, intake: Intake) -> None:
    profiles = read_speedscope_profiles(intake.inflate_json(parts["profile"]), intake.limits)
    service, named = naming.split_suffix(heading.application)
    by_unit = {"bytes": naming.BYTES, "nanoseconds": naming.WALL if profiles[1:] else CPU_TIME}
    for name, _, profile in profiles:
        unit = profile.types[0].unit
        kind = named or by_unit.get(unit, CPU_TIME)
        if unit not in ("count", kind.unit):
            raise InputError(f'"{name}" is in {unit}, but the name\'s suffix asks for {kind.unit}')
        labels = heading.series_labels(service, profile_name=name)
        intake.add(_typed(heading, profile, kind, labels))


def _typed(heading: _Heading, profile: Profile, kind: ProfileType, labels: Labels) -> Upload:
    """The upload of a profile that does not itself say what it measures, or when."""
    period = 0
    if kind in (CPU_TIME, naming.WALL) and profile.types[0].unit == "count":
        if heading.rate:
            period = max(SECOND // heading.rate, 1)
            profile = naming.in_nanoseconds(profile, period)
        else:
            kind = ProfileType(kind.name, "samples", "count")
    profile = replace(
        profile,
        types=(SampleType(kind.sample_type, kind.unit, profile.types[0].scale),),
        time=heading.start,
        duration=heading.duration,
        period=period,
        period_type=SampleType(kind.period_type, kind.period_unit),
    )
    return Upload(
        labels=labels, types=(kind,), profile=heading.with_span(profile), time=heading.start
    )


_READERS = {
    "pprof": _add_pprof,
    "jfr": _add_jfr,
    "folded": _add_text,
    "lines": _add_text,
    "speedscope": _add_speedscope,
}

ROUTES = [Route("POST", path, Scope.WRITE, ingest) for path in ("/ingest", "/pyroscope/ingest")]
