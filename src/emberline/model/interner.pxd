cimport cython

from emberline.model.native cimport BytePointer, HashSlots, I64s, U8s, i32, i64, u64


@cython.final
cdef class Interner:
    cdef U8s data
    cdef I64s offsets
    cdef HashSlots slots
    cdef readonly i32 count
    cdef u64 seed

    cdef i32 add(self, BytePointer text, i64 size) except -1 nogil
    cdef i32 _append(self, BytePointer text, i64 size) except -1 nogil
    cdef _grow_slots(self)
