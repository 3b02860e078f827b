cimport cython

from emberline_sdk._core.native cimport i64


@cython.final
cdef class Fence:
    cdef list clocks
    cdef list stat_paths
    cdef i64 rested_at  # the threads' CPU time when they were last seen all asleep
    cdef i64 wakings  # seen since `first_times` were read
    cdef list first_times  # each thread's CPU time
    cdef i64 allowance  # for waiting; below 0 after a nap that overran
    cdef i64 counted_until

    cdef i64 cpu_time(self) except? -1
    cpdef bint is_clear(self) except -1
    cdef forget_sleepers(self)
    cdef bint wait(self) except -1
