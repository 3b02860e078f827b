from emberline_sdk._core.buffer cimport Buffer
from emberline_sdk._core.native cimport u8, u32, u64

cdef struct Entry:
    u32 key_hash
    u32 size

# `encoded` is a run of KeyValue fields with distinct keys, oldest first; `entries` has an Entry
# for each. All zeros is an empty list.
cdef struct AttributeList:
    Buffer encoded
    Buffer entries
    size_t dropped
    u64 seen  # bit (key_hash % 64) is set for every key that was ever put

# The field that the attributes are in their message, and their limits.
cdef struct AttributeRule:
    u8 tag
    size_t max_count
    Py_ssize_t max_length

ctypedef Entry* EntryPointer
ctypedef AttributeList* AttributeListPointer
ctypedef AttributeRule* AttributeRulePointer

cdef AttributeRule make_rule(u8 tag, object limits) except *
cdef put_attribute(AttributeListPointer attributes, AttributeRulePointer rule, str key, object value)
cdef put_attributes(AttributeListPointer attributes, AttributeRulePointer rule, dict cleaned)
cdef Py_ssize_t put_plain_attributes(
    AttributeListPointer attributes, AttributeRulePointer rule, object given) except -1
cdef void clear_attributes(AttributeListPointer attributes, size_t max_capacity) noexcept
