# The records that trees are made of. records.py has the NumPy dtype of each, field for field.

from libc.stdint cimport int32_t, int64_t, uint32_t

ctypedef const int32_t* I32Pointer
ctypedef const int64_t* I64Pointer

cdef enum:
    BATCH = 256  # stacks looked up in the cache together

cdef struct Call:
    int32_t parent
    int32_t frame

cdef struct Edge:
    int32_t parent
    int32_t frame
    int32_t child  # 0 in a free slot
    int32_t next_frame  # of the child's first child, if that is the next node; or -1

cdef struct SiblingLinks:
    int32_t first
    int32_t next

cdef struct Lane:
    I32Pointer frame  # the next one of its stack
    I32Pointer last
    Edge* edge  # where its next step most likely is
    int32_t in_run  # -1 if that is in the nodes, 0 if in the index
    int32_t stack
    int32_t node

cdef struct CacheSlot:
    uint32_t tag
    int32_t start
    int32_t depth  # 0 in a free slot
    int32_t leaf

cdef struct Node:
    int32_t function
    int32_t subtree_size
    int32_t first_stack

ctypedef const Node* NodePointer

cdef struct MergeInput:
    I64Pointer key  # of its next node
    int32_t* leaf  # where the next of its nodes that has stacks puts its id in the union

cdef struct RowCursor:
    I32Pointer stack
    I32Pointer end
    I64Pointer value
    int64_t factor

ctypedef Call[::1] Calls
ctypedef const Call[::1] ConstCalls
ctypedef Edge[::1] Edges
ctypedef SiblingLinks[::1] SiblingTable
ctypedef CacheSlot[::1] CacheSlots
ctypedef Node[::1] Nodes
ctypedef const Node[::1] ConstNodes
