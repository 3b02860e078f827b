"""The store: takes profiles durably, and gives queries a consistent view of them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from emberline.model.errors import CancelledError, EmberlineError, InputError, UnavailableError
from emberline.model.limits import MIB
from emberline.model.query import Query
from emberline.store.archive import Archive
from emberline.store.budget import Budget
from emberline.store.disk import Disk
from emberline.store.folder import Folder
from emberline.store.log import Log
from emberline.store.maintenance import Deleted, Maintenance
from emberline.store.options import SECOND, StoreOptions
from emberline.store.process import return_free_memory, tune_for_serving
from emberline.store.series import ActiveSeries
from emberline.store.snapshot import Snapshot, matching_rows
from emberline.store.upload import Receipt, Upload, prepare
from emberline.store.writer import Writer

logger = logging.getLogger("emberline.store")

# Pushes are refused with less than this free, so that there is always room to flush and delete.
MIN_FREE_BYTES = 128 * MIB
_SURVEY_EVERY_SECONDS = 600


class Store:
    """Safe to use from any thread. One process at a time may have a folder open."""

    def __init__(self, path: Path, options: StoreOptions, disk: Disk, *, create: bool) -> None:
        self.options, self.disk = options, disk
        self.budget = Budget(options.pool_bytes)
        self.log_damage: list[str] = []  # found while opening
        self._series = ActiveSeries(options.limits)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._surveyed = -float(_SURVEY_EVERY_SECONDS)
        with ExitStack() as opened:
            self.folder = Folder(path, disk, create=create)
            opened.callback(self.folder.close)
            self.archive = Archive(self.folder, disk, self.budget)
            opened.callback(self.archive.catalog.close)
            log = Log(self.folder.log, self.folder.salt, disk, options.log_bytes // 16)
            self.writer = Writer(log, self.archive, self.budget, options)
            self.maintenance = Maintenance(self.archive, self.budget, options)
            self.writer.start(self.log_damage.append)
            self._opened = opened.pop_all()
        for damage in self.log_damage:
            logger.error("%s; the rest of the log is recovered", damage)
        if options.background:
            tune_for_serving()
            self._repeat("flush", self._flush_and_tidy)
            self._repeat("compact", self._expire_and_compact)

    @classmethod
    def open(
        cls,
        path: str | Path,
        options: StoreOptions | None = None,
        *,
        create: bool = True,
        disk: Disk | None = None,
    ) -> Self:
        """Open a store, recovering from any crash. Raises if its format is newer than ours."""
        return cls(Path(path), options or StoreOptions(), disk or Disk(), create=create)

    def close(self, *, flush: bool = True) -> None:
        """Finish the pushes in flight and flush. What is not flushed stays safe in the log."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        with self._opened:
            self.maintenance.cancel.cancel("the store is closing")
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

    def submit(self, tenant: str, uploads: Sequence[Upload]) -> Future[Receipt]:
        """Store all of the uploads or none. The future is done when they are durable and visible.

        The checks run in the calling thread, which may also wait for room in the head.
        """
        for upload in uploads:
            if 0 <= upload.time < self.oldest_time():
                kept = (self.options.retention or 0) // SECOND
                raise InputError(f"the profile is older than the retention of {kept:,} s")
        entries = [prepare(tenant, upload, self.options.limits) for upload in uploads]
        entries = [entry for entry in entries if entry.series]
        free = self.disk.free_bytes(self.folder.path)
        if free < MIN_FREE_BYTES:
            raise UnavailableError(
                f"the disk is nearly full ({free // MIB} MiB free): pushes are refused until "
                f"{MIN_FREE_BYTES // MIB} MiB are free; see --retention and --max-disk"
            )
        self._series.admit(tenant, (series for entry in entries for series in entry.series))
        return self.writer.submit(tenant, entries)

    @contextmanager
    def snapshot(self, query: Query) -> Iterator[Snapshot]:
        oldest = self.oldest_time()
        query = replace(query, start=max(query.start, oldest), end=max(query.end, oldest))
        heads = self.writer.segments()
        with self.archive.view() as view:
            yield Snapshot(query, heads, view, self.archive)

    def oldest_time(self) -> int:
        """Nothing older is taken or shown."""
        retention = self.options.retention
        return 0 if retention is None else max(time.time_ns() - retention, 0)

    def flush(self) -> None:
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
        """Remove the matching profiles from head, log, blocks and rollups, all or nothing."""
        if query.span_ids or query.trace_ids:
            raise InputError("whole profiles are deleted; spans and traces cannot be selected")
        if not dry_run:
            self.flush()
            deleted = self.maintenance.delete(query)
            self.writer.tidy()
            self.archive.catalog.checkpoint()
            return deleted
        deleted = Deleted()
        with self.snapshot(query) as snapshot:
            for run in snapshot.runs():
                deleted.count(run.index(), matching_rows(run.index(), query))
        return deleted

    def overhead_bytes(self) -> int:
        """On disk, besides the blocks."""
        catalog = sum(path.stat().st_size for path in self.folder.path.glob("catalog.db*"))
        return self.writer.log.nbytes + catalog

    def _flush_and_tidy(self) -> None:
        self.writer.wants_flush.wait(1)
        self.writer.wants_flush.clear()
        self.writer.flush_due()
        self.writer.tidy()
        return_free_memory()

    def _expire_and_compact(self) -> None:
        if not self.archive.written:
            self._stopping.wait(1)
        pending, self.archive.written = self.archive.written, set()
        if time.monotonic() >= self._surveyed + _SURVEY_EVERY_SECONDS:
            self._surveyed = time.monotonic()
            with self.archive.view() as view:
                pending.update(view.services())
        self.maintenance.expire(self.overhead_bytes())
        for service in pending:  # one merge each; its commit brings the service round again
            self.maintenance.cancel.check()
            if (
                self.disk.free_bytes(self.folder.path)
                > MIN_FREE_BYTES + self.options.task_bytes // 4
            ):
                self.maintenance.compact(service)

    def _repeat(self, name: str, job: Callable[[], None]) -> None:
        def run() -> None:
            while not self._stopping.is_set():
                try:
                    job()
                except CancelledError:
                    return
                except Exception as error:
                    is_expected = isinstance(error, OSError | EmberlineError)
                    logger.error(
                        "%s failed, to be retried: %s", name, error, exc_info=not is_expected
                    )
                    self._stopping.wait(5)

        self._threads.append(threading.Thread(target=run, name=f"emberline-{name}", daemon=True))
        self._threads[-1].start()
