"""The write-ahead log: numbered, checksummed records in segments that mix services.

Records are numbered without gaps, and a segment is named by the number of its first. A failed
append is never repaired: the next one starts a segment with the same number, which voids
whatever the old segment holds from there on. So a torn end leaves no gap, and a gap is damage.
"""

import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from emberline.store.disk import Disk

_MAGIC = b"EML1"
_HEADER = struct.Struct("<4sQQQ")  # magic, checksum, sequence, size of the payload
_CHECKED_FROM = 12  # the checksum covers all that follows it


class Log:
    def __init__(self, folder: Path, salt: int, disk: Disk, segment_bytes: int = 16 << 20) -> None:
        """`salt` seeds the checksums, so that bytes inside a payload never pass for a record."""
        self._folder = folder
        self._salt = salt
        self._disk = disk
        self._segment_bytes = segment_bytes
        self._lock = threading.Lock()
        # The size of each segment by its first sequence number, oldest first.
        self._sizes = {int(path.stem): path.stat().st_size for path in sorted(folder.glob("*.log"))}
        self._open: int | None = None
        self.next_sequence = 1

    @property
    def nbytes(self) -> int:
        return sum(list(self._sizes.values()))

    def oldest_segment_end(self) -> int:
        """The first sequence number past the oldest segment."""
        return [*list(self._sizes)[1:2], self.next_sequence][0]

    def read(self, after: int, report: Callable[[str], None]) -> Iterator[tuple[int, memoryview]]:
        """Each sound record past the number `after`. Lost ones are reported."""
        expected = after + 1
        firsts = list(self._sizes)
        for first, end in zip(firsts, [*firsts[1:], None], strict=False):
            path = self._path(first)
            records = self._records(path.read_bytes())
            for sequence, payload in [(first, None), *records, (end, None)]:
                if sequence is None or (payload is not None and sequence >= (end or 1 << 64)):
                    continue
                if sequence > expected:
                    lost = f"{expected} to {sequence - 1}" if sequence > expected + 1 else expected
                    report(f"{path}: damaged or missing, so log record {lost} is lost")
                    expected = sequence
                if payload is not None and sequence == expected:
                    expected += 1
                    yield sequence, payload
        self.next_sequence = expected

    def resume(self, after: int) -> None:
        """Get ready to append, once `read` is done. What was read is from now on durable."""
        self.next_sequence = max(self.next_sequence, after + 1)
        for first in list(self._sizes)[-1:]:
            self._disk.sync(self._path(first))
            self._disk.sync(self._folder)

    def append(self, payloads: Sequence[Sequence[bytes]]) -> int:
        """Durably add records, each given in pieces. Returns the number of the first."""
        with self._lock:
            first = self.next_sequence
            pieces: list[bytes] = []
            for sequence, payload in enumerate(payloads, first):
                size = sum(map(len, payload))
                checksum = xxhash.xxh3_64(struct.pack("<QQ", sequence, size), self._salt)
                for piece in payload:
                    checksum.update(piece)
                pieces += [_HEADER.pack(_MAGIC, checksum.intdigest(), sequence, size), *payload]
            data = b"".join(pieces)
            try:
                if self._open is None or self._sizes[self._open] >= self._segment_bytes:
                    self._start_segment()
                assert self._open is not None
                self._disk.write(self._path(self._open), data, append=True)
                self._disk.sync(self._path(self._open))
            except OSError:
                with suppress(OSError):
                    self._start_segment()  # so that a refused push does not turn up after a crash
                raise
            self._sizes[self._open] += len(data)
            self.next_sequence += len(payloads)
            return first

    def roll(self) -> None:
        """Let the next append start a segment, so that all written so far can be dropped."""
        with self._lock:
            self._open = None

    def drop_through(self, sequence: int) -> None:
        """Remove the segments that hold nothing past this number."""
        with self._lock:
            dropped = []
            while self._sizes and self.oldest_segment_end() <= sequence + 1:
                first = next(iter(self._sizes))
                if first == self.next_sequence:
                    break  # it holds nothing, but may void the end of the segment before it
                dropped.append(first)
                del self._sizes[first]
                if self._open == first:
                    self._open = None
        for first in dropped:
            self._disk.remove(self._path(first))
        if dropped:
            self._disk.sync(self._folder)

    def _start_segment(self) -> None:
        self._open = None
        path = self._path(self.next_sequence)
        self._disk.write(path, b"")
        self._sizes[self.next_sequence] = 0
        self._disk.sync(path)
        self._disk.sync(self._folder)
        self._open = self.next_sequence

    def _path(self, first: int) -> Path:
        return self._folder / f"{first:020}.log"

    def _records(self, data: bytes) -> Iterator[tuple[int, memoryview]]:
        view = memoryview(data)
        at = data.find(_MAGIC)
        while 0 <= at <= len(data) - _HEADER.size:
            _, checksum, sequence, size = _HEADER.unpack_from(data, at)
            end = at + _HEADER.size + size
            checked = view[at + _CHECKED_FROM : end]
            if end <= len(data) and xxhash.xxh3_64_intdigest(checked, self._salt) == checksum:
                yield sequence, view[at + _HEADER.size : end]
                at = data.find(_MAGIC, end)
            else:
                at = data.find(_MAGIC, at + 1)
