cimport cython

from emberline_sdk._core.pool cimport SpanPool
from emberline_sdk._core.queue cimport RecordQueue
from emberline_sdk._core.storage cimport Storage


@cython.no_gc
cdef class SpanQueue(RecordQueue):
    cdef readonly SpanPool pool
    cdef Storage first
    cdef Storage last
    cdef size_t sealed  # how many spans, from `first`, may be taken

    cdef push(self, Storage storage)
    cdef stage(self)
