cimport cython

from emberline_sdk._core.buffer cimport Buffer, BufferPointer
from emberline_sdk._core.native cimport u32


@cython.final
cdef class GroupBuffer:
    cdef u32 scope
    cdef Buffer records


cdef class RecordQueue:
    cdef readonly size_t count
    cdef readonly size_t nbytes  # the sum of the records' sizes
    cdef readonly size_t taken  # all records that were ever put in a batch
    cdef size_t max_count
    cdef size_t max_bytes
    cdef size_t batch_count
    cdef size_t batch_bytes
    cdef readonly size_t refused
    cdef bint closed
    cdef bint woken
    cdef public object wake
    cdef list scopes
    cdef dict scope_ids

    # The batch being made, which only the taking thread touches.
    cdef dict groups
    cdef GroupBuffer last_group
    cdef size_t staged_count
    cdef size_t staged_bytes

    cpdef u32 scope_id(self, object scope) except? 0
    cdef bint admit(self, size_t size) noexcept
    cdef notify(self)
    cdef bint has_room(self, size_t size) noexcept
    cdef BufferPointer begin_record(self, u32 scope, size_t size) except NULL
    cdef stage(self)
