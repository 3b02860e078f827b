"""The part of reading binary formats that is not inlined; the rest is in wire.pxd. Compiled."""

import cython
from cython.cimports.emberline.model.native import i32, i64

from emberline.model.errors import InputError


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def malformed(offset: i64, cause: cython.p_const_char) -> i32:
    with cython.gil:
        raise InputError(f"at byte {offset:,}: {cause.decode()}")
