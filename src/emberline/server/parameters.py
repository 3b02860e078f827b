"""Reads a query string. Every error names its parameter."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar
from urllib.parse import parse_qs
from uuid import UUID

from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.labels import Kind, ProfileType
from emberline.model.limits import Limits
from emberline.model.query import Query, Requests
from emberline.model.selector import Selector
from emberline.model.times import parse_duration, parse_time
from emberline.query.flame import DEFAULT_MAX_NODES
from emberline.server.call import Call

_HEXADECIMAL = frozenset("0123456789abcdefABCDEF")

T = TypeVar("T")


class Parameters:
    """A parameter that is given empty counts as not given. One with no default is required."""

    def __init__(self, call: Call) -> None:
        self._call = call
        text = call.request.scope["query_string"].decode(errors="replace")
        self._values = parse_qs(text, keep_blank_values=True)
        self.now = time.time_ns()

    def __contains__(self, name: str) -> bool:
        return any(self._values.get(name, ()))

    def all(self, name: str) -> list[str]:
        """Every value of one that may repeat, the empty ones too."""
        return self._values.get(name, [])

    def text(self, name: str, default: str | None = None) -> str:
        values = set(filter(None, self.all(name)))
        if len(values) > 1:
            raise InputError(f"the parameter {name} is given twice")
        if values:
            return values.pop()
        if default is None:
            raise InputError(f"the parameter {name} is required")
        return default

    def parsed(self, name: str, parse: Callable[[str], T], default: str | None = None) -> T:
        text = self.text(name, default)
        try:
            return parse(text)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        text = self.text(name, choices[0])
        if text not in choices:
            raise InputError(f'{name}: expected {" or ".join(choices)}, found "{text}"')
        return text

    def count(self, name: str, default: int) -> int:
        return self.parsed(name, _parse_count, str(default))

    def time(self, name: str, default: str) -> int:
        return self.parsed(name, lambda text: parse_time(text, self.now), default)

    def max_nodes(self, name: str = "max_nodes", default: int = DEFAULT_MAX_NODES) -> int:
        return node_limit(self.count(name, 0), self._call.limits, default)

    def query(self, prefix: str = "", *, needs_type: bool = True) -> Query:
        """The selection that routes under /api/v1 take; `prefix` tells a second one apart.

        It is `query`, `from`, `until`, `aggregation`, `span_id`, `trace_id`, `profile_id`, and what
        `requests` reads.
        """
        if needs_type:
            kind, selector = self.parsed(f"{prefix}query", parse_typed_query)
        else:
            kind, selector = self.parsed(f"{prefix}query", parse_query, "")
        aggregation = self.choice(f"{prefix}aggregation", "auto", "sum", "avg")
        is_snapshot = kind is not None and kind.kind is Kind.SNAPSHOT
        return Query(
            tenant=self._call.tenant,
            type=kind,
            selector=selector,
            start=self.time(f"{prefix}from", "now-1h"),
            end=self.time(f"{prefix}until", "now"),
            span_ids=parse_ids(self.all(f"{prefix}span_id"), "span", 16),
            trace_ids=parse_ids(self.all(f"{prefix}trace_id"), "trace", 32),
            profile_ids=parse_profile_ids(self.all(f"{prefix}profile_id")),
            requests=self.requests(prefix),
            average=aggregation == "avg" or (aggregation == "auto" and is_snapshot),
        )

    def requests(self, prefix: str = "") -> Requests | None:
        """`endpoint`, `min_duration`, `max_duration` and `rest`; None if none is given."""
        names = [prefix + name for name in ("endpoint", "min_duration", "max_duration", "rest")]
        endpoint, least, most, rest = names
        is_rest = self.choice(rest, "false", "true") == "true"
        if not (is_rest or endpoint in self or least in self or most in self):
            return None
        return Requests(
            endpoint=self.text(endpoint, "") or None,
            min_duration=self.parsed(least, parse_duration) if least in self else 0,
            max_duration=self.parsed(most, parse_duration) if most in self else INT64_MAX,
            rest=is_rest,
        )


def parse_query(text: str) -> tuple[ProfileType | None, Selector]:
    """`TYPE{SELECTOR}`, of which either may be left out."""
    kind, brace, rest = text.partition("{")
    return ProfileType.parse(kind.strip()) if kind.strip() else None, Selector.parse(brace + rest)


def parse_typed_query(text: str) -> tuple[ProfileType | None, Selector]:
    kind, selector = parse_query(text)
    if kind is None:
        raise InputError("expected a profile type before the selector")
    return kind, selector


def parse_ids(texts: Iterable[str], what: str, digits: int) -> frozenset[int]:
    ids = set()
    for text in texts:
        if len(text) != digits or not _HEXADECIMAL.issuperset(text) or not int(text, 16):
            raise InputError(
                f'"{text}" is not a {what} id: expected {digits} hexadecimal digits, not all 0'
            )
        ids.add(int(text, 16))
    return frozenset(ids)


def parse_profile_ids(texts: Iterable[str]) -> frozenset[bytes]:
    ids = set()
    for text in texts:
        try:
            ids.add(UUID(text).bytes)
        except ValueError:
            raise InputError(f'"{text}" is not a profile id: expected a UUID') from None
    return frozenset(ids)


def node_limit(asked: int, limits: Limits, default: int = DEFAULT_MAX_NODES) -> int:
    """0 asks for the default."""
    if asked < 0:
        raise InputError(f"the number of nodes cannot be negative, and is {asked}")
    limits.check("max_flame_nodes", asked, "nodes asked for")
    return asked or min(default, limits.max_flame_nodes)


def _parse_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f'expected a whole number, 0 or more, found "{text}"')
    return int(text)
