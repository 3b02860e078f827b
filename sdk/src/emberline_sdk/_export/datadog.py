"""Spans to a Datadog agent, by its v0.4 trace API."""

import os
import platform
from collections.abc import Mapping

from emberline_sdk import _settings
from emberline_sdk._export.datadog_encoder import DatadogEncoder
from emberline_sdk._export.datadog_rules import Rules
from emberline_sdk._export.exporter import Send
from emberline_sdk._export.http import Connection
from emberline_sdk._records import Batch

_SOCKET = "/var/run/datadog/apm.socket"
_OVERRIDES = {
    "DD_SERVICE": "service.name",
    "DD_ENV": "deployment.environment.name",
    "DD_VERSION": "service.version",
}


def _agent_url() -> str:
    if url := _settings.text("DD_TRACE_AGENT_URL"):
        return url
    host, port = _settings.text("DD_AGENT_HOST"), _settings.text("DD_TRACE_AGENT_PORT")
    if not host and not port and os.path.exists(_SOCKET):
        return f"unix://{_SOCKET}"
    if ":" in host and not host.startswith("["):
        host = f"[{host}]"
    return f"http://{host or 'localhost'}:{port or 8126}"


class DatadogExporter:
    max_retries = 5

    def __init__(self) -> None:
        self._connection = Connection(_agent_url())
        self._target = self._connection.path.rstrip("/") + "/v0.4/traces"
        self._overrides = {
            key: value for name, key in _OVERRIDES.items() if (value := _settings.text(name))
        }
        self._headers = {
            "Content-Type": "application/msgpack",
            "Datadog-Meta-Lang": "python",
            "Datadog-Meta-Lang-Version": platform.python_version(),
            "Datadog-Meta-Lang-Interpreter": platform.python_implementation(),
            "Datadog-Meta-Tracer-Version": _settings.VERSION,
            "Datadog-Send-Real-Http-Status": "1",
        }

    def start(self, resource: Mapping[str, str]) -> None:
        self._connection.close()
        self._encoder = DatadogEncoder(Rules({**resource, **self._overrides}))

    def prepare(self, batch: Batch) -> Send:
        body, chunks = self._encoder.encode(batch)
        headers = {**self._headers, "X-Datadog-Trace-Count": str(chunks)}

        def send(timeout: float) -> None:
            reply = self._connection.request("POST", self._target, headers, body, timeout)
            if not 200 <= reply.status < 300:
                # These three say that this very payload will never do.
                raise reply.failure(retry=reply.status not in (400, 413, 415))

        return send
