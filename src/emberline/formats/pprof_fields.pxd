# Field numbers: https://github.com/google/pprof/blob/main/proto/profile.proto

from emberline.model.native cimport i32, i64

cdef enum:
    PROFILE_SAMPLE_TYPE = 1
    PROFILE_SAMPLE = 2
    PROFILE_MAPPING = 3
    PROFILE_LOCATION = 4
    PROFILE_FUNCTION = 5
    PROFILE_STRING = 6
    PROFILE_TIME = 9
    PROFILE_DURATION = 10
    PROFILE_PERIOD_TYPE = 11
    PROFILE_PERIOD = 12
    PROFILE_DEFAULT_TYPE = 14

    TYPE_NAME = 1
    TYPE_UNIT = 2

    SAMPLE_LOCATION = 1
    SAMPLE_VALUE = 2
    SAMPLE_LABEL = 3

    LABEL_KEY = 1
    LABEL_TEXT = 2
    LABEL_NUMBER = 3
    LABEL_UNIT = 4

    ID = 1  # of a mapping, location or function

    MAPPING_FILE = 5
    MAPPING_HAS_FUNCTIONS = 7

    LOCATION_MAPPING = 2
    LOCATION_ADDRESS = 3
    LOCATION_LINE = 4
    # Emberline's own, which other readers skip: even the last line was inlined, into a caller
    # that is missing or in another module. A truncated Java stack can start that way.
    LOCATION_ALL_INLINED = 1000

    LINE_FUNCTION = 1
    LINE_NUMBER = 2

    FUNCTION_NAME = 2
    FUNCTION_SYSTEM_NAME = 3
    FUNCTION_FILE = 4
    FUNCTION_START_LINE = 5

# All the fields with one number lie in data[start:end], perhaps among others.
cdef struct Table:
    i64 count
    i64 payload_bytes
    i64 start
    i64 end

cdef struct Function:
    i32 name
    i32 file
    i32 start_line

ctypedef Function[::1] Functions

# The same layout as NUMBER in model/profile.py.
cdef struct Number:
    i64 value
    i32 key
    i32 unit

ctypedef Number[::1] Numbers
ctypedef const Number[::1] ConstNumbers
