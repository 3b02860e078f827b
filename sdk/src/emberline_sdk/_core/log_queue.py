"""Encoded log records waiting for export, in one batch buffer for each thread that logs."""

from typing import Any

import cython
from cython.cimports.emberline_sdk._core.buffer import (
    BufferPointer,
    append,
    commit,
    cut,
    release,
    reserve,
)
from cython.cimports.emberline_sdk._core.log_queue import MAX_ROW, RowHeader
from cython.cimports.emberline_sdk._core.native import Bytes, u32, write_raw
from cython.cimports.emberline_sdk._core.queue import RecordQueue
from cython.cimports.libc.string import memcpy


@cython.final
@cython.cclass
class ThreadBatch:
    def __dealloc__(self) -> None:
        release(cython.address(self.rows))

    def compact(self) -> None:
        """Reuse the room of the rows that were taken."""
        cut(cython.address(self.rows), 0, self.taken)
        self.sealed -= self.taken
        self.taken = 0
        if self.rows.size == 0 and (self.outsized or self.orphaned):
            self.outsized = False
            release(cython.address(self.rows))


@cython.cclass
class LogQueue(RecordQueue):
    def __init__(self, limits: Any) -> None:
        RecordQueue.__init__(self, limits)
        self.batches = []

    def new_batch(self) -> ThreadBatch:
        batch = ThreadBatch()
        self.batches.append(batch)
        return batch

    def push(self, batch: ThreadBatch, scope: u32, row: BufferPointer) -> None:
        if self.admit(row.size):
            header: RowHeader = RowHeader(row.size, scope)
            rows: BufferPointer = cython.address(batch.rows)
            try:
                out: Bytes = reserve(rows, cython.sizeof(RowHeader) + row.size)
            except MemoryError:
                self.count -= 1
                self.nbytes -= row.size
                raise
            out = write_raw(out, cython.address(header), cython.sizeof(RowHeader))
            commit(rows, write_raw(out, row.data, row.size))
            batch.used = True
            batch.outsized |= row.size > MAX_ROW

    def seal(self) -> None:
        RecordQueue.seal(self)
        batch: ThreadBatch
        for batch in self.batches:
            batch.sealed = batch.rows.size

    def stage(self) -> None:
        header = cython.declare(RowHeader)
        batch: ThreadBatch
        for batch in self.batches:
            while batch.taken < batch.sealed:
                row: Bytes = batch.rows.data + batch.taken
                memcpy(cython.address(header), row, cython.sizeof(RowHeader))
                if not self.has_room(header.size):
                    return
                row += cython.sizeof(RowHeader)
                append(self.begin_record(header.scope, header.size), row, header.size)
                batch.taken += cython.sizeof(RowHeader) + header.size
            batch.compact()

    def refuse(self) -> None:
        """Count a record that could not be encoded."""
        self.refused += 1

    def discard(self) -> int:
        """Forget every record, and say how many there were."""
        count: cython.size_t = self.count
        batch: ThreadBatch
        for batch in self.batches:
            batch.taken = batch.sealed = batch.rows.size
            batch.compact()
        self.count = self.nbytes = 0
        return int(count)

    def trim(self) -> None:
        RecordQueue.trim(self)
        batch: ThreadBatch
        index: cython.Py_ssize_t
        for index in range(len(self.batches) - 1, -1, -1):
            batch = self.batches[index]
            if batch.rows.size == 0:
                if batch.orphaned:
                    del self.batches[index]
                elif not batch.used or batch.rows.capacity > 4 * self.batch_bytes:
                    release(cython.address(batch.rows))
            batch.used = False

    @property
    def capacity(self) -> int:
        """The memory of all threads' batch buffers."""
        batch: ThreadBatch
        total: cython.size_t = 0
        for batch in self.batches:
            total += batch.rows.capacity
        return int(total)
