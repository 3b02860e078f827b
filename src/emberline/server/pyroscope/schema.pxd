from emberline.model.native cimport i32

# One field of a message. The same layout as _FIELD in transcode.py.
cdef struct Field:
    i32 number
    i32 type
    i32 repeats
    i32 key_start
    i32 key_end
    # If it holds a message, that message's fields are at first_child <= index < last_child.
    i32 first_child
    i32 last_child

ctypedef Field[::1] Fields
