"""The write path: log, fsync, head, answer; and the flush of heads into blocks."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from emberline.model.cancel import Cancel
from emberline.model.errors import UnavailableError
from emberline.store.archive import RETRY_WINDOW, Archive
from emberline.store.budget import Budget
from emberline.store.catalog import Service
from emberline.store.compaction import batches
from emberline.store.head import Head, Segment
from emberline.store.log import Log
from emberline.store.merge import merge_runs
from emberline.store.options import StoreOptions
from emberline.store.upload import Entry, Receipt, decode_record, encode_record

logger = logging.getLogger("emberline.store")

_FLUSH_AFTER_SECONDS = 15 * 60
_GROUP_BYTES = 8 << 20
_HEADS_PER_COMMIT = 32


@dataclass
class _Request:
    tenant: str
    entries: list[Entry]
    future: Future[Receipt] = field(default_factory=Future)


class Writer:
    """One thread commits: it takes all waiting requests, so that they share one fsync."""

    def __init__(self, log: Log, archive: Archive, budget: Budget, options: StoreOptions) -> None:
        self.log, self._archive, self._budget, self._options = log, archive, budget, options
        self._heads: dict[Service, Head] = {}
        self._applied = 0  # the last record that the heads have
        self._head_lock = threading.Lock()  # to change a head
        self.flush_lock = threading.RLock()
        # What queries see of the heads. A request appears in it whole.
        self._published: dict[Service, tuple[Segment, ...]] = {}
        self._sizes: dict[Service, int] = {}
        self.head_bytes = 0
        self._changed = threading.Condition()
        self.wants_flush = threading.Event()
        self.last_push: dict[Service, int] = {}
        self._refusal: str | None = None
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="emberline-commit", daemon=True)

    def start(self, report: Callable[[str], None]) -> None:
        """Bring back from the log what no block has, then take requests."""
        with self._archive.view() as view:
            positions, self._applied = view.positions(), view.log_covered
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
        self._thread.join()

    def segments(self) -> dict[Service, tuple[Segment, ...]]:
        with self._changed:
            return dict(self._published)

    def submit(self, tenant: str, entries: list[Entry]) -> Future[Receipt]:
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
                    self._refusal or "the server is busy: profiles arrive faster than it can flush"
                )
            self._requests.put(request)
        return request.future

    def _run(self) -> None:
        while (request := self._requests.get()) is not None:
            group, size = [request], 0
            try:
                while size < _GROUP_BYTES:
                    if (request := self._requests.get_nowait()) is None:
                        self._requests.put(None)
                        break
                    group.append(request)
                    size += sum(len(entry.pprof) for entry in request.entries)
            except Empty:
                pass
            try:
                self._commit(group)
            except BaseException as error:
                if isinstance(error, OSError):
                    error = UnavailableError(f"cannot write to the log: {error.strerror or error}")
                for request in group:
                    if not request.future.done():
                        request.future.set_exception(error)
            del group, request

    def _commit(self, group: list[_Request]) -> None:
        received = time.time_ns()
        taken: set[bytes] = set()
        fresh = [
            [one for one in request.entries if self._is_new(request.tenant, one, received, taken)]
            for request in group
        ]
        records = [
            encode_record(request.tenant, received, entries)
            for request, entries in zip(group, fresh, strict=True)
            if entries
        ]
        sequence = self.log.append(records) if records else 0
        for request, entries in zip(group, fresh, strict=True):
            if entries:
                self._apply(sequence, request.tenant, received, entries)
                sequence += 1
            negative = sum(entry.negative_samples for entry in entries)
            repeated = len(request.entries) - len(entries)
            request.future.set_result(Receipt(len(entries), repeated, negative))
        if self.head_bytes > self._options.head_bytes // 2:
            self.wants_flush.set()

    def _is_new(self, tenant: str, entry: Entry, now: int, taken: set[bytes]) -> bool:
        if (key := entry.retry_key) is None:
            return True
        if key in taken:
            return False
        # The head first: a flush puts a key in the catalog before it takes it from the head.
        head = self._heads.get((tenant, entry.service))
        received = None if head is None else head.retry_keys.get(key)
        if received is None:
            with self._archive.catalog.view() as view:
                received = view.received(key)
        if received is not None and now - received < RETRY_WINDOW:
            return False
        taken.add(key)
        return True

    def _apply(self, sequence: int, tenant: str, received: int, entries: list[Entry]) -> None:
        with self._head_lock:
            if self._applied < 0:
                raise UnavailableError(self._refusal)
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
                self._applied = -1
                self._refusal = "an internal error stopped writes; restart to recover from the log"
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
            self.tidy()

    def flush_due(self) -> None:
        """Flush the heads that are large or old, or that pin an overgrown log."""
        with self.flush_lock:
            while due := self._due():
                self._flush(due)
                self.tidy()

    def tidy(self) -> None:
        self.log.drop_through(self._archive.tidy())

    def _due(self) -> list[Service]:
        with self._head_lock:
            old = time.monotonic() - _FLUSH_AFTER_SECONDS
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
            position = self._applied
            if position < 0:
                raise UnavailableError(self._refusal)
            services = list(self._heads) if services is None else services
            sealed = {service: self._heads[service].seal() for service in services}
            keys = {service: dict(self._heads[service].retry_keys) for service in services}
            others = (segments for one, segments in self._published.items() if one not in sealed)
            firsts = [segment.first_sequence for segments in others for segment in segments]
        with self._archive.changing() as change:
            for service, segments in sealed.items():
                by_day = defaultdict(list)
                for segment in segments:
                    by_day[segment.day].append(segment)
                for same_day in by_day.values():
                    runs = [segment.run() for segment in same_day]
                    for batch in batches(runs, self._options.task_bytes // 2):
                        size = min(
                            sum(run.shape.merge_bytes for run in batch), self._options.task_bytes
                        )
                        with self._budget.reserve(size, timeout=600):
                            merged = merge_runs(batch, Cancel())
                            change.added.append(
                                self._archive.write(service, self.last_push[service], merged)
                            )
                            del merged
                change.positions[service] = position
                change.retry_keys |= keys[service]
            change.log_covered = min([position + 1, *firsts]) - 1
        with self._head_lock:
            for service, segments in sealed.items():
                self._heads[service].drop(len(segments), list(keys[service]))
            self._publish(services)
