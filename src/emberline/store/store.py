"""The store: takes profiles, spans and logs durably, and gives queries a consistent view."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from emberline.model.errors import EmberlineError, InputError, UnavailableError
from emberline.model.limits import MIB
from emberline.model.query import Query
from emberline.model.times import SECOND
from emberline.store.archive import Archive
from emberline.store.blocks import Blocks
from emberline.store.budget import Budget
from emberline.store.catalog import Catalog, Service, View
from emberline.store.deletion import Deleted, covers_traces
from emberline.store.disk import Disk
from emberline.store.exports import Export, split_export
from emberline.store.folder import Folder
from emberline.store.folder_log import FolderLog
from emberline.store.head import AnySegment
from emberline.store.log import Log
from emberline.store.log_record import Entries
from emberline.store.maintenance import Maintenance
from emberline.store.options import StoreOptions
from emberline.store.process import return_free_memory, tune_for_serving
from emberline.store.receipt import Receipt
from emberline.store.series import ActiveSeries
from emberline.store.snapshot import Snapshot, matching_rows
from emberline.store.upload import Entry, Upload, prepare
from emberline.store.writer import Writer

logger = logging.getLogger("emberline.store")

# Pushes are refused with less than this free, so that there is always room to flush and delete.
MIN_FREE_BYTES = 128 * MIB
_SURVEY_EVERY_SECONDS = 600

Heads = dict[Service, tuple[AnySegment, ...]]


class Store:
    """Safe to use from any thread. `cluster.store` extends it to a store that servers share."""

    def __init__(
        self, archive: Archive, log: Log, options: StoreOptions, opened: ExitStack
    ) -> None:
        """Replays the log. Once that is done, it takes over all that is `opened`."""
        self.archive, self.options = archive, options
        self.home, self.budget = archive.blocks.home, archive.blocks.budget
        self.maintenance = Maintenance(archive, options)
        self.log_damage: list[str] = []
        self._series = ActiveSeries(options.limits)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._failing: set[str] = set()  # the jobs whose last try failed
        self._surveyed = -float(_SURVEY_EVERY_SECONDS)
        self._compacted = -1  # the last commit that compaction has looked at
        self.writer = self._start_writer(log)
        self._opened = opened.pop_all()
        if options.background:
            tune_for_serving()
            self._repeat("flush", self._flush_due, pause=2)
            self._repeat("tidy", self._tidy)
            self._repeat("compact", self._expire_and_compact)

    @staticmethod
    def open(
        path: str | Path,
        options: StoreOptions | None = None,
        *,
        create: bool = True,
        disk: Disk | None = None,
    ) -> "Store":
        """Open a folder, recovering from any crash. One process at a time may have it open."""
        options, disk = options or StoreOptions(), disk or Disk()
        with ExitStack() as opened:
            folder = opened.enter_context(closing(Folder(Path(path), disk, create=create)))
            catalog = Catalog(opened.enter_context(closing(folder.open_database())))
            archive = Archive(Blocks(folder, Budget(options.pool_bytes)), catalog)
            folder.remove_blocks(archive.orphans())  # left by a crash: nothing is under way yet
            log = FolderLog(folder.log, folder.salt, disk, options.log_bytes // 16)
            return Store(archive, log, options, opened)

    def close(self, *, flush: bool = True) -> None:
        """Finish the pushes in flight and flush. What is not flushed stays safe in the log."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        with self._opened:
            self.archive.cancel.cancel("the store is closing")
            self.writer.wants_flush.set()
            self.writer.stop()
            for thread in self._threads:
                thread.join()
            if flush:
                try:
                    self.writer.flush_all()
                except (OSError, EmberlineError) as error:
                    logger.error("could not flush, so the next start reads the log: %s", error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, tenant: str, uploads: Sequence[Upload | Export]) -> Future[Receipt]:
        """Store all of the uploads or none. The future is done when they are durable and visible.

        The checks run in the calling thread, which may also wait for room in the head.
        """
        self.archive.check_open()
        entries = [entry for upload in uploads for entry in self._prepare(tenant, upload)]
        free = self.home.free_bytes()
        if free is not None and free < MIN_FREE_BYTES:
            raise UnavailableError(
                f"the disk is nearly full ({free // MIB} MiB free): pushes are refused until "
                f"{MIN_FREE_BYTES // MIB} MiB are free; see --retention and --max-disk"
            )
        self._series.admit(
            tenant,
            (
                series
                for one in entries
                for series in (one.series if isinstance(one, Entry) else [one.service])
            ),
        )
        return self.writer.submit(tenant, entries)

    @contextmanager
    def snapshot(self, query: Query) -> Iterator[Snapshot]:
        oldest = self.oldest_time()
        query = replace(query, start=max(query.start, oldest), end=max(query.end, oldest))
        with self._heads_and_view() as (log, heads, view):
            yield Snapshot(query, log, heads, view, self.archive.blocks)

    def oldest_time(self) -> int:
        """Nothing older is taken or shown."""
        retention = self.options.retention
        return 0 if retention is None else max(time.time_ns() - retention, 0)

    def flush(self) -> None:
        """Returns when all that was acknowledged so far is in blocks."""
        self.writer.flush_all()

    def compact(self) -> None:
        """Flush, expire, and merge all that can be merged."""
        self.flush()
        self.maintenance.expire(self.overhead_bytes())
        with self.archive.view() as view:
            services = view.services()
        for service in services:
            while self.maintenance.compact(service, everything=True):
                self.writer.tidy()
        self.archive.rewrite_manifests()
        self.writer.tidy()

    def delete(self, query: Query, dry_run: bool = False) -> Deleted:
        """Remove all that matches from head, log, blocks and rollups, all or nothing."""
        if query.filters_samples:
            raise InputError(
                "deletion goes by labels and time; spans and traces cannot be selected"
            )
        if not dry_run:
            self.flush()
            deleted = self.maintenance.delete(query)
            self.writer.tidy()
            self.archive.catalog.database.scrub()
            return deleted
        deleted = Deleted()
        with self.snapshot(query) as snapshot:
            for run in snapshot.runs():
                deleted.count(run.index(), matching_rows(run.index(), query))
            for service, traces in snapshot.trace_runs() if covers_traces(query) else ():
                deleted.count_traces(service, traces, query)
        return deleted

    def overhead_bytes(self) -> int:
        """On disk, besides the blocks."""
        return self.writer.log.nbytes + self.archive.catalog.database.local_bytes()

    @contextmanager
    def _heads_and_view(self) -> Iterator[tuple[str, Heads, View]]:
        """The heads, with the name of their log, and then the catalog."""
        heads = self.writer.segments()
        with self.archive.view() as view:
            yield self.writer.log.lease.log, heads, view

    def _prepare(self, tenant: str, upload: Upload | Export) -> Entries:
        if isinstance(upload, Export):
            entries: Entries = [*(parts := split_export(tenant, upload))]
            # One long span must not cost its batch: what is too old in it is only never shown.
            times = (int(part.traces.rows["time"].max()) for part in parts)
            what, newest = "all of the export", max(times, default=upload.now)
        else:
            entry = prepare(tenant, upload, self.options.limits)
            entries, what, newest = [entry] if entry.series else [], "the profile", upload.time
        if newest < self.oldest_time():
            kept = (self.options.retention or 0) // SECOND
            raise InputError(f"{what} is older than the retention of {kept:,} s")
        return entries

    def _is_mine(self, job: str) -> bool:
        """Whether this process is the one to do a background job."""
        return True

    def _start_writer(self, log: Log) -> Writer:
        def report(damage: str) -> None:
            logger.error("%s; the rest of the log is recovered", damage)
            self.log_damage.append(damage)

        writer = Writer(log, self.archive, self.options)
        writer.start(report)
        return writer

    def _flush_due(self) -> None:
        self.writer.wants_flush.wait(1)
        self.writer.wants_flush.clear()
        self.writer.flush_due()

    def _tidy(self) -> None:
        self._stopping.wait(1)
        self.writer.tidy()
        return_free_memory(above=self.options.memory // 2 if self.budget.reserved else 0)

    def _expire_and_compact(self) -> None:
        """One merge for each service with new blocks; its commit brings the service round again."""
        is_survey = time.monotonic() >= self._surveyed + _SURVEY_EVERY_SECONDS
        with self.archive.view() as view:
            pending = view.services(since=-1 if is_survey else self._compacted)
        if self._is_mine("expire"):
            self.maintenance.expire(self.overhead_bytes())
            if is_survey:
                self._sweep()
        workers = self.archive.workers
        with ThreadPoolExecutor((workers and workers.count()) or 1, "emberline-merge") as pool:
            merged = list(pool.map(self._merge_if_mine, pending))
        self._compacted = view.commits
        if is_survey:
            self._surveyed = time.monotonic()
        if not any(merged):
            self._stopping.wait(1)

    def _sweep(self) -> None:
        self.archive.sweep()

    def _merge_if_mine(self, service: Service) -> bool:
        self.archive.cancel.check()
        free = self.home.free_bytes()
        has_room = free is None or free > MIN_FREE_BYTES + self.options.task_bytes // 4
        return has_room and self._is_mine(repr(service)) and self.maintenance.compact(service)

    def _repeat(self, name: str, job: Callable[[], None], pause: float = 5) -> None:
        def run() -> None:
            while not self._stopping.is_set():
                try:
                    job()
                    self._failing.discard(name)
                except Exception as error:
                    if self._stopping.is_set():
                        return
                    self._failing.add(name)
                    is_expected = isinstance(error, OSError | EmberlineError)
                    logger.error(
                        "%s failed, to be retried: %s", name, error, exc_info=not is_expected
                    )
                    self._stopping.wait(pause)

        self._threads.append(threading.Thread(target=run, name=f"emberline-{name}", daemon=True))
        self._threads[-1].start()
