"""Turns a JFR chunk's description of its own types into tables for a ValueReader. Compiled."""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.emberline.formats import jfr_layout as layout
from cython.cimports.emberline.formats.jfr_values import ValueReader
from cython.cimports.emberline.formats.wire import malformed
from cython.cimports.emberline.model.native import i32, i64

from emberline.formats.jfr_kinds import KINDS
from emberline.formats.text import quoted
from emberline.model.columns import Records, backing
from emberline.model.errors import InputError

# The same layouts as Field and Type in jfr_layout.pxd.
FIELD = np.dtype([(name, np.int32) for name in ("encoding", "type", "is_array", "slot")])
_TYPE_FIELDS = ("first_field", "end_field", "role", "kind", "in_ticks", "has_state", "varints")
TYPE = np.dtype([(name, np.int32) for name in _TYPE_FIELDS])

_MAX_ITEMS = 1 << 20  # of strings, or of elements; the JDK's metadata has about 10,000

_PRIMITIVES = {
    **dict.fromkeys(("char", "short", "int", "long"), layout.AS_VARINT),
    **dict.fromkeys(("boolean", "byte"), layout.AS_BYTE),
    "float": layout.AS_FLOAT,
    "double": layout.AS_DOUBLE,
    "java.lang.String": layout.AS_STRING,
}
# Each type that matters: its role, and the slots of its wanted fields.
_WANTED = {
    "java.lang.String": (layout.STRINGS, {}),
    "jdk.types.Symbol": (layout.SYMBOLS, {"string": layout.TEXT}),
    "java.lang.Class": (layout.CLASSES, {"name": layout.NAME}),
    "jdk.types.Method": (layout.METHODS, {"name": layout.NAME, "type": layout.OWNER}),
    "jdk.types.FrameType": (layout.FRAME_TYPES, {"description": layout.TEXT}),
    "jdk.types.ThreadState": (layout.STATES, {"name": layout.TEXT}),
    "jdk.types.StackTrace": (layout.STACKS, {"frames": layout.FRAMES}),
    "jdk.types.StackFrame": (
        layout.IGNORED,
        {"method": layout.METHOD, "lineNumber": layout.LINE, "type": layout.FRAME_TYPE},
    ),
    "jdk.ActiveSetting": (layout.SETTING, {"name": layout.TEXT, "value": layout.AMOUNT}),
}
_SAMPLE_SLOTS = {
    "stackTrace": layout.STACK,
    "state": layout.STATE,
    # Only the async-profiler in Pyroscope's Java agent has these.
    "spanId": layout.SPAN,
    "spanName": layout.SPAN_NAME,
    "contextId": layout.CONTEXT,
    "traceIdHi": layout.TRACE_HIGH,
    "traceIdLo": layout.TRACE_LOW,
}
_WANTED |= {
    kind.event: (layout.SAMPLE, _SAMPLE_SLOTS | {kind.amount: layout.AMOUNT}) for kind in KINDS
}
_KIND_OF = {kind.event: position for position, kind in enumerate(KINDS)}

Attributes = dict[str, str]


class Metadata(NamedTuple):
    ids: list[int]  # of each type
    types: Records  # of TYPE
    fields: Records  # of FIELD
    frame_type: int  # the position of jdk.types.StackFrame


def read_metadata(reader: ValueReader) -> Metadata:
    """The reader is at the string table of a metadata event."""
    classes = _read_classes(reader)
    position_of = {_id(attributes, "id"): index for index, (attributes, _) in enumerate(classes)}
    if len(position_of) < len(classes):
        raise InputError("two types in the metadata have the same id")
    names = [attributes.get("name", "") for attributes, _ in classes]
    types = []
    fields: list[tuple[int, int, int, int]] = []
    for name, (_, members) in zip(names, classes, strict=True):
        first = len(fields)
        role, slots = _WANTED.get(name, (layout.IGNORED, {}))
        if name in _PRIMITIVES:
            fields.append((_PRIMITIVES[name], 0, 0, layout.TEXT if role == layout.STRINGS else 0))
        for member in members:
            of_type = position_of.get(_id(member, "class"))
            if of_type is None:
                raise InputError(f"a field of {quoted(name)} has a type that is not described")
            encoding = _PRIMITIVES.get(names[of_type], layout.AS_STRUCT)
            if member.get("constantPool") == "true":
                encoding = layout.AS_VARINT
            is_array = member.get("dimension", "0") != "0"
            slot = slots.get(member.get("name") or "?", layout.UNWANTED)
            if slot != layout.UNWANTED and not _fits(
                role, slot, encoding, is_array, names[of_type]
            ):
                raise InputError(f"the field {member['name']} of {name} has an unexpected type")
            fields.append((encoding, of_type, is_array, slot))
        kind = _KIND_OF.get(name, 0)
        has_state = any(member.get("name") == "state" for member in members)
        in_ticks = KINDS[kind].unit == "nanoseconds"
        is_plain = {(field[0], field[2]) for field in fields[first:]} == {(layout.AS_VARINT, False)}
        varints = len(fields) - first if is_plain else 0
        types.append((first, len(fields), role, kind, in_ticks, has_state, varints))
    frame_type = names.index("jdk.types.StackFrame") if "jdk.types.StackFrame" in names else 0
    return Metadata(list(position_of), np.array(types, TYPE), np.array(fields, FIELD), frame_type)


def _fits(role: int, slot: int, encoding: int, is_array: int, type_name: str) -> bool:
    if slot == layout.FRAMES:
        is_frame = type_name == "jdk.types.StackFrame" and encoding == layout.AS_STRUCT
        return bool(is_array and is_frame)
    is_text = slot == layout.TEXT or role == layout.SETTING
    return not is_array and encoding == (layout.AS_STRING if is_text else layout.AS_VARINT)


def _id(attributes: Attributes, key: str) -> int:
    text = attributes.get(key, "")
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise InputError(f"expected the id of a type in the metadata, found {quoted(text)}")
    return int(text)


@cython.cfunc
def _read_classes(reader: ValueReader) -> list[tuple[Attributes, list[Attributes]]]:
    """The metadata is a tree of elements in preorder, so a class's fields are those after it."""
    strings = []
    count: i64 = reader.count()
    if count > _MAX_ITEMS:
        malformed(reader.at, "the metadata has too many strings")
    for _ in range(count):
        reader.text_size = 0
        reader.read_string(True)
        strings.append(bytes(backing(reader.text)[: reader.text_size]).decode(errors="replace"))
    classes: list[tuple[Attributes, list[Attributes]]] = []
    unread: i64 = 1
    for _ in range(_MAX_ITEMS):
        name = strings[_index(reader, count)]
        attributes = {}
        for _ in range(reader.count()):
            key = strings[_index(reader, count)]
            attributes[key] = strings[_index(reader, count)]
        if name == "class":
            classes.append((attributes, []))
        elif name == "field" and classes:
            classes[len(classes) - 1][1].append(attributes)
        unread += reader.count() - 1
        if unread == 0:
            return classes
    raise InputError("the metadata has too many elements")


@cython.cfunc
@cython.exceptval(-1, check=False)
def _index(reader: ValueReader, count: i64) -> i32:
    reader.varint()
    if not 0 <= cython.cast(i64, reader.number) < count:
        return malformed(reader.at, "a string index is outside the metadata's strings")
    return reader.number
