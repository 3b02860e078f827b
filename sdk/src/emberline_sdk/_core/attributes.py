"""A bounded set of attributes, encoded as they are set."""

from typing import Any

import cython
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.attributes import (
    AttributeListPointer,
    AttributeRule,
    AttributeRulePointer,
    Entry,
    EntryPointer,
)
from cython.cimports.emberline_sdk._core.buffer import BufferPointer, clear, commit, cut, reserve
from cython.cimports.emberline_sdk._core.native import (
    Borrowed,
    Bytes,
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_IS_ASCII,
    u8,
    u32,
    u64,
    write_byte,
    write_raw,
)
from cython.cimports.emberline_sdk._core.reader import Field, Pair, Slice, next_field, read_pair
from cython.cimports.emberline_sdk._core.values import is_plain_pair
from cython.cimports.emberline_sdk._core.writer import put_pair, write_number
from cython.cimports.libc.stdint import INT32_MAX
from cython.cimports.libc.string import memcmp


def make_rule(tag: u8, limits: Any) -> AttributeRule:
    return AttributeRule(tag, limits.max_count, limits.max_length)


def put_attribute(
    attributes: AttributeListPointer, rule: AttributeRulePointer, key: str, value: object
) -> None:
    """Add a clean value. It replaces one of the same key, or the oldest if there is no room."""
    encoded: BufferPointer = cython.address(attributes.encoded)
    slot: Bytes = reserve(cython.address(attributes.entries), cython.sizeof(Entry))
    start: cython.size_t = encoded.size
    if not _put_short_pair(encoded, rule, key, value) and not _put_long_pair(
        encoded, rule, key, value
    ):
        attributes.dropped += 1
        return
    key_hash: u32 = cython.cast(u32, hash(key))
    cython.cast(EntryPointer, slot)[0] = Entry(key_hash, encoded.size - start)
    commit(cython.address(attributes.entries), slot + cython.sizeof(Entry))

    bit: u64 = cython.cast(u64, 1) << key_hash % 64
    if attributes.seen & bit and _remove_earlier(attributes, key_hash, start):
        return
    attributes.seen |= bit
    if attributes.entries.size > rule.max_count * cython.sizeof(Entry):
        _remove(attributes, 0, 0)
        attributes.dropped += 1


@cython.cfunc
@cython.inline
def _put_short_pair(
    buffer: BufferPointer, rule: AttributeRulePointer, key: str, value: object
) -> cython.bint:
    """The usual pair in one go: an ASCII key with ASCII text or a number, every size one byte."""
    key_size: cython.Py_ssize_t = PyUnicode_GET_LENGTH(key)
    text_size: cython.Py_ssize_t = 0
    if type(value) is str:
        text_size = PyUnicode_GET_LENGTH(value)
        if text_size > rule.max_length or not PyUnicode_IS_ASCII(value):
            return False
    elif not (type(value) is int or type(value) is float or type(value) is bool):
        return False
    if key_size + text_size > 112 or not PyUnicode_IS_ASCII(key):
        return False

    pair: Bytes = write_byte(reserve(buffer, 19 + key_size + text_size), rule.tag) + 1
    out: Bytes = write_byte(write_byte(pair, tags.PAIR_KEY), key_size)
    out = write_raw(out, PyUnicode_DATA(key), key_size)
    any_value: Bytes = write_byte(out, tags.PAIR_VALUE) + 1
    if type(value) is str:
        out = write_byte(write_byte(any_value, tags.VALUE_STRING), text_size)
        out = write_raw(out, PyUnicode_DATA(value), text_size)
    else:
        out = write_number(any_value, value)
    write_byte(any_value - 1, out - any_value)
    write_byte(pair - 1, out - pair)
    commit(buffer, out)
    return True


@cython.cfunc
def _put_long_pair(
    buffer: BufferPointer, rule: AttributeRulePointer, key: str, value: object
) -> cython.bint:
    """False, with the buffer as it was, if the pair is too large to hold."""
    start: cython.size_t = buffer.size
    try:
        put_pair(buffer, rule.tag, key, value, rule.max_length)
        if buffer.size - start <= INT32_MAX:
            return True
    except MemoryError:
        pass
    buffer.size = start
    return False


@cython.cfunc
def _remove_earlier(
    attributes: AttributeListPointer, key_hash: u32, last_offset: cython.size_t
) -> cython.bint:
    """Remove the attribute that has the key of the last one, if there is one."""
    entries: EntryPointer = cython.cast(EntryPointer, attributes.entries.data)
    index: cython.size_t = 0
    offset: cython.size_t = 0
    while offset < last_offset:
        if entries[index].key_hash == key_hash and _same_key(attributes, offset, last_offset):
            _remove(attributes, index, offset)
            return True
        offset += entries[index].size
        index += 1
    return False


@cython.cfunc
def _key_at(attributes: AttributeListPointer, offset: cython.size_t) -> Slice:
    rest: Slice = Slice(attributes.encoded.data + offset, attributes.encoded.size - offset)
    field = cython.declare(Field)
    pair = cython.declare(Pair)
    next_field(cython.address(rest), cython.address(field))
    read_pair(field.body, cython.address(pair))
    return pair.key


@cython.cfunc
def _same_key(
    attributes: AttributeListPointer, offset: cython.size_t, other_offset: cython.size_t
) -> cython.bint:
    key: Slice = _key_at(attributes, offset)
    other: Slice = _key_at(attributes, other_offset)
    return key.size == other.size and memcmp(key.data, other.data, key.size) == 0


@cython.cfunc
def _remove(attributes: AttributeListPointer, index: cython.size_t, offset: cython.size_t) -> None:
    entries: EntryPointer = cython.cast(EntryPointer, attributes.entries.data)
    cut(cython.address(attributes.encoded), offset, entries[index].size)
    cut(cython.address(attributes.entries), index * cython.sizeof(Entry), cython.sizeof(Entry))


def put_attributes(
    attributes: AttributeListPointer, rule: AttributeRulePointer, cleaned: dict[Any, object]
) -> None:
    """Add the result of `clean_attributes`."""
    for key, value in cleaned.items():
        if type(key) is str:
            put_attribute(attributes, rule, cython.cast(str, key), value)
        else:
            attributes.dropped += 1


def put_plain_attributes(
    attributes: AttributeListPointer, rule: AttributeRulePointer, given: object
) -> cython.Py_ssize_t:
    """Add the items of a dict up to the first that needs cleaning. Returns how many that was."""
    count: cython.Py_ssize_t = 0
    position: cython.Py_ssize_t = 0
    key: Borrowed = cython.NULL
    value: Borrowed = cython.NULL
    while PyDict_Next(given, cython.address(position), cython.address(key), cython.address(value)):
        if not is_plain_pair(cython.cast(object, key), cython.cast(object, value)):
            break
        put_attribute(attributes, rule, cython.cast(str, key), cython.cast(object, value))
        count += 1
    return count


def clear_attributes(attributes: AttributeListPointer, max_capacity: cython.size_t) -> cython.void:
    clear(cython.address(attributes.encoded), max_capacity)
    clear(cython.address(attributes.entries), max_capacity)
    attributes.dropped = attributes.seen = 0
