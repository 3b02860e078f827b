cimport cython

from emberline.formats.ids cimport IdTable
from emberline.formats.pprof_fields cimport Function, Functions
from emberline.formats.pprof_tables cimport Tables
from emberline.formats.wire cimport Message
from emberline.model.native cimport Frames, I32s, i32, i64


@cython.final
cdef class Locations:
    cdef Tables tables
    cdef object limits
    cdef i64 max_frames
    cdef IdTable mapping_ids
    cdef I32s modules
    cdef IdTable function_ids
    cdef Functions functions
    cdef IdTable location_ids
    # Location i is frames[first_frame[i]:first_frame[i + 1]], innermost first.
    cdef I32s first_frame
    cdef Frames frames
    cdef i64 frame_count

    cdef i32 _read_mappings(self) except -1 nogil
    cdef i32 _read_functions(self) except -1 nogil
    cdef i32 _name(self, Message field) except -1 nogil
    cdef i32 _read_locations(self) except -1 nogil
    cdef i32 _read_location(self, Message location) except -1 nogil
    cdef i32 _read_line(self, Message line) except -1 nogil
    cdef i32 _add_frame(self, Function function, i32 line) except -1 nogil
