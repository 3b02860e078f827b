"""A server's log as objects: one for each batch of requests, which the catalog then registers.

An object that was not registered was never acknowledged. The next attempt has the same first
number, which voids it even for a catalog that is rebuilt from the bucket alone.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from emberline.cluster.bucket import Bucket
from emberline.cluster.ledger import Ledger, LogSegment
from emberline.store.catalog import ConflictError, Lease, LostLeaseError
from emberline.store.database import InDoubtError
from emberline.store.log import Log, Payload, decode_records, encode_records, lost_records

# Other servers see a push once it is flushed. A server that is alone flushes to keep its log short.
_SHARED_FLUSH_SECONDS = 12
_LONE_FLUSH_SECONDS = 120


class BucketLog(Log):
    append_seconds = 0.25
    flushes_whole = True

    def __init__(self, bucket: Bucket, ledger: Ledger, lease: Lease) -> None:
        self._bucket, self._ledger, self.lease = bucket, ledger, lease
        is_shared = ledger.database.is_shared
        self.flush_seconds = _SHARED_FLUSH_SECONDS if is_shared else _LONE_FLUSH_SECONDS
        self._folder = f"log/{lease.log}"
        self._segments = ledger.segments(lease.log)
        self._attempt = 0
        self._void: set[str] = set()  # objects that were surely never registered
        self._drop_lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return sum(segment.size for segment in self._segments[:])

    def oldest_segment_end(self) -> int:
        return next((segment.last + 1 for segment in self._segments[:1]), self.next_sequence)

    def read(self, after: int, report: Callable[[str], None]) -> Iterator[tuple[int, memoryview]]:
        expected = after + 1
        for segment in (one for one in self._segments[:] if one.last > after):
            key, data = self._key(segment), b""
            with suppress(FileNotFoundError):
                data = self._bucket.get(key, segment.size)
            for sequence, payload in [
                *decode_records(data, self._bucket.salt),
                (segment.last + 1, None),
            ]:
                if sequence > expected:
                    report(lost_records(f"{self._bucket.name}/{key}", expected, sequence))
                    expected = sequence
                if payload is not None and sequence == expected:
                    expected += 1
                    yield sequence, payload
        self.next_sequence = expected

    def append(self, payloads: Sequence[Payload], retry_keys: Mapping[bytes, int]) -> int:
        first = self.next_sequence
        data = encode_records(first, payloads, self._bucket.salt)
        segment = LogSegment(first, first + len(payloads) - 1, self._attempt, len(data))
        self._attempt += 1
        try:
            self._bucket.put(self._key(segment), data)
            # A new catalog claims the bucket and then lists it. So it sees this, or this sees it.
            self._bucket.check_owner()
            self._ledger.register(self.lease, segment, retry_keys)
        except (OSError, ConflictError, LostLeaseError) as error:
            # SQLite's failed commit may turn up after a crash; but then no other server is there.
            if self._ledger.database.is_shared and not isinstance(error, InDoubtError):
                self._void.add(self._key(segment))
            raise
        self._segments.append(segment)
        self.next_sequence, self._attempt = segment.last + 1, 0
        return first

    def drop_through(self, sequence: int) -> None:
        with self._drop_lock:
            if covered := [one for one in self._segments[:] if one.last <= sequence]:
                registered = set(map(self._key, covered))
                listed = (_parse(*item) for item in self._bucket.sizes(self._folder).items())
                void = {self._key(one) for one in listed if one.first <= covered[-1].last}
                self._bucket.check_owner()
                self._bucket.delete(list(void - registered))  # before what voids them
                self._bucket.delete(list(registered))
                self._ledger.drop_segments(self.lease.log, covered[-1].last)
                del self._segments[: len(covered)]

    def end(self) -> None:
        """Remove every trace of it, if all of it was dropped."""
        if not self._segments and self._ledger.end_log(self.lease):
            left = self._bucket.sizes(self._folder)
            self._bucket.delete([f"{self._folder}/{name}" for name in left])

    def remove_void(self) -> None:
        """Their clients may try another server, and a rebuilt catalog would then count both."""
        if void := self._void.copy():
            self._bucket.delete(list(void))
            self._void -= void

    def _key(self, segment: LogSegment) -> str:
        return f"{self._folder}/{segment.first:020}-{segment.last}-{segment.attempt}.log"


def listed_logs(bucket: Bucket) -> dict[str, list[LogSegment]]:
    """Each log's segments that may have been acknowledged, as far as the bucket can tell."""
    logs: dict[str, dict[int, LogSegment]] = defaultdict(dict)
    for key, size in bucket.sizes("log").items():
        log, _, name = key.partition("/")
        segment = _parse(name, size)
        if segment.attempt >= logs[log].get(segment.first, segment).attempt:
            logs[log][segment.first] = segment
    return {log: sorted(segments.values()) for log, segments in logs.items()}


def _parse(name: str, size: int) -> LogSegment:
    first, last, attempt = map(int, name.removesuffix(".log").split("-"))
    return LogSegment(first, last, attempt, size)
