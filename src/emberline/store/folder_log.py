"""The log as files in a folder.

Records are numbered without gaps, and a segment is named by the number of its first. A failed
append is never repaired: the next one starts a segment with the same number, which voids
whatever the old segment holds from there on. So a torn end leaves no gap, and a gap is damage.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from emberline.store.disk import Disk
from emberline.store.log import Log, Payload, decode_records, encode_records, lost_records


class FolderLog(Log):
    def __init__(self, folder: Path, salt: int, disk: Disk, segment_bytes: int = 16 << 20) -> None:
        self._folder = folder
        self._salt = salt
        self._disk = disk
        self._segment_bytes = segment_bytes
        self._lock = threading.Lock()
        # The size of each segment by its first sequence number, oldest first.
        self._sizes = {int(path.stem): path.stat().st_size for path in sorted(folder.glob("*.log"))}
        self._open: int | None = None

    @property
    def nbytes(self) -> int:
        return sum(list(self._sizes.values()))

    def oldest_segment_end(self) -> int:
        return [*list(self._sizes)[1:2], self.next_sequence][0]

    def read(self, after: int, report: Callable[[str], None]) -> Iterator[tuple[int, memoryview]]:
        expected = after + 1
        firsts = list(self._sizes)
        for first, end in zip(firsts, [*firsts[1:], None], strict=False):
            path = self._path(first)
            records = decode_records(path.read_bytes(), self._salt)
            for sequence, payload in [(first, None), *records, (end, None)]:
                if sequence is None or (payload is not None and sequence >= (end or 1 << 64)):
                    continue
                if sequence > expected:
                    report(lost_records(path, expected, sequence))
                    expected = sequence
                if payload is not None and sequence == expected:
                    expected += 1
                    yield sequence, payload
        self.next_sequence = expected

    def resume(self, after: int) -> None:
        super().resume(after)
        for first in list(self._sizes)[-1:]:
            self._disk.sync(self._path(first))
            self._disk.sync(self._folder)

    def append(self, payloads: Sequence[Payload], retry_keys: Mapping[bytes, int]) -> int:
        with self._lock:
            first = self.next_sequence
            data = encode_records(first, payloads, self._salt)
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
        with self._lock:
            self._open = None

    def drop_through(self, sequence: int) -> None:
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
