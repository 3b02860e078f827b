"""Flask and FastAPI, with the stock instrumentation, on real servers, to real receivers."""

import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.error import HTTPError

import pytest

from tests.processes import PROGRAMS, free_port, get, serving

SERVERS = {
    "flask": "gunicorn --preload --workers 2 --threads 3 --bind 127.0.0.1:{} flask_app:app",
    "fastapi": "uvicorn --host 127.0.0.1 --port {} fastapi_app:app",
}
CALLER = "00000000000000aa"
TRACES = {order: f"{0xABC:016x}{order + 1:016x}" for order in range(12)}


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    failed: bool
    order: int | None


class Log(NamedTuple):
    trace: str
    span: str
    body: str
    user: str


def serve_requests(app, variables, home):
    """Nothing flushes: what is queued must be sent when SIGTERM stops the server."""
    port = free_port()

    def status_of(order):
        headers = {"traceparent": f"00-{TRACES[order]}-{CALLER}-01"}
        try:
            return get(f"http://127.0.0.1:{port}/orders/{order}", headers) and 200
        except HTTPError as error:
            return error.code

    variables |= {"OTEL_BSP_SCHEDULE_DELAY": 60_000, "OTEL_BLRP_SCHEDULE_DELAY": 60_000}
    variables |= {"OTEL_METRICS_EXPORTER": "none", "HOME": home}
    command = [sys.executable, "-m", *SERVERS[app].format(port).split()]
    with serving(command, port, variables, cwd=PROGRAMS), ThreadPoolExecutor(4) as clients:
        assert list(clients.map(status_of, TRACES)) == [500] + [200] * 11


def check(spans, logs):
    assert len({span.id for span in spans}) == len(spans)
    assert [span.name for span in spans].count("start-up") == 1
    for order, trace in TRACES.items():
        [request] = [span for span in spans if (span.trace, span.parent) == (trace, CALLER)]
        [load] = [span for span in spans if (span.trace, span.name) == (trace, "load")]
        assert request.name in ("GET /orders/<int:order>", "GET /orders/{order}")
        assert (load.parent, load.order) == (request.id, order)
        assert load.failed == request.failed == (order == 0)
        own = [log for log in logs if log.span == load.id]
        assert own == [Log(trace, load.id, f"loaded order {order}", "Zoë")]


def from_otlp(agent):
    def hex_of(record, key):
        return b64decode(record.get(key, "")).hex()

    def attribute(record, key, kind):
        return {a["key"]: a["value"] for a in record.get("attributes", [])}.get(key, {}).get(kind)

    spans = [
        Span(
            *(hex_of(span, key) for key in ("trace_id", "span_id", "parent_span_id")),
            span["name"],
            span["status"].get("code") == "STATUS_CODE_ERROR",
            int(attribute(span, "order", "int_value") or 0),
        )
        for span in agent.otlp("spans")
    ]
    logs = [
        Log(
            *(hex_of(log, key) for key in ("trace_id", "span_id")),
            log["body"]["string_value"],
            attribute(log, "user", "string_value"),
        )
        for log in agent.otlp("logs")
    ]
    return spans, logs


@pytest.mark.parametrize("app", SERVERS)
def test_to_otlp_and_datadog(app, agent, tmp_path):
    variables = {
        "OTEL_TRACES_EXPORTER": "otlp,datadog",
        "OTEL_EXPORTER_OTLP_ENDPOINT": agent.otlp_url,
        "DD_TRACE_AGENT_URL": agent.url,
    }
    serve_requests(app, variables, tmp_path)
    spans, logs = from_otlp(agent)
    check(spans, logs)
    datadog_spans = [
        Span(
            span["meta"]["otel.trace_id"],
            f"{span['span_id']:016x}",
            f"{span.get('parent_id') or 0:016x}",
            span["resource"],
            bool(span.get("error")),
            span["metrics"].get("order"),
        )
        for span in agent.datadog_spans()
    ]
    assert len(datadog_spans) == len(spans)
    check(datadog_spans, logs)


@pytest.mark.parametrize("app", SERVERS)
def test_to_geneva(app, geneva, tmp_path):
    serve_requests(app, geneva.variables, tmp_path)
    keys = ("env_dt_traceId", "env_dt_spanId")
    spans = [
        Span(*map(row.get, (*keys, "parentId", "name")), not row["success"], row.get("order"))
        for row in geneva.rows("Span")
    ]
    check(spans, [Log(*map(row.get, (*keys, "body", "user"))) for row in geneva.rows("Log")])
