"""A write-ahead log: numbered, checksummed records in segments that mix services."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

import xxhash

from emberline.store.catalog import FOLDER_LEASE

_MAGIC = b"EML1"
_HEADER = struct.Struct("<4sQQQ")  # magic, checksum, sequence, size of the payload
_CHECKED_FROM = 12  # the checksum covers all that follows it

Payload = Sequence[bytes]  # in pieces


class Log(ABC):
    lease = FOLDER_LEASE
    next_sequence = 1
    append_seconds = 0.0  # the least time from one append to the next
    flush_seconds = 15 * 60.0  # the longest that a record waits for its block
    flushes_whole = False  # if not, each service has a position of its own

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @abstractmethod
    def oldest_segment_end(self) -> int:
        """The first sequence number past the oldest segment."""

    @abstractmethod
    def read(self, after: int, report: Callable[[str], None]) -> Iterator[tuple[int, memoryview]]:
        """Each sound record past the number `after`. Lost ones are reported."""

    def resume(self, after: int) -> None:
        """Get ready to append, once `read` is done. What was read is from now on durable."""
        self.next_sequence = max(self.next_sequence, after + 1)

    @abstractmethod
    def append(self, payloads: Sequence[Payload], retry_keys: Mapping[bytes, int]) -> int:
        """Durably add records. Returns the number of the first.

        Raises ConflictError if another server has just taken one of the records' retry keys.
        """

    def roll(self) -> None:  # noqa: B027
        """Let the next append start a segment, so that all written so far can be dropped."""

    @abstractmethod
    def drop_through(self, sequence: int) -> None:
        """Remove the segments that hold nothing past this number."""


def encode_records(first: int, payloads: Sequence[Payload], salt: int) -> bytes:
    """`salt` seeds the checksums, so that bytes inside a payload never pass for a record."""
    pieces: list[bytes] = []
    for sequence, payload in enumerate(payloads, first):
        size = sum(map(len, payload))
        checksum = xxhash.xxh3_64(struct.pack("<QQ", sequence, size), salt)
        for piece in payload:
            checksum.update(piece)
        pieces += [_HEADER.pack(_MAGIC, checksum.intdigest(), sequence, size), *payload]
    return b"".join(pieces)


def decode_records(data: bytes, salt: int) -> Iterator[tuple[int, memoryview]]:
    """The sound ones, with their numbers."""
    view = memoryview(data)
    at = data.find(_MAGIC)
    while 0 <= at <= len(data) - _HEADER.size:
        _, checksum, sequence, size = _HEADER.unpack_from(data, at)
        end = at + _HEADER.size + size
        checked = view[at + _CHECKED_FROM : end]
        if end <= len(data) and xxhash.xxh3_64_intdigest(checked, salt) == checksum:
            yield sequence, view[at + _HEADER.size : end]
            at = data.find(_MAGIC, end)
        else:
            at = data.find(_MAGIC, at + 1)


def lost_records(where: object, first: int, end: int) -> str:
    lost = f"{first} to {end - 1}" if end > first + 1 else first
    return f"{where}: damaged or missing, so log record {lost} is lost"
