import json
import math
from contextlib import suppress

import pytest
from opentelemetry.trace import Link, SpanContext, SpanKind

from emberline_sdk._core.tracer import Tracer
from emberline_sdk._records import Scope
from tests.processes import get_json


def to(url):
    return {"OTEL_TRACES_EXPORTER": "datadog", "DD_TRACE_AGENT_URL": url}


def test_a_trace_arrives_as_one_chunk_led_by_its_root(tracing, export, agent):
    flush = export(tracing.queue, to(f"unix://{agent.socket}") | {"DD_ENV": "prod"})
    library = Tracer(tracing.recorder, Scope("library", "2.0"))
    other = tracing.tracer.start_span("other trace")
    with tracing.tracer.start_as_current_span("root", start_time=10**18) as root:
        library.start_span("child", start_time=10**18 + 5).end(10**18 + 12)
        other.end()
    assert flush() == 0

    traces = get_json(f"{agent.url}/test/session/traces")
    _, (first, second) = sorted(traces, key=len)
    high, low = divmod(root.context.trace_id, 2**64)
    assert (first["trace_id"], first["span_id"]) == (low, root.context.span_id)
    assert (first["meta"]["_dd.p.tid"], first["meta"]["_dd.p.dm"]) == (f"{high:016x}", "-0")
    assert (first["service"], first["meta"]["env"]) == ("shop", "prod")
    assert first["metrics"] == {"_sampling_priority_v1": 1}
    assert (second["trace_id"], second["parent_id"]) == (low, first["span_id"])
    assert (second["start"], second["duration"]) == (10**18 + 5, 7)
    assert second["meta"]["otel.scope.version"] == "2.0"


def test_attributes_become_tags_without_loss(tracing, export, agent):
    flush = export(tracing.queue, to(agent.url))
    meta = {
        "text": ("é" * 40_000, "é" * 40_000),
        "medium": ("m" * 40, "m" * 40),
        "surrogate": ("\ud800", "\ufffd"),
        "yes": (True, "true"),
        "id": (2**53 + 1, "9007199254740993"),
        "nan": (math.nan, "NaN"),
        "list": (["a", 1], '["a",1]'),
        "service.instance.id": ("the span's wins", "the span's wins"),
        "span.kind": ("ours wins", "internal"),
    }
    metrics = {"double": 0.1, "exact": -(2**53)} | {f"n{n}": n for n in range(20)}
    given = {key: value for key, (value, _) in meta.items()} | metrics
    tracing.end_spans(2, attributes=given | {"none": None})
    assert flush() == 0
    spans = agent.datadog_spans()
    assert len(spans) == 2
    for span in spans:
        assert {key: span["meta"][key] for key in meta} == {k: v for k, (_, v) in meta.items()}
        assert span["metrics"] == metrics | {"_sampling_priority_v1": 1}


def test_errors_events_and_links(tracing, export, agent):
    flush = export(tracing.queue, to(agent.url))
    link = Link(SpanContext(1, 2, is_remote=True), {"why": "retry"})
    with suppress(KeyError), tracing.tracer.start_as_current_span("span", links=[link]) as span:
        span.add_event("tried", {"load": math.inf}, timestamp=5)
        raise KeyError(7)
    assert flush() == 0
    [span] = agent.datadog_spans()
    meta = span["meta"]
    assert (span["error"], meta["error.msg"], meta["error.type"]) == (1, "KeyError: 7", "KeyError")
    assert "raise KeyError(7)" in meta["error.stack"]
    tried = {"time_unix_nano": 5, "name": "tried", "attributes": {"load": "Infinity"}}
    assert json.loads(meta["events"])[0] == tried
    linked = {"trace_id": f"{1:032x}", "span_id": f"{2:016x}", "attributes": {"why": "retry"}}
    assert json.loads(meta["_dd.span_links"]) == [linked]


NAMES = [
    ("SERVER", "http.request.method=GET http.route=/a", "http.server.request", "GET /a", "web"),
    ("SERVER", "http.request.method=GET http.route=/b", "http.server.request", "GET /b", "web"),
    ("CLIENT", "http.method=PUT http.route=/a", "http.client.request", "PUT", "http"),
    ("CLIENT", "db.system=postgresql db.statement=COMMIT", "postgresql.query", "COMMIT", "sql"),
    ("CLIENT", "db.system.name=redis", "redis.query", "span", "redis"),
    ("PRODUCER", "messaging.system=sqs messaging.operation=send", "sqs.send", "send", "custom"),
    (
        "CLIENT",
        "rpc.system=aws-api rpc.service=S3 rpc.method=Get",
        "aws.S3.request",
        "Get S3",
        "http",
    ),
    ("SERVER", "rpc.system=grpc", "grpc.server.request", "span", "web"),
    ("SERVER", "network.protocol.name=amqp", "amqp.server.request", "span", "web"),
    ("CLIENT", "", "client.request", "span", "http"),
    ("INTERNAL", "", "internal", "span", "custom"),
    ("SERVER", "operation.name=a resource.name=b span.type=c http.method=GET", "a", "b", "c"),
]


def test_name_resource_and_type_follow_the_agents_rules(tracing, export, agent):
    flush = export(tracing.queue, to(agent.url))
    for row, (kind, given, *_) in enumerate(NAMES):
        attributes = dict(pair.split("=") for pair in given.split())
        tracing.end_spans(1, kind=SpanKind[kind], attributes=attributes | {"row": row})
    assert flush() == 0
    spans = sorted(agent.datadog_spans(), key=lambda span: span["metrics"]["row"])
    assert [(s["name"], s["resource"], s["type"]) for s in spans] == [row[2:] for row in NAMES]


@pytest.mark.parametrize(
    ("statuses", "requests", "lost"), [([429, 500], 3, 0), ([400], 1, 1), ([503] * 9, 6, 1)]
)
def test_retries(tracing, export, receiver, monkeypatch, statuses, requests, lost):
    monkeypatch.setattr("emberline_sdk._export.worker._FIRST_BACKOFF", 0.001)
    receiver.replies = [(status, b"") for status in statuses]
    flush = export(tracing.queue, to(receiver.url))
    tracing.end_spans(1)
    assert (flush(), len(receiver.requests)) == (lost, requests)
