"""Times and durations as people and clients write them. All results are nanoseconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from emberline.model.errors import InputError

MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {
    "ns": 1,
    "us": 1000,
    "µs": 1000,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
    "d": DAY,
    "w": 7 * DAY,
    "M": 30 * DAY,
    "mon": 30 * DAY,
    "y": 365 * DAY,
}
_PART = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([nuµm]s|mon|[smhdwMy])")
_DURATION = re.compile(f"(?:{_PART.pattern})+")
# A "+" in a URL arrives as a space.
_RELATIVE = re.compile(rf"(?:now)?([-+ ])({_DURATION.pattern})")
_NUMBER = re.compile(r"([0-9]{1,19})(\.[0-9]{1,9})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_duration(text: str) -> int:
    """`250us`, `90s`, `1h30m`, `7d`. A month (`M`) is 30 days and a year 365."""
    if not _DURATION.fullmatch(text):
        raise InputError(f'"{text}" is not a duration: expected one such as 30s, 1h30m or 7d')
    return sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in _PART.findall(text))


def format_duration(duration: int) -> str:
    """The duration in the largest unit that gives a whole number."""
    for unit in ("d", "h", "m", "s"):
        if duration % _UNITS[unit] == 0:
            return f"{duration // _UNITS[unit]}{unit}"
    return f"{duration / SECOND}s"


def parse_time(text: str, now: int) -> int:
    """`now`, `now-1h`, an ISO 8601 time (UTC unless it has an offset), or a Unix time.

    A Unix time's size tells its unit: up to 11 digits are seconds, 14 milliseconds and 17
    microseconds, and more are nanoseconds. Eight digits that spell a date are that date.
    """
    text = text.strip()
    if text == "now":
        return now
    if relative := _RELATIVE.fullmatch(text):
        return now + parse_duration(relative[2]) * (-1 if relative[1] == "-" else 1)
    number = _NUMBER.fullmatch(text)
    if not number or (len(text) == 8 and "1970" <= text[:4] < "2262"):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
            return elapsed // timedelta(microseconds=1) * 1000
    if not number:
        raise InputError(
            f'"{text}" is not a time: expected now, now-1h, 2026-01-31T12:00:00Z or a Unix time'
        )
    thousands = min(max(len(number[1]) - 9, 0) // 3, 3)
    return int(Decimal(text) * (SECOND // 1000**thousands))


def calendar_time(time: int) -> int:
    """0 for a time in 1970, which counts from a machine's boot or was never set."""
    return time if time >= 366 * DAY else 0
