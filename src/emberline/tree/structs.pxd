# The records of the tree kernels. records.py has the NumPy dtype of each, field for field.

from libc.stdint cimport int32_t, int64_t, uint32_t

ctypedef const int32_t* I32Pointer
ctypedef const int64_t* I64Pointer

cdef enum:
    BATCH = 256  # stacks looked up in the cache together
    BUCKETS = 1025  # classes of weight: 16 to each power of two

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
    NodePointer nodes
    I32Pointer functions  # its function ids, as ids among the merged names
    int32_t* merged_ids
    int32_t* ends  # where the subtree of each ancestor of `next` ends
    int32_t next
    int32_t depth

cdef struct Source:
    NodePointer nodes
    I32Pointer functions  # its function ids, as ids among the merged names
    I32Pointer parents  # only when walking towards callers
    I64Pointer values
    I64Pointer magnitudes
    int64_t side

cdef struct RowCursor:
    I32Pointer stack
    I32Pointer end
    I64Pointer value
    int64_t factor

cdef struct Cursor:
    int64_t value
    int64_t magnitude
    int32_t source
    int32_t node

cdef struct Group:
    int64_t total[2]
    int64_t magnitude[2]
    int32_t function
    int32_t cursors
    int64_t next_cursor  # where its next cursor goes; -1 if the group is too small to keep

cdef struct Candidate:
    int64_t total[2]
    int64_t own[2]
    int64_t weight
    int64_t first_cursor
    int32_t cursors
    int32_t function
    int32_t first_child  # 0 until it is expanded
    int32_t children
    int32_t depth
    int32_t next_in_bucket

cdef struct HeapEntry:
    int64_t weight
    int32_t depth
    int32_t candidate

ctypedef Call[::1] Calls
ctypedef const Call[::1] ConstCalls
ctypedef Edge[::1] Edges
ctypedef SiblingLinks[::1] SiblingTable
ctypedef CacheSlot[::1] CacheSlots
ctypedef Node[::1] Nodes
ctypedef const Node[::1] ConstNodes
ctypedef Cursor[::1] Cursors
ctypedef Group[::1] Groups
ctypedef Candidate[::1] Candidates
ctypedef HeapEntry[::1] HeapEntries
ctypedef int64_t[:, ::1] I64Rows
