cimport cython

from emberline.model.native cimport I64s, U64s, i32, i64
from emberline.tree.cursors cimport Groups


@cython.final
cdef class Cutoff:
    cdef i64 limit
    cdef U64s kept  # by the last `choose`: function << 32 | group

    # The nodes met, by class of weight. Once `floor` has risen, at least `limit` are in the classes
    # from it up, so no lighter node can be shown.
    cdef I64s in_class
    cdef i32 floor
    cdef i64 from_floor

    # The bar: a node must be heavier, or as heavy and shallower, or one of `ties` equal ones.
    cdef i64 weight
    cdef i32 depth
    cdef i64 ties
    cdef bint has_dropped_ties

    cdef i32 choose(self, Groups groups, i32 count, i32 depth) except -1 nogil
    cdef i32 _keep_best(self, Groups groups, i32 kept) except -1
