"""What the queues of spans and of logs share: their bounds, their counts and making batches."""

from typing import Any

import cython
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.buffer import (
    BufferPointer,
    commit,
    contents,
    release,
    reserve,
)
from cython.cimports.emberline_sdk._core.native import Bytes, u32, write_byte, write_varint

from emberline_sdk._records import Batch, Group, Scope


@cython.final
@cython.cclass
class GroupBuffer:
    """The records of one scope in the batch being made."""

    def __dealloc__(self) -> None:
        release(cython.address(self.records))


@cython.cclass
class RecordQueue:
    """Any thread adds records; one thread seals and takes them.

    `wake` is called, once between two seals, when a batch is ready or a record was refused.
    """

    def __init__(self, limits: Any) -> None:
        self.max_count = limits.max_count
        self.max_bytes = limits.max_bytes
        self.batch_count = limits.batch_count
        self.batch_bytes = limits.batch_bytes
        self.scopes = []
        self.scope_ids = {}
        self.groups = {}

    def scope_id(self, scope: Scope) -> u32:
        found = self.scope_ids.get(scope)
        if found is None:
            # Two threads may give one scope two ids, which only splits its group.
            found = len(self.scopes)
            self.scopes.append(scope)
            self.scope_ids[scope] = found
        return found

    def admit(self, size: cython.size_t) -> cython.bint:
        """Count a record in, or count it as refused. Call `notify` once it is in its place."""
        if self.closed or self.count >= self.max_count or self.nbytes + size > self.max_bytes:
            self.refused += 1
            return False
        self.count += 1
        self.nbytes += size
        return True

    def notify(self) -> None:
        if self.woken or self.wake is None:
            return
        if (
            self.refused
            or self.count >= min(self.batch_count, self.max_count // 2)
            or self.nbytes >= 2 * self.batch_bytes
        ):
            self.woken = True
            self.wake()

    def take_refused(self) -> int:
        """How many records found no room since the last call."""
        refused: cython.size_t = self.refused
        self.refused = 0
        return int(refused)

    def close(self) -> None:
        """Refuse all further records."""
        self.closed = True
        self.woken = False

    def seal(self) -> None:
        """Offer the records so far to `take`. Later ones wait, so that taking has an end."""
        self.woken = False

    def has_room(self, size: cython.size_t) -> cython.bint:
        """Whether a record fits the batch being made. The first always does."""
        return self.staged_count == 0 or (
            self.staged_count < self.batch_count and self.staged_bytes + size <= self.batch_bytes
        )

    def begin_record(self, scope: u32, size: cython.size_t) -> BufferPointer:
        """Move a record from the queue's counts to the batch. Append its bytes to the result."""
        if self.last_group is None or self.last_group.scope != scope:
            if scope not in self.groups:
                # Unlike a call, __new__ makes no tuple, so it cannot start the garbage collector.
                self.groups[scope] = GroupBuffer.__new__(GroupBuffer)
            self.last_group = self.groups[scope]
            self.last_group.scope = scope
        records: BufferPointer = cython.address(self.last_group.records)
        out: Bytes = reserve(records, 11 + size)
        commit(records, write_varint(write_byte(out, tags.RECORD), size))
        self.count -= 1
        self.nbytes -= size
        self.taken += 1
        self.staged_count += 1
        self.staged_bytes += size
        return records

    def stage(self) -> None:
        """Begin and append each sealed record while there is room."""
        raise NotImplementedError

    def take(self) -> Batch | None:
        """The next batch of sealed records."""
        group: GroupBuffer
        self.staged_count = self.staged_bytes = 0
        for group in self.groups.values():
            group.records.size = 0
        self.stage()
        groups = []
        capacity: cython.size_t = 0
        for group in self.groups.values():
            capacity += group.records.capacity
            if group.records.size:
                records = contents(cython.address(group.records))
                groups.append(Group(self.scopes[group.scope], records))
        if capacity > 4 * self.batch_bytes:
            RecordQueue.trim(self)
        return Batch(groups, self.staged_count) if groups else None

    def trim(self) -> None:
        """Free memory that has not been needed since the last trim."""
        self.groups.clear()
        self.last_group = None
