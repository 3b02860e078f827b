cimport cython

from emberline.model.native cimport i32, i64
from emberline.tree.cursors cimport SCOUTS, Cursor, Scout, Source


@cython.final
cdef class Lookahead:
    cdef Scout[SCOUTS] scouts
    cdef i32 count

    cdef bint add(self, const Source* sources, const Cursor* cursors, i64 count) noexcept nogil
    cdef void fetch(self) noexcept nogil
