"""OTLP in JSON, encoded again as the protobuf of version 1.10, so that each signal has one reader.

JSON names its fields, so it has no doubt about numbering: the names of 1.8 are aliases here.
"""

from emberline.formats.json_input import JsonObject
from emberline.formats.json_wire import Encoder, Schema
from emberline.model.traces import KINDS, SEVERITIES, STATUSES

_KEY_VALUES = ["KeyValue"]
_DROPPED = "droppedAttributesCount"
_SCHEMA: Schema = {
    "profiles": {"resourceProfiles": (1, ["ResourceProfiles"]), "dictionary": (2, "Dictionary")},
    "ResourceProfiles": {"resource": (1, "Resource"), "scopeProfiles": (2, ["ScopeProfiles"])},
    "ScopeProfiles": {"scope": (1, "Scope"), "profiles": (2, ["Profile"])},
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
    "traces": {"resourceSpans": (1, ["ResourceSpans"])},
    "ResourceSpans": {
        "resource": (1, "Resource"),
        "scopeSpans": (2, ["ScopeSpans"]),
        "schemaUrl": (3, "string"),
    },
    "ScopeSpans": {"scope": (1, "Scope"), "spans": (2, ["Span"]), "schemaUrl": (3, "string")},
    "Span": {
        "traceId": (1, "id"),
        "spanId": (2, "id"),
        "traceState": (3, "string"),
        "parentSpanId": (4, "id"),
        "name": (5, "string"),
        "kind": (6, "enum"),
        "startTimeUnixNano": (7, "fixed"),
        "endTimeUnixNano": (8, "fixed"),
        "attributes": (9, _KEY_VALUES),
        _DROPPED: (10, "int"),
        "events": (11, ["Event"]),
        "droppedEventsCount": (12, "int"),
        "links": (13, ["SpanLink"]),
        "droppedLinksCount": (14, "int"),
        "status": (15, "Status"),
        "flags": (16, "fixed32"),
    },
    "Event": {
        "timeUnixNano": (1, "fixed"),
        "name": (2, "string"),
        "attributes": (3, _KEY_VALUES),
        _DROPPED: (4, "int"),
    },
    "SpanLink": {
        "traceId": (1, "id"),
        "spanId": (2, "id"),
        "traceState": (3, "string"),
        "attributes": (4, _KEY_VALUES),
        _DROPPED: (5, "int"),
    },
    "Status": {"message": (2, "string"), "code": (3, "enum")},
    "logs": {"resourceLogs": (1, ["ResourceLogs"])},
    "ResourceLogs": {
        "resource": (1, "Resource"),
        "scopeLogs": (2, ["ScopeLogs"]),
        "schemaUrl": (3, "string"),
    },
    "ScopeLogs": {"scope": (1, "Scope"), "logRecords": (2, ["Log"]), "schemaUrl": (3, "string")},
    "Log": {
        "timeUnixNano": (1, "fixed"),
        "severityNumber": (2, "enum"),
        "severityText": (3, "string"),
        "body": (5, "Value"),
        "attributes": (6, _KEY_VALUES),
        _DROPPED: (7, "int"),
        "flags": (8, "fixed32"),
        "traceId": (9, "id"),
        "spanId": (10, "id"),
        "observedTimeUnixNano": (11, "fixed"),
        "eventName": (12, "string"),
    },
    "Resource": {"attributes": (1, _KEY_VALUES), _DROPPED: (2, "int")},
    "Scope": {
        "name": (1, "string"),
        "version": (2, "string"),
        "attributes": (3, _KEY_VALUES),
        _DROPPED: (4, "int"),
    },
    "KeyValue": {"key": (1, "string"), "value": (2, "Value"), "keyStrindex": (3, "int")},
    "Value": {
        "stringValue": (1, "string"),
        "boolValue": (2, "bool"),
        "intValue": (3, "int"),
        "doubleValue": (4, "double"),
        "arrayValue": (5, "Array"),
        "kvlistValue": (6, "Map"),
        "bytesValue": (7, "bytes"),
        "stringValueStrindex": (8, "int"),
    },
    "Array": {"values": (1, ["Value"])},
    "Map": {"values": (1, _KEY_VALUES)},
}
# OTLP asks for numbers, but protobuf's own libraries write these names.
_ENUMS = {
    f"{prefix}_{name.upper()}": number
    for prefix, names in {
        "SPAN_KIND": KINDS,
        "STATUS_CODE": STATUSES,
        "SEVERITY_NUMBER": SEVERITIES,
    }.items()
    for number, name in enumerate(names)
}
_ENCODER = Encoder(_SCHEMA, _ENUMS)


def as_protobuf(request: JsonObject, signal: str = "profiles") -> bytes:
    """`signal` is profiles, traces or logs."""
    return _ENCODER.encode(request, signal)
