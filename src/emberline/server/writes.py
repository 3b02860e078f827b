"""From a request's body to the store: decoded off the event loop, in bounded memory."""

import asyncio
import io
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from isal import igzip, igzip_lib

from emberline.formats.gzip import inflate
from emberline.model.errors import LimitError, UnavailableError
from emberline.model.limits import MIB, Limits
from emberline.server.failures import HttpError, too_large
from emberline.server.metrics import Metrics
from emberline.server.refusals import Sender
from emberline.store.store import Store
from emberline.store.upload import Receipt, Upload

_log = logging.getLogger("emberline")

# What nearly every request fits in. One that does not is decoded again, in a queue of its own.
_USUAL_BYTES = 4 * MIB
_MOST_PROFILES = 10_000
_BYTES_A_JSON_VALUE = 64  # once parsed
_RETRY_SECONDS = 0.02


class Intake:
    """Gathers one request's profiles, and applies the limits to all of them together."""

    def __init__(self, sender: Sender, limits: Limits, reserve: Callable[[int], object]) -> None:
        self.sender = sender
        self.limits = limits
        self.now = time.time_ns()
        self.uploads: list[Upload] = []
        self._reserve = reserve
        self._inflated = self._decoded = self._profiles = 0

    def inflate(self, data: bytes) -> bytes:
        """The data, inflated if it is gzipped."""
        if self.limits.max_inflated_bytes > _USUAL_BYTES:
            # Measured first, so that a bomb is refused without taking any memory.
            size = _inflated_size(data, self.limits.max_inflated_bytes - self._inflated)
            self.limits.check("max_inflated_bytes", self._inflated + size, "bytes once inflated")
            self._reserve(2 * (size or len(data)))
        inflated = inflate(data, self.limits)
        if inflated is not data:
            self._inflated += len(inflated)
            self.limits.check("max_inflated_bytes", self._inflated, "bytes once inflated")
        return inflated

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
        if profile.types:
            columns = (profile.stacks.frames, profile.frames, profile.values, profile.strings)
            self.count_decoded(sum(column.nbytes for column in columns))
            self.uploads.append(upload)


# Adds a body's profiles to the intake. It may be called twice, with a new intake.
Decode = Callable[[bytes, Intake], None]


@dataclass(frozen=True)
class _Write:
    sender: Sender
    body: bytes
    decode: Decode
    deadline: float  # for waiting, on the monotonic clock
    outcome: Future[Receipt]


class Writer:
    """Has threads of its own, so that no query and no huge request holds up the usual writes."""

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._limits = limits = store.options.limits
        usual_bytes = min(limits.max_inflated_bytes, _USUAL_BYTES)
        self._usual_limits = replace(limits, max_inflated_bytes=usual_bytes)
        self._usual = ThreadPoolExecutor(min(max(os.cpu_count() or 1, 2), 4), "emberline-write")
        self._large = ThreadPoolExecutor(1, "emberline-large-write")

    def close(self) -> None:
        self._usual.shutdown()
        self._large.shutdown()

    async def write(self, sender: Sender, body: bytes, decode: Decode) -> None:
        """Returns when all of the body's profiles are durable; raises if none is stored."""
        deadline = time.monotonic() + self._store.options.write_timeout
        write = _Write(sender, body, decode, deadline, Future())
        write.outcome.set_running_or_notify_cancel()  # so that nothing cancels it
        self._usual.submit(self._run, write, self._usual_limits)
        receipt = await asyncio.wrap_future(write.outcome)
        self._metrics.count_write(len(body), receipt)
        if receipt.negative_samples:
            _log.warning(
                "left out negative samples: count=%d tenant=%s service=%r",
                *(receipt.negative_samples, sender.tenant, sender.service),
            )

    def _run(self, write: _Write, limits: Limits) -> None:
        held = ExitStack()

        def reserve(size: int) -> None:
            held.enter_context(self._store.budget.reserve(size, write.deadline - time.monotonic()))

        def finish(stored: Future[Receipt]) -> None:
            held.close()
            if error := stored.exception():
                write.outcome.set_exception(error)
            else:
                write.outcome.set_result(stored.result())

        try:
            if time.monotonic() > write.deadline:
                raise UnavailableError("the server is busy: too many writes are waiting")
            intake = Intake(write.sender, limits, reserve)
            with too_large():
                write.decode(write.body, intake)
            assert write.sender.tenant is not None
            self._store.submit(write.sender.tenant, intake.uploads).add_done_callback(finish)
        except Exception as error:
            held.close()
            if limits != self._limits and isinstance(error, HttpError) and error.status == 413:
                self._large.submit(self._run, write, self._limits)
            else:
                write.outcome.set_exception(error)


async def hold(store: Store, size: int, until: ExitStack) -> float:
    """Reserve memory without blocking the event loop. Gives the seconds that it waited."""
    waited = 0.0
    while True:
        try:
            until.enter_context(store.budget.reserve(size, timeout=0))
        except UnavailableError:
            if waited >= store.options.write_timeout:
                raise
        else:
            return waited
        await asyncio.sleep(_RETRY_SECONDS)
        waited += _RETRY_SECONDS


def _inflated_size(data: bytes, most: int) -> int:
    """How much inflates without an error, counted until it is past `most`."""
    size = 0
    file = igzip.IGzipFile(fileobj=io.BytesIO(data))  # type: ignore[no-untyped-call]
    with suppress(OSError, EOFError, igzip_lib.IsalError), file:  # type: ignore[arg-type]
        while size <= most and (piece := file.read1(MIB)):
            size += len(piece)
    return size
