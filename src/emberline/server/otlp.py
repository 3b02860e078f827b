"""OTLP's spans, logs and profiles: https://opentelemetry.io/docs/specs/otlp/

Profiles are named as Pyroscope names them.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from starlette.responses import Response

from emberline.formats.otlp import read_otlp_profiles
from emberline.formats.otlp_traces import Signal, read_export
from emberline.formats.shared_stacks import only_what_is_used
from emberline.model.labels import SERVICE, make_labels
from emberline.model.profile import Profile, SampleType
from emberline.model.traces import resource_labels
from emberline.server.access import Scope
from emberline.server.call import Call, Route
from emberline.server.failures import HttpError
from emberline.server.intake import Intake
from emberline.server.pyroscope.encode import field
from emberline.server.pyroscope.naming import guess_name, in_nanoseconds, profile_types
from emberline.store.exports import Export
from emberline.store.upload import Upload

PROTOBUF_TYPES = ("application/x-protobuf", "application/protobuf")
_JSON = "application/json"
_SERVICE = "service.name"
_CPU = SampleType("cpu", "nanoseconds")


async def export(decode: Callable[..., None], call: Call) -> Response:
    is_json = call.content_type == _JSON
    if not is_json and call.content_type not in PROTOBUF_TYPES:
        expected = f"{PROTOBUF_TYPES[0]} or {_JSON}"
        raise HttpError(415, f'expected the Content-Type {expected}, not "{call.content_type}"')
    await call.write(partial(decode, is_json=is_json))
    return Response(b"{}" if is_json else b"", media_type=call.content_type)


def status_message(error: HttpError) -> bytes:
    """The google.rpc.Status that an exporter of protobuf expects with an error."""
    return field(2, str(error).encode())


def decode_export(signal: Signal, body: bytes, intake: Intake, is_json: bool = False) -> None:
    data = intake.inflate_json(body) if is_json else intake.inflate(body)
    traces, protobuf = read_export(data, signal, intake.limits, is_json=is_json)
    if len(traces):
        intake.sender.service = resource_labels(traces.texts[traces.rows["resource"][0]])[SERVICE]
    intake.add_export(Export(signal, traces, protobuf, intake.now))


def decode_profiles(body: bytes, intake: Intake, is_json: bool = False) -> None:
    digest = hashlib.sha256(body).digest()
    data = intake.inflate_json(body) if is_json else intake.inflate(body)
    read = read_otlp_profiles(data, intake.limits, is_json=is_json)
    for position, (attributes, as_sent) in enumerate(read):
        labels = dict(attributes)
        name, whole = _named(as_sent)
        program = labels.get("process.executable.name")
        unknown = f"unknown_service:{program}" if program else "unknown_service"
        for service, profile in _by_service(whole, labels.pop(_SERVICE, unknown)):
            intake.sender.service = service
            upload = Upload(
                labels=make_labels({**labels, SERVICE: service, "__otel__": "true"}.items()),
                types=profile_types(name, profile),
                profile=profile,
                time=profile.time or intake.now,
                body=digest + b"%d" % position,
            )
            intake.add(upload)


def _named(profile: Profile) -> tuple[str, Profile]:
    (kind,), period_type = profile.types, profile.period_type
    if kind == SampleType("samples", "count") and period_type == _CPU and profile.period > 0:
        return "process_cpu", replace(in_nanoseconds(profile, profile.period), types=(_CPU,))
    if kind.name == "off_cpu" and not period_type.name:
        return kind.name, profile
    return period_type.name or guess_name(profile), profile


def _by_service(profile: Profile, default: str) -> Iterator[tuple[str, Profile]]:
    """A profiler of a whole machine names the service on each sample."""
    services: dict[str, int] = {}
    service_of = [
        services.setdefault(dict(tags).get(_SERVICE, default), len(services))
        for tags in profile.tag_sets
    ]
    if len(services) == 1 or profile.tag_set is None:
        yield default, profile
        return
    of_sample = np.array(service_of)[profile.tag_set]
    names = list(services)
    for number in np.unique(of_sample).tolist():
        yield names[number], only_what_is_used(profile.where(of_sample == number))


_COLLECTOR = "opentelemetry.proto.collector"
# Each signal's path over HTTP, its service over gRPC, and its decoder.
SIGNALS: list[tuple[str, str, Callable[..., None]]] = [
    ("/v1/traces", f"{_COLLECTOR}.trace.v1.TraceService", partial(decode_export, "traces")),
    ("/v1/logs", f"{_COLLECTOR}.logs.v1.LogsService", partial(decode_export, "logs")),
    (
        "/v1development/profiles",
        f"{_COLLECTOR}.profiles.v1development.ProfilesService",
        decode_profiles,
    ),
]
ROUTES = [Route("POST", path, Scope.WRITE, partial(export, decode)) for path, _, decode in SIGNALS]
