cimport cython

from emberline.model.native cimport i32, i64
from emberline.tree.cursors cimport HeapEntries, HeapEntry


@cython.final
cdef class Heap:
    cdef HeapEntries entries
    cdef i64 size

    cdef i32 push(self, i64 weight, i32 depth, i32 candidate) except -1 nogil
    cdef HeapEntry pop(self) noexcept nogil
