cimport cython

from emberline.model.native cimport I32s, I64s, i32, i64
from emberline.tree.cursors cimport Candidate, Cursor, Cursors, Groups, Source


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
    cdef i64[2] total
    cdef i64[2] magnitude
    cdef Cursors met
    cdef I32s met_functions
    cdef i64 met_count
    cdef bint is_wide

    cdef void weigh(self, Cursor* cursors, i64 count) noexcept nogil
    cdef i64 weight_of(self, i64* magnitude) noexcept nogil
    cdef void place(self, Cursor* cursors, i64 count, Cursor* pool) noexcept nogil
    cdef void add_up(self, Cursor* cursors, Candidate* candidate) noexcept nogil
    cdef void _visit(self, Cursor* cursors, i64 count, Cursor* pool) noexcept nogil
    cdef i64 _after(self, i64 met, Cursor* pool) noexcept nogil
    cdef void _take(self, i64 count, Cursor* pool) noexcept nogil
    cdef void _put(self, i64 count, Cursor* pool) noexcept nogil
