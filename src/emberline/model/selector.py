"""Label selectors in PromQL's syntax: `{service_name="shop", pod=~"web-.*"}`."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import orjson
import re2

from emberline.model.errors import InputError

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`"""
_MATCHER = re.compile(
    rf"\s*+([^\W\d][\w.]*+|{_QUOTED})\s*+(=~|!~|!=|=)\s*+({_QUOTED})\s*+(?:,|$)", re.DOTALL
)
_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{3}|.)", re.DOTALL)


def compile_regex(pattern: str) -> Any:
    """An RE2 expression, which runs in time linear in its input whatever the pattern."""
    options = re2.Options()
    options.log_errors = False
    options.dot_nl = True
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        raise InputError(f'"{pattern}" is not a valid regular expression: {cause}') from None


@dataclass(frozen=True)
class Matcher:
    """One condition. A regular expression must match the whole value; a missing label is ""."""

    name: str
    operator: str
    value: str
    _fits: Callable[[str], object] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_regex = self.operator.endswith("~")
        fits = compile_regex(self.value).fullmatch if is_regex else self.value.__eq__
        object.__setattr__(self, "_fits", fits)

    def accepts(self, value: str) -> bool:
        return bool(self._fits(value)) != self.operator.startswith("!")

    def __str__(self) -> str:
        name = self.name if self.name.isidentifier() else orjson.dumps(self.name).decode()
        return f"{name}{self.operator}{orjson.dumps(self.value).decode()}"


@dataclass(frozen=True)
class Selector:
    """Matchers that must all hold. With none, everything matches."""

    matchers: tuple[Matcher, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `{...}`. A trailing comma is allowed, and so is no text at all."""
        text = text.strip()
        if not text:
            return cls()
        if not (text.startswith("{") and text.endswith("}")):
            raise InputError(f'the selector {text} must be in braces, as in {{service_name="x"}}')
        body = text[1:-1].strip()
        matchers = []
        position = 0
        while position < len(body):
            found = _MATCHER.match(body, position)
            if found is None:
                raise InputError(
                    f'in the selector {text}: expected name="value" (or !=, =~, !~), '
                    f"found {body[position:].strip()}"
                )
            name, operator, value = found.groups()
            matchers.append(Matcher(_unquote(name), operator, _unquote(value)))
            position = found.end()
        return cls(tuple(matchers))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(matcher.accepts(labels.get(matcher.name, "")) for matcher in self.matchers)

    def allows_service(self, service: str) -> bool:
        """Whether any series of this service could match."""
        return all(
            matcher.accepts(service)
            for matcher in self.matchers
            if matcher.name in ("service_name", "__service_name__")
        )

    def __and__(self, other: Self) -> Self:
        return type(self)(self.matchers + other.matchers)

    def __str__(self) -> str:
        return "{" + ", ".join(map(str, self.matchers)) + "}"


def _unquote(text: str) -> str:
    if text[0] not in "\"'`":
        return text
    if text[0] == "`":
        return text[1:-1]
    return _ESCAPE.sub(_unescape, text[1:-1])


def _unescape(found: re.Match[str]) -> str:
    escape = found.group()
    if len(escape) > 2 or escape[1] in "abfnrtv\\\"'":
        try:
            return codecs.decode(escape, "unicode_escape").encode().decode()
        except UnicodeError:
            pass
    raise InputError(f"in a selector: {escape} is no escape; write \\\\ for a backslash")
