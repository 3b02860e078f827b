"""OTLP exports for tests, written by OpenTelemetry's own protobuf classes."""

import base64
import json
import re

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

MS = 1_000_000


def value(item):
    if isinstance(item, list):
        return {"array_value": {"values": list(map(value, item))}}
    if isinstance(item, dict):
        return {"kvlist_value": {"values": pairs(item)}}
    kinds = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}
    return {} if item is None else {f"{kinds[type(item)]}_value": item}


def pairs(attributes):
    return [{"key": key, "value": value(item)} for key, item in attributes.items()]


def span(trace, span_id, start, duration=MS, name="GET /", parent=0, error=False, **fields):
    return {
        "trace_id": trace.to_bytes(16),
        "span_id": span_id.to_bytes(8),
        "parent_span_id": parent.to_bytes(8) if parent else b"",
        "name": name,
        "start_time_unix_nano": start,
        "end_time_unix_nano": start + duration,
        "status": {"code": 2, "message": "failed"} if error else None,
        **fields,
        "attributes": pairs(fields.get("attributes", {})),
    }


def log(trace, span_id, time, body="hello", **fields):
    ids = {"trace_id": trace.to_bytes(16), "span_id": span_id.to_bytes(8)} if trace else {}
    attributes = pairs(fields.get("attributes", {}))
    return {**ids, "time_unix_nano": time, "body": value(body), **fields, "attributes": attributes}


def export(records, service="shop", **resource):
    """A request of spans, or of log records."""
    owner = {"resource": {"attributes": pairs({"service.name": service, **resource})}}
    scope = {"scope": {"name": "tests", "version": "1"}}
    if "body" in records[0]:
        group = owner | {"scope_logs": [scope | {"log_records": records}]}
        return ExportLogsServiceRequest(resource_logs=[group])
    group = owner | {"scope_spans": [scope | {"spans": records}]}
    return ExportTraceServiceRequest(resource_spans=[group])


def signal_of(request):
    return "logs" if isinstance(request, ExportLogsServiceRequest) else "traces"


def as_json(request):
    """OTLP's JSON, which differs from protobuf's: ids are hexadecimal, and enums numbers."""

    def hexadecimal(found):
        return f'{found[1]}"{base64.b64decode(found[2]).hex()}"'

    text = MessageToJson(request, use_integers_for_enums=True)
    return re.sub(r'("(?:traceId|spanId|parentSpanId)": )"([^"]*)"', hexadecimal, text).encode()


EVERY_VALUE = {
    "text": 'a "quoted"\\\n\t\x00 línea 🔥',
    "yes": True,
    "no": False,
    "least": -(2**63),
    "most": 2**63 - 1,
    "zero": 0,
    "third": 1 / 3,
    "whole": 2.0,
    "huge": -1e300,
    "list": [1, "a", [], {}],
    "map": {"inner": {"": None}},
}
SPANS = export(
    [
        span(
            2**128 - 1,
            2**64 - 1,
            1000,
            500,
            kind=2,
            flags=0x101,
            trace_state="a=b",
            error=True,
            attributes=EVERY_VALUE,
            dropped_attributes_count=1,
            events=[{"time_unix_nano": 1200, "name": "retry", "attributes": pairs({"n": 2})}, {}],
            dropped_events_count=2,
            links=[{"trace_id": (7).to_bytes(16), "span_id": (8).to_bytes(8)}],
            dropped_links_count=3,
        ),
        span(1, 2, 1100, 7, "SELECT", parent=3),
    ],
    pod=7,
)
LOGS = export(
    [
        log(1, 2, 1001, {"a": [b"\x00\xff"]}, severity_number=13, attributes={"line": 4}),
        log(0, 0, 0, severity_text="NOTE", observed_time_unix_nano=1002, event_name="started"),
    ]
)


def details_of(traces):
    return list(map(json.loads, traces.details.tolist()))
