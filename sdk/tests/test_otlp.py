import gzip
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tests.certificates import Certificates
from tests.processes import environment, free_port, run
from tests.receivers import Scripted

LIMITS = {
    "OTEL_ATTRIBUTE_COUNT_LIMIT": 9,
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": 7,
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": 12,
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": 4,
    "OTEL_SPAN_EVENT_COUNT_LIMIT": 3,
    "OTEL_SPAN_LINK_COUNT_LIMIT": 2,
    "OTEL_LINK_ATTRIBUTE_COUNT_LIMIT": 0,
}
ONE_SPAN = "tracer.start_span('span').end()"


def decoded_output(agent, sdk, variables):
    """What the agent made of the program, less what differs between any two runs or SDKs."""
    agent.clear()
    variables = variables | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": agent.otlp_url,
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop,service.instance.id=1,team=a%2Cb",
    }
    command = [sys.executable, "-m", "tests.programs.everything", sdk]
    subprocess.run(command, env=environment(variables), check=True, timeout=30)
    ids = {}

    def settle(key, value):
        if isinstance(value, list):
            return [settle(key, item) for item in value]
        if key == "resource":
            pairs = {pair["key"]: pair["value"] for pair in value["attributes"]}
            return pairs | {"telemetry.sdk.name": ..., "telemetry.sdk.version": ...}
        if isinstance(value, dict):
            if value.get("key") == "exception.stacktrace":
                # The other SDK's context manager adds frames of its own, above the program's.
                return value["value"]["string_value"].splitlines()[-3:]
            return {key: settle(key, item) for key, item in sorted(value.items())}
        if key.endswith("_id"):
            return ids.setdefault(value, len(ids))
        if key.endswith("unix_nano") and abs(int(value) - time.time_ns()) < 60e9:
            return "now"
        return value

    return settle("", agent.otlp("spans")), settle("", agent.otlp("logs"))


@pytest.mark.parametrize("variables", [{}, LIMITS], ids=["defaults", "limits"])
def test_the_output_equals_that_of_the_opentelemetry_sdk(agent, variables):
    spans, logs = decoded_output(agent, "emberline", variables)
    their_spans, their_logs = decoded_output(agent, "opentelemetry", variables)
    assert (len(spans), len(logs)) == (16, 17)
    for ours, theirs in zip(spans + logs, their_spans + their_logs, strict=True):
        for key in ours | theirs:
            assert (key, ours.get(key)) == (key, theirs.get(key))


def test_a_nan_and_a_lone_surrogate_do_not_spoil_the_batch(agent):
    program = """
        for value in (1, float("nan"), "a\\ud800", 2):
            tracer.start_span("span", attributes={"value": value}).end()
            logging.error("%s", value, extra={"\\udfff": value})
    """
    run(program, {"OTEL_EXPORTER_OTLP_ENDPOINT": agent.otlp_url})
    expected = [{"int_value": "1"}, {"double_value": "NaN"}, {"string_value": "a\ufffd"}]
    for noun in ("spans", "logs"):
        values = [record["attributes"][0]["value"] for record in agent.otlp(noun)]
        assert values == [*expected, {"int_value": "2"}]


def test_endpoint_headers_and_compression(tracing, export, receiver):
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.url}/own?tenant=1",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20a=b, x-team = a",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    flush = export(tracing.queue, variables)
    tracing.end_spans(3)
    assert flush() == flush() == 0
    [(path, headers, body, _)] = receiver.requests
    assert (path, headers["Authorization"], headers["X-Team"]) == (
        "/own?tenant=1",
        "Bearer a=b",
        "a",
    )
    assert headers["Content-Encoding"] == "gzip"
    request = ExportTraceServiceRequest.FromString(gzip.decompress(body))
    assert len(request.resource_spans[0].scope_spans[0].spans) == 3


def test_a_proxy_is_used_but_not_for_loopback(tracing, export, receiver):
    # 127.0.0.2 is as local, but is not one of the names that go direct.
    proxy = {"http_proxy": receiver.url, "no_proxy": ""}
    flush = export(tracing.queue, proxy | {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.2:1/a/"})
    tracing.end_spans(1)
    assert flush() == 0
    run(ONE_SPAN, receiver.variables | proxy)
    assert [r.path for r in receiver.requests] == ["http://127.0.0.2:1/a/v1/traces", "/v1/traces"]


@pytest.mark.parametrize("trusted", [True, False])
def test_mutual_tls(tracing, export, tmp_path, trusted):
    certificates = Certificates(tmp_path)
    with Scripted(certificates.server_context()) as receiver:
        variables = receiver.variables | {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": certificates.pem}
        if trusted:
            variables["OTEL_EXPORTER_OTLP_CERTIFICATE"] = certificates.pem
        flush = export(tracing.queue, variables)
        tracing.end_spans(1)
        assert (flush(), len(receiver.spans())) == ((0, 1) if trusted else (1, 0))


@pytest.mark.parametrize("reply", [(429, b""), (502, b""), (503, b""), (504, b""), None])
def test_a_passing_failure_is_retried(tracing, export, receiver, reply):
    receiver.replies = [reply]
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(2)
    assert flush() == 0
    first, second = receiver.requests
    assert first.body == second.body


@pytest.mark.parametrize("status", [302, 400, 413, 500])
def test_any_other_failure_is_counted_and_logged(tracing, export, receiver, caplog, status):
    receiver.replies = [(status, Status(message="no thanks").SerializeToString())]
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(2)
    assert (flush(), len(receiver.requests)) == (2, 1)
    assert caplog.messages == [f"lost 2 spans (2 in all): otlp: HTTP {status} no thanks"]


def test_retry_after_is_obeyed(tracing, export, receiver):
    too_late = formatdate(time.time() + 3600, usegmt=True)
    receiver.replies = [(429, b"", ("Retry-After", "1")), (429, b"", ("Retry-After", too_late))]
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(1)
    assert flush() == 1
    first, second = receiver.requests
    assert second.time - first.time >= 1


@pytest.mark.parametrize("rejected", [0, 2])
def test_a_partial_success_is_not_resent(tracing, export, receiver, caplog, rejected):
    partial = {"rejected_spans": rejected, "error_message": "too old"}
    receiver.replies = [
        (200, ExportTraceServiceResponse(partial_success=partial).SerializeToString())
    ]
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(5)
    assert (flush(), len(receiver.requests)) == (rejected, 1)
    assert "too old" in caplog.text


@pytest.mark.parametrize("body", [b"OK", b"{}", b"\x0a\xff", b"\x08\x01"])
def test_a_success_whose_body_is_not_protobuf_is_a_success(tracing, export, receiver, body):
    receiver.replies = [(200, body)]
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(1)
    assert (flush(), len(receiver.requests)) == (0, 1)


def test_retries_end_with_the_export_timeout(tracing, export, caplog):
    endpoint = f"http://127.0.0.1:{free_port()}"
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_EXPORT_TIMEOUT": 200}
    flush = export(tracing.queue, variables)
    tracing.end_spans(4)
    assert flush() == 4
    assert "refused" in caplog.text
