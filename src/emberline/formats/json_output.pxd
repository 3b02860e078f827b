cimport cython

from emberline.formats.output cimport Output
from emberline.model.native cimport BytePointer, i32, i64, u64


@cython.final
cdef class JsonOutput:
    cdef readonly Output output
    cdef object limits
    cdef i64 most_bytes

    cdef i32 literal(self, const char* text) except -1 nogil
    cdef i32 item(self) except -1 nogil
    cdef i32 key(self, const char* name) except -1 nogil
    cdef i32 string(self, BytePointer text, i64 size) except -1 nogil
    cdef i32 hexadecimal(self, BytePointer data, i64 size) except -1 nogil
    cdef i32 integer(self, u64 magnitude, bint is_negative) except -1 nogil
    cdef i32 real(self, double value) except -1 nogil
    cdef i32 check_size(self) except -1 nogil
