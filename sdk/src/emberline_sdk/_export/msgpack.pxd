# The MessagePack values that Datadog's spans need, written as those in native.pxd are.
# https://github.com/msgpack/msgpack/blob/master/spec.md

from libc.string cimport strlen

from emberline_sdk._core.native cimport Bytes, bits_of, u64, write_big, write_byte, write_raw

cdef enum:
    MAX_HEAD = 9  # the bytes of a number, or those in front of a string, a map or an array


cdef inline Bytes pack_array(Bytes out, size_t count) noexcept:
    if count < 16:
        return write_byte(out, 0x90 | count)
    return write_big(write_byte(out, 0xDD), count, 4)


cdef inline Bytes pack_map(Bytes out, size_t count) noexcept:
    if count < 16:
        return write_byte(out, 0x80 | count)
    return write_big(write_byte(out, 0xDF), count, 4)


cdef inline Bytes pack_string(Bytes out, const void* text, size_t size) noexcept:
    if size < 32:
        out = write_byte(out, 0xA0 | size)
    elif size < 256:
        out = write_byte(write_byte(out, 0xD9), size)
    else:
        out = write_big(write_byte(out, 0xDB), size, 4)
    return write_raw(out, text, size)


cdef inline Bytes pack_word(Bytes out, const char* word) noexcept:
    return pack_string(out, word, strlen(word))


cdef inline Bytes pack_number(Bytes out, u64 number) noexcept:
    if number < 128:
        return write_byte(out, number)
    return write_big(write_byte(out, 0xCF), number, 8)


cdef inline Bytes pack_double(Bytes out, double number) noexcept:
    return write_big(write_byte(out, 0xCB), bits_of(number), 8)
