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
    SpanStorage* next  # in a queue or a batch
    u32 scope
    u32 uses  # spans held before this one
    Buffer header  # all other fields, written when the span ends
    AttributeList attributes
    MessageList events
    MessageList links

ctypedef MessageList* MessageListPointer
ctypedef SpanStorage* Storage

cdef Storage new_storage() except NULL
cdef void free_storage(Storage storage) noexcept
cdef void reset_storage(Storage storage) noexcept
cdef size_t footprint(Storage storage) noexcept
cdef size_t encoded_size(Storage storage) noexcept
cdef append_storage(BufferPointer out, Storage storage)
cdef add_message(MessageListPointer messages, u8 tag, BufferPointer message, size_t max_count)


cdef inline void prefetch_storage(Storage storage) noexcept:
    cdef size_t offset
    for offset in range(0, sizeof(SpanStorage), 64):
        prefetch(<Bytes>storage + offset)


cdef inline void prefetch_buffers(Storage storage) noexcept:
    cdef size_t offset
    for offset in range(0, 128, 64):
        prefetch(storage.header.data + offset)
        prefetch(storage.attributes.entries.data + offset)
    for offset in range(0, 256, 64):
        prefetch(storage.attributes.encoded.data + offset)
