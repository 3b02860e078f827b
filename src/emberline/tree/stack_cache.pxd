cimport cython

from emberline.model.native cimport I32s, U64s, i32, i64, u32, u64
from emberline.tree.structs cimport CacheSlots, I32Pointer, I64Pointer


@cython.final
cdef class StackCache:
    cdef CacheSlots slots
    cdef I32s frames
    cdef U64s tags
    cdef i64 used_slots, used_frames, max_frames
    cdef u64 seed, tag_mask
    cdef readonly i64 hits

    cdef void find(self, I32Pointer frames, I64Pointer offsets, i32 count, i32* leaves) noexcept nogil
    cdef i32 remember(self, I32Pointer stack, i64 depth, i32 leaf) except -1 nogil
    cdef u32 _tag(self, I32Pointer stack, i64 depth) noexcept nogil
    cdef i64 _slot_of(self, u64 slot, u32 tag, I32Pointer stack, i64 depth) noexcept nogil
    cdef _make_room(self, i64 depth)
