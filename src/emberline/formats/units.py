"""Sample types as files spell them."""

import re
from collections.abc import Iterable

from emberline.model.profile import SampleType

_SPELLED_OUT = {
    short: unit
    for unit, shorts in {
        "nanoseconds": ("ns", "nsec", "nanos", "nanosecond"),
        "microseconds": ("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "microsecond"),
        "milliseconds": ("ms", "msec", "millis", "millisecond"),
        "seconds": ("s", "sec", "second"),
        "bytes": ("B", "By", "byte"),
        "count": ("1", "counts"),
    }.items()
    for short in shorts
}
_SCALED = re.compile(r"1e-([1-9][0-9]?) (.*)", re.DOTALL)


def spelled_out(unit: str) -> str:
    return _SPELLED_OUT.get(unit, unit)


def sample_type(name: str, unit: str) -> SampleType:
    """The inverse of `written_unit`."""
    if scaled := _SCALED.fullmatch(unit):
        return SampleType(name, spelled_out(scaled[2]), int(scaled[1]))
    return SampleType(name, spelled_out(unit))


def written_unit(kind: SampleType) -> str:
    """The unit of the stored integers, for a format that has no scale: "1e-3 bytes"."""
    return f"1e-{kind.scale} {kind.unit}" if kind.scale else kind.unit


def uniquely_named(types: Iterable[SampleType]) -> tuple[SampleType, ...]:
    """The types in order. One whose name is taken gets its unit added, and then a number."""
    named: dict[str, SampleType] = {}
    for kind in types:
        name = f"{kind.name}_{kind.unit}" if kind.name in named else kind.name
        while name in named:
            name = f"{name}_{len(named) + 1}"
        named[name] = kind._replace(name=name)
    return tuple(named.values())
