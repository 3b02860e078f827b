"""A store in a bucket. Each server has a log and a head of its own; all share the blocks."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from emberline.cluster.bucket import Bucket, SupersededError
from emberline.cluster.bucket_log import BucketLog
from emberline.cluster.ledger import LEASE_SECONDS, Ledger, backlogs
from emberline.cluster.ownership import ALIVE, ALIVE_EVERY_SECONDS, attach
from emberline.cluster.placement import member_for
from emberline.model.errors import EmberlineError, UnavailableError
from emberline.model.query import Query
from emberline.store.archive import Archive
from emberline.store.blocks import Blocks
from emberline.store.budget import Budget
from emberline.store.catalog import Catalog, Lease, LostLeaseError, View
from emberline.store.deletion import Deleted
from emberline.store.options import StoreOptions
from emberline.store.store import Heads, Store
from emberline.store.workers import Workers
from emberline.store.writer import Writer

logger = logging.getLogger("emberline.cluster")

# A query waits, and then fails, rather than leave out a push that is older.
VISIBLE_SECONDS = 30
_QUERY_WAIT_SECONDS = 5
_FLUSH_WAIT_SECONDS = 60


class BucketStore(Store):
    """Whenever it cannot be sure of its log, it starts a new one, and recovers the old one from
    the bucket just as it does that of a server that died."""

    def __init__(
        self,
        bucket: Bucket,
        catalog: Catalog,
        workers: Workers | None,
        options: StoreOptions,
        opened: ExitStack,
        *,
        create: bool = True,
    ) -> None:
        attach(bucket, catalog, create=create)
        self._bucket, self._ledger = bucket, Ledger(catalog.database)
        self._open_log = partial(BucketLog, bucket, self._ledger)
        self._is_alone = not catalog.database.is_shared
        self._colleagues = self._ledger.beat(0, options.background)
        opened.callback(self._leave)
        self._heard_since = self._heard_at = time.monotonic()
        self._checked_at = -math.inf
        self._retired: set[str] = set()  # logs with pushes that this server acknowledged
        self._log: BucketLog | None = None
        archive = Archive(Blocks(bucket, Budget(options.pool_bytes)), catalog, workers)
        archive.record()  # so that there is a manifest before there is any block
        archive.pinned_elsewhere = self._pinned_elsewhere
        self._log = self._open_log(self._ledger.new_log())
        super().__init__(archive, self._log, options, opened)
        try:
            if self._is_alone:
                self._ledger.forget_silent(0)
            self._repeat("heartbeat", self._beat, pause=1)
            self._watch_bucket()
            self._recover()
            self._repeat("recovery", self._keep_watch, pause=1)
        except BaseException:
            self.close(flush=False)
            raise

    def flush(self) -> None:
        """Waits for the other servers' next flush."""
        super().flush()
        deadline, wanted = time.monotonic() + _FLUSH_WAIT_SECONDS, None
        while True:
            with self.archive.view() as view:
                if wanted is None:
                    wanted = {one.lease.log: one.last for one in backlogs(view.sql)}
                    wanted.pop(self.writer.log.lease.log, None)
                if all(at >= wanted.get(log, 0) for log, at in view.logs().items()):
                    return
            if time.monotonic() > deadline:
                raise UnavailableError("another server cannot flush its log; see its messages")
            time.sleep(0.2)

    def delete(self, query: Query, dry_run: bool = False) -> Deleted:
        if dry_run:
            self.flush()  # to count what is in other servers' heads
        return super().delete(query, dry_run)

    @contextmanager
    def _heads_and_view(self) -> Iterator[tuple[str, Heads, View]]:
        deadline = time.monotonic() + _QUERY_WAIT_SECONDS
        while True:
            writer = self.writer
            heads = writer.segments()
            with self.archive.view() as view:
                if not (missing := self._missing(writer, view)):
                    yield writer.log.lease.log, heads, view
                    return
            if time.monotonic() > deadline:
                raise UnavailableError(f"the answer would not be whole: {missing}; try again")
            time.sleep(0.1)

    def _missing(self, writer: Writer, view: View) -> str | None:
        """Why these heads and this view are not all that a query must see."""
        others = {one.lease: one for one in backlogs(view.sql)}
        if others.pop(writer.log.lease, None) is None:
            writer.halt(str(LostLeaseError()))
            return "this server is recovering its log"
        for backlog in others.values():
            if backlog.last and backlog.lease.log in self._retired:
                return "this server is recovering its log"
            if backlog.seconds > VISIBLE_SECONDS:
                return f"another server has not flushed its log for {backlog.seconds:.0f} s"
        return None

    def _is_mine(self, job: str) -> bool:
        if not self.options.background:  # it does only what it is told to
            return True
        takers = (server for server, takes_work in self._colleagues.items() if takes_work)
        return member_for(job, takers) == self._ledger.server

    def _beat(self) -> None:
        if self._failing & {"flush", "recovery"}:  # a server that can do so takes over its log
            self._stopping.wait(1)
            return
        colleagues = self._ledger.beat(self.archive.oldest_pin(), self.options.background)
        now = time.monotonic()
        if now - self._heard_at > LEASE_SECONDS / 2:
            self._heard_since = now
        self._heard_at = now
        if colleagues != self._colleagues:
            self._colleagues = colleagues
            self._surveyed = -math.inf  # other services are this server's now
        self._stopping.wait(1)

    def _keep_watch(self) -> None:
        self._stopping.wait(1)
        self.archive.check_open()
        self._watch_bucket()
        if self._log is not None:
            self._log.remove_void()
        self._recover()

    def _watch_bucket(self) -> None:
        if time.monotonic() < self._checked_at + ALIVE_EVERY_SECONDS:
            return
        try:
            self._bucket.check_owner()
        except SupersededError as error:
            self.archive.shut(error)
            raise
        if self._is_alone:
            self._bucket.put(ALIVE, str(time.time_ns()).encode())
        self._checked_at = time.monotonic()

    def _recover(self) -> None:
        if (old := self.writer).is_halted:
            self._retired.add(old.log.lease.log)
            self._log = self._open_log(self._ledger.new_log())
            self.writer = self._start_writer(self._log)
            old.stop()
        # If the catalog was away, nobody was heard: the others get the time to speak first.
        now = time.monotonic()
        can_judge = now - self._heard_since > LEASE_SECONDS > 2 * (now - self._heard_at)
        for lease in self._ledger.abandoned_logs(self.writer.log.lease, of_silent=can_judge):
            if taken := self._ledger.take_over(lease):
                self._flush_log(taken)
        if can_judge and self._is_mine("tidy"):
            self._ledger.forget_silent()

    def _flush_log(self, lease: Lease) -> None:
        log = self._open_log(lease)
        if log.nbytes:
            logger.info("recovering the log %s, of %d bytes", lease.log, log.nbytes)
            with self.budget.reserve(self.options.head_bytes, timeout=60):
                writer = self._start_writer(log)
                writer.stop()
                writer.flush_all()
        log.end()

    def _sweep(self) -> None:
        """Also the objects of logs that have ended, which a rebuild would bring back."""
        super()._sweep()
        keys = self._bucket.sizes("log")  # first: a log's row comes before its objects
        with self.archive.view() as view:
            logs = view.logs()
        self._bucket.check_owner()
        self._bucket.delete([f"log/{key}" for key in keys if key.partition("/")[0] not in logs])

    def _leave(self) -> None:
        """If any of this fails, the other servers see to it."""
        with suppress(OSError, EmberlineError):
            self.archive.check_open()
            if self._log is not None:
                self._log.end()
        with suppress(OSError, EmberlineError):
            self._ledger.leave()
            if self._is_alone:
                self._bucket.check_owner()
                self._bucket.delete([ALIVE])

    def _pinned_elsewhere(self, view: View) -> int:
        if not self._is_mine("tidy"):
            return 0
        return min(self._ledger.pins_of_others(view.sql), default=view.commits)
