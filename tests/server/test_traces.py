"""Spans and logs over HTTP and gRPC, from OpenTelemetry's SDK and by hand; and the questions."""

import gzip
import logging

import grpc
import numpy as np
import pytest
from opentelemetry.exporter.otlp.proto.grpc import _log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import _log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_spans
from opentelemetry.sdk._logs import LoggerProvider, LoggingHandler
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from emberline.formats.pprof import read_pprof
from emberline.model.times import SECOND
from tests.profiles import stacks_of
from tests.server.harness import (
    ALL_TIME,
    ANY_PORT,
    CPU,
    T0,
    export_by_grpc,
    pprof,
    refusal,
    series,
    serving,
)
from tests.server.openapi import Description
from tests.traces import EVERY_VALUE, LOGS, MS, SPANS, as_json, export, log, span

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}
START = T0 * SECOND
SLOW = {"query": CPU, "endpoint": "GET /cart", "min_duration": "50ms"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of a shop in which one request in twenty is slow."""
    with serving(tmp_path_factory.mktemp("data"), grpc_listen=ANY_PORT) as client:
        spans = [span(n, n, START + n, n * MS, "GET /cart", error=n == 3) for n in range(1, 20)]
        client.export(export([*spans, span(20, 20, START, 90 * MS, "GET /cart")]))
        client.export(export([span(20, 21, START + 1, parent=20, flags=0x300)], "stock"))
        client.export(export([log(20, 20, START + 2, "cache miss", severity_number=13)]))
        samples = [("main;cart", 10 * MS), ("main;cart;reprice", 80 * MS), ("main;cart", 10 * MS)]
        ids = np.array([20, 20, 19, 0], np.uint64)
        profile = pprof([*samples, ("idle", 70 * MS)], T0 - 5, span_id=ids, period=10 * MS)
        assert client.try_push(series(profile)).status_code == 200
        client.export(SPANS)
        client.export(LOGS)
        yield client


def exporters(client, protocol):
    if protocol == "grpc":
        given = {"insecure": True, "channel_options": (("grpc.enable_http_proxy", 0),)}
        given |= {"endpoint": str(client.server.grpc_address), "compression": grpc.Compression.Gzip}
        return grpc_spans.OTLPSpanExporter(**given), grpc_logs.OTLPLogExporter(**given)
    compression = Compression.Gzip if protocol == "gzip" else Compression.NoCompression
    return (
        http_spans.OTLPSpanExporter(f"{client.url}/v1/traces", compression=compression),
        http_logs.OTLPLogExporter(f"{client.url}/v1/logs", compression=compression),
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("protocol", ["http", "gzip", "grpc"])
def test_the_official_sdk(client, protocol, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    resource, (of_spans, of_logs) = (
        Resource({"service.name": protocol}),
        exporters(client, protocol),
    )
    tracers, loggers = TracerProvider(resource=resource), LoggerProvider(resource)
    tracers.add_span_processor(BatchSpanProcessor(of_spans))
    loggers.add_log_record_processor(BatchLogRecordProcessor(of_logs))
    tracer, logger = tracers.get_tracer("web", "2"), logging.Logger("web")
    logger.addHandler(LoggingHandler(logger_provider=loggers))
    trace_id = f"{len(protocol) + ord(protocol[1]):016x}" * 2
    caller = TraceContextTextMapPropagator().extract(
        {"traceparent": f"00-{trace_id}-{'a' * 16}-01"}
    )
    with pytest.raises(KeyError), tracer.start_as_current_span("GET /", caller) as root:
        with tracer.start_as_current_span("SELECT", attributes={"rows": [1, 2]}):
            logger.warning("took %d tries", 3)
        raise KeyError("sku")
    tracers.shutdown()
    loggers.shutdown()

    found = client.json(f"/api/v1/traces/{trace_id}")
    (request, child), (line,) = found["spans"], found["logs"]
    assert (request["start"], request["duration"]) == (
        root.start_time,
        root.end_time - root.start_time,
    )
    assert (request["is_request"], request["parent_id"], request["status"]) == (
        True,
        "a" * 16,
        "error",
    )
    assert request["events"][0]["attributes"]["exception.type"] == "KeyError"
    assert (child["is_request"], child["attributes"]) == (False, {"rows": [1, 2]})
    assert (line["span_id"], line["severity"], line["body"]) == (
        child["span_id"],
        "WARN",
        "took 3 tries",
    )
    assert found["resources"][request["resource"]]["scope"] == {"name": "web", "version": "2"}
    (endpoint,) = client.json("/api/v1/endpoints", service=protocol)["endpoints"]
    assert (endpoint["name"], endpoint["count"], endpoint["errors"]) == ("GET /", 1, 1)


def test_a_retry_counts_once_however_it_is_sent(client):
    request = export([span(77, 1, START)], "retried")
    body, zipped = request.SerializeToString(), {"content-encoding": "gzip"}
    answer = client.post(
        "/v1/traces", content=gzip.compress(as_json(request)), headers=JSON | zipped
    )
    assert (answer.status_code, answer.json()) == (200, {})
    assert client.post("/v1/traces", content=body, headers=PROTOBUF).content == b""
    assert export_by_grpc(client, body, service="trace.v1.TraceService")[0] == grpc.StatusCode.OK
    assert client.json("/api/v1/requests", service="retried")["count"] == 1
    assert "emberline_spans_and_logs_repeated_total 2.0" in client.get("/metrics").text


def test_a_bad_export_stores_nothing_and_says_why(client):
    request = export([span(78, 1, START), span(78, 0, START)])
    answer = client.post("/v1/traces", content=as_json(request), headers=JSON)
    assert refusal(answer) == (400, "span 2: a span's id must be 8 bytes, and not all 0")
    body = request.SerializeToString()
    code, message = export_by_grpc(client, body, service="trace.v1.TraceService")
    assert (code, message[:16]) == (grpc.StatusCode.INVALID_ARGUMENT, "span 2, at byte ")
    assert client.post("/v1/logs", content=body, headers=PROTOBUF).status_code == 400
    assert client.post("/v1/traces", content=body).status_code == 415
    assert refusal(client.get(f"/api/v1/traces/{78:032x}"))[0] == 404
    assert "is not a trace id" in refusal(client.get("/api/v1/traces/78"))[1]


def test_an_export_of_unusual_size(client):
    client.export(export([log(79, 1, START + 1, "x" * (5 << 20))]))
    assert len(client.json(f"/api/v1/traces/{79:032x}")["logs"][0]["body"]) == 5 << 20


def test_durations_that_add_up_past_64_bits(client):
    client.export(export([span(80, n, START, 7 * 10**18) for n in (1, 2, 3)], "wrong clock"))
    (endpoint,) = client.json("/api/v1/endpoints", service="wrong clock")["endpoints"]
    assert endpoint["total_duration"] == 21 * 10**18


def test_endpoints_and_the_slowest_requests(client):
    times = {"from": T0, "until": T0 + 1, "service": "shop"}
    figures = {"count": 20, "errors": 1, "total_duration": 280 * MS, "samples": 10}
    figures |= {"p50": 10 * MS, "p90": 18 * MS, "p95": 19 * MS, "p99": 90 * MS, "max": 90 * MS}
    assert client.json("/api/v1/endpoints", **times)["endpoints"] == [
        {"service": "shop", "name": "GET /cart", "value": 100 * MS, **figures}
    ]
    found = client.json("/api/v1/requests", limit=3, **times)
    assert found.items() >= (figures | {"sampled": 2}).items()
    assert [(one["duration"] // MS, one["samples"]) for one in found["requests"]] == [
        (90, 9),
        (19, 1),
        (18, 0),
    ]
    none = client.json(
        "/api/v1/requests", min_duration="1s", type="memory:alloc_space:bytes::", **times
    )
    assert (none["count"], none["p50"], none["samples"], none["requests"]) == (0, None, None, [])


def test_a_trace_leads_to_its_own_flame_graph(client):
    found = client.json(f"/api/v1/traces/{20:032x}")
    spans = [(one["service"], one["samples"], one["value"]) for one in found["spans"]]
    assert spans == [("shop", 9, 90 * MS), ("stock", 0, 0)]
    assert [(one["severity"], one["body"]) for one in found["logs"]] == [("WARN", "cache miss")]
    asked = {"query": CPU, "span_id": f"{20:016x}", "from": found["from"], "until": found["until"]}
    profile = read_pprof(client.get("/api/v1/pprof", params=asked).content)
    assert stacks_of(profile) == {("main", "cart"): 10 * MS, ("main", "cart", "reprice"): 80 * MS}
    whole = client.get(f"/api/v1/traces/{'f' * 32}").json()
    assert repr(whole["spans"][0]["attributes"]) == repr(EVERY_VALUE)


def test_slow_against_the_rest(client):
    both = SLOW | {"from": T0}
    asked = both | {f"base_{name}": value for name, value in (both | {"rest": "true"}).items()}
    found = client.json("/api/v1/flame", **asked)
    graph, base = found["graph"], found["base"]
    assert [graph["names"][name] for name in graph["name"][1:]] == ["main", "cart", "reprice"]
    assert (graph["self"], base["graph"]["self"]) == ([0, 0, 10 * MS, 80 * MS], [0, 0, 10 * MS, 0])
    assert found["requests"] == {"count": 1, "sampled": 1, "samples": 9}
    assert base["requests"] == {"count": 19, "sampled": 1, "samples": 1}
    assert client.json("/internal/graph", **asked)["totals"] == [10 * MS, 90 * MS]
    assert client.json("/api/v1/table", **SLOW)["functions"][0]["name"] == "reprice"
    lines = client.json("/internal/timeline", **SLOW, **{"from": T0 - 5, "until": T0 + 5})["lines"]
    assert lines[0]["mean"] == pytest.approx(9 * MS)
    deleting = client.post("/api/v1/admin/delete", params=ALL_TIME | SLOW)
    assert "cannot be selected" in refusal(deleting)[1]


def test_openapi_describes_the_answers_and_the_parameters(client):
    description = Description(client)
    for path in ("/api/v1/endpoints", "/api/v1/requests"):
        description.check(path, {"from": 1})
    description.check("/api/v1/flame", SLOW | {"from": 1, "base_query": CPU, "base_from": 1})
    for trace_id in (1, 20, 2**128 - 1):
        description.check("/api/v1/traces/{trace_id}", {"from": 0}, trace_id=f"{trace_id:032x}")
