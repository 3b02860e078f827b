# The numbers of the fields of OTLP's traces and logs, and the types that their readers share.

from emberline.formats.fields cimport Fields
from emberline.model.native cimport i32, i64, u8, u64

cdef enum:
    # A request holds groups by resource, which hold groups by scope, which hold the records.
    REQUEST_GROUPS = 1
    GROUP_OWNER = 1
    GROUP_MEMBERS = 2
    GROUP_SCHEMA_URL = 3

    RESOURCE_ATTRIBUTES = 1

    SCOPE_NAME = 1
    SCOPE_VERSION = 2
    SCOPE_ATTRIBUTES = 3

    SPAN_TRACE_ID = 1
    SPAN_ID = 2
    SPAN_TRACE_STATE = 3
    SPAN_PARENT_ID = 4
    SPAN_NAME = 5
    SPAN_KIND = 6
    SPAN_START = 7
    SPAN_END = 8
    SPAN_ATTRIBUTES = 9
    SPAN_EVENTS = 11
    SPAN_DROPPED_EVENTS = 12
    SPAN_LINKS = 13
    SPAN_DROPPED_LINKS = 14
    SPAN_STATUS = 15
    SPAN_FLAGS = 16

    EVENT_TIME = 1
    EVENT_NAME = 2
    EVENT_ATTRIBUTES = 3

    LINK_TRACE_ID = 1
    LINK_SPAN_ID = 2
    LINK_TRACE_STATE = 3
    LINK_ATTRIBUTES = 4

    STATUS_MESSAGE = 2
    STATUS_CODE = 3

    LOG_TIME = 1
    LOG_SEVERITY_NUMBER = 2
    LOG_SEVERITY_TEXT = 3
    LOG_BODY = 5
    LOG_ATTRIBUTES = 6
    LOG_FLAGS = 8
    LOG_TRACE_ID = 9
    LOG_SPAN_ID = 10
    LOG_OBSERVED_TIME = 11
    LOG_EVENT_NAME = 12

    PAIR_KEY = 1
    PAIR_VALUE = 2
    LIST_ITEMS = 1

    ANY_STRING = 1
    ANY_BOOL = 2
    ANY_INT = 3
    ANY_DOUBLE = 4
    ANY_ARRAY = 5
    ANY_MAP = 6
    ANY_BYTES = 7

# The values that the reader gives a meaning to.
cdef enum:
    KIND_SERVER = 2
    KIND_CONSUMER = 5
    STATUS_ERROR = 2
    FLAG_KNOWS_IF_REMOTE = 0x100
    FLAG_PARENT_IS_REMOTE = 0x200

# The same as Role and ROW in model/traces.py.
cdef enum:
    ROLE_SPAN = 0
    ROLE_REQUEST = 1
    ROLE_LOG = 2

cdef struct Row:
    u64 trace_id_high
    u64 trace_id_low
    u64 span_id
    u64 parent_id
    i64 time
    i64 duration
    i32 name
    i32 resource
    i32 scope
    u8 role
    u8 kind
    u8 status
    u8 flags

ctypedef Row[::1] Rows
ctypedef const Fields* FieldsOf
ctypedef const char* Name
