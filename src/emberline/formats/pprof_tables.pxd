cimport cython

from emberline.formats.pprof_fields cimport Table
from emberline.formats.wire cimport Message
from emberline.model.native cimport I64s, i32, i64


@cython.final
cdef class Tables:
    cdef Message whole
    cdef Table[16] found  # by field number
    cdef i64[16] scalars
    cdef i64 string_count
    cdef I64s string_offsets

    cdef i32 find(self, Message whole) except -1 nogil
    cdef Message table(self, i64 number) noexcept nogil
