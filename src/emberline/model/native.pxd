# The C types that kernels annotate with, and the few primitives that must be inlined in each.
# Arrays are typed memoryviews over NumPy arrays, so that the checked build verifies every index.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef uint8_t u8
ctypedef int32_t i32
ctypedef uint32_t u32
ctypedef int64_t i64
ctypedef uint64_t u64
ctypedef const uint8_t* BytePointer

ctypedef uint8_t[::1] U8s
ctypedef int32_t[::1] I32s
ctypedef int64_t[::1] I64s
ctypedef uint64_t[::1] U64s
ctypedef const uint8_t[::1] ConstU8s
ctypedef const int32_t[::1] ConstI32s
ctypedef const int64_t[::1] ConstI64s
ctypedef const uint64_t[::1] ConstU64s

# The same layout as FRAME in profile.py.
cdef struct Frame:
    uint64_t address
    int32_t function
    int32_t file
    int32_t module
    int32_t line
    int32_t start_line
    int32_t inlined

ctypedef Frame[::1] Frames
ctypedef const Frame[::1] ConstFrames

cdef struct HashSlot:
    uint32_t tag
    int32_t entry  # 0 in a free slot

ctypedef HashSlot[::1] HashSlots

cdef extern from *:
    """
    static inline uint64_t emberline_fold(uint64_t a, uint64_t b) {
        __uint128_t product = (__uint128_t)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    """
    uint64_t fold "emberline_fold"(uint64_t a, uint64_t b) noexcept nogil
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* sum) noexcept nogil
    bint multiply_overflows "__builtin_mul_overflow"(
        int64_t a, int64_t b, int64_t* product) noexcept nogil


cdef inline uint64_t load64(const uint8_t* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t hash_bytes(const uint8_t* data, int64_t size, uint64_t seed) noexcept nogil:
    # Seeded, so that no input can be made to collide in advance. Callers still compare.
    cdef uint64_t state = seed ^ <uint64_t>size, low = 0, high = 0
    cdef uint64_t key = seed * 0x9E3779B97F4A7C15ULL
    cdef int64_t at = 0
    if size > 16:
        while at + 16 < size:
            state = fold(load64(data + at) ^ key, load64(data + at + 8) ^ state)
            at += 16
        low, high = load64(data + size - 16), load64(data + size - 8)
    elif size >= 8:
        low, high = load64(data), load64(data + size - 8)
    else:
        for at in range(size):
            low = low << 8 | data[at]
    return fold(fold(low ^ key, high ^ state), 0x9E3779B97F4A7C15ULL)
