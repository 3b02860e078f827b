from emberline_sdk._core.buffer cimport BufferPointer
from emberline_sdk._core.native cimport (
    Bytes, bits_of, i64, u8, u32, u64, write_byte, write_little, write_varint)
from emberline_sdk._core.tags cimport VALUE_BOOL, VALUE_DOUBLE, VALUE_INT

cdef size_t open_field(BufferPointer buffer, u8 tag) except 0
cdef close_field(BufferPointer buffer, size_t start)
cdef put_count(BufferPointer buffer, u8 tag, u64 count)
cdef put_fixed(BufferPointer buffer, u32 tag, u64 value)
cdef put_trace_id(BufferPointer buffer, u8 tag, u64 high, u64 low)
cdef put_span_id(BufferPointer buffer, u8 tag, u64 span_id)
cdef put_text(BufferPointer buffer, u8 tag, str text)
cdef put_value(BufferPointer buffer, u8 tag, object value, Py_ssize_t max_length)
cdef put_pair(BufferPointer buffer, u8 tag, str key, object value, Py_ssize_t max_length)


cdef inline Bytes write_number(Bytes out, object value) except NULL:
    # The one field of an AnyValue, in at most 11 bytes.
    if type(value) is int:
        return write_varint(write_byte(out, VALUE_INT), <i64>value)
    if type(value) is float:
        return write_little(write_byte(out, VALUE_DOUBLE), bits_of(value), 8)
    if type(value) is bool:
        return write_byte(write_byte(out, VALUE_BOOL), value is True)
    raise TypeError("the value was not cleaned")
