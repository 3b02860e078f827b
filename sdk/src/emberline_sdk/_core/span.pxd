cimport cython

from emberline_sdk._core.attributes cimport AttributeList, AttributeRule, AttributeRulePointer
from emberline_sdk._core.buffer cimport Buffer
from emberline_sdk._core.context cimport Identity, IdentityPointer
from emberline_sdk._core.native cimport u8, u32, u64
from emberline_sdk._core.span_queue cimport SpanQueue
from emberline_sdk._core.storage cimport Storage


@cython.final
@cython.no_gc
cdef class Recorder:
    cdef SpanQueue queue  # None if spans go nowhere
    cdef AttributeRule span_rule
    cdef AttributeRule event_rule
    cdef AttributeRule link_rule
    cdef size_t max_events
    cdef size_t max_links
    cdef bint follow_parent
    cdef bint sample_all
    cdef u64 sample_below
    cdef u32 forks  # between the first process and this one
    cdef object ties  # None unless samples are tied to spans

    # Where an event or a link is put together.
    cdef Buffer message
    cdef AttributeList message_attributes

    cdef finish_message(self, AttributeRulePointer rule, dict cleaned, u8 dropped_tag)


@cython.final
@cython.no_gc
cdef class Span:
    cdef object __weakref__
    cdef Recorder recorder
    cdef Storage storage  # NULL once the span has ended, and if it is not sampled
    cdef Identity identity
    cdef u64 parent_id
    cdef bint remote_parent
    cdef Span root  # the local root above this span, kept only if samples are tied
    cdef bint is_tied  # a thread has been tagged with this span
    cdef object trace_state  # None if it is empty
    cdef str trace_state_header
    cdef object span_context  # made when first asked for
    cdef readonly str name
    cdef readonly object kind
    cdef u8 kind_number
    cdef u8 status
    cdef str status_message
    cdef u64 start_time
    cdef u32 forks
    cdef bint records_exceptions
    cdef bint fails_on_exception

    cdef set_many(self, object attributes)
    cdef link(self, object context, object attributes)
    cdef note_exception(self, object exception, bint escaped)
    cdef write_header(self, Storage storage, u64 end_time)
    cdef finish(self, u64 end_time)


cdef object identify(object span, IdentityPointer identity)
cdef Span local_root(Span span)
