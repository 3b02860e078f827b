"""A growing buffer that writers of protobuf fill. Compiled."""

# mypy: disable-error-code="attr-defined"

import cython
import numpy as np
from cython.cimports.emberline.formats.wire import DELIMITED, VARINT
from cython.cimports.emberline.model.native import BytePointer, i32, i64, u8
from cython.cimports.libc.string import memcpy, memmove

from emberline.model.columns import backing, grown


@cython.final
@cython.cclass
class Output:
    """Protobuf fields, or any bytes, end to end. `varint` is in output.pxd, to be inlined."""

    def __init__(self, capacity: int) -> None:
        self.data = np.empty(capacity + 64, np.uint8)
        self.size = 0

    def view(self) -> memoryview:
        return backing(self.data)[: self.size].data

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _grow(self, extra: i64) -> i32:
        with cython.gil:
            self.data = grown(self.data, self.size + extra)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def integer(self, number: i32, value: i64) -> i32:
        if value != 0:
            self.varint(number << 3 | VARINT)
            self.varint(value)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def text(self, number: i32, text: BytePointer, size: i64) -> i32:
        self.varint(number << 3 | DELIMITED)
        self.varint(size)
        return self.raw(text, size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def raw(self, text: BytePointer, size: i64) -> i32:
        if self.size + size >= self.data.shape[0]:
            self._grow(size + 1)
        memcpy(cython.address(self.data[self.size]), text, size)
        self.size += size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def open(self, number: i32) -> i64:
        """Start a nested field, with one byte for its length. Give the result to `close`."""
        self.varint(number << 3 | DELIMITED)
        self.varint(0)
        return self.size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def close(self, start: i64) -> i32:
        length: i64 = self.size - start
        extra: i64 = 0
        while length >> 7 * (extra + 1):
            extra += 1
        if extra:
            if self.size + extra > self.data.shape[0]:
                self._grow(extra)
            body: cython.pointer[u8] = cython.address(self.data[start])
            memmove(body + extra, body, length)
        self.size = start - 1
        self.varint(length)
        self.size += length
        return 0
