"""The real sampler: what it is told, and which request its samples go to."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import PROGRAMS, environment, free_port, get, run, serving
from tests.recording import attributes_of
from tests.samples import PUSH, samples

ON = {"OTEL_PROFILES_EXPORTER": "", "PYROSCOPE_SAMPLE_RATE": 200}
BURN = """
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
"""


@pytest.mark.parametrize(
    "way", ["on_asyncio", "on_uvloop", "back_to_back", "in_pools", "left_behind", "forked"]
)
def test_a_sample_goes_to_its_own_request_or_to_none(way, receiver):
    command = [sys.executable, "-W", "error:::pyroscope", PROGRAMS / "requests_in_turn.py", way]
    done = subprocess.run(
        command, env=environment(receiver.variables | ON), capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")
    spans = {span.span_id.hex(): span for span in receiver.spans()}
    tied = set()
    for sample in samples(receiver):
        name = sample.labels.get("span_name")
        assert not name or sample.functions & {"red", "blue", "nobody"} <= {name}
        if span := spans.get(sample.labels.get("span_id")):
            assert span.parent_span_id == b""
            assert span.name == (name or span.name)
            assert span.trace_id.hex() == sample.labels.get("trace_id", span.trace_id.hex())
            assert attributes_of(span)["pyroscope.profile.id"] == span.span_id.hex()
        if name in sample.functions:
            tied.add(name)
    assert tied == {"red", "blue"}
    assert any("nobody" in sample.functions for sample in samples(receiver))


@pytest.mark.parametrize(
    "server",
    [
        "gunicorn --preload --workers 2 --bind 127.0.0.1:{} plain_apps:flask_app",
        "uvicorn --host 127.0.0.1 --port {} plain_apps:fastapi_app",
    ],
)
def test_the_stock_launcher_profiles_the_requests_of_an_unchanged_program(
    server, receiver, tmp_path
):
    port = free_port()
    launcher = Path(sys.executable).with_name("opentelemetry-instrument")
    command = [launcher, sys.executable, "-m", *server.format(port).split()]
    variables = receiver.variables | ON | {"OTEL_METRICS_EXPORTER": "none", "HOME": tmp_path}
    traces = {f"{number:032x}" for number in range(1, 7)}
    with serving(command, port, variables, cwd=PROGRAMS):
        for trace in traces:
            get(f"http://127.0.0.1:{port}/work", {"traceparent": f"00-{trace}-{0xAA:016x}-01"})
    requests = {
        (span.trace_id.hex(), span.span_id.hex())
        for span in receiver.spans()
        if span.parent_span_id.hex() == f"{0xAA:016x}"
    }
    tied = [one.labels for one in samples(receiver) if "work" in one.functions]
    sampled = {(one["trace_id"], one["span_id"]) for one in tied if "span_id" in one}
    assert sampled <= requests and len(sampled) >= 2  # on a starved machine, some stay untied
    assert {trace for trace, _ in requests} == traces


def test_profiles_carry_the_resource_and_go_where_spans_go(receiver):
    variables = {
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": "service.version=1.1",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20secret",
    }
    run(BURN, receiver.variables | ON | variables)
    labels = samples(receiver)[0].labels
    assert (labels["service_name"], labels["service.version"]) == ("shop", "1.1")
    assert {request.headers["Authorization"] for request in receiver.requests} == {"Bearer secret"}


def test_a_server_of_its_own_does_not_get_the_otlp_headers(receiver):
    variables = {
        "PYROSCOPE_SERVER_ADDRESS": receiver.url + "/",
        "PYROSCOPE_TENANT_ID": "red",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=secret",
    }
    run(BURN, ON | variables)
    [request] = receiver.requests
    assert (request.path, request.headers["X-Scope-OrgID"]) == (PUSH, "red")
    assert "Authorization" not in request.headers


def test_an_unsampled_request_and_one_under_gevent_stay_untied(receiver):
    program = "with tracer.start_as_current_span('request'):" + BURN
    run(program, receiver.variables | ON | {"OTEL_TRACES_SAMPLER": "always_off"})
    done = run("sys.modules['gevent'] = sys\n" + program, receiver.variables | ON)
    assert "not tied to spans in a process that imports gevent" in done.stderr
    assert {"span_id" in sample.labels for sample in samples(receiver)} == {False}


@pytest.mark.parametrize(
    ("before", "variables", "message"),
    [
        ("", {"OTEL_PROFILES_EXPORTER": "otlp"}, "must be pyroscope or none"),
        ("", {"PYROSCOPE_SERVER_ADDRESS": "127.0.0.1:4040"}, "must be like http://host:4040"),
        (
            "sys.modules['pyroscope'] = None",
            {"OTEL_PROFILES_EXPORTER": "pyroscope"},
            "install emberline-sdk[profile]",
        ),
        (
            "import pyroscope; pyroscope.configure(application_name='own', "
            "server_address=os.environ['OTEL_EXPORTER_OTLP_ENDPOINT'])",
            {},
            "has the program started it already?",
        ),
    ],
)
def test_a_sampler_that_cannot_start_is_reported_and_spans_go_on(
    before, variables, message, receiver
):
    program = f"""
        {before}
        import emberline_sdk
        emberline_sdk.configure()
        with tracer.start_as_current_span("request"):
            pass
    """
    done = run(program, receiver.variables | ON | variables, configured=False)
    assert message in done.stderr
    assert [span.name for span in receiver.spans()] == ["request"]


def test_nothing_of_it_is_loaded_when_it_is_off(receiver):
    modules = set(run("print(*sys.modules)", receiver.variables).stdout.split())
    assert not modules & {"pyroscope", "emberline_sdk._core.ties"}
