cimport cython

from emberline.model.native cimport I32s, I64s, i32, i64
from emberline.tree.structs cimport Cursor, Cursors, Groups, Source


@cython.final
cdef class Children:
    cdef list owners
    cdef Source* sources
    cdef i32 source_count
    cdef I64s divisors
    cdef Groups groups
    cdef i32 count
    cdef i32 only_function
    cdef I32s group_of
    cdef Cursors met
    cdef I32s met_groups
    cdef i64 met_count

    cdef void weigh(self, Cursor* cursors, i64 count) noexcept nogil
    cdef void place(self, Cursor* cursors, i64 count, Cursor* pool) noexcept nogil
    cdef void prefetch(self, Cursor* cursors, i64 count, i32 step) noexcept nogil
    cdef i64 own(self, Cursor* cursor) noexcept nogil
    cdef void _visit(self, Cursor* cursors, i64 count, Cursor* pool) noexcept nogil
    cdef void _meet(self, i32 function, Cursor cursor, Cursor* pool) noexcept nogil
