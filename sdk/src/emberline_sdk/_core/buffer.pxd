from emberline_sdk._core.native cimport Bytes, write_raw

# All zeros is an empty buffer. `data` moves when the buffer grows.
cdef struct Buffer:
    Bytes data
    size_t size
    size_t capacity

ctypedef Buffer* BufferPointer

cdef grow(BufferPointer buffer, size_t room)
cdef void release(BufferPointer buffer) noexcept
cdef void clear(BufferPointer buffer, size_t max_capacity) noexcept
cdef cut(BufferPointer buffer, size_t start, size_t size)
cdef bytes contents(BufferPointer buffer)
cdef append_text(BufferPointer buffer, str text, Py_ssize_t max_length)


cdef inline Bytes reserve(BufferPointer buffer, size_t room) except NULL:
    # Where up to `room` bytes may be written; `commit` then takes the position after them.
    if buffer.capacity - buffer.size <= room:
        grow(buffer, room)
    return buffer.data + buffer.size


cdef inline int commit(BufferPointer buffer, Bytes end) except -1:
    assert buffer.data + buffer.size <= end <= buffer.data + buffer.capacity
    buffer.size = end - buffer.data
    return 0


cdef inline int append(BufferPointer buffer, const void* data, size_t size) except -1:
    return commit(buffer, write_raw(reserve(buffer, size), data, size))
