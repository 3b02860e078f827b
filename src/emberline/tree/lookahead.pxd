cimport cython

from emberline.model.native cimport i32, i64
from emberline.tree.cursors cimport Cursor, Scout, Source


@cython.final
cdef class Lookahead:
    cdef object storage
    cdef Scout* scouts  # SCOUTS of them
    cdef i32 count

    cdef bint add(self, const Source* sources, const Cursor* cursors, i64 count) noexcept nogil
    cdef void fetch(self) noexcept nogil
