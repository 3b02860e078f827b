"""From a request's body to the store: decoded off the event loop, in bounded memory."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

from emberline.model.errors import EmberlineError, UnavailableError
from emberline.model.limits import MIB, Limits
from emberline.server.failures import HttpError, too_large
from emberline.server.intake import USUAL_BYTES, Decode, Intake
from emberline.server.metrics import Metrics
from emberline.server.refusals import Sender
from emberline.store.exports import Export
from emberline.store.receipt import Receipt
from emberline.store.store import Store
from emberline.store.upload import Upload

_log = logging.getLogger("emberline")

_BATCH_BYTES = MIB // 2
_BATCH_WAIT_SECONDS = 0.02  # the longest that one batch holds up the next
_RETRY_SECONDS = 0.02
_SHARED_WAIT_SECONDS = 25  # a frozen PostgreSQL never fails a statement


@dataclass(frozen=True)
class _Write:
    sender: Sender
    body: bytes
    decode: Decode
    deadline: float  # for waiting, on the monotonic clock
    outcome: asyncio.Future[Receipt] = field(default_factory=asyncio.Future)
    held: ExitStack = field(default_factory=ExitStack)  # its memory


class Writer:
    """Takes writes on the event loop, and decodes them in threads that do nothing else.

    Writes that arrive together travel together: all are decoded, then all committed, then all
    answered. Threads that work at once pass Python's lock back and forth at each system call,
    which cost more than the work itself. Each write still succeeds or fails alone.

    A large one goes alone, in a queue for such writes; so does, again, one that turns out large.
    """

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._limits = limits = store.options.limits
        usual_bytes = min(limits.max_inflated_bytes, USUAL_BYTES)
        self._usual_limits = replace(limits, max_inflated_bytes=usual_bytes)
        self._usual = ThreadPoolExecutor(min(max(os.cpu_count() or 1, 2), 4), "emberline-write")
        self._large = ThreadPoolExecutor(1, "emberline-large-write")
        self._warn_once = lru_cache(maxsize=1024)(_warn_of_negatives)
        self._batch: list[_Write] = []
        self._batch_bytes = self._under_way = 0
        self._departure: asyncio.Handle | None = None

    def close(self) -> None:
        self._usual.shutdown(cancel_futures=True)
        self._large.shutdown(cancel_futures=True)

    async def write(self, sender: Sender, body: bytes, decode: Decode) -> None:
        """Returns when all that the body holds is durable; raises if none of it is stored."""
        deadline = time.monotonic() + self._store.options.write_timeout
        is_large = len(body) >= _BATCH_BYTES
        send = self._send_alone if is_large else self._join_batch
        try:
            receipt = await self._outcome(send(_Write(sender, body, decode, deadline)))
        except HttpError as error:
            if error.status != 413 or is_large or self._limits == self._usual_limits:
                raise
            receipt = await self._outcome(self._send_alone(_Write(sender, body, decode, deadline)))
        self._metrics.count_write(len(body), receipt)
        if receipt.negative_samples:
            self._warn_once(sender.tenant, (sender.service or "")[:200], time.monotonic() // 3600)

    async def _outcome(self, outcome: asyncio.Future[Receipt]) -> Receipt:
        if not self._store.archive.catalog.database.is_shared:
            return await outcome
        try:
            return await asyncio.wait_for(outcome, _SHARED_WAIT_SECONDS)
        except TimeoutError:
            raise UnavailableError("the catalog does not answer; this may yet be stored") from None

    def _send_alone(self, write: _Write) -> asyncio.Future[Receipt]:
        self._large.submit(self._run, [write], self._limits, lambda: None)
        return write.outcome

    def _join_batch(self, write: _Write) -> asyncio.Future[Receipt]:
        self._batch.append(write)
        self._batch_bytes += len(write.body)
        if self._batch_bytes >= _BATCH_BYTES:
            self._send_batch()
        elif self._departure is None:
            wait = _BATCH_WAIT_SECONDS if self._under_way else 0
            self._departure = asyncio.get_running_loop().call_later(wait, self._send_batch)
        return write.outcome

    def _send_batch(self) -> None:
        if self._departure is not None:
            self._departure.cancel()
        batch, self._batch, self._batch_bytes, self._departure = self._batch, [], 0, None
        self._under_way += 1
        self._usual.submit(self._run, batch, self._usual_limits, self._batch_ended)

    def _batch_ended(self) -> None:
        self._under_way -= 1
        if self._departure is not None and not self._under_way:
            self._departure.cancel()
            # Not at once: first the loop sends the answers that have just become ready.
            self._departure = asyncio.get_running_loop().call_later(0, self._send_batch)

    def _run(self, batch: list[_Write], limits: Limits, then: Callable[[], None]) -> None:
        decoded = [self._decode(write, limits) for write in batch]
        # Each may wait for room in the store, and the waits must not add up.
        deadline = time.monotonic() + self._store.options.write_timeout
        results = [self._submit(*pair, deadline) for pair in zip(batch, decoded, strict=True)]

        def answer() -> None:
            for write, result in zip(batch, results, strict=True):
                if write.outcome.cancelled():
                    continue
                if error := result.exception():
                    write.outcome.set_exception(error)
                else:
                    write.outcome.set_result(result.result())
            then()

        def finish() -> None:
            for write in batch:
                write.held.close()
            with suppress(RuntimeError):  # the loop is closed: the server has stopped
                batch[0].outcome.get_loop().call_soon_threadsafe(answer)

        _when_all_done(results.copy(), finish)

    def _decode(self, write: _Write, limits: Limits) -> list[Upload | Export] | Exception:
        def reserve(size: int) -> None:
            timeout = write.deadline - time.monotonic()
            write.held.enter_context(self._store.budget.reserve(size, timeout))

        try:
            _check_deadline(write.deadline)
            intake = Intake(write.sender, limits, reserve)
            with too_large():
                write.decode(write.body, intake)
        except Exception as error:
            write.held.close()
            return _without_frames(error)
        return intake.uploads

    def _submit(
        self, write: _Write, decoded: list[Upload | Export] | Exception, deadline: float
    ) -> Future[Receipt]:
        assert write.sender.tenant is not None
        try:
            if isinstance(decoded, Exception):
                raise decoded
            _check_deadline(deadline)
            return self._store.submit(write.sender.tenant, decoded)
        except Exception as error:
            failed: Future[Receipt] = Future()
            failed.set_exception(_without_frames(error))
            return failed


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


def _check_deadline(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise UnavailableError("the server is busy: too many writes are waiting")


def _warn_of_negatives(tenant: str | None, service: str, hour: float) -> None:
    _log.warning("left out samples with negative values: tenant=%s service=%r", tenant, service)


def _when_all_done(futures: list[Future[Receipt]], then: Callable[[], None]) -> None:
    while futures:
        if not (last := futures.pop()).done():
            last.add_done_callback(lambda _: _when_all_done(futures, then))
            return
    then()


def _without_frames(error: Exception) -> Exception:
    """A refusal's traceback is never shown, and would keep alive all that was decoded."""
    if isinstance(error, EmberlineError):
        error.__traceback__ = error.__context__ = error.__cause__ = None
    return error
