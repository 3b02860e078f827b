"""Ended spans, in their storage, waiting for export."""

from typing import Any

import cython
from cython.cimports.emberline_sdk._core.pool import SpanPool
from cython.cimports.emberline_sdk._core.queue import RecordQueue
from cython.cimports.emberline_sdk._core.storage import (
    Storage,
    append_storage,
    encoded_size,
    free_storage,
    prefetch_buffers,
    prefetch_storage,
)


@cython.no_gc
@cython.cclass
class SpanQueue(RecordQueue):
    def __init__(self, limits: Any, pool: SpanPool) -> None:
        RecordQueue.__init__(self, limits)
        self.pool = pool

    def __dealloc__(self) -> None:
        while self.first:
            storage: Storage = self.first
            self.first = storage.next
            free_storage(storage)

    def push(self, storage: Storage) -> None:
        """Take over an ended span."""
        if not self.admit(encoded_size(storage)):
            self.pool.give_back(storage)
        elif self.first:
            self.last.next = storage
            self.last = storage
        else:
            self.first = self.last = storage
        self.notify()

    def seal(self) -> None:
        RecordQueue.seal(self)
        self.sealed = self.count

    def stage(self) -> None:
        # Storage goes back before the batch is sent, so no outcome of sending can keep it.
        batch: Storage = self.first
        taken: Storage = cython.NULL
        try:
            while self.sealed and self.has_room(encoded_size(self.first)):
                storage: Storage = self.first
                if storage.next:
                    prefetch_buffers(storage.next)
                    prefetch_storage(storage.next.next)
                append_storage(self.begin_record(storage.scope, encoded_size(storage)), storage)
                self.first = storage.next
                self.sealed -= 1
                taken = storage
        finally:
            if taken:
                taken.next = cython.NULL
                self.pool.give_back(batch)

    def discard(self) -> int:
        """Forget every record, and say how many there were."""
        count: cython.size_t = self.count
        self.pool.give_back(self.first)
        self.first = cython.NULL
        self.count = self.nbytes = self.sealed = 0
        return int(count)

    def trim(self) -> None:
        RecordQueue.trim(self)
        self.pool.trim()
