cimport cython

from emberline.formats.pprof_fields cimport Numbers
from emberline.formats.wire cimport Message
from emberline.model.interner cimport Interner
from emberline.model.native cimport ConstI64s, ConstU8s, I32s, U64s, i32, i64, u64


cdef i32 string_index(Message field, i64 string_count) except -1 nogil


@cython.final
cdef class LabelDecoder:
    cdef object limits
    cdef i64 max_labels
    cdef ConstU8s text
    cdef ConstI64s text_offsets
    cdef Interner tag_sets
    cdef Interner number_sets
    cdef I32s tag_set
    cdef I32s number_set
    cdef U64s span_id
    cdef U64s trace_id
    cdef I32s tags
    cdef Numbers numbers
    cdef i64 label_count
    cdef i64 tag_count
    cdef i64 number_count
    cdef u64 alias
    cdef i32 alias_key
    cdef i32 alias_text

    cdef i32 read(self, Message label, i64 sample) except -1 nogil
    cdef i32 end_sample(self, i64 sample) except -1 nogil
    cdef i32 _read_text(self, i32 key, i32 text, i64 sample) except -1 nogil
    cdef i32 _add_tag(self, i32 key, i32 text) except -1 nogil
    cdef i32 _is(self, i32 string, const char* word) except -1 nogil
    cdef i32 _parse_id(self, i32 string, i64 words, u64* id) except -1 nogil
