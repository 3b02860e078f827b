"""OTLP profiles in JSON, encoded again as the protobuf of version 1.10 for the one reader.

JSON names its fields, so it has no doubt about numbering: the names of 1.8 are aliases here.
"""

import base64
import re
import struct
from typing import Any

from emberline.formats.json_input import JsonObject, expect, mismatch
from emberline.model.errors import InputError

# Each message's fields that the reader uses, as name: (number, type). A list's type is in a list.
_KEY_VALUES = ["KeyValue"]
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Request": {"resourceProfiles": (1, ["ResourceProfiles"]), "dictionary": (2, "Dictionary")},
    "ResourceProfiles": {"resource": (1, "Resource"), "scopeProfiles": (2, ["ScopeProfiles"])},
    "Resource": {"attributes": (1, _KEY_VALUES)},
    "ScopeProfiles": {"scope": (1, "Scope"), "profiles": (2, ["Profile"])},
    "Scope": {"attributes": (3, _KEY_VALUES)},
    "Profile": {
        "sampleType": (1, "ValueType"),
        "samples": (2, ["Sample"]),
        "sample": (2, ["Sample"]),
        "timeUnixNano": (3, "int"),
        "durationNano": (4, "int"),
        "periodType": (5, "ValueType"),
        "period": (6, "int"),
    },
    "ValueType": {"typeStrindex": (1, "int"), "unitStrindex": (2, "int")},
    "Sample": {
        "stackIndex": (1, "int"),
        "attributeIndices": (2, ["int"]),
        "linkIndex": (3, "int"),
        "values": (4, ["int"]),
        "timestampsUnixNano": (5, ["fixed"]),
    },
    "Dictionary": {
        "mappingTable": (1, ["Mapping"]),
        "locationTable": (2, ["Location"]),
        "functionTable": (3, ["Function"]),
        "linkTable": (4, ["Link"]),
        "stringTable": (5, ["string"]),
        "attributeTable": (6, ["Attribute"]),
        "stackTable": (7, ["Stack"]),
    },
    "Mapping": {"filenameStrindex": (4, "int")},
    "Location": {
        "mappingIndex": (1, "int"),
        "address": (2, "int"),
        "lines": (3, ["Line"]),
        "line": (3, ["Line"]),
    },
    "Line": {"functionIndex": (1, "int"), "line": (2, "int")},
    "Function": {
        "nameStrindex": (1, "int"),
        "systemNameStrindex": (2, "int"),
        "filenameStrindex": (3, "int"),
        "startLine": (4, "int"),
    },
    "Link": {"traceId": (1, "id"), "spanId": (2, "id")},
    "Stack": {"locationIndices": (1, ["int"])},
    "Attribute": {"keyStrindex": (1, "int"), "value": (2, "Value"), "unitStrindex": (3, "int")},
    "KeyValue": {"key": (1, "string"), "value": (2, "Value"), "keyStrindex": (3, "int")},
    "Value": {
        "stringValue": (1, "string"),
        "boolValue": (2, "bool"),
        "intValue": (3, "int"),
        "doubleValue": (4, "double"),
        "arrayValue": (5, "Array"),
        "bytesValue": (7, "bytes"),
        "stringValueStrindex": (8, "int"),
    },
    "Array": {"values": (1, ["Value"])},
}
# Protobuf's JSON may also spell a field as the .proto file does.
_FIELDS = {
    message: fields | {re.sub("([A-Z])", r"_\1", name).lower(): f for name, f in fields.items()}
    for message, fields in _SCHEMA.items()
}
_WIRE_TYPES = {"int": 0, "bool": 0, "fixed": 1, "double": 1}
_DELIMITED = 2
_MAX_NESTING = 32


def as_protobuf(request: JsonObject) -> bytes:
    return _message(request, "Request", "", 0)


def _message(message: JsonObject, message_type: str, path: str, depth: int) -> bytes:
    if depth > _MAX_NESTING:
        raise InputError(f"{path}: nested too deeply")
    fields, parts = _FIELDS[message_type], []
    for name, value in message.items():
        if name not in fields or value is None:
            continue
        number, kind = fields[name]
        where = f"{path}.{name}" if path else name
        if isinstance(kind, str):
            items = [(value, where)]
        else:
            kind = kind[0]
            items = [(item, f"{where}[{i}]") for i, item in enumerate(expect(value, list, where))]
        wire_type = _WIRE_TYPES.get(kind, _DELIMITED)
        tag = bytes([number << 3 | wire_type])
        for item, place in items:
            if kind in _FIELDS:
                payload = _message(expect(item, dict, place), kind, place, depth + 1)
            else:
                payload = _scalar(item, kind, place)
            parts += [tag, _varint(len(payload)) if wire_type == _DELIMITED else b"", payload]
    return b"".join(parts)


def _scalar(value: Any, kind: str, where: str) -> bytes:
    try:
        if kind == "string":
            return expect(value, str, where).encode(errors="replace")
        if kind == "bool":
            return bytes([(False, True).index(value)])
        if kind == "double":
            return struct.pack("<d", float(value))
        if kind == "id" and len(value) in (16, 32):  # OTLP's own form; base64 has other lengths
            return bytes.fromhex(value)
        if kind in ("id", "bytes"):
            return base64.b64decode(value + "==", altchars="-_")
        number = int(value)
        if -(2**63) <= number < 2**64 and (number == value or isinstance(value, str)):
            return _varint(number % 2**64) if kind == "int" else struct.pack("<Q", number % 2**64)
    except (TypeError, ValueError, OverflowError):
        pass
    expected = "a 64-bit integer" if kind in ("int", "fixed") else f"a value of the type {kind}"
    raise mismatch(value, expected, where)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
