"""Turns whatever the application passes into clean values, which encode without running its code.

A clean value is exactly a str, 64-bit int, float, bool, bytes or None, or a tuple or a dict of
clean values that nobody else holds. The rules are those of the OpenTelemetry SDK.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import cython
from cython.cimports.emberline_sdk._core.native import now_ns, u64
from cython.cimports.emberline_sdk._core.values import is_plain, is_plain_pair

from emberline_sdk._diagnostics import warn_once

# Protobuf parsers stop at 100 nested messages, and a map takes three a level.
_MAX_DEPTH = 24


def clean_value(value: Any, depth: cython.int) -> object:
    """May raise: from the value's own methods, or because it nests without end."""
    if is_plain(value):
        return value
    if depth > _MAX_DEPTH:
        raise ValueError(f"it nests more than {_MAX_DEPTH} deep")
    if isinstance(value, (list, tuple)):
        return tuple([clean_value(item, depth + 1) for item in value])
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        number: object = int.__index__(value)
        return number if is_plain(number) else str(number)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return memoryview(value).tobytes()
    if isinstance(value, Mapping):
        return {
            name: clean_value(item, depth + 1)
            for key, item in value.items()
            if (name := _clean_key(key))
        }
    if isinstance(value, Sequence):
        return clean_value(list(value), depth)
    return _own_text(value)


@cython.cfunc
def _own_text(value: object) -> str | None:
    """`str(value)`, unless that would only be its address."""
    kind: Any = type(value)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        return None
    return str.__str__(str(value))


@cython.cfunc
def _clean_key(key: object) -> str | None:
    if isinstance(key, str):
        return str.__str__(key)
    return _own_text(key) if key else None


def clean_attributes(attributes: Any) -> dict[Any, object]:
    """A dict of clean values: `attributes` itself if it is one.

    An attribute that cannot be kept leaves a bare `object()` as its key, to be counted as dropped.
    """
    if type(attributes) is dict:
        for key, value in attributes.items():
            if not is_plain_pair(key, value):
                break
        else:
            return attributes
    cleaned: dict[Any, object] = {}
    try:
        pairs = [] if attributes is None else [(k, v) for k, v in attributes.items()]
    except Exception as error:
        warn_once("attributes must be a mapping: %r", error)
        return {object(): None}
    for key, value in pairs:
        try:
            cleaned[_clean_key(key) or object()] = clean_value(value, 0)
        except Exception as error:
            warn_once("dropped the attribute %r: %r", key, error)
            cleaned[object()] = None
    return cleaned


def clean_text(text: object) -> str:
    if type(text) is str:
        return text
    try:
        return "" if text is None else str.__str__(text if isinstance(text, str) else str(text))
    except Exception:
        return f"<unprintable {type(text).__name__}>"


def clean_time(nanoseconds: Any) -> u64:
    if nanoseconds is not None:
        try:
            return cython.cast(u64, int(nanoseconds))
        except Exception:
            warn_once("%r is not a time in nanoseconds since 1970: using the present", nanoseconds)
    return now_ns()
