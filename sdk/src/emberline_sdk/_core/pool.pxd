cimport cython

from emberline_sdk._core.native cimport Borrowed
from emberline_sdk._core.storage cimport Storage, StorageArray

cdef enum:
    CHUNK_SIZE = 32
    MAX_FOOTPRINT = 4096  # storage that has grown past this is freed, not pooled


@cython.final
@cython.no_gc
cdef class SpanPool:
    cdef StorageArray stack
    cdef readonly size_t size
    cdef readonly size_t capacity
    cdef size_t unused  # the least `size` since the last trim
    cdef size_t drop_every
    cdef size_t returned  # since the last one dropped
    cdef Borrowed last_thread  # the `thread_locals()` that acquired last, and its chunk
    cdef Borrowed last_chunk

    cdef Storage acquire(self) except NULL
    cdef void give_back(self, Storage storage) noexcept
    cdef void keep(self, Storage storage) noexcept
    cdef find_chunk(self, dict thread)


@cython.final
@cython.no_gc
cdef class ThreadChunk:
    cdef SpanPool pool
    cdef size_t size
    cdef Storage stack[CHUNK_SIZE]
