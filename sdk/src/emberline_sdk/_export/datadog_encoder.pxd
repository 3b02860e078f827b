from emberline_sdk._core.buffer cimport Buffer
from emberline_sdk._core.native cimport u64
from emberline_sdk._core.reader cimport Slice

# Where a span is in its batch. Sorted by trace, and within it by start, so a root comes first.
cdef struct Place:
    u64 trace_high
    u64 trace_low
    u64 start
    Py_ssize_t group
    Slice message

# Pairs of a key and a value, in MessagePack.
cdef struct Tags:
    Buffer packed
    size_t count
