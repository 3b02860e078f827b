from emberline_sdk._core.buffer cimport BufferPointer

cdef bint is_simple(object template, object arguments) except -1
cdef append_message(BufferPointer out, str template, tuple arguments)
