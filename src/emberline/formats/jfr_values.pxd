cimport cython

from emberline.formats.jfr_layout cimport SLOT_COUNT, Field, Fields, Types
from emberline.model.native cimport ConstU8s, U8s, i32, i64, u64


@cython.final
cdef class ValueReader:
    cdef ConstU8s data
    cdef i64 at
    cdef i64 end
    cdef Types types
    cdef Fields fields
    cdef u64 number
    cdef u64 slots[<int>SLOT_COUNT]
    cdef U8s text
    cdef i64 text_size

    cdef i32 varint(self) except -1 nogil
    cdef i64 count(self) except -1 nogil
    cdef i32 skip(self, i64 size) except -1 nogil
    cdef i32 skip_varints(self, i64 count) except -1 nogil
    cdef i32 read(self, i32 type, i32 depth) except -1 nogil
    cdef i32 _read_field(self, Field field, i32 depth) except -1 nogil
    cdef i32 read_string(self, bint keep) except -1 nogil
    cdef i32 append(self, u64 character) except -1 nogil
    cdef i32 _reserve(self, i64 size) except -1 nogil
