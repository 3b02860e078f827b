# The tables that jfr_metadata.py makes of a chunk's types, and that the other kernels follow.

from emberline.model.native cimport i32, i64, u64

# How a field is written.
cdef enum:
    AS_VARINT
    AS_BYTE
    AS_FLOAT
    AS_DOUBLE
    AS_STRING
    AS_STRUCT

# Where `read` leaves a field: its number, or the offset of a string or an array.
cdef enum:
    UNWANTED
    TEXT
    NAME
    OWNER
    FRAMES
    METHOD
    LINE
    FRAME_TYPE
    STACK
    STATE
    AMOUNT
    SPAN
    SPAN_NAME
    CONTEXT
    TRACE_HIGH
    TRACE_LOW
    SLOT_COUNT

# What a type is to the reader: a pool of constants that it keeps, or an event.
cdef enum:
    STRINGS
    SYMBOLS
    CLASSES
    METHODS
    FRAME_TYPES
    STATES
    STACKS
    SETTING
    SAMPLE
    IGNORED

cdef struct Field:
    i32 encoding
    i32 type  # of a struct
    i32 is_array
    i32 slot

cdef struct Type:
    i32 first_field
    i32 end_field
    i32 role
    i32 kind  # of a sample: its position in jfr_kinds.KINDS
    i32 in_ticks  # whether a sample's amount is
    i32 has_state
    i32 varints  # the number of fields, if each is a single varint; else 0

# The same layout as ORIGIN in jfr_recording.py.
cdef struct Origin:
    i64 kind
    i32 stack
    i32 state
    u64 span
    u64 span_name
    u64 context
    u64 trace_high
    u64 trace_low

ctypedef const Field[::1] Fields
ctypedef const Type[::1] Types
