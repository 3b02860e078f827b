"""Spans and logs as a queue hands them to exporters."""

from typing import NamedTuple


class Scope(NamedTuple):
    """The tracer or logger that made a record."""

    name: str
    version: str = ""
    schema_url: str = ""
    attributes: bytes = b""  # encoded as in an OTLP InstrumentationScope


class Group(NamedTuple):
    scope: Scope
    records: bytes  # the repeated field 2 of an OTLP ScopeSpans or ScopeLogs


class Batch(NamedTuple):
    groups: list[Group]
    size: int  # in records
