"""`push.v1.PusherService/Push`: pprof profiles with their labels."""

from functools import partial
from typing import Any

from starlette.responses import Response

from emberline.formats.pprof import read_pprof
from emberline.model.errors import InputError
from emberline.model.labels import SERVICE, Labels, make_labels
from emberline.server.access import Scope
from emberline.server.call import Call, Route
from emberline.server.intake import Intake
from emberline.server.pyroscope.connect import JSON, codec_of, parse
from emberline.server.pyroscope.encode import count_push_fields
from emberline.server.pyroscope.naming import guess_name, profile_types
from emberline.store.upload import Upload

# About what the parser allocates for one series, label or sample, however few bytes it has.
_BYTES_A_FIELD = 128
_DELTA_PREFIX = "godeltaprof_"


async def push(call: Call) -> Response:
    codec = codec_of(call)
    await call.write(partial(_decode, codec))
    return Response(b"{}" if codec == JSON else b"", media_type=codec)


def _decode(codec: str, body: bytes, intake: Intake) -> None:
    data = intake.inflate_json(body) if codec == JSON else _inflate_proto(body, intake)
    request = parse("PushRequest", data, codec)
    if not request.series:
        raise InputError("the request has no series")
    for position, series in enumerate(request.series):
        try:
            _add_series(series, intake)
        except InputError as error:
            raise type(error)(f"series {position}: {error}") from None


def _inflate_proto(body: bytes, intake: Intake) -> bytes:
    data = intake.inflate(body)
    try:
        fields = count_push_fields(data)
    except InputError as error:
        raise InputError(f"the body is not a valid request: {error}") from None
    intake.count_decoded(_BYTES_A_FIELD * fields)
    return data


def _add_series(series: Any, intake: Intake) -> None:
    # Three of those given may be dropped; the store counts the rest exactly.
    intake.limits.check("max_labels", len(series.labels) - 3, "labels in a series")
    name, labels = _split(make_labels((pair.name, pair.value) for pair in series.labels))
    intake.sender.service = dict(labels)[SERVICE]
    for sample in series.samples:
        raw = sample.raw_profile
        profile = read_pprof(intake.inflate(raw), intake.limits)
        upload = Upload(
            labels=labels,
            types=profile_types(name or guess_name(profile), profile),
            profile=profile,
            time=profile.time or intake.now,
            pprof=raw,
            sample_id=sample.ID,
            body=raw,
        )
        intake.add(upload)


def _split(given: Labels) -> tuple[str, Labels]:
    """The name of the profile types, and the labels that are stored."""
    labels = dict(given)
    name = labels.pop("__name__", "")
    labels.pop("__delta__", None)  # values are stored as sent: clients send deltas
    labels.pop("__session_id__", None)  # a new series at each start of a process
    labels.setdefault(SERVICE, "unknown_service")
    if name.startswith(_DELTA_PREFIX):
        labels["__name_replaced__"] = name
    return name.removeprefix(_DELTA_PREFIX), make_labels(labels.items())


ROUTES = [Route("POST", "/push.v1.PusherService/Push", Scope.WRITE, push)]
