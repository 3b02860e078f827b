"""Parses JSON, and checks each part of it before a reader relies on that part."""

import json
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from emberline.formats.gzip import inflate
from emberline.formats.text import LineError, clean_text, quoted
from emberline.model.columns import Int64s
from emberline.model.errors import InputError
from emberline.model.limits import Limits

JsonObject = dict[str, Any]
T = TypeVar("T")

_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


def json_object(data: bytes | JsonObject, limits: Limits) -> JsonObject:
    """The object that the data holds, plain or gzipped. One already parsed is returned as it is."""
    if isinstance(data, dict):
        return data
    data = inflate(data, limits)
    limits.check("max_inflated_bytes", len(data), "bytes in a profile")
    data = clean_text(data)
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError:
        # JavaScript's names may hold half of a surrogate pair, which only this parser takes.
        try:
            document = json.loads(data)
        except json.JSONDecodeError as error:
            raise LineError(
                error.lineno, f"not JSON at column {error.colno}: {error.msg}"
            ) from None
        except (RecursionError, ValueError):
            raise InputError("the JSON is nested too deeply, or has too long a number") from None
    return expect(document, dict, "the JSON")


def expect(value: object, kind: type[T], where: str) -> T:
    if type(value) is not kind:
        raise mismatch(value, _NAMES[kind], where)
    return value


def mismatch(value: object, expected: str, where: str) -> InputError:
    if isinstance(value, dict | list):
        found = _NAMES[type(value)]
    else:
        found = quoted(value) if isinstance(value, str) else json.dumps(value)[:60]
    return InputError(
        f"{where}: expected {expected}, found {'nothing' if value is None else found}"
    )


def list_of(value: object, kind: type[T], where: str) -> list[T]:
    items = expect(value, list, where)
    if set(map(type, items)) - {kind}:
        for index, item in enumerate(items):
            expect(item, kind, f"{where}[{index}]")
    return items


def integers(value: object, where: str) -> Int64s:
    try:
        return np.array(list_of(value, int, where), np.int64)
    except OverflowError:
        raise InputError(f"{where}: a number needs more than 64 bits") from None


def numbers(value: object, where: str) -> NDArray[Any]:
    """int64 if all of them are whole numbers, and otherwise float64."""
    items = expect(value, list, where)
    if set(map(type, items)) <= {int}:
        return integers(items, where)
    for index, item in enumerate(items):
        if type(item) not in (int, float) or not abs(item) < 2**63:
            raise mismatch(item, "a number that fits in 64 bits", f"{where}[{index}]")
    return np.array(items, np.float64)


def line_number(value: object, first: int = 1) -> int:
    """A line counted from 1, given one counted from `first`; 0 if it is not a line."""
    return value + 1 - first if type(value) is int and first <= value < 2**31 - 1 else 0
