from cpython.long cimport PyLong_AsLongLongAndOverflow

from emberline_sdk._core.native cimport PyUnicode_GET_LENGTH, u64

cdef object clean_value(object value, int depth)
cpdef dict clean_attributes(object attributes)
cdef str clean_text(object text)
cdef u64 clean_time(object nanoseconds) except? 0


cdef inline bint is_plain(object value) noexcept:
    # Whether this is a clean scalar.
    cdef int overflow = 0
    if type(value) is int:
        PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    return (type(value) is str or type(value) is float or type(value) is bool
            or type(value) is bytes or value is None)


cdef inline bint is_plain_pair(object key, object value) noexcept:
    return type(key) is str and PyUnicode_GET_LENGTH(key) > 0 and is_plain(value)
