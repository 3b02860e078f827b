"""What one write decodes to, held to the limits as a whole."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from isal import igzip, igzip_lib

from emberline.formats.gzip import inflate, is_gzip
from emberline.model.errors import LimitError
from emberline.model.limits import MIB, Limits
from emberline.server.refusals import Sender
from emberline.store.exports import Export
from emberline.store.upload import Upload

# What nearly every request inflates and decodes to, at most.
USUAL_BYTES = 4 * MIB
_MOST_PROFILES = 10_000
_BELIEVED_RATIO = 20
# About what these take once they are objects, however few bytes they were.
_BYTES_A_JSON_VALUE = 64
_BYTES_A_PROFILE = 8192


class Intake:
    """Gathers what one request holds, and applies the limits to all of it together."""

    def __init__(self, sender: Sender, limits: Limits, reserve: Callable[[int], object]) -> None:
        self.sender = sender
        self.limits = limits
        self.now = time.time_ns()
        self.uploads: list[Upload | Export] = []
        self._reserve = reserve
        self._inflated = self._decoded = self._profiles = 0

    def inflate(self, data: bytes) -> bytes:
        """The data, inflated if it is gzipped."""
        is_usual = self.limits.max_inflated_bytes <= USUAL_BYTES
        inflated = inflate(data, self.limits) if is_usual else self._inflate_large(data)
        if inflated is not data:
            self._inflated += len(inflated)
            self.limits.check("max_inflated_bytes", self._inflated, "bytes once inflated")
        return inflated

    def _inflate_large(self, data: bytes) -> bytes:
        """Reserves memory first. Gzip ends with its size, which is believed only so far."""
        left = self.limits.max_inflated_bytes - self._inflated
        stated = int.from_bytes(data[-4:], "little")
        if is_gzip(data) and stated <= min(_BELIEVED_RATIO * len(data), left):
            self._reserve(2 * stated)
            with suppress(LimitError):
                return inflate(data, replace(self.limits, max_inflated_bytes=stated))
        # Measured first, so that a bomb is refused without taking any memory.
        size = _inflated_size(data, left)
        self.limits.check("max_inflated_bytes", self._inflated + size, "bytes once inflated")
        self._reserve(2 * (size or len(data)))
        return inflate(data, self.limits)

    def inflate_json(self, data: bytes) -> bytes:
        text = self.inflate(data)
        self.count_decoded(_BYTES_A_JSON_VALUE * text.count(b","))
        return text

    def count_decoded(self, size: int) -> None:
        """Account for memory that the size of the input does not bound."""
        self._decoded += size
        self.limits.check("max_inflated_bytes", self._decoded, "bytes once decoded")
        self._reserve(size)

    def add(self, upload: Upload) -> None:
        self._profiles += 1
        if self._profiles > _MOST_PROFILES:
            raise LimitError(f"too many profiles in a request: the limit is {_MOST_PROFILES:,}")
        profile = upload.profile
        columns = (profile.stacks.frames, profile.frames, profile.values, profile.strings)
        texts = sum(map(len, chain(*upload.labels, *upload.types)))
        self.count_decoded(max(texts + sum(column.nbytes for column in columns), _BYTES_A_PROFILE))
        if profile.types:
            self.uploads.append(upload)

    def add_export(self, export: Export) -> None:
        self.count_decoded(export.traces.nbytes)
        self.uploads.append(export)


# Adds what a body holds to the intake. It may be called twice, with a new intake.
Decode = Callable[[bytes, Intake], None]


def _inflated_size(data: bytes, most: int) -> int:
    """How much inflates without an error, counted until it is past `most`."""
    size = 0
    file = igzip.IGzipFile(fileobj=io.BytesIO(data))  # type: ignore[no-untyped-call]
    with suppress(OSError, EOFError, igzip_lib.IsalError), file:  # type: ignore[arg-type]
        while size <= most and (piece := file.read1(MIB)):
            size += len(piece)
    return size
