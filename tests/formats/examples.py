"""Small inputs written out field by field, and the functions that vary them."""

import json
import struct

from tests.formats.checks import message, varint

TRACE_ID, SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "f0f067aa0ba902b7"
TRACE, SPAN = [0x4BF92F3577B34DA6, 0xA3CE929D0E0E4736], 0xF0F067AA0BA902B7

PPROF_STRINGS = ["", "cpu", "ns", "outer", "inner", "kiln.go", "kiln", "glaze", "ash", "salt"]
PPROF_STRINGS += ["span_id", "profile_id", "trace_id", SPAN_ID, TRACE_ID]


def pprof(*fields, strings=PPROF_STRINGS):
    """One type. Location 1 is `inner` inlined in `outer`, 2 is `outer`, and 3 an address."""
    return message(
        (1, message((1, 1), (2, 2))),
        *fields,
        (3, message((1, 7), (5, 6))),
        (4, message((1, 1), (2, 7), (3, 0x20), (4, pprof_line(90, 12)), (4, pprof_line(80, 5)))),
        (4, message((1, 2), (4, pprof_line(80, 6)))),
        (4, message((1, 3), (3, 0x4E354B))),
        (5, message((1, 80), (2, 3), (4, 5), (5, 4))),
        (5, message((1, 90), (3, 4))),
        *((6, text) for text in strings),
    )


def pprof_line(function, number):
    return message((1, function), (2, number))


def pprof_sample(locations, value, *labels):
    """A label is a key and a word or a number."""
    index = PPROF_STRINGS.index
    encoded = [
        message((1, index(key)), (2, index(what)) if isinstance(what, str) else (3, what))
        for key, what in labels
    ]
    return 2, message((1, locations), (2, [value]), *((3, label) for label in encoded))


PPROF = pprof(
    pprof_sample([3, 1], 5, ("glaze", "ash"), ("profile_id", SPAN_ID), ("trace_id", TRACE_ID)),
    pprof_sample([2], -2, ("kiln", 64), ("span_id", SPAN_ID)),
)

OTLP_STRINGS = ["", "samples", "count", "outer", "inner", "glaze", "size", "By", "kiln"]


def otlp(*samples, attributes=2, links=1, profile=()):
    """Stack 1 is `outer`, `inner` inlined in it, and an address. Attribute 2 is a number."""
    table = [
        message((1, 5), (2, message((1, "ash")))),
        message((1, 6), (2, message((3, 64))), (3, 7)),
    ]
    link = message((1, bytes.fromhex(TRACE_ID)), (2, bytes.fromhex(SPAN_ID)))
    lines = [(3, message((1, 2), (2, 12))), (3, message((1, 1), (2, 5)))]
    dictionary = message(
        *((1, entry) for entry in (b"", message((4, 8)))),
        *((2, entry) for entry in (b"", message((1, 1), (2, 0x20), *lines), message((2, 0xABC)))),
        *((3, entry) for entry in (b"", message((1, 3)), message((1, 4)))),
        *((4, entry) for entry in (b"", *[link] * links)),
        *((5, text) for text in OTLP_STRINGS),
        *((6, entry) for entry in (b"", *table[:attributes])),
        *((7, entry) for entry in (b"", message((1, [2, 1])))),
    )
    fields = [(1, message((1, 1), (2, 2))), *((2, message((1, 1), *s)) for s in samples), *profile]
    resource = message((1, message((1, "service.name"), (2, message((8, 8))))))
    list_of_two = message((5, message((1, message((3, 2))))))
    scope = message((3, message((1, "cores"), (2, list_of_two))))
    scopes = message((1, scope), (2, message(*fields)))
    return message((1, message((1, resource), (2, scopes))), (2, dictionary))


OTLP = otlp([(2, [1, 2]), (3, 1), (4, [3, 4])], profile=[(3, 1000), (4, 10), (6, 7)])

