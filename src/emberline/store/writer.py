"""The write path: log, fsync, head, answer; and the flush of heads into blocks."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue

from emberline.model.cancel import Cancel
from emberline.model.errors import UnavailableError
from emberline.store.archive import RETRY_WINDOW, Archive
from emberline.store.catalog import ConflictError, LostLeaseError, NewBlock, Service
from emberline.store.compaction import batches
from emberline.store.database import InDoubtError
from emberline.store.head import AnySegment, Head
from emberline.store.log import Log
from emberline.store.log_record import Entries, body_bytes, decode_record, encode_record
from emberline.store.options import StoreOptions
from emberline.store.receipt import Receipt, receipt_for

logger = logging.getLogger("emberline.store")

_GROUP_BYTES = 8 << 20
_HEADS_PER_COMMIT = 32


@dataclass
class _Request:
    tenant: str
    entries: Entries
    future: Future[Receipt] = field(default_factory=Future)


class Writer:
    """One thread commits: it takes all waiting requests, so that they share one fsync."""

    def __init__(self, log: Log, archive: Archive, options: StoreOptions) -> None:
        self.log, self._archive, self._options = log, archive, options
        self._heads: dict[Service, Head] = {}
        self._applied = 0  # the last record that the heads have
        self._covered = 0  # the last that blocks have, with all before it
        self._head_lock = threading.Lock()  # to change a head
        self.flush_lock = threading.RLock()
        # What queries see of the heads. A request appears in it whole.
        self._published: dict[Service, tuple[AnySegment, ...]] = {}
        self._sizes: dict[Service, int] = {}
        self.head_bytes = 0
        self._changed = threading.Condition()
        self.wants_flush = threading.Event()
        self.last_push: dict[Service, int] = {}
        self._refusal: str | None = None
        self.is_halted = False
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="emberline-commit", daemon=True)

    def start(self, report: Callable[[str], None]) -> None:
        """Bring back from the log what no block has, then take requests."""
        with self._archive.view() as view:
            positions, self._covered = view.positions(), view.logs()[self.log.lease.log]
        self._applied = self._covered
        for sequence, payload in self.log.read(self._applied, report):
            tenant, received, entries = decode_record(payload)
            fresh = [one for one in entries if sequence > positions.get((tenant, one.service), 0)]
            self._apply(sequence, tenant, received, fresh)
            if self.head_bytes > self._options.head_bytes:
                self._flush(self._due())
        self.log.resume(max([self._applied, *positions.values()]))
        self._applied = self.log.next_sequence - 1
        self._thread.start()

    def stop(self) -> None:
        """Finish the requests already taken."""
        with self._changed:
            self._refusal = "the store is closing"
            self._requests.put(None)
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join()

    def segments(self) -> dict[Service, tuple[AnySegment, ...]]:
        with self._changed:
            return dict(self._published)

    def submit(self, tenant: str, entries: Entries) -> Future[Receipt]:
        """Waits while the head is full."""
        if not self._options.background and self.head_bytes > self._options.head_bytes // 2:
            self.flush_due()
        request = _Request(tenant, entries)
        request.future.set_running_or_notify_cancel()  # a client that leaves cannot stop it
        with self._changed:
            has_room = self._changed.wait_for(
                lambda: self._refusal or self.head_bytes <= self._options.head_bytes,
                self._options.write_timeout,
            )
            if self._refusal or not has_room:
                raise UnavailableError(
                    self._refusal or "the server is busy: data arrives faster than it can flush"
                )
            self._requests.put(request)
        return request.future

    def _run(self) -> None:
        due = 0.0
        while (request := self._requests.get()) is not None:
            group = self._gather(request, due)
            due = time.monotonic() + self.log.append_seconds
            try:
                self._commit(group)
            except BaseException as error:
                if isinstance(error, OSError):
                    error = UnavailableError(f"cannot write to the log: {error.strerror or error}")
                for request in group:
                    if not request.future.done():
                        request.future.set_exception(error)
            del group, request

    def _gather(self, first: _Request, until: float) -> list[_Request]:
        group, size = [first], 0
        with suppress(Empty):
            while size < _GROUP_BYTES:
                request = self._requests.get(timeout=max(until - time.monotonic(), 0))
                if request is None:
                    self._requests.put(None)
                    break
                group.append(request)
                size += body_bytes(request.entries)
        return group

    def _commit(self, group: list[_Request]) -> None:
        received = time.time_ns()
        while True:
            with suppress(ConflictError):  # the next round finds the other server's retry key
                sequence, fresh = self._append(group, received)
                break
        for request, entries in zip(group, fresh, strict=True):
            if entries:
                self._apply(sequence, request.tenant, received, entries)
                sequence += 1
            request.future.set_result(receipt_for(request.entries, entries))
        if self.head_bytes > self._options.head_bytes // 2:
            self.wants_flush.set()

    def _append(self, group: list[_Request], received: int) -> tuple[int, list[Entries]]:
        """The first record's number, and each request's entries but for the repeated ones."""
        self._check_running()
        known = self._known_keys(group, received - RETRY_WINDOW)
        taken: dict[bytes, int] = {}
        fresh: list[Entries] = [[] for _ in group]
        for request, entries in zip(group, fresh, strict=True):
            for entry in request.entries:
                if entry.retry_key not in known and entry.retry_key not in taken:
                    entries.append(entry)
                    if entry.retry_key is not None:
                        taken[entry.retry_key] = received
        records = [
            encode_record(request.tenant, received, entries)
            for request, entries in zip(group, fresh, strict=True)
            if entries
        ]
        with self._halting_on_doubt():
            return self.log.append(records, taken) if records else 0, fresh

    def _known_keys(self, group: list[_Request], since: int) -> set[bytes]:
        # The head first: a flush puts a key in the catalog before it takes it from the head.
        received = {}
        for request in group:
            for entry in request.entries:
                if entry.retry_key is not None:
                    head = self._heads.get((request.tenant, entry.service))
                    received[entry.retry_key] = (
                        head.retry_keys.get(entry.retry_key, 0) if head else 0
                    )
        if others := [key for key, when in received.items() if when < since]:
            with self._archive.catalog.view() as view:
                received |= view.received(others)
        return {key for key, when in received.items() if when >= since}

    @contextmanager
    def _halting_on_doubt(self) -> Iterator[None]:
        try:
            yield
        except (InDoubtError, LostLeaseError) as error:
            self.halt(f"the server is recovering its log: {error}")
            raise

    def halt(self, cause: str) -> None:
        """The heads may not match the log, so they take no more, and are never flushed."""
        with self._changed:
            self.is_halted, self._refusal = True, cause
            self._changed.notify_all()

    def _check_running(self) -> None:
        if self.is_halted:
            raise UnavailableError(self._refusal)

    def _apply(self, sequence: int, tenant: str, received: int, entries: Entries) -> None:
        with self._head_lock:
            self._check_running()
            services = [(tenant, entry.service) for entry in entries]
            try:
                for service, entry in zip(services, entries, strict=True):
                    if service not in self._heads:
                        self._heads[service] = Head(self._options.tail_bytes)
                    self._heads[service].add(sequence, received, entry)
                    self.last_push[service] = received
            except BaseException:
                # The log has a record that the heads lack, so no flush may claim to cover it.
                logger.exception("could not add log record %d to the head", sequence)
                self.halt("an internal error stopped writes; restart to recover from the log")
                raise
            self._applied = sequence
            self._publish(services)

    def _publish(self, services: Sequence[Service]) -> None:
        with self._changed:
            for service in set(services):
                head = self._heads[service]
                self.head_bytes -= self._sizes.pop(service, 0)
                if segments := head.segments():
                    self._published[service], self._sizes[service] = segments, head.nbytes
                    self.head_bytes += self._sizes[service]
                else:
                    del self._published[service], self._heads[service]
            self._changed.notify_all()

    def flush_all(self) -> None:
        """Put everything acknowledged so far in blocks, and drop the log that held it."""
        with self.flush_lock:
            self.log.roll()
            self._flush(None)
            self._drop_log()

    def flush_due(self) -> None:
        """Flush the heads that are large or old, or that pin an overgrown log."""
        with self.flush_lock:
            while due := self._due():
                self._flush(due)
                self._drop_log()

    def tidy(self) -> None:
        """Remove the log segments and the blocks that nobody needs."""
        self._drop_log()
        self._archive.collect()

    def _drop_log(self) -> None:
        self.log.drop_through(self._archive.record().get(self.log.lease.log, 0))

    def _due(self) -> list[Service]:
        with self._head_lock:
            old = time.monotonic() - self.log.flush_seconds
            is_long = self.log.nbytes > self._options.log_bytes
            pinned = self.log.oldest_segment_end() if is_long else 0
            excess = self.head_bytes - self._options.head_bytes // 2
            due = []
            for service in sorted(self._sizes, key=self._sizes.__getitem__, reverse=True):
                first = min(segment.first_sequence for segment in self._published[service])
                if excess > 0 or self._heads[service].since < old or first < pinned:
                    due.append(service)
                    excess -= self._sizes[service] // 2  # go well below the mark, in one commit
            return due[:_HEADS_PER_COMMIT]

    def _flush(self, services: Sequence[Service] | None) -> None:
        with self._head_lock:
            self._check_running()
            position = self._applied
            if services is None or self.log.flushes_whole:
                services = list(self._heads)
            if not services and position == self._covered:
                return
            sealed = {service: self._heads[service].seal() for service in services}
            keys = {service: dict(self._heads[service].retry_keys) for service in services}
            others = (segments for one, segments in self._published.items() if one not in sealed)
            firsts = [segment.first_sequence for segments in others for segment in segments]
        with self._halting_on_doubt(), self._archive.changing() as change:
            home = self._archive.blocks.home
            with ThreadPoolExecutor(home.writers, "emberline-flush") as pool:
                list(pool.map(partial(self._write_blocks, change.added), sealed, sealed.values()))
            for service in sealed:
                change.positions[service] = position
                change.retry_keys |= keys[service]
            change.lease, change.log_covered = self.log.lease, min([position + 1, *firsts]) - 1
        with self._head_lock:
            self._covered = change.log_covered
            for service, segments in sealed.items():
                self._heads[service].drop(len(segments), list(keys[service]))
            self._publish(services)

    def _write_blocks(
        self, added: list[NewBlock], service: Service, sealed: list[AnySegment]
    ) -> None:
        blocks, by_day = self._archive.blocks, defaultdict(list)
        for segment in sealed:
            by_day[type(segment), segment.day].append(segment)
        for same_day in by_day.values():
            runs = [segment.run() for segment in same_day]
            for batch in batches(runs, self._options.task_bytes // 2):
                size = min(sum(run.shape.merge_bytes for run in batch), self._options.task_bytes)
                with blocks.budget.reserve(size, timeout=600):
                    received = self.last_push[service]
                    added.append(blocks.write_merged(service, received, batch, Cancel()))
