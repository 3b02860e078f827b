cimport cython

from emberline_sdk._core.buffer cimport Buffer
from emberline_sdk._core.native cimport u8, u64
from emberline_sdk._core.reader cimport FieldPointer, KeySet, Slice

cdef enum:
    BOND_BOOL = 2
    BOND_U32 = 5
    BOND_DOUBLE = 8
    BOND_STRING = 9
    BOND_I32 = 16
    BOND_I64 = 17


@cython.final
cdef class Row:
    # The field list: for each field after the common ones, its Bond type (1 byte), the size of
    # its name (4 bytes) and the name. Rows with equal field lists share a schema.
    cdef Buffer fields
    cdef Buffer values
    cdef u64 time
    cdef u8 level

    cdef bytes before_time
    cdef bytes after_time
    cdef KeySet reserved
    cdef u64 formatted_second
    cdef char second_text[20]

    cdef void clear(self, size_t max_capacity) noexcept
    cdef read_log(self, Slice message, Slice logger)
    cdef read_span(self, Slice message)
    cdef begin(self, u64 time)
    cdef add_field(self, Slice name, u8 bond_type)
    cdef add_number(self, Slice name, u8 bond_type, u64 number, int size)
    cdef add_string(self, Slice name, Slice text)
    cdef add_if_any(self, bytes name, Slice text)
    cdef add_text(self, Slice name, str text)
    cdef add_id(self, bytes name, Slice id)
    cdef add_time(self, bytes name, u64 time)
    cdef add_value(self, Slice name, FieldPointer value)
    cdef add_attributes(self, Slice message, u8 tag)
    cdef add_details(self, Slice message)
    cdef write_time(self, u64 time)
