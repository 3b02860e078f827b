cimport cython

from emberline.model.native cimport I32s, U64s, i32, i64, u64


@cython.final
cdef class IdTable:
    cdef U64s ids
    cdef I32s slots
    cdef i32 count
    cdef i64 dense
    cdef u64 seed
    cdef u64 multiplier

    cdef i32 add(self, u64 id) except -1 nogil
    cdef i32 find(self, u64 id) except -2 nogil
    cdef i64 _slot(self, u64 id) except -1 nogil
    cdef i32 _grow_slots(self) except -1
