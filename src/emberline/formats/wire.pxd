# Protobuf's wire format, inlined into each kernel that reads it. Only these functions touch the
# input, and each checks its bounds: https://protobuf.dev/programming-guides/encoding/

from emberline.model.native cimport BytePointer, i32, i64, load64, u8, u64

cdef enum:
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5

# A cursor over data[at:end]. If end < at, the field that it was made from had another type.
cdef struct Message:
    BytePointer data
    i64 size  # of all the data
    i64 at
    i64 end
    # The field read last: its payload is data[start:at], and `value` if that is a number.
    u64 number
    i32 wire_type
    i64 start
    u64 value

cdef i32 malformed(i64 offset, const char* cause) except -1 nogil

cdef extern from *:
    int leading_zeros "__builtin_clzll"(u64 word) noexcept nogil
    int trailing_zeros "__builtin_ctzll"(u64 word) noexcept nogil


cdef inline Message message_at(BytePointer data, i64 size, i64 start, i64 end) noexcept nogil:
    return Message(data, size, start, end, 0, VARINT, start, 0)


cdef inline i32 read_varint(Message* message) except -1 nogil:
    cdef u64 word, stops, byte = 0x80
    cdef i64 shift = 0
    if message.at + 8 <= message.size:
        # No branch on the length, which a processor cannot predict.
        word = load64(message.data + message.at)
        stops = ~word & 0x8080808080808080ULL
        if stops:
            message.at += (trailing_zeros(stops) >> 3) + 1
            if message.at > message.end:
                return malformed(message.end, "a number is cut short")
            word &= stops ^ (stops - 1)
            word = word & 0x007F007F007F007FULL | (word & 0x7F007F007F007F00ULL) >> 1
            word = word & 0x00003FFF00003FFFULL | (word & 0x3FFF00003FFF0000ULL) >> 2
            message.value = word & 0x000000000FFFFFFFULL | (word & 0x0FFFFFFF00000000ULL) >> 4
            return 1
    message.value = 0
    while byte & 0x80:
        if message.at >= message.end:
            return malformed(message.at, "a number is cut short")
        byte = message.data[message.at]
        if shift == 63 and byte > 1:
            return malformed(message.at, "a number has more than 64 bits")
        message.value |= (byte & 0x7F) << shift
        message.at += 1
        shift += 7
    return 1


cdef inline i32 read_short_varint(Message* message) except -1 nogil:
    if message.at < message.end and message.data[message.at] < 0x80:
        message.value = message.data[message.at]
        message.at += 1
        return 1
    return read_varint(message)


cdef inline i32 at_end(const Message* message) except -1 nogil:
    if message.at > message.end:
        return malformed(message.at, "a field has the wrong wire type")
    return message.at == message.end


cdef inline i32 next_varint(Message* numbers) except -1 nogil:
    # Reads the next of `varints(message)` into `value`; 0 after the last.
    if numbers.at >= numbers.end:
        return not at_end(numbers)
    return read_varint(numbers)


cdef inline i32 next_field(Message* message) except -1 nogil:
    # Reads the next field; 0 after the last.
    cdef i64 field_start = message.at
    cdef u64 size
    if message.at >= message.end:
        return not at_end(message)
    read_short_varint(message)
    message.number, message.wire_type = message.value >> 3, message.value & 7
    if message.number == 0:
        return malformed(field_start, "a field has the number 0")
    message.start = message.at
    if message.wire_type == VARINT:
        return read_varint(message)
    if message.wire_type == DELIMITED:
        read_short_varint(message)
        message.start, size = message.at, message.value
    elif message.wire_type == FIXED64 or message.wire_type == FIXED32:
        size = 8 if message.wire_type == FIXED64 else 4
    else:
        return malformed(field_start, "a field has an unknown wire type")
    if size > <u64>(message.end - message.at):
        return malformed(field_start, "a field is cut short")
    message.at += size
    if message.wire_type == FIXED64:
        message.value = load64(message.data + message.start)
    return 1


# Looking for an exception takes the GIL, so the value that announces one is a rare one.
cdef inline i64 integer(Message message) except? -0x5EED5EED nogil:
    if message.wire_type != VARINT and message.wire_type != FIXED64:
        malformed(message.start, "a field has the wrong wire type")
    return <i64>message.value


cdef inline i64 text_size(Message message) except -1 nogil:
    if message.wire_type != DELIMITED:
        return malformed(message.start, "a field has the wrong wire type")
    return message.at - message.start


cdef inline Message nested(Message message) noexcept nogil:
    cdef i64 end = message.at if message.wire_type == DELIMITED else -1
    return message_at(message.data, message.size, message.start, end)


cdef inline Message varints(Message message) noexcept nogil:
    # A repeated number, whether packed or given one at a time.
    cdef i64 end = message.at if message.wire_type in (VARINT, DELIMITED) else -1
    return message_at(message.data, message.size, message.start, end)