OTLP_JSON = json.dumps(
    {
        "resourceProfiles": [
            {
                "resource": {
                    "attributes": [{"key": "service.name", "value": {"stringValueStrindex": 8}}]
                },
                "scope_profiles": [
                    {
                        "scope": {"attributes": [{"key": "cores", "value": {"intValue": "2"}}]},
                        "profiles": [
                            {
                                "sampleType": {"typeStrindex": 1, "unitStrindex": 2},
                                "samples": [
                                    {
                                        "stackIndex": 1,
                                        "attributeIndices": [1, 2],
                                        "linkIndex": 1,
                                        "values": ["3", 4],
                                        "timestampsUnixNano": ["1001", "1002"],
                                    }
                                ],
                                "timeUnixNano": "1000",
                                "durationNano": "10",
                                "period": "7",
                            }
                        ],
                    }
                ],
            }
        ],
        "dictionary": {
            "mappingTable": [{}, {"filenameStrindex": 8}],
            "locationTable": [
                {},
                {
                    "mappingIndex": 1,
                    "address": "32",
                    "lines": [{"functionIndex": 2, "line": "12"}, {"functionIndex": 1, "line": 5}],
                },
                {"address": str(0xABC)},
            ],
            "functionTable": [{}, {"nameStrindex": 3}, {"nameStrindex": 4}],
            "linkTable": [{}, {"traceId": TRACE_ID, "spanId": "8PBnqgupArc="}],
            "stringTable": OTLP_STRINGS,
            "attributeTable": [
                {},
                {"keyStrindex": 5, "value": {"stringValue": "ash"}},
                {"keyStrindex": 6, "value": {"intValue": "64"}, "unitStrindex": 7},
                {"keyStrindex": 5, "value": {"doubleValue": 0.5}},
                {"keyStrindex": 5, "value": {"arrayValue": {"values": [{"boolValue": True}]}}},
                {"keyStrindex": 5, "value": {"bytesValue": "AQI="}},
            ],
            "stackTable": [{}, {"locationIndices": [2, 1]}],
        },
    }
).encode()


def speedscope(*profiles):
    frames = [{"name": "a", "file": "a.py", "line": 3}, {"name": "b"}]
    return json.dumps({"shared": {"frames": frames}, "profiles": profiles}).encode()


def sampled(weights, unit="seconds", samples=None, name=""):
    samples = [[0, 1]] * len(weights) if samples is None else samples
    return {"type": "sampled", "name": name, "unit": unit, "samples": samples, "weights": weights}


def evented(*events, unit="none"):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "unit": unit, "events": events}


SPEEDSCOPE = speedscope(
    sampled([0.25, 2], "bytes", name="heap"),
    evented(("O", 0, 0), ("O", 1, 1.5), ("C", 1, 2), ("C", 0, 4), unit="milliseconds"),
)


def cpuprofile(**changes):
    def node(id, name, **links):
        call = {"functionName": name, "url": "kiln.js" if id > 1 else "", "lineNumber": id - 2}
        return {"id": id, "callFrame": call, "hitCount": id - 1, **links}

    nodes = [node(1, "(root)", children=[2]), node(2, ""), node(3, "spin", parent=2)]
    times = {"startTime": 100, "endTime": 200, "timeDeltas": [50, 1, 2, 4]}
    return json.dumps({"nodes": nodes, "samples": [3, 2, 3, 1], **times} | changes).encode()


CPUPROFILE = cpuprofile()

