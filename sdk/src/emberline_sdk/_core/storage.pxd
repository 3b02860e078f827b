from emberline_sdk._core.attributes cimport AttributeList, AttributeListPointer
from emberline_sdk._core.buffer cimport Buffer, BufferPointer
from emberline_sdk._core.native cimport Bytes, prefetch, u8, u32

# `count` fields of one kind, events or links, oldest first.
cdef struct MessageList:
    Buffer encoded
    size_t count
    size_t dropped

# One span as the fields of an OTLP Span message. It has one owner at a time: a Span handle, the
# queue or the pool.
cdef struct SpanStorage:
    u32 scope
    u32 uses  # spans held before this one
    Buffer header  # all other fields, written when the span ends
    AttributeList attributes
    MessageList events
    MessageList links

ctypedef MessageList* MessageListPointer
ctypedef SpanStorage* Storage
ctypedef Storage* StorageArray

cdef Storage new_storage() except NULL
cdef void free_storage(Storage storage) noexcept
cdef void reset_storage(Storage storage) noexcept
cdef size_t footprint(Storage storage) noexcept
cdef size_t encoded_size(Storage storage) noexcept
cdef append_storage(BufferPointer out, Storage storage)
cdef add_message(MessageListPointer messages, u8 tag, BufferPointer message, size_t max_count)


# Storage was last touched thousands of spans ago, often on another core. These fetch it early:
# first the storage, and a little later the start of the buffers that every span uses.

cdef inline void prefetch_range(void* data, size_t size, bint to_write) noexcept:
    cdef size_t offset
    for offset in range(0, size + 63, 64):
        if to_write:
            prefetch(<Bytes>data + offset, True)
        else:
            prefetch(<Bytes>data + offset, False)


cdef inline void prefetch_storage(Storage storage) noexcept:
    prefetch_range(storage, sizeof(SpanStorage), True)


cdef inline void prefetch_buffers(Storage storage, bint to_write) noexcept:
    prefetch_range(storage.header.data, 64, to_write)
    prefetch_range(storage.attributes.encoded.data, 256, to_write)
    if to_write:
        prefetch_range(storage.attributes.entries.data, 64, True)
