from libc.stdint cimport int32_t, int64_t

cdef struct ListNode:
    int32_t parent
    int32_t frame
    int32_t first_child
    int32_t next_sibling

cdef struct ValuedNode:
    int32_t parent
    int32_t frame
    int64_t total

ctypedef ListNode[::1] ListNodes
ctypedef ValuedNode[::1] ValuedNodes
