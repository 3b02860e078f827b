# The records of a descent. records.py has the NumPy dtype of each, field for field.

from libc.string cimport memcpy

from emberline.model.native cimport i32, i64
from emberline.tree.structs cimport I32Pointer, I64Pointer, NodePointer

cdef enum:
    CLASSES = 1025  # of weight: 16 to each power of two
    SCOUTS = 64  # cursors whose cache misses overlap

cdef struct Source:
    NodePointer nodes
    I32Pointer functions  # its function ids, as ids among the merged names
    I32Pointer parents  # only when walking towards callers
    I64Pointer values
    I64Pointer magnitudes
    i64 side

cdef struct Cursor:
    i64 value
    i64 magnitude
    i64 before  # the magnitude of the stacks before its node's
    i32 source
    i32 node

cdef struct Group:
    i64 magnitude[2]
    i32 function
    i32 cursors
    i64 next_cursor  # where its next cursor goes; -1 if the group is too small to keep

cdef struct Candidate:
    i64 total[2]
    i64 own[2]
    i64 weight
    i64 first_cursor
    i32 cursors
    i32 function
    i32 first_child  # 0 until it is expanded
    i32 children
    i32 depth
    i32 next_waiting  # in its class

cdef struct HeapEntry:
    i64 weight
    i32 depth
    i32 candidate

# A walk along one node's children, ahead of the descent.
cdef struct Scout:
    const Source* source
    NodePointer node
    NodePointer end

ctypedef Cursor[::1] Cursors
ctypedef Group[::1] Groups
ctypedef Candidate[::1] Candidates
ctypedef HeapEntry[::1] HeapEntries
ctypedef i64[:, ::1] I64Rows


cdef inline i32 class_of(i64 weight) noexcept nogil:
    # The exponent and first four bits of a positive weight as a float.
    cdef double approximate = weight
    cdef i64 bits = 0
    memcpy(&bits, &approximate, 8)
    return (bits >> 48) - (1023 << 4)
