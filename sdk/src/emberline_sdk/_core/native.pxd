# C types, the parts of CPython's API that Cython does not declare, and single-value codecs.
# Each `write_` function needs room at `out`, and returns the position after what it wrote.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef uint8_t u8
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64
ctypedef u8* Bytes
ctypedef PyObject* Borrowed

cdef extern from "Python.h":
    bint PY_LITTLE_ENDIAN
    bint PyUnicode_IS_ASCII(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    u32 PyUnicode_READ_CHAR(object text, Py_ssize_t index)
    Borrowed PyThreadState_GetDict()
    int PyContextVar_Get(object variable, Borrowed default, Borrowed* value) except -1
    object PyContextVar_Set(object variable, object value)
    int PyContextVar_Reset(object variable, object token) except -1

cdef extern from "<time.h>":
    struct timespec:
        i64 tv_sec
        long tv_nsec
    int TIME_UTC
    int timespec_get(timespec* now, int base)

cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address, bint to_write)
    u64 swap_bytes "__builtin_bswap64" (u64 value)


cdef inline u64 now_ns() noexcept:
    cdef timespec now
    timespec_get(&now, TIME_UTC)
    return now.tv_sec * 1_000_000_000 + now.tv_nsec


cdef inline dict thread_locals():
    # Belongs to the system thread, also under gevent, and is cleared when that ends.
    cdef Borrowed found = PyThreadState_GetDict()
    if found == NULL:
        raise MemoryError
    return <dict>found


cdef inline size_t varint_size(u64 value) noexcept:
    cdef size_t size = 1
    while value >= 0x80:
        value >>= 7
        size += 1
    return size


cdef inline Bytes write_byte(Bytes out, u8 value) noexcept:
    out[0] = value
    return out + 1


cdef inline Bytes write_raw(Bytes out, const void* data, size_t size) noexcept:
    if size:
        memcpy(out, data, size)
    return out + size


cdef inline Bytes write_varint(Bytes out, u64 value) noexcept:
    while value >= 0x80:
        out = write_byte(out, <u8>value | 0x80)
        value >>= 7
    return write_byte(out, <u8>value)


cdef inline Bytes write_little(Bytes out, u64 value, int size) noexcept:
    if not PY_LITTLE_ENDIAN:
        value = swap_bytes(value)
    return write_raw(out, &value, size)


cdef inline Bytes write_big(Bytes out, u64 value, int size) noexcept:
    return write_little(out, swap_bytes(value << (64 - 8 * size)), size)


cdef inline u64 hex_digits(u32 value) noexcept:
    # Spread the 8 nibbles over 8 bytes, then add "0" to each, and 39 more to those above 9.
    cdef u64 nibbles = value
    nibbles = (nibbles | nibbles << 16) & 0x0000FFFF0000FFFFULL
    nibbles = (nibbles | nibbles << 8) & 0x00FF00FF00FF00FFULL
    nibbles = (nibbles | nibbles << 4) & 0x0F0F0F0F0F0F0F0FULL
    cdef u64 letters = (nibbles + 0x0606060606060606ULL) >> 4 & 0x0101010101010101ULL
    return nibbles + 0x3030303030303030ULL + 39 * letters


cdef inline Bytes write_hex(Bytes out, u64 value) noexcept:
    return write_big(write_big(out, hex_digits(value >> 32), 8), hex_digits(<u32>value), 8)


cdef inline u64 read_little(Bytes data, int size) noexcept:
    cdef u64 value = 0
    memcpy(&value, data, size)
    return value if PY_LITTLE_ENDIAN else swap_bytes(value)


cdef inline u64 read_big(Bytes data, int size) noexcept:
    return swap_bytes(read_little(data, size)) >> (64 - 8 * size)


cdef inline u64 bits_of(double value) noexcept:
    cdef u64 bits = 0
    memcpy(&bits, &value, 8)
    return bits


cdef inline double double_of(u64 bits) noexcept:
    cdef double value = 0
    memcpy(&value, &bits, 8)
    return value
