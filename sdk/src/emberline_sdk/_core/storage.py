"""The memory behind a span, which outlives it in the pool."""

import cython
from cython.cimports.cpython.mem import PyMem_RawFree, PyMem_RawMalloc
from cython.cimports.emberline_sdk._core.attributes import clear_attributes
from cython.cimports.emberline_sdk._core.buffer import (
    BufferPointer,
    append,
    commit,
    cut,
    release,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import (
    Bytes,
    u8,
    write_byte,
    write_raw,
    write_varint,
)
from cython.cimports.emberline_sdk._core.reader import Field, Slice, next_field
from cython.cimports.emberline_sdk._core.storage import MessageListPointer, SpanStorage, Storage
from cython.cimports.libc.stdint import SIZE_MAX
from cython.cimports.libc.string import memset


def new_storage() -> Storage:
    storage: Storage = cython.cast(Storage, PyMem_RawMalloc(cython.sizeof(SpanStorage)))
    if not storage:
        raise MemoryError
    memset(storage, 0, cython.sizeof(SpanStorage))
    return storage


def free_storage(storage: Storage) -> cython.void:
    release(cython.address(storage.header))
    clear_attributes(cython.address(storage.attributes), 0)
    release(cython.address(storage.events.encoded))
    release(cython.address(storage.links.encoded))
    PyMem_RawFree(storage)


def reset_storage(storage: Storage) -> cython.void:
    """Forget the span and keep the capacity."""
    storage.uses += 1
    storage.header.size = 0
    clear_attributes(cython.address(storage.attributes), SIZE_MAX)
    storage.events.encoded.size = storage.events.count = storage.events.dropped = 0
    storage.links.encoded.size = storage.links.count = storage.links.dropped = 0


def footprint(storage: Storage) -> cython.size_t:
    return (
        cython.sizeof(SpanStorage)
        + storage.header.capacity
        + storage.attributes.encoded.capacity
        + storage.attributes.entries.capacity
        + storage.events.encoded.capacity
        + storage.links.encoded.capacity
    )


def encoded_size(storage: Storage) -> cython.size_t:
    return (
        storage.header.size
        + storage.attributes.encoded.size
        + storage.events.encoded.size
        + storage.links.encoded.size
    )


def append_storage(out: BufferPointer, storage: Storage) -> None:
    """Append the `encoded_size` bytes of the Span message."""
    append(out, storage.header.data, storage.header.size)
    append(out, storage.attributes.encoded.data, storage.attributes.encoded.size)
    append(out, storage.events.encoded.data, storage.events.encoded.size)
    append(out, storage.links.encoded.data, storage.links.encoded.size)


def add_message(
    messages: MessageListPointer, tag: u8, message: BufferPointer, max_count: cython.size_t
) -> None:
    """Add an event or a link. The oldest gives way if there is no room."""
    encoded: BufferPointer = cython.address(messages.encoded)
    out: Bytes = write_varint(write_byte(reserve(encoded, 11 + message.size), tag), message.size)
    commit(encoded, write_raw(out, message.data, message.size))
    if messages.count < max_count:
        messages.count += 1
        return
    rest: Slice = Slice(encoded.data, encoded.size)
    oldest = cython.declare(Field)
    next_field(cython.address(rest), cython.address(oldest))
    cut(encoded, 0, encoded.size - rest.size)
    messages.dropped += 1
