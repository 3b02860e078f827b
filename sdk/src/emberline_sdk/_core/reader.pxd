cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE

from emberline_sdk._core.native cimport Bytes, read_little, u32, u64
from emberline_sdk._core.tags cimport FIXED64, SIZED, VARINT

cdef struct Slice:
    Bytes data
    size_t size

# `number` is the value of a varint or fixed field, `body` that of a sized one.
cdef struct Field:
    u32 tag
    u64 number
    Slice body

# The tag of an empty value is 0.
cdef struct Pair:
    Slice key
    Field value

ctypedef Slice* SlicePointer
ctypedef Field* FieldPointer
ctypedef Pair* PairPointer

cdef bytes bytes_of(Slice data)
cdef bint read_field(SlicePointer rest, FieldPointer field) except -1
cdef read_value(Slice message, FieldPointer value)
cdef read_pair(Slice message, PairPointer pair)
cdef object decode_value(FieldPointer value)
cdef dict decode_pairs(Slice message, u32 tag)


@cython.final
cdef class KeySet:
    cdef list keys  # owns what the slots point to
    cdef SlicePointer slots  # open addressing, at most a quarter full
    cdef size_t mask

    cdef SlicePointer find(self, Slice key) noexcept
    cdef bint holds(self, Slice key) noexcept


cdef inline Slice slice_of(bytes data) noexcept:
    # Valid while `data` lives.
    return Slice(<Bytes>PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))


cdef inline bint next_field(SlicePointer rest, FieldPointer field) except -1:
    # `read_field`, with the commonest cases in line: a tag of one byte, and then a size or a
    # varint of one byte, or a fixed64.
    cdef Bytes data = rest.data
    cdef size_t size = 2
    if rest.size < 2:
        return rest.size != 0 and read_field(rest, field)
    cdef u32 kind = data[0] & 0x87
    if kind == SIZED and data[1] < 0x80 and data[1] <= rest.size - 2:
        field.body = Slice(data + 2, data[1])
        size += data[1]
    elif kind == VARINT and data[1] < 0x80:
        field.number = data[1]
    elif kind == FIXED64 and rest.size >= 9:
        field.number = read_little(data + 1, 8)
        size = 9
    else:
        return read_field(rest, field)
    field.tag = data[0]
    rest.data += size
    rest.size -= size
    return True
