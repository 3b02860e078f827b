"""The standard OTEL_* variables. As the specification asks, a bad value is reported and ignored.

https://opentelemetry.io/docs/specs/otel/configuration/sdk-environment-variables/
"""

import math
import os
import sys
from typing import NamedTuple
from urllib.parse import unquote

from emberline_sdk._diagnostics import logger

VERSION = "0.1.0"
UNLIMITED = 2**31 - 1


class AttributeLimits(NamedTuple):
    max_count: int = 128
    max_length: int = UNLIMITED  # of a string, in characters


class SpanLimits(NamedTuple):
    span: AttributeLimits = AttributeLimits()
    event: AttributeLimits = AttributeLimits()
    link: AttributeLimits = AttributeLimits()
    max_events: int = 128
    max_links: int = 128


class Sampler(NamedTuple):
    ratio: float = 1.0
    follow_parent: bool = True


class QueueLimits(NamedTuple):
    max_count: int = 65_536
    max_bytes: int = 64 * 2**20
    batch_count: int = 4096
    batch_bytes: int = 900_000  # with its envelope, under the 1 MiB that many proxies allow


class Schedule(NamedTuple):
    """In seconds."""

    delay: float = 1.0
    export_timeout: float = 30.0  # for one batch, with its retries
    request_timeout: float = 10.0

    @property
    def exit_timeout(self) -> float:
        return min(self.export_timeout, self.request_timeout)


def text(*names: str) -> str:
    """The first of these variables that is not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def number(*names: str, default: float, least: float = 0, most: float = UNLIMITED) -> float:
    """The first of these variables that is a number in range."""
    for name in names:
        if value := text(name):
            try:
                parsed = float(value)
            except ValueError:
                parsed = math.nan
            if least <= parsed <= most:
                return parsed
            logger.warning(
                "ignored %s=%s: expected a number from %s to %s", name, value, least, most
            )
    return default


def _count(*names: str, default: int, least: int = 0) -> int:
    return int(number(*names, default=default, least=least))


def pairs(*names: str) -> dict[str, str]:
    """A list `key=value,key=value` with percent-encoded values."""
    name = next((name for name in names if text(name)), names[0])
    found = {}
    for position, item in enumerate(text(name).split(","), 1):
        key, equals, value = item.partition("=")
        if equals and key.strip():
            found[unquote(key.strip())] = unquote(value.strip())
        elif item.strip():
            # The item is not shown: it may be a secret.
            logger.warning("ignored item %d of %s: expected key=value", position, name)
    return found


def otlp_names(signal: str, setting: str) -> tuple[str, str]:
    return f"OTEL_EXPORTER_OTLP_{signal}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"


def is_disabled() -> bool:
    return text("OTEL_SDK_DISABLED").lower() == "true"


def exporter_names(signal: str) -> list[str]:
    names = (
        name.strip() for name in (text(f"OTEL_{signal}_EXPORTER") or "otlp").lower().split(",")
    )
    return [name for name in dict.fromkeys(names) if name not in ("", "none")]


def attribute_limits(owner: str) -> AttributeLimits:
    default = AttributeLimits()
    count, length = "ATTRIBUTE_COUNT_LIMIT", "ATTRIBUTE_VALUE_LENGTH_LIMIT"
    return AttributeLimits(
        _count(f"OTEL_{owner}_{count}", f"OTEL_{count}", default=default.max_count),
        _count(f"OTEL_{owner}_{length}", f"OTEL_{length}", default=default.max_length),
    )


def span_limits() -> SpanLimits:
    default = SpanLimits()
    return SpanLimits(
        attribute_limits("SPAN"),
        attribute_limits("EVENT"),
        attribute_limits("LINK"),
        _count("OTEL_SPAN_EVENT_COUNT_LIMIT", default=default.max_events),
        _count("OTEL_SPAN_LINK_COUNT_LIMIT", default=default.max_links),
    )


def sampler() -> Sampler:
    name = text("OTEL_TRACES_SAMPLER").lower() or "parentbased_always_on"
    root = name.removeprefix("parentbased_")
    if root == "traceidratio":
        return Sampler(number("OTEL_TRACES_SAMPLER_ARG", default=1.0, most=1), root != name)
    if root in ("always_on", "always_off"):
        return Sampler(float(root == "always_on"), root != name)
    logger.warning(
        "ignored OTEL_TRACES_SAMPLER=%s: expected always_on, always_off or traceidratio, "
        "with or without parentbased_ in front",
        name,
    )
    return Sampler()


def _processor(signal: str) -> str:
    return "OTEL_BSP" if signal == "TRACES" else "OTEL_BLRP"


def queue_limits(signal: str) -> QueueLimits:
    default, prefix = QueueLimits(), _processor(signal)
    count = _count(f"{prefix}_MAX_QUEUE_SIZE", default=default.max_count, least=1)
    return QueueLimits(
        count,
        max(default.max_bytes, 1024 * count),
        _count(f"{prefix}_MAX_EXPORT_BATCH_SIZE", default=default.batch_count, least=1),
    )


def schedule(signal: str) -> Schedule:
    default, prefix = Schedule(), _processor(signal)
    # The specification says milliseconds and the Python SDK reads seconds. No sane timeout is
    # under 100 ms or over 100 s, so both can be honoured.
    request = number(*otlp_names(signal, "TIMEOUT"), default=default.request_timeout, least=0.001)
    return Schedule(
        number(f"{prefix}_SCHEDULE_DELAY", default=1000 * default.delay, least=1) / 1000,
        number(f"{prefix}_EXPORT_TIMEOUT", default=1000 * default.export_timeout, least=1) / 1000,
        request if request < 100 else request / 1000,
    )


def resource() -> dict[str, str]:
    """Without `service.instance.id`, unless it is given: each process makes its own."""
    attributes = {
        "telemetry.sdk.language": "python",
        "telemetry.sdk.name": "emberline",
        "telemetry.sdk.version": VERSION,
        **pairs("OTEL_RESOURCE_ATTRIBUTES"),
    }
    attributes["service.name"] = (
        text("OTEL_SERVICE_NAME")
        or attributes.get("service.name")
        or f"unknown_service:{os.path.basename(sys.executable or 'python')}"
    )
    return attributes
