from emberline_sdk._core.native cimport u8, u64

cdef enum:
    SAMPLED = 1
    RANDOM_TRACE_ID = 2

# A span's place in its trace. With span_id 0 there is no span.
cdef struct Identity:
    u64 trace_high
    u64 trace_low
    u64 span_id
    u8 flags
    bint remote

ctypedef Identity* IdentityPointer

cdef u64 random_id() noexcept
cdef object span_in(object context)
cdef object make_current(object span)
cdef restore(object token)
cdef read_span_context(object span_context, IdentityPointer identity)
