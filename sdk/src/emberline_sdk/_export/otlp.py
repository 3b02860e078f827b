"""OTLP over HTTP, in protobuf. https://opentelemetry.io/docs/specs/otlp/

Records are already encoded, so a request is their groups in an envelope. The envelopes of spans
and of logs have the same field numbers.
"""

import re
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress

from emberline_sdk import _settings
from emberline_sdk._core.reader import fields_of
from emberline_sdk._core.writer import encode_pairs, field_head
from emberline_sdk._diagnostics import logger
from emberline_sdk._export.exporter import ExportError, Send, SettingError
from emberline_sdk._export.http import Connection, Reply, tls_context
from emberline_sdk._records import Batch

_RETRIED = (429, 502, 503, 504)


class OtlpExporter:
    max_retries = sys.maxsize

    def __init__(self, signal: str) -> None:
        def setting(name: str) -> str:
            return _settings.text(*_settings.otlp_names(signal, name))

        if (protocol := setting("PROTOCOL")) not in ("", "http/protobuf"):
            logger.warning("the OTLP protocol %s is not supported: using http/protobuf", protocol)
        compression = setting("COMPRESSION").lower()
        if compression not in ("", "none", "gzip"):
            logger.warning("ignored the OTLP compression %s: expected gzip or none", compression)
        self._gzip = compression == "gzip"

        url = setting("ENDPOINT") or "http://localhost:4318"
        tls = None
        if url.lower().startswith("https:"):
            tls = tls_context(*map(setting, ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")))
        self._connection = Connection(url, tls)
        self._target = self._connection.path or "/"
        if not _settings.text(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"):
            self._target = f"{self._target.rstrip('/')}/v1/{signal.lower()}"
        if self._connection.query:
            self._target += f"?{self._connection.query}"

        self._headers = {"User-Agent": f"emberline-sdk/{_settings.VERSION}"}
        for name, value in _settings.pairs(*_settings.otlp_names(signal, "HEADERS")).items():
            if not re.fullmatch(r"[!#-'*+.0-9A-Z^-z|~-]+", name) or re.search("[^\t -~]", value):
                raise SettingError(f"the header {name!r} has a character that HTTP does not allow")
            self._headers[name.title()] = value
        self._headers["Content-Type"] = "application/x-protobuf"
        if self._gzip:
            self._headers["Content-Encoding"] = "gzip"

    def start(self, resource: Mapping[str, str]) -> None:
        self._connection.close()
        self._resource = _field(1, encode_pairs(1, dict(resource)))

    def prepare(self, batch: Batch) -> Send:
        parts = [self._resource]
        for scope, records in batch.groups:
            head = _field(1, _text(1, scope.name) + _text(2, scope.version) + scope.attributes)
            tail = _text(3, scope.schema_url)
            parts += field_head(2, len(head) + len(records) + len(tail)), head, records, tail
        body = b"".join([field_head(1, sum(map(len, parts))), *parts])
        if self._gzip:
            body = zlib.compress(body, level=1, wbits=31)
        return lambda timeout: _check(
            self._connection.request("POST", self._target, self._headers, body, timeout)
        )


def _field(number: int, content: bytes) -> bytes:
    return field_head(number, len(content)) + content


def _text(number: int, text: str) -> bytes:
    return _field(number, text.encode(errors="replace")) if text else b""


def _check(reply: Reply) -> None:
    if not 200 <= reply.status < 300:
        raise reply.failure(reply.status in _RETRIED, _read_status(reply.body)[1])
    partial_success = b""
    with suppress(ValueError):
        partial_success = dict(fields_of(reply.body)).get(1, b"")
    rejected, message = _read_status(partial_success)
    if rejected or message:
        raise ExportError(message or "rejected by the receiver", rejected=rejected)


def _read_status(message: bytes) -> tuple[int, str]:
    """The number and the text of a google.rpc.Status or a partial success; else 0 and nothing."""
    with suppress(ValueError, TypeError):
        fields = dict(fields_of(message))
        number, text = fields.get(1, 0), fields.get(2, b"")
        if isinstance(number, int) and isinstance(text, bytes):
            return number, text[:300].decode(errors="replace")
    return 0, ""
