from emberline.formats.fields cimport Fields
from emberline.formats.json_output cimport JsonOutput
from emberline.model.native cimport i32


cdef i32 write_resource(JsonOutput json, const Fields* group) except -1 nogil
cdef i32 write_scope(JsonOutput json, const Fields* group) except -1 nogil
cdef i32 write_span(JsonOutput json, const Fields* span, const Fields* status) except -1 nogil
cdef i32 write_log(JsonOutput json, const Fields* log) except -1 nogil
