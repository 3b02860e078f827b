"""Values and names as people read them."""

import re

from emberline.formats.amounts import NANOSECONDS_IN
from emberline.model.profile import SampleType

_TIMES = ((3600 * 10**9, " h"), (60 * 10**9, " min"), (10**9, " s"), (10**6, " ms"), (10**3, " µs"))
_SIZES = tuple((1024**power, f" {' KMGTPE'[power]}iB") for power in range(6, 0, -1))
# Control characters, line separators, what reorders text, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def amount(value: int, kind: SampleType) -> str:
    """A stored value with its unit: "1.25 s", "3.00 MiB", "12,000"."""
    number = value / 10**kind.scale if kind.scale else value
    if not value:
        return "0"
    if kind.unit in NANOSECONDS_IN:
        return _in_largest_unit(number * NANOSECONDS_IN[kind.unit], _TIMES, " ns")
    if kind.unit == "bytes":
        return _in_largest_unit(number, _SIZES, " B")
    return f"{number:,.{min(kind.scale, 3)}f}" if kind.scale else f"{number:,}"


def size(byte_count: int) -> str:
    return _in_largest_unit(byte_count, _SIZES, " B")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def printable(name: str) -> str:
    """The name with an escape, such as \\x1b, for each character that would act and not show."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), name)


def _in_largest_unit(number: float, units: tuple[tuple[int, str], ...], smallest: str) -> str:
    for size, unit in units:
        if abs(number) >= size:
            return f"{number / size:,.2f}{unit}"
    return f"{number:g}{smallest}"
