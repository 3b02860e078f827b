"""The receivers of the tests: two that others wrote, and one that answers as it is told."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlencode

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.processes import get, get_json


class Agent(NamedTuple):
    """ddapm-test-agent."""

    url: str
    otlp_url: str
    socket: str

    def clear(self):
        get(f"{self.url}/test/session/clear")

    def datadog_spans(self):
        return [span for trace in get_json(f"{self.url}/test/session/traces") for span in trace]

    def otlp(self, noun):
        """Each record of "spans" or "logs", with its resource and scope."""
        path, key = ("traces", "spans") if noun == "spans" else ("logs", "log_records")
        return [
            {
                **record,
                "resource": resource["resource"],
                "scope": scope["scope"],
                "schema_url": scope.get("schema_url"),
            }
            for request in get_json(f"{self.otlp_url}/test/session/{path}")
            for resource in request[f"resource_{noun}"]
            for scope in resource[f"scope_{noun}"]
            for record in scope[key]
        ]


def geneva_variables(url, namespace="shop"):
    return {
        "OTEL_TRACES_EXPORTER": "geneva",
        "OTEL_LOGS_EXPORTER": "geneva",
        "GENEVA_ENDPOINT": url,
        "GENEVA_ENVIRONMENT": "Test",
        "GENEVA_ACCOUNT": "account",
        "GENEVA_NAMESPACE": namespace,
        "GENEVA_REGION": "westus",
        "GENEVA_CONFIG_MAJOR_VERSION": "2",
    }


class Geneva(NamedTuple):
    """geneva-test-server, as one namespace sees it."""

    url: str
    namespace: str

    @property
    def variables(self):
        return geneva_variables(self.url, self.namespace)

    def _catch_up(self):
        """Uploads are listed once decoded, in order: send one more, and wait for that."""
        unused = "Region Identity OSType ConfigMajorVersion event version sourceUniqueId "
        unused += "sourceIdentity startTime endTime schemaIds Namespace namespace"
        query = urlencode(
            dict.fromkeys(unused.split(), "marker")
            | dict.fromkeys(["dataSize", "minLevel", "rowCount"], 1)
            | {"endpoint": self.url, "moniker": "diag-test-moniker", "format": "centralbond/lz4hc"}
        )
        grant = get_json(f"{self.url}/api/agent/v3/a/b/MonitoringStorageKeys/?{query}")
        headers = {"Authorization": f"Bearer {grant['IngestionGatewayInfo']['AuthToken']}"}
        ticket = get_json(f"{self.url}/api/v1/ingestion/ingest?{query}", headers, b"?")["ticket"]
        get(f"{self.url}/api/v1/debug/requests/{ticket}/wait?timeout_ms=20000")

    def rows(self, table):
        self._catch_up()
        rows = []
        requests = f"{self.url}/api/v1/debug/requests"
        for item in reversed(get_json(f"{requests}?event={table}&limit=500")["items"]):
            upload = get_json(f"{requests}/{item['request_id']}")
            if upload["query"]["namespace"] == self.namespace:
                assert upload["decode_status"] == "decoded", upload["decode_error"]
                rows += [record["payload"] for record in upload["records"]]
        return rows


class Request(NamedTuple):
    path: str
    headers: object
    body: bytes
    time: float


class Scripted(ThreadingHTTPServer):
    """Gives each of `replies` once, then `answer(request)`. A reply of None hangs up."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}
        self.requests = []
        self.replies = []
        self.answer = lambda request: (200, b"")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # Some tests end their client midway.

    def resource_spans(self):
        bodies = [request.body for request in self.requests if request.path == "/v1/traces"]
        return [item for body in bodies for item in TracesData.FromString(body).resource_spans]

    def spans(self):
        scopes = [scope for item in self.resource_spans() for scope in item.scope_spans]
        return [span for scope in scopes for span in scope.spans]

    def messages(self):
        bodies = [request.body for request in self.requests if request.path == "/v1/logs"]
        items = [item for body in bodies for item in LogsData.FromString(body).resource_logs]
        scopes = [scope for item in items for scope in item.scope_logs]
        return [log.body.string_value for scope in scopes for log in scope.log_records]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        reply = self.server.replies.pop(0) if self.server.replies else self.server.answer(request)
        if reply is None:
            self.close_connection = True
            return
        status, content, *headers = reply
        self.send_response(status)
        for name, value in [("Content-Length", len(content)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
