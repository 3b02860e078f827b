"""Recycles span storage: one bounded stack that all threads share, and a small chunk in each."""

from typing import Any

import cython
from cython.cimports.cpython.mem import PyMem_RawFree, PyMem_RawMalloc
from cython.cimports.emberline_sdk._core.native import Borrowed, thread_locals
from cython.cimports.emberline_sdk._core.pool import CHUNK_SIZE, MAX_FOOTPRINT
from cython.cimports.emberline_sdk._core.storage import (
    Storage,
    StorageArray,
    footprint,
    free_storage,
    new_storage,
    prefetch_buffers,
    prefetch_storage,
    reset_storage,
)
from cython.cimports.libc.string import memcpy, memmove


@cython.final
@cython.no_gc
@cython.cclass
class SpanPool:
    """Holds at most `capacity` storages, besides one chunk a thread. Capacity 0 is no pool.

    Of the storages that come back, every `drop_every`th is freed (none if that is 0), so that
    capacity which spans no longer need does not circulate for ever.
    """

    def __init__(self, capacity: int, drop_every: int = 10) -> None:
        self.stack = cython.cast(StorageArray, PyMem_RawMalloc(capacity * cython.sizeof(Storage)))
        if not self.stack:
            raise MemoryError
        self.capacity = capacity
        self.drop_every = drop_every

    def __dealloc__(self) -> None:
        while self.size:
            self.size -= 1
            free_storage(self.stack[self.size])
        PyMem_RawFree(self.stack)

    def acquire(self) -> Storage:
        """Empty storage, which the caller owns until it gives it back."""
        if self.capacity == 0:
            return new_storage()
        thread = thread_locals()
        if cython.cast(Borrowed, thread) != self.last_thread:
            self.find_chunk(thread)
        chunk: ThreadChunk = cython.cast(ThreadChunk, self.last_chunk)
        if chunk.size == 0:
            if self.size == 0:
                return new_storage()
            chunk.size = min(self.size, CHUNK_SIZE)
            self.size -= chunk.size
            self.unused = min(self.unused, self.size)
            memcpy(chunk.stack, self.stack + self.size, chunk.size * cython.sizeof(Storage))
        chunk.size -= 1
        if chunk.size >= 1:
            prefetch_buffers(chunk.stack[chunk.size - 1], True)
        if chunk.size >= 2:
            prefetch_storage(chunk.stack[chunk.size - 2])
        return chunk.stack[chunk.size]

    def find_chunk(self, thread: Any) -> None:
        chunk = thread.get(self)
        if chunk is None:
            chunk = thread[self] = ThreadChunk(self)
        self.last_thread = cython.cast(Borrowed, thread)
        self.last_chunk = cython.cast(Borrowed, chunk)

    def give_back(self, storage: Storage) -> cython.void:
        self.returned += 1
        if self.returned == self.drop_every:
            self.returned = 0
            free_storage(storage)
        elif footprint(storage) > MAX_FOOTPRINT:
            free_storage(storage)
        else:
            reset_storage(storage)
            self.keep(storage)

    def keep(self, storage: Storage) -> cython.void:
        if self.size == self.capacity:
            free_storage(storage)
        else:
            self.stack[self.size] = storage
            self.size += 1

    def trim(self) -> None:
        """Free the storages that nobody has needed since the last trim."""
        index: cython.size_t
        for index in range(self.unused):
            free_storage(self.stack[index])
        self.size -= self.unused
        memmove(self.stack, self.stack + self.unused, self.size * cython.sizeof(Storage))
        self.unused = self.size

    @property
    def nbytes(self) -> int:
        """The memory of the storages in the shared stack."""
        index: cython.size_t
        total: cython.size_t = 0
        for index in range(self.size):
            total += footprint(self.stack[index])
        return int(total)


@cython.final
@cython.no_gc
@cython.cclass
class ThreadChunk:
    """The storages that one thread will use next. They go back to the pool when it ends."""

    def __init__(self, pool: SpanPool) -> None:
        self.pool = pool

    def __dealloc__(self) -> None:
        if self.pool is None:
            return
        self.pool.last_thread = cython.NULL
        while self.size:
            self.size -= 1
            self.pool.keep(self.stack[self.size])
