"""What an OTLP span or log record has beside its columns, written as a JSON object. Compiled.

A field that is absent, 0 or empty is left out. Attributes become an object, and bytes hexadecimal.
"""

import cython
from cython.cimports.emberline.formats.fields import (
    Fields,
    find_fields,
    has,
    next_repeated,
    read_last,
    repeated,
)
from cython.cimports.emberline.formats.json_output import JsonOutput
from cython.cimports.emberline.formats.otlp_fields import (
    ANY_ARRAY,
    ANY_BOOL,
    ANY_BYTES,
    ANY_DOUBLE,
    ANY_INT,
    ANY_MAP,
    ANY_STRING,
    EVENT_ATTRIBUTES,
    EVENT_NAME,
    EVENT_TIME,
    GROUP_OWNER,
    GROUP_SCHEMA_URL,
    LINK_ATTRIBUTES,
    LINK_SPAN_ID,
    LINK_TRACE_ID,
    LINK_TRACE_STATE,
    LIST_ITEMS,
    LOG_ATTRIBUTES,
    LOG_BODY,
    LOG_EVENT_NAME,
    LOG_OBSERVED_TIME,
    LOG_SEVERITY_NUMBER,
    LOG_SEVERITY_TEXT,
    PAIR_KEY,
    PAIR_VALUE,
    RESOURCE_ATTRIBUTES,
    SCOPE_ATTRIBUTES,
    SCOPE_NAME,
    SCOPE_VERSION,
    SPAN_ATTRIBUTES,
    SPAN_DROPPED_EVENTS,
    SPAN_DROPPED_LINKS,
    SPAN_EVENTS,
    SPAN_LINKS,
    SPAN_TRACE_STATE,
    STATUS_MESSAGE,
    FieldsOf,
    Name,
)
from cython.cimports.emberline.formats.wire import (
    DELIMITED,
    FIXED64,
    VARINT,
    Message,
    integer,
    malformed,
    nested,
    next_field,
    text_size,
)
from cython.cimports.emberline.model.native import i32, i64, u64
from cython.cimports.libc.string import memcpy

