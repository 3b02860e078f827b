from importlib.metadata import version

import pytest

from emberline_sdk import _settings
from emberline_sdk._export.choice import make_exporters
from emberline_sdk._settings import Sampler
from tests.receivers import geneva_variables

GENEVA = geneva_variables("https://127.0.0.1:1")


@pytest.fixture
def given(monkeypatch):
    return lambda **variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


def test_the_version_is_the_distributions():
    assert version("emberline-sdk") == _settings.VERSION


@pytest.mark.parametrize(
    ("name", "argument", "expected", "warns"),
    [
        ("", "", Sampler(1, True), False),
        ("always_off", "", Sampler(0, False), False),
        ("ParentBased_TraceIdRatio", "0.25", Sampler(0.25, True), False),
        ("traceidratio", "1.5", Sampler(1, False), True),
        ("traceidratio", "nan", Sampler(1, False), True),
        ("xray", "", Sampler(1, True), True),
    ],
)
def test_sampler(given, caplog, name, argument, expected, warns):
    given(OTEL_TRACES_SAMPLER=name, OTEL_TRACES_SAMPLER_ARG=argument)
    assert (_settings.sampler(), bool(caplog.messages)) == (expected, warns)


@pytest.mark.parametrize(("value", "seconds"), [("2.5", 2.5), ("30", 30), ("500", 0.5), ("x", 10)])
def test_the_request_timeout_is_seconds_or_milliseconds(given, value, seconds):
    given(OTEL_EXPORTER_OTLP_TIMEOUT=value)
    assert _settings.schedule("LOGS").request_timeout == seconds


def test_a_larger_queue_may_hold_more_bytes(given):
    given(OTEL_BSP_MAX_QUEUE_SIZE="1000000")
    assert _settings.queue_limits("TRACES")[:2] == (10**6, 1024 * 10**6)
    assert _settings.queue_limits("LOGS") == _settings.QueueLimits()


def test_resource(given, caplog):
    given(OTEL_RESOURCE_ATTRIBUTES="service.name=a, secret ,b=%20c", OTEL_SERVICE_NAME="shop")
    resource = _settings.resource()
    assert (resource["service.name"], resource["b"]) == ("shop", " c")
    assert caplog.messages == ["ignored item 2 of OTEL_RESOURCE_ATTRIBUTES: expected key=value"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OTEL_LOGS_EXPORTER": "datadog"}, "OTEL_LOGS_EXPORTER must be otlp, geneva or none"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:4318"}, "URL, found 'localhost:4318'"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://localhost:port"}, "expected an http://"),
        ({"OTEL_EXPORTER_OTLP_HEADERS": "a=b%0Ac"}, "the header 'a' has a character"),
        (
            {
                "OTEL_EXPORTER_OTLP_ENDPOINT": "https://127.0.0.1",
                "OTEL_EXPORTER_OTLP_CERTIFICATE": "/no",
            },
            "cannot load /no",
        ),
        ({"OTEL_LOGS_EXPORTER": "geneva"}, "GENEVA_ENDPOINT is not set"),
        (GENEVA, "set GENEVA_CERT_PATH, or pass geneva_credential"),
        (GENEVA | {"GENEVA_CERT_PATH": __file__}, "cannot load GENEVA_CERT_PATH="),
    ],
)
def test_an_exporter_that_cannot_work_says_why(given, caplog, variables, message):
    given(**variables)
    assert make_exporters("LOGS", None) == {}
    assert message in caplog.text
