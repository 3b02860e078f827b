"""Ended spans, in their storage, waiting for export."""

from typing import Any

import cython
from cython.cimports.emberline_sdk._core.buffer import append, cut, release, reserve
from cython.cimports.emberline_sdk._core.pool import SpanPool
from cython.cimports.emberline_sdk._core.queue import RecordQueue
from cython.cimports.emberline_sdk._core.storage import (
    Storage,
    StorageArray,
    append_storage,
    encoded_size,
    free_storage,
    prefetch_buffers,
    prefetch_storage,
)


@cython.cclass
class SpanQueue(RecordQueue):
    def __init__(self, limits: Any, pool: SpanPool) -> None:
        RecordQueue.__init__(self, limits)
        self.pool = pool

    def __dealloc__(self) -> None:
        index: cython.size_t
        for index in range(self.count):
            free_storage(SpanQueue.first(self)[index])
        release(cython.address(self.spans))

    def first(self) -> StorageArray:
        return cython.cast(StorageArray, self.spans.data + self.spans.size) - self.count

    def push(self, storage: Storage) -> None:
        """Take over an ended span, unless this raises MemoryError. Then call `notify`."""
        reserve(cython.address(self.spans), cython.sizeof(Storage))
        if self.admit(encoded_size(storage)):
            append(cython.address(self.spans), cython.address(storage), cython.sizeof(Storage))
        else:
            self.pool.give_back(storage)

    def seal(self) -> None:
        RecordQueue.seal(self)
        cut(cython.address(self.spans), 0, self.spans.size - self.count * cython.sizeof(Storage))
        self.sealed = self.count

    def stage(self) -> None:
        # Storage goes back before the batch is sent, so no outcome of sending can keep it.
        span: StorageArray = self.first()
        while self.sealed and self.has_room(encoded_size(span[0])):
            if self.sealed > 16:
                prefetch_storage(span[16])
                prefetch_buffers(span[8], False)
            append_storage(self.begin_record(span[0].scope, encoded_size(span[0])), span[0])
            self.pool.give_back(span[0])
            self.sealed -= 1
            span += 1

    def discard(self) -> int:
        """Forget every record, and say how many there were."""
        count: cython.size_t = self.count
        index: cython.size_t
        for index in range(count):
            self.pool.give_back(self.first()[index])
        self.count = self.nbytes = self.sealed = 0
        return int(count)

    def trim(self) -> None:
        RecordQueue.trim(self)
        self.pool.trim()
        if self.count == 0:
            release(cython.address(self.spans))
