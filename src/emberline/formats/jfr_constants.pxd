cimport cython

from emberline.formats.ids cimport IdTable
from emberline.formats.jfr_values cimport ValueReader
from emberline.model.interner cimport Interner
from emberline.model.native cimport I32s, I64s, i32, i64, u64

cdef struct Constant:
    u64 value  # the offset of its text or frames, or the id of its name
    u64 owner  # the id of a method's class
    i64 resolved  # its index among the recording's strings or stacks; -1 until it is needed

# A frame's bytes in a chunk, if they fit in two words, and the frame that they resolved to.
cdef struct SeenFrame:
    u64 low
    u64 high
    i32 chunk
    i32 frame

ctypedef SeenFrame[::1] SeenFrames
ctypedef Constant[::1] ConstantArray


@cython.final
cdef class Pool:
    cdef IdTable ids
    cdef ConstantArray constants

    cdef i32 define(self, u64 id, u64 value, u64 owner) except -1 nogil


@cython.final
cdef class Constants:
    cdef ValueReader reader
    cdef object limits
    cdef i64 max_depth
    cdef i64 max_bytes
    cdef i64 text_bytes
    cdef i32 frame_type
    cdef i32 inlined
    cdef Pool strings, symbols, classes, methods, frame_types, states, stacks
    cdef Interner names
    cdef IdTable frames
    cdef SeenFrames seen
    cdef i32 chunk
    cdef I32s calls
    cdef I64s offsets
    cdef i64 stack_count

    cdef i32 define(self, i32 role, u64 id) except -1 nogil
    cdef i32 stack(self, u64 id) except -1 nogil
    cdef i32 state(self, u64 id) except -1 nogil
    cdef i32 text(self, i64 offset) except -1 nogil
    cdef i32 _cached_frame(self) except -1 nogil
    cdef i32 _frame(self) except -1 nogil
    cdef i32 _method(self, u64 id) except -1 nogil
    cdef i32 _text_of(self, Pool pool, u64 id) except -1 nogil
    cdef i32 _append_symbol(self, u64 id) except -1 nogil
    cdef i32 _append_string(self, i64 offset) except -1 nogil
    cdef i32 _intern(self) except -1 nogil
