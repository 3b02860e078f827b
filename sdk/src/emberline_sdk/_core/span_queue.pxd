from emberline_sdk._core.buffer cimport Buffer
from emberline_sdk._core.pool cimport SpanPool
from emberline_sdk._core.queue cimport RecordQueue
from emberline_sdk._core.storage cimport Storage, StorageArray


cdef class SpanQueue(RecordQueue):
    cdef readonly SpanPool pool
    # An array of Storage. The last `count` are in the queue, and of those the first `sealed` may
    # be taken; any before them have been.
    cdef Buffer spans
    cdef size_t sealed

    cdef StorageArray first(self) noexcept
    cdef push(self, Storage storage)
    cdef stage(self)
