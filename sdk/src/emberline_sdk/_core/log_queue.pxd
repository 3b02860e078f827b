cimport cython

from emberline_sdk._core.buffer cimport Buffer, BufferPointer
from emberline_sdk._core.native cimport u32
from emberline_sdk._core.queue cimport RecordQueue

cdef struct RowHeader:
    size_t size
    u32 scope


# Each row is a RowHeader and then a LogRecord message. taken <= sealed <= rows.size are offsets.
@cython.final
cdef class ThreadBatch:
    cdef Buffer rows
    cdef size_t taken
    cdef size_t sealed
    cdef bint used  # since the last trim
    cdef bint outsized  # it holds a row too large to keep room for
    cdef bint orphaned  # its thread has ended

    cdef compact(self)


cdef class LogQueue(RecordQueue):
    cdef list batches

    cdef ThreadBatch new_batch(self)
    cdef push(self, ThreadBatch batch, u32 scope, BufferPointer row)
    cdef stage(self)


cdef enum:
    MAX_ROW = 16 * 1024  # buffers that one record has grown past this are not kept
