"""The thread that empties one queue: when to send, when to try again, and what was lost.

A signal handler may flush or stop a worker in the middle of another flush on the same thread.
So threads signal each other through SimpleQueues, which are reentrant where Events are not.
"""

import itertools
import math
import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from queue import Empty, SimpleQueue

from opentelemetry import context

from emberline_sdk._core.log_queue import LogQueue
from emberline_sdk._core.span_queue import SpanQueue
from emberline_sdk._diagnostics import logger, warn_once
from emberline_sdk._export.exporter import Exporter, ExportError
from emberline_sdk._records import Batch
from emberline_sdk._settings import Schedule

_FIRST_BACKOFF = 0.1
_MAX_BACKOFF = 5.0
_TRIM_INTERVAL = 5.0
_HURRIED_DELAY = 0.01


def _receive(channel: SimpleQueue[bool], until: float) -> bool:
    try:
        return channel.get(timeout=max(0, until - time.monotonic()))
    except Empty:
        return False


class Worker:
    def __init__(
        self,
        noun: str,
        queue: SpanQueue | LogQueue,
        exporters: Mapping[str, Exporter],
        schedule: Schedule,
    ) -> None:
        self._noun = noun
        self._queue = queue
        self._exporters = exporters
        self._schedule = schedule
        self._deadline = math.inf  # finite from the moment that shutdown begins
        self._stopped = False  # once it is, all that was not settled has been counted as lost
        self._process: int | None = None  # that has been started

    @property
    def lost(self) -> int:
        return int(self._lost + self._queue.refused)

    def start(self, resource: Mapping[str, str]) -> None:
        """Start afresh. In the child of a fork, what is queued is the parent's to send."""
        self._queue.discard()
        self._queue.take_refused()
        self._lost = self._lost_at_flush = 0
        self._settled = self._queue.taken  # records taken, and then delivered or counted as lost
        self._requests: SimpleQueue[SimpleQueue[bool] | None] = SimpleQueue()
        self._stopping: SimpleQueue[bool] = SimpleQueue()
        self._jitter = random.Random()
        self._delay = self._schedule.delay
        if self._deadline < math.inf:
            self._stop()
        else:
            self._start_thread(resource)
        self._process = os.getpid()

    def _start_thread(self, resource: Mapping[str, str]) -> None:
        for exporter in self._exporters.values():
            exporter.start(resource)
        self._queue.wake = lambda: self._requests.put(None)
        self._queue.seal()
        try:
            threading.Thread(target=self._run, name=f"emberline-{self._noun}", daemon=True).start()
        except RuntimeError as error:
            logger.error("%s will not be exported: %s", self._noun, error)
            self._stop()

    def hurry(self) -> None:
        """From now on send records almost at once: the process may end without notice."""
        self._delay = min(self._delay, _HURRIED_DELAY)
        self._requests.put(None)

    def begin_flush(self, timeout: float | None, stop: bool) -> Callable[[], bool]:
        """Ask for all that is queued to be sent. The result waits, and tells if it all arrived."""
        if self._process != os.getpid():
            return lambda: False
        if timeout is None:
            timeout = self._schedule.exit_timeout if stop else self._schedule.export_timeout
        now, timeout = time.monotonic(), min(timeout, threading.TIMEOUT_MAX / 2)
        if stop:
            # The thread gives up first, so that the loss is reported with its cause.
            self._deadline = min(self._deadline, now + 0.9 * timeout)
            self._queue.close()
            self._stopping.put(True)
        done: SimpleQueue[bool] = SimpleQueue()
        self._requests.put(done)

        def wait() -> bool:
            finished = self._stopped or _receive(done, now + (0.95 if stop else 1) * timeout)
            if stop:
                self._stop()
            before, self._lost_at_flush = self._lost_at_flush, self.lost
            return finished and before == self._lost_at_flush

        return wait

    def _stop(self) -> None:
        self._stopped = True
        self._requests.put(None)
        self._queue.wake = lambda: warn_once(f"{self._noun} recorded after shutdown are lost")
        self._queue.close()
        self._lose_refused()
        unsent = self._queue.discard() + self._queue.taken - self._settled
        self._settle(unsent, "the time for shutting down ran out")

    def _run(self) -> None:
        # Calls that an exporter makes, such as a credential's, must not be traced in turn.
        if key := getattr(context, "_SUPPRESS_INSTRUMENTATION_KEY", None):
            context.attach(context.set_value(key, True))
        next_trim = time.monotonic() + _TRIM_INTERVAL
        while not (self._stopped and self._requests.empty()):
            try:
                request = self._requests.get(timeout=self._delay)
            except Empty:
                request = None
            try:
                self._drain()
                if time.monotonic() >= next_trim:
                    self._queue.trim()
                    next_trim = time.monotonic() + _TRIM_INTERVAL
            except Exception as error:
                self._settle(self._queue.taken - self._settled, repr(error))
            if request is not None:
                request.put(True)

    def _drain(self) -> None:
        if self._stopped:
            return
        self._queue.seal()
        self._lose_refused()
        while time.monotonic() < self._deadline and (batch := self._queue.take()):
            failures = {
                name: failure
                for name, exporter in self._exporters.items()
                if (failure := self._export(exporter, batch))
            }
            if self._stopped:
                return
            lost = 0
            for name, failure in failures.items():
                rejected = batch.size if failure.rejected is None else failure.rejected
                if rejected <= 0:
                    logger.warning("%s: %s", name, failure)
                lost = max(lost, min(rejected, self._queue.taken - self._settled))
            self._settle(lost, "; ".join(f"{name}: {why}" for name, why in failures.items()))
            self._lose_refused()

    def _export(self, exporter: Exporter, batch: Batch) -> ExportError | None:
        """Send a batch, trying again while the protocol and the time allow."""
        give_up = time.monotonic() + self._schedule.export_timeout
        backoff = _FIRST_BACKOFF
        try:
            send = exporter.prepare(batch)
            for retries in itertools.count():
                left = min(give_up, self._deadline) - time.monotonic()
                try:
                    send(max(0.001, min(left, self._schedule.request_timeout)))
                    break
                except ExportError as error:
                    pause = max(error.retry_after or 0, backoff * self._jitter.uniform(0.8, 1.2))
                    retry = error.retry and retries < exporter.max_retries
                    if not (retry and self._sleep(time.monotonic() + pause, give_up)):
                        return error
                backoff = min(2 * backoff, _MAX_BACKOFF)
        except Exception as error:
            return ExportError(repr(error))
        return None

    def _sleep(self, until: float, give_up: float) -> bool:
        """False as soon as it is clear that there will be no time left afterwards."""
        while until < min(give_up, self._deadline):
            if not _receive(self._stopping, until):
                return True
        return False

    def _settle(self, lost: int, reason: str) -> None:
        self._settled = self._queue.taken
        self._lose(lost, reason)

    def _lose_refused(self) -> None:
        reason = "the queue was full or closed, or they could not be encoded"
        self._lose(self._queue.take_refused(), reason)

    def _lose(self, count: int, reason: str) -> None:
        if count:
            self._lost += count
            logger.error("lost %d %s (%d in all): %s", count, self._noun, self._lost, reason)
