"""A span's events and links, and nested values, as JSON: for formats with no place for them."""

import base64
import json
import math
from typing import Any

from emberline_sdk._core.reader import attributes_of, fields_of


def to_json(value: object) -> str:
    return json.dumps(_jsonable(value), separators=(",", ":"), ensure_ascii=False)


def to_text(value: object) -> str:
    """Any attribute value as a string: scalars as they read, lists and maps as JSON."""
    jsonable = _jsonable(value)
    return jsonable if isinstance(jsonable, str) else to_json(jsonable)


def _jsonable(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # NaN, Infinity or -Infinity, as a string
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    return value


def events_of(span: bytes) -> list[dict[str, Any]]:
    events = []
    for number, event in fields_of(span):
        if number == 11:
            fields = dict(fields_of(event))
            events.append({"time_unix_nano": fields[1], "name": fields[2].decode()})
            if attributes := attributes_of(event, 3):
                events[-1]["attributes"] = attributes
    return events


def links_of(span: bytes, trace_key: str, span_key: str) -> list[dict[str, Any]]:
    links = []
    for number, link in fields_of(span):
        if number == 13:
            fields = dict(fields_of(link))
            links.append({span_key: fields[2].hex(), trace_key: fields[1].hex()})
            if attributes := attributes_of(link, 4):
                links[-1]["attributes"] = attributes
    return links
