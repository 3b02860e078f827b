"""Logs or spans to Geneva's ingestion gateway."""

import sys
import time
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from emberline_sdk import _settings
from emberline_sdk._export.exporter import Send
from emberline_sdk._export.geneva_blob import Source
from emberline_sdk._export.geneva_config import ConfigService, is_transient
from emberline_sdk._export.geneva_encoder import GenevaEncoder
from emberline_sdk._export.http import Connection
from emberline_sdk._records import Batch


class GenevaExporter:
    max_retries = sys.maxsize

    def __init__(self, signal: str, credential: Any) -> None:
        self._table = "Span" if signal == "TRACES" else "Log"
        self._config = ConfigService(credential)
        self._tenant = _settings.text("GENEVA_TENANT") or "Default"
        self._role = _settings.text("GENEVA_ROLE_NAME")
        self._role_instance = _settings.text("GENEVA_ROLE_INSTANCE")
        self._gateway: tuple[str, Connection] | None = None

    def start(self, resource: Mapping[str, str]) -> None:
        self._config.close()
        self._disconnect()
        self._source = Source(
            self._config.environment,
            self._config.namespace,
            self._config.version,
            self._tenant,
            self._role or resource["service.name"],
            self._role_instance or resource["service.instance.id"],
        )
        self._encoder = GenevaEncoder(self._source, self._table)

    def prepare(self, batch: Batch) -> Send:
        source, upload = self._source, self._encoder.encode(batch)
        query = {
            "namespace": source.namespace,
            "event": self._table,
            "version": source.version,
            "sourceUniqueId": uuid.uuid4(),
            "sourceIdentity": (
                f"Tenant={source.tenant}/Role={source.role}/RoleInstance={source.role_instance}"
            ),
            "startTime": _format_time(upload.earliest),
            "endTime": _format_time(upload.latest),
            "format": "centralbond/lz4hc",
            "dataSize": len(upload.body),
            "minLevel": 2,
            "schemaIds": ";".join(dict.fromkeys(schema.md5.hex() for schema in upload.schemas)),
            "rowCount": batch.size,
        }
        refusals = 0

        def send(timeout: float) -> None:
            nonlocal refusals
            grant = self._config.grant(timeout)
            gateway = self._connect(grant.gateway)
            parameters = {"endpoint": grant.endpoint, "moniker": grant.moniker, **query}
            target = gateway.path.rstrip("/") + "/api/v1/ingestion/ingest?"
            target += urlencode(parameters, quote_via=quote, errors="replace")
            headers = {"Authorization": f"Bearer {grant.token}", "Accept": "application/json"}
            reply = gateway.request("POST", target, headers, upload.body, timeout)
            if reply.status in (401, 403):
                self._config.forget()
                refusals += 1
                raise reply.failure(retry=refusals == 1)
            if reply.status != 202:
                raise reply.failure(is_transient(reply.status))

        return send

    def _connect(self, url: str) -> Connection:
        if self._gateway is None or self._gateway[0] != url:
            self._disconnect()
            self._gateway = url, Connection(url)
        return self._gateway[1]

    def _disconnect(self) -> None:
        if self._gateway is not None:
            self._gateway[1].close()


def _format_time(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 10**9)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{fraction // 100:07}Z"