_MOST_NESTING = cython.declare(i32, 32)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_resource(json: JsonOutput, group: FieldsOf) -> i32:
    resource = cython.declare(Fields)
    _find_owner(group, cython.address(resource))
    json.literal(b"{")
    _attributes(json, cython.address(resource), RESOURCE_ATTRIBUTES)
    _text(json, b"schema_url", group, GROUP_SCHEMA_URL)
    return json.literal(b"}")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_scope(json: JsonOutput, group: FieldsOf) -> i32:
    scope = cython.declare(Fields)
    _find_owner(group, cython.address(scope))
    json.literal(b"{")
    _text(json, b"name", cython.address(scope), SCOPE_NAME)
    _text(json, b"version", cython.address(scope), SCOPE_VERSION)
    _attributes(json, cython.address(scope), SCOPE_ATTRIBUTES)
    _text(json, b"schema_url", group, GROUP_SCHEMA_URL)
    return json.literal(b"}")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_span(json: JsonOutput, span: FieldsOf, status: FieldsOf) -> i32:
    json.literal(b"{")
    _attributes(json, span, SPAN_ATTRIBUTES)
    _text(json, b"status_message", status, STATUS_MESSAGE)
    _text(json, b"trace_state", span, SPAN_TRACE_STATE)
    _objects(json, b"events", span, SPAN_EVENTS)
    _number(json, b"dropped_events", span, SPAN_DROPPED_EVENTS, VARINT)
    _objects(json, b"links", span, SPAN_LINKS)
    _number(json, b"dropped_links", span, SPAN_DROPPED_LINKS, VARINT)
    return json.literal(b"}")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_log(json: JsonOutput, log: FieldsOf) -> i32:
    json.literal(b"{")
    _text(json, b"severity", log, LOG_SEVERITY_TEXT)
    _number(json, b"severity_number", log, LOG_SEVERITY_NUMBER, VARINT)
    if has(log, LOG_BODY):
        body = cython.declare(Message)
        read_last(log, LOG_BODY, DELIMITED, cython.address(body))
        json.key(b"body")
        _value(json, nested(body), 0)
    _attributes(json, log, LOG_ATTRIBUTES)
    _text(json, b"event_name", log, LOG_EVENT_NAME)
    _number(json, b"observed_time", log, LOG_OBSERVED_TIME, FIXED64)
    return json.literal(b"}")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _find_owner(group: FieldsOf, owner: cython.pointer[Fields]) -> i32:
    field = cython.declare(Message)
    read_last(group, GROUP_OWNER, DELIMITED, cython.address(field))
    return find_fields(nested(field), owner)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _objects(json: JsonOutput, name: Name, span: FieldsOf, number: i32) -> i32:
    """A span's events, or its links."""
    if not has(span, number):
        return 0
    json.key(name)
    json.literal(b"[")
    fields = cython.declare(Fields)
    one: FieldsOf = cython.address(fields)
    cursor: Message = repeated(span, number)
    while next_repeated(span, number, cython.address(cursor)):
        find_fields(nested(cursor), cython.address(fields))
        json.item()
        json.literal(b"{")
        if number == SPAN_EVENTS:
            _number(json, b"time", one, EVENT_TIME, FIXED64)
            _text(json, b"name", one, EVENT_NAME)
            _attributes(json, one, EVENT_ATTRIBUTES)
        else:
            _id(json, b"trace_id", one, LINK_TRACE_ID)
            _id(json, b"span_id", one, LINK_SPAN_ID)
            _text(json, b"trace_state", one, LINK_TRACE_STATE)
            _attributes(json, one, LINK_ATTRIBUTES)
        json.literal(b"}")
        json.check_size()
    return json.literal(b"]")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _text(json: JsonOutput, name: Name, fields: FieldsOf, number: i32) -> i32:
    field = cython.declare(Message)
    read_last(fields, number, DELIMITED, cython.address(field))
    if field.at > field.start:
        json.key(name)
        json.string(field.data + field.start, field.at - field.start)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _id(json: JsonOutput, name: Name, fields: FieldsOf, number: i32) -> i32:
    field = cython.declare(Message)
    read_last(fields, number, DELIMITED, cython.address(field))
    json.key(name)
    return json.hexadecimal(field.data + field.start, field.at - field.start)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _number(json: JsonOutput, name: Name, fields: FieldsOf, number: i32, wire_type: i32) -> i32:
    field = cython.declare(Message)
    read_last(fields, number, wire_type, cython.address(field))
    if field.value:
        json.key(name)
        json.integer(field.value, False)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _attributes(json: JsonOutput, fields: FieldsOf, number: i32) -> i32:
    if has(fields, number):
        json.key(b"attributes")
        json.literal(b"{")
        cursor: Message = repeated(fields, number)
        while next_repeated(fields, number, cython.address(cursor)):
            _pair(json, nested(cursor), 0)
        json.literal(b"}")
    # In every message, the field after the attributes counts those that the sender dropped.
    return _number(json, b"dropped_attributes", fields, number + 1, VARINT)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _pair(json: JsonOutput, pair: Message, depth: i32) -> i32:
    key_start: i64 = 0
    key_size: i64 = 0
    value: Message = pair
    value.end = value.at
    while next_field(cython.address(pair)):
        if pair.number == PAIR_KEY:
            key_start, key_size = pair.start, text_size(pair)
        elif pair.number == PAIR_VALUE:
            value = nested(pair)
    json.item()
    json.string(pair.data + key_start, key_size)
    json.literal(b":")
    return _value(json, value, depth)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _value(json: JsonOutput, value: Message, depth: i32) -> i32:
    """An AnyValue."""
    field: Message = value
    field.number = 0
    while next_field(cython.address(value)):
        if value.number <= ANY_BYTES:
            field = value
    if field.number == ANY_STRING:
        json.string(field.data + field.start, text_size(field))
    elif field.number == ANY_INT:
        is_negative: cython.bint = integer(field) < 0
        json.integer(0 - field.value if is_negative else field.value, is_negative)
    elif field.number == ANY_BOOL and integer(field):
        json.literal(b"true")
    elif field.number == ANY_BOOL:
        json.literal(b"false")
    elif field.number == ANY_DOUBLE:
        bits: u64 = integer(field)
        real: cython.double = 0
        memcpy(cython.address(real), cython.address(bits), 8)
        json.real(real)
    elif field.number == ANY_BYTES:
        json.hexadecimal(field.data + field.start, text_size(field))
    elif field.number in (ANY_ARRAY, ANY_MAP):
        _collection(json, nested(field), field.number == ANY_MAP, depth + 1)
    else:
        json.literal(b"null")
    return json.check_size()


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _collection(json: JsonOutput, items: Message, is_map: cython.bint, depth: i32) -> i32:
    if depth > _MOST_NESTING:
        return malformed(items.at, "a value is nested more than 32 deep")
    json.output.varint(ord("{") if is_map else ord("["))
    while next_field(cython.address(items)):
        if items.number == LIST_ITEMS and is_map:
            _pair(json, nested(items), depth)
        elif items.number == LIST_ITEMS:
            json.item()
            _value(json, nested(items), depth)
    return json.output.varint(ord("}") if is_map else ord("]"))
