"""What an OpenTelemetry span means to Datadog, by the rules of its agent's OTLP intake.

The rules see only a span's outline: all but its ids, times and ordinary attributes. Spans from
one place in the code mostly share an outline, so the encoder keeps each answer.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from emberline_sdk._core.reader import attributes_of, fields_of
from emberline_sdk._export.span_details import events_of, links_of, to_json, to_text
from emberline_sdk._records import Scope

_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_STATUSES = ("Unset", "Ok", "Error")
_SQL = {"postgresql", "mysql", "mariadb", "mssql", "oracle", "sqlite", "db2", "other_sql"}
_OWN_TYPE = {"redis", "memcached", "mongodb", "elasticsearch", "opensearch", "cassandra"}

# The attributes that the rules read, each fact under its keys from the newest to the oldest.
_FACTS = {
    "service": ("service.name",),
    "env": ("deployment.environment.name", "deployment.environment"),
    "version": ("service.version",),
    "name": ("operation.name",),
    "resource": ("resource.name",),
    "type": ("span.type",),
    "method": ("http.request.method", "http.method"),
    "route": ("http.route",),
    "status": ("http.response.status_code", "http.status_code"),
    "database": ("db.system.name", "db.system"),
    "statement": ("db.query.text", "db.statement"),
    "broker": ("messaging.system",),
    "broker_operation": ("messaging.operation.type", "messaging.operation"),
    "destination": ("messaging.destination.name", "messaging.destination"),
    "rpc": ("rpc.system",),
    "rpc_service": ("rpc.service",),
    "rpc_method": ("rpc.method",),
    "faas_provider": ("faas.invoked_provider",),
    "faas_name": ("faas.invoked_name",),
    "faas_trigger": ("faas.trigger",),
    "graphql_type": ("graphql.operation.type",),
    "graphql_name": ("graphql.operation.name",),
    "protocol": ("network.protocol.name",),
}
# Tags that the encoder writes, and tags that the rules may.
_ENCODER_TAGS = ("otel.trace_id", "_dd.p.tid", "_dd.p.dm", "_sampling_priority_v1")
_RULE_TAGS = (
    *("env", "version", "span.kind", "w3c.tracestate", "events", "_dd.span_links"),
    *("otel.status_code", "otel.scope.name", "otel.scope.version"),
    *("error.msg", "error.type", "error.stack"),
)
_DROPPED_TAGS = {
    10: "otel.dropped_attributes_count",
    12: "otel.dropped_events_count",
    14: "otel.dropped_links_count",
}


class Description(NamedTuple):
    fields: dict[str, str]  # service, name, resource and type
    error: bool
    meta: dict[str, str]
    metrics: dict[str, float]


class Rules:
    def __init__(self, resource: Mapping[str, str]) -> None:
        self._resource = resource
        # An attribute with one of these keys belongs to the outline, so no tag is written twice.
        self.keys = {key for keys in _FACTS.values() for key in keys}
        self.keys.update(resource, _ENCODER_TAGS, _RULE_TAGS, _DROPPED_TAGS.values())

    def describe(self, scope: Scope, outline: bytes) -> Description:
        span = dict(fields_of(outline))
        status = dict(fields_of(span.get(15, b"")))
        kind, code = _KINDS[span.get(6, 0)], status.get(3, 0)
        attributes = {**self._resource, **attributes_of(outline, 9)}
        facts = {
            fact: next((to_text(attributes[key]) for key in keys if attributes.get(key)), "")
            for fact, keys in _FACTS.items()
        }
        events = events_of(outline)
        links = links_of(outline, "trace_id", "span_id")
        added = {
            "env": facts["env"],
            "version": facts["version"],
            "http.status_code": facts["status"],
            "span.kind": kind,
            "otel.status_code": _STATUSES[code],
            "otel.scope.name": scope.name,
            "otel.scope.version": scope.version,
            "w3c.tracestate": span.get(3, b"").decode(),
            "events": to_json(events) if events else "",
            "_dd.span_links": to_json(links) if links else "",
            **{tag: span.get(number) for number, tag in _DROPPED_TAGS.items()},
        }
        if code == 2:
            failures = [e.get("attributes", {}) for e in events if e["name"] == "exception"]
            failure = failures[-1] if failures else {}
            added["error.msg"] = status.get(2, b"").decode() or failure.get("exception.message")
            added["error.type"] = failure.get("exception.type")
            added["error.stack"] = failure.get("exception.stacktrace")

        fields = {
            "service": facts["service"],
            "name": facts["name"] or _operation(kind, facts),
            "resource": facts["resource"] or _resource(kind, facts) or span[5].decode(),
            "type": facts["type"] or _type(kind, facts["database"]),
        }
        description = Description(fields, code == 2, {}, {})
        for key, value in (attributes | {k: v for k, v in added.items() if v}).items():
            if key in _ENCODER_TAGS or value is None:
                continue
            if isinstance(value, int | float) and _is_metric(value):
                description.metrics[key] = value
            else:
                description.meta[key] = to_text(value)
        return description


def _is_metric(number: float) -> bool:
    """Whether a double holds it exactly. Other numbers go as text."""
    if isinstance(number, float):
        return math.isfinite(number)
    return not isinstance(number, bool) and abs(number) <= 2**53


def _operation(kind: str, facts: Mapping[str, str]) -> str:
    is_call = kind in ("server", "client")
    if facts["method"] and is_call:
        return f"http.{kind}.request"
    if facts["database"] and kind == "client":
        return f"{facts['database']}.query"
    if facts["broker"] and facts["broker_operation"] and kind != "internal":
        return f"{facts['broker']}.{facts['broker_operation']}"
    if facts["rpc"] == "aws-api" and kind == "client":
        return f"aws.{facts['rpc_service'] or 'client'}.request"
    if facts["rpc"] and is_call:
        return f"{facts['rpc']}.{kind}.request"
    if facts["faas_provider"] and facts["faas_name"] and kind == "client":
        return f"{facts['faas_provider']}.{facts['faas_name']}.invoke"
    if facts["faas_trigger"] and kind == "server":
        return f"{facts['faas_trigger']}.invoke"
    if facts["graphql_type"]:
        return "graphql.server.request"
    if is_call:
        return f"{facts['protocol']}.{kind}.request".lstrip(".")
    return kind


def _resource(kind: str, facts: Mapping[str, str]) -> str:
    method = "HTTP" if facts["method"] == "_OTHER" else facts["method"]
    for action, subject in [
        (method, facts["route"] if kind == "server" else ""),
        (facts["broker_operation"], facts["destination"]),
        (facts["rpc_method"], facts["rpc_service"]),
        (facts["graphql_type"], facts["graphql_name"]),
    ]:
        if action:
            return f"{action} {subject}".strip()
    return facts["statement"] if facts["database"] else ""


def _type(kind: str, database: str) -> str:
    if kind != "client":
        return "web" if kind == "server" else "custom"
    if database in _OWN_TYPE:
        return database
    return "sql" if database in _SQL else "db" if database else "http"
