from emberline_sdk._core.native cimport u64

cdef bint is_plain(object value) noexcept
cdef bint is_plain_pair(object key, object value) noexcept
cdef object clean_value(object value, int depth)
cpdef dict clean_attributes(object attributes)
cdef str clean_text(object text)
cdef u64 clean_time(object nanoseconds) except? 0