# Each type's id and fields. A field's type is a constant's if it ends in *, and an array in [].
_JFR_TYPES = {
    "long": (2, {}),
    "java.lang.String": (3, {}),
    "jdk.types.Symbol": (4, {"string": "java.lang.String"}),
    "java.lang.Class": (5, {"name": "jdk.types.Symbol*"}),
    "jdk.types.Method": (6, {"type": "java.lang.Class*", "name": "jdk.types.Symbol*"}),
    "jdk.types.FrameType": (14, {"description": "java.lang.String"}),
    "jdk.types.StackFrame": (
        7,
        {"method": "jdk.types.Method*", "lineNumber": "long", "type": "jdk.types.FrameType*"},
    ),
    "jdk.types.StackTrace": (8, {"frames": "jdk.types.StackFrame[]"}),
    "jdk.types.ThreadState": (9, {"name": "java.lang.String"}),
    "jdk.ActiveSetting": (10, {"name": "java.lang.String", "value": "java.lang.String"}),
    "jdk.ExecutionSample": (
        11,
        {"stackTrace": "jdk.types.StackTrace*", "state": "jdk.types.ThreadState*"},
    ),
    "jdk.ThreadPark": (12, {"duration": "long", "stackTrace": "jdk.types.StackTrace*"}),
    "profiler.WallClockSample": (
        13,
        {
            "stackTrace": "jdk.types.StackTrace*",
            "state": "jdk.types.ThreadState*",
            "samples": "long",
        },
    ),
}
SETTING, EXECUTION, PARK, WALL_CLOCK = 10, 11, 12, 13
RUNNABLE, SLEEPING = 1, 2
JFR_EVENTS = [
    (EXECUTION, 1, RUNNABLE),
    (EXECUTION, 1, SLEEPING),
    (PARK, 3000, 1),
    (WALL_CLOCK, 1, SLEEPING, 5),
    (SETTING, "event", "wall"),
]


def _jfr_values(*values):
    def encode(value):
        if isinstance(value, str):
            return b"\3" + varint(len(value.encode())) + value.encode()
        return value if isinstance(value, bytes) else varint(value)

    return b"".join(map(encode, values))


def _jfr_event(*values):
    body = _jfr_values(*values)
    size = len(body) + 4  # padded to four bytes, as the JDK pads it
    return (
        bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + body
    )


def _jfr_metadata(types):
    strings = {}

    def element(tag, attributes, children=()):
        words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
        tag, *pairs = (strings.setdefault(word, len(strings)) for word in words)
        return _jfr_values(tag, len(attributes), *pairs, len(children), *children)

    def field(name, kind):
        attributes = {"name": name, "class": types[kind.rstrip("*[]")][0]}
        marks = {"*": {"constantPool": "true"}, "]": {"dimension": 1}}
        return element("field", attributes | marks.get(kind[-1], {}))

    classes = [
        element("class", {"name": name, "id": id}, [field(*member) for member in fields.items()])
        for name, (id, fields) in types.items()
    ]
    root = element("root", {}, [element("metadata", {}, classes)])
    return _jfr_event(0, 0, 0, 1, len(strings), *strings, root)


def jfr_chunk(
    events, owner="Kiln", method="fire", depth=1, ticks_per_second=2 * 10**9, types=(), pools=()
):
    """Stack 1 is `depth` calls of one method, inlined in the first. Bytes are written as is."""
    pools = [
        *pools,
        (3, 1, 7, "pooled"),
        (4, 2, 1, owner, 2, method),
        (5, 1, 1, 1),
        (6, 1, 1, 1, 2),
        (8, 1, 1, depth, *(1, 42, 3) * (depth - 1), 1, 42, 0),
        (14, 2, 0, "Interpreted", 3, "Inlined"),
        (9, 2, RUNNABLE, "STATE_RUNNABLE", SLEEPING, "STATE_SLEEPING"),
    ]
    checkpoint = _jfr_event(1, 0, 0, 0, 0, len(pools), *(value for pool in pools for value in pool))
    metadata = _jfr_metadata(_JFR_TYPES | dict(types))
    body = metadata + b"".join(_jfr_event(*event) for event in events) + checkpoint
    size = 68 + len(body)
    sizes = (size, size - len(checkpoint), 68)
    return struct.pack(">4sHH7qi", b"FLR\0", 2, 1, *sizes, 1000, 10, 0, ticks_per_second, 1) + body
