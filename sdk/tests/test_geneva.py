import base64
import json
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.certificates import PASSWORD, Certificates
from tests.processes import run
from tests.receivers import Scripted, geneva_variables


def test_logs_and_spans_reach_the_test_server(geneva):
    program = """
        link = trace.Link(trace.SpanContext(1, 2, is_remote=True))
        span = tracer.start_span("pay", kind=trace.SpanKind.SERVER, links=[link], start_time=10**18)
        span.set_attributes({"nan": float("nan"), "odd": "\\ud800", "n": -5, "name": 0.5})
        span.add_event("tried", timestamp=7)
        span.set_status(trace.StatusCode.ERROR, "declined")
        with trace.use_span(span):
            for number in range(600):
                logging.getLogger("app").error("%s", "é" * number, extra={f"k{number % 3}": number})
        span.end(10**18 + 1500)
    """
    assert run(program, geneva.variables | {"OTEL_SERVICE_NAME": "shop"}).stderr == ""
    [span], logs = geneva.rows("Span"), geneva.rows("Log")
    expected = {
        "Role": "shop",
        "name": "pay",
        "kind": 2,
        "success": False,
        "statusMessage": "declined",
        "startTime": "2001-09-09T01:46:40+00:00",
        "endTime": "2001-09-09T01:46:40.000001500+00:00",
        "links": f'[{{"toSpanId":"{2:016x}","toTraceId":"{1:032x}"}}]',
        "events": '[{"time_unix_nano":7,"name":"tried"}]',
        "nan": "NaN",
        "odd": "\ufffd",
        "n": -5,
        "attr_name": 0.5,
    }
    assert {key: span[key] for key in expected} == expected
    assert [(log["body"], log[f"k{n % 3}"]) for n, log in enumerate(logs)] == [
        ("é" * n, n) for n in range(600)
    ]
    assert {(log["env_dt_spanId"], log["SeverityNumber"]) for log in logs} == {
        (span["env_dt_spanId"], 17)
    }


class Service:
    """Both the config service and the gateway, on a scripted receiver."""

    def __init__(self, receiver):
        self.receiver = receiver
        self.variables = geneva_variables(receiver.url)
        self.gateway = receiver.url
        self.lifetime = 900
        self.config_status = 200
        self.upload_statuses = []
        self.keys = [("main", "group", True), ("spare", "group", False)]
        self.tokens = []
        self.uploads = []
        receiver.answer = self.answer

    def answer(self, request):
        if "/ingest?" in request.path:
            token = self.tokens.index(request.headers["Authorization"].removeprefix("Bearer "))
            self.uploads.append((token, dict(parse_qsl(urlsplit(request.path).query))))
            return self.upload_statuses.pop(0) if self.upload_statuses else 202, b'{"ticket":"t"}'
        claims = base64.urlsafe_b64encode(b'{"Endpoint":"https://claimed/?"}').rstrip(b"=").decode()
        self.tokens.append(f"head.{claims}.{len(self.tokens)}")
        expiry = datetime.fromtimestamp(time.time() + self.lifetime, UTC)
        names = ("AccountMonikerName", "AccountGroupName", "IsPrimaryMoniker")
        reply = {
            "IngestionGatewayInfo": {
                "Endpoint": self.gateway,
                "AuthToken": self.tokens[-1],
                "AuthTokenExpiryTime": f"{expiry:%Y-%m-%dT%H:%M:%S}.1234567Z",
            },
            "StorageAccountKeys": [dict(zip(names, key, strict=True)) for key in self.keys],
        }
        return self.config_status, json.dumps(reply).encode()


@pytest.fixture
def service(receiver):
    return Service(receiver)


@pytest.fixture
def upload(tracing, export):
    """Starts exporting. Gives a function that sends one more span, and counts the lost."""

    def start(variables, credential=None):
        flush = export(tracing.queue, variables, credential)
        return lambda: (tracing.end_spans(1, start_time=10**18 + 150), flush())[1]

    return start


def test_the_requests(service, upload):
    assert upload(service.variables)() == 0
    config, sent = service.receiver.requests
    assert config.path.startswith(
        "/api/agent/v3/Test/account/MonitoringStorageKeys/?Namespace=shop&Region=westus&Identity="
    )
    [(_, query)] = service.uploads
    assert (len(query.pop("sourceUniqueId")), len(query.pop("schemaIds"))) == (36, 32)
    assert query == {
        "endpoint": "https://claimed/?",
        "moniker": "main",
        "namespace": "shop",
        "event": "Span",
        "version": "Ver2v0",
        "sourceIdentity": "Tenant=Default/Role=shop/RoleInstance=one",
        "startTime": "2001-09-09T01:46:40.0000001Z",
        "endTime": "2001-09-09T01:46:40.0000001Z",
        "format": "centralbond/lz4hc",
        "dataSize": str(len(sent.body)),
        "minLevel": "2",
        "rowCount": "1",
    }


@pytest.mark.parametrize(("lifetime", "tokens"), [(900, [0, 0]), (299, [0, 1])])
def test_a_token_is_used_until_five_minutes_before_it_expires(service, upload, lifetime, tokens):
    service.lifetime = lifetime
    send = upload(service.variables)
    assert send() == send() == 0
    assert [token for token, _ in service.uploads] == tokens


def test_the_old_token_covers_a_failed_refresh(service, upload):
    service.lifetime = 100
    send = upload(service.variables)
    send()
    service.config_status = 503
    assert send() == 0
    assert [token for token, _ in service.uploads] == [0, 0]


@pytest.mark.parametrize(
    ("statuses", "tokens", "lost"),
    [
        ([401], [0, 1], 0),
        ([403, 403], [0, 1], 1),
        ([503], [0, 0], 0),
        ([400], [0], 1),
        ([200], [0], 1),
    ],
)
def test_retries(service, upload, statuses, tokens, lost):
    service.upload_statuses = statuses
    assert upload(service.variables)() == lost
    assert [token for token, _ in service.uploads] == tokens
    assert len({query["sourceUniqueId"] for _, query in service.uploads}) == 1


def test_the_account_group_must_have_one_primary_moniker(service, upload, caplog):
    service.keys.append(("second", "other", True))
    assert upload(service.variables)() == 1
    assert (
        "has 2 primary monikers, not one; the account's groups are ['group', 'other']"
        in caplog.text
    )


def test_a_credential_object(service, upload):
    credential = SimpleNamespace(get_token=lambda scope: SimpleNamespace(token=f"for {scope}"))
    assert upload(service.variables | {"GENEVA_MSI_RESOURCE": "api://geneva/"}, credential)() == 0
    config = service.receiver.requests[0]
    assert config.path.startswith("/userapi/agent/v3/")
    assert config.headers["Authorization"] == "Bearer for api://geneva/.default"


@pytest.mark.parametrize("form", ["pem", "pkcs12"])
def test_a_client_certificate(service, upload, tmp_path, form):
    certificates = Certificates(tmp_path)
    with Scripted(certificates.server_context()) as secure:
        secure.answer = service.answer
        variables = geneva_variables(secure.url) | {
            "GENEVA_CERT_PATH": getattr(certificates, form),
            "GENEVA_CERT_PASSWORD": PASSWORD,
            "SSL_CERT_FILE": certificates.pem,
        }
        assert upload(variables)() == 0
        assert (len(secure.requests), len(service.uploads)) == (1, 1)
