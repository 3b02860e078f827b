cimport cython

from emberline.model.native cimport BytePointer, U8s, i32, i64, u64


@cython.final
cdef class Output:
    cdef U8s data
    cdef i64 size

    cdef i32 _grow(self, i64 extra) except -1 nogil
    cdef i32 integer(self, i32 number, i64 value) except -1 nogil
    cdef i32 text(self, i32 number, BytePointer text, i64 size) except -1 nogil
    cdef i32 raw(self, BytePointer text, i64 size) except -1 nogil
    cdef i64 open(self, i32 number) except -1 nogil
    cdef i32 close(self, i64 start) except -1 nogil

    cdef inline i32 varint(self, u64 value) except -1 nogil:
        if self.size + 10 > self.data.shape[0]:
            self._grow(10)
        cdef i64 size = self.size
        while value >= 0x80:
            self.data[size] = value & 0x7F | 0x80
            value >>= 7
            size += 1
        self.data[size] = value
        self.size = size + 1
        return 0
