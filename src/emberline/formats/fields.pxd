# One protobuf message, read by the numbers of its fields and not in their order.

from emberline.formats.wire cimport Message, malformed, message_at, next_field
from emberline.model.native cimport i32, i64, u32

cdef enum:
    HIGHEST_FIELD = 16

# A message, and where in it each field comes first and last.
cdef struct Fields:
    Message whole
    u32 present  # a bit for each field's number
    i64 first[HIGHEST_FIELD + 1]
    i64 last[HIGHEST_FIELD + 1]


cdef inline i32 find_fields(Message message, Fields* fields) except -1 nogil:
    cdef i64 at = message.at
    fields.whole, fields.present = message, 0
    while next_field(&message):
        if message.number <= HIGHEST_FIELD:
            if not fields.present >> message.number & 1:
                fields.first[message.number] = at
            fields.last[message.number] = at
            fields.present |= 1 << message.number
        at = message.at
    return 0


cdef inline bint has(const Fields* fields, i32 number) noexcept nogil:
    return fields.present >> number & 1


cdef inline i32 read_last(
    const Fields* fields, i32 number, i32 wire_type, Message* field
) except -1 nogil:
    # The one that counts, of a field that should not repeat. If absent, it is 0 or empty.
    field[0] = message_at(fields.whole.data, fields.whole.size, 0, 0)
    field.wire_type = wire_type
    if has(fields, number):
        field.at, field.end = fields.last[number], fields.whole.end
        next_field(field)
        if field.wire_type != wire_type:
            return malformed(field.start, "a field has the wrong wire type")
    return 0


cdef inline Message repeated(const Fields* fields, i32 number) noexcept nogil:
    # A cursor for `next_repeated`.
    cdef i64 start = fields.first[number] if has(fields, number) else fields.whole.end
    return message_at(fields.whole.data, fields.whole.size, start, fields.whole.end)


cdef inline i32 next_repeated(const Fields* fields, i32 number, Message* cursor) except -1 nogil:
    while has(fields, number) and cursor.at <= fields.last[number] and next_field(cursor):
        if cursor.number == <u32>number:
            return 1
    return 0
