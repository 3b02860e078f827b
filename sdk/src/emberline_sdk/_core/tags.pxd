# The OTLP fields that we write, each as its protobuf tag: field number << 3 | wire type.
# https://github.com/open-telemetry/opentelemetry-proto/tree/main/opentelemetry/proto

cdef enum:
    VARINT = 0
    FIXED64 = 1
    SIZED = 2
    FIXED32 = 5

    VALUE_STRING = 1 << 3 | 2
    VALUE_BOOL = 2 << 3
    VALUE_INT = 3 << 3
    VALUE_DOUBLE = 4 << 3 | 1
    VALUE_LIST = 5 << 3 | 2
    VALUE_MAP = 6 << 3 | 2
    VALUE_BYTES = 7 << 3 | 2
    ITEM = 1 << 3 | 2  # of a list or a map
    PAIR_KEY = 1 << 3 | 2
    PAIR_VALUE = 2 << 3 | 2

    RECORD = 2 << 3 | 2  # a span in ScopeSpans, a log record in ScopeLogs

    SPAN_TRACE_ID = 1 << 3 | 2
    SPAN_ID = 2 << 3 | 2
    SPAN_TRACE_STATE = 3 << 3 | 2
    SPAN_PARENT_ID = 4 << 3 | 2
    SPAN_NAME = 5 << 3 | 2
    SPAN_KIND = 6 << 3
    SPAN_START = 7 << 3 | 1
    SPAN_END = 8 << 3 | 1
    SPAN_ATTRIBUTE = 9 << 3 | 2
    SPAN_DROPPED_ATTRIBUTES = 10 << 3
    SPAN_EVENT = 11 << 3 | 2
    SPAN_DROPPED_EVENTS = 12 << 3
    SPAN_LINK = 13 << 3 | 2
    SPAN_DROPPED_LINKS = 14 << 3
    SPAN_STATUS = 15 << 3 | 2
    SPAN_FLAGS = 16 << 3 | 5

    EVENT_TIME = 1 << 3 | 1
    EVENT_NAME = 2 << 3 | 2
    EVENT_ATTRIBUTE = 3 << 3 | 2
    EVENT_DROPPED_ATTRIBUTES = 4 << 3

    LINK_TRACE_ID = 1 << 3 | 2
    LINK_SPAN_ID = 2 << 3 | 2
    LINK_ATTRIBUTE = 4 << 3 | 2
    LINK_DROPPED_ATTRIBUTES = 5 << 3
    LINK_FLAGS = 6 << 3 | 5

    STATUS_MESSAGE = 2 << 3 | 2
    STATUS_CODE = 3 << 3

    LOG_TIME = 1 << 3 | 1
    LOG_SEVERITY = 2 << 3
    LOG_SEVERITY_TEXT = 3 << 3 | 2
    LOG_BODY = 5 << 3 | 2
    LOG_ATTRIBUTE = 6 << 3 | 2
    LOG_DROPPED_ATTRIBUTES = 7 << 3
    LOG_FLAGS = 8 << 3 | 5
    LOG_TRACE_ID = 9 << 3 | 2
    LOG_SPAN_ID = 10 << 3 | 2
    LOG_OBSERVED_TIME = 11 << 3 | 1

cdef enum:
    STATUS_UNSET = 0
    STATUS_OK = 1
    STATUS_ERROR = 2
