"""The blocks as a whole: commits, and removing files only when nothing can still need them."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from typing import cast

from emberline.model.cancel import Cancel
from emberline.model.errors import DamagedError, EmberlineError
from emberline.model.times import HOUR, SECOND
from emberline.store.blocks import Blocks
from emberline.store.catalog import Catalog, Change, View
from emberline.store.folder import REBUILD_ADVICE
from emberline.store.home import new_block_id
from emberline.store.manifests import Manifests
from emberline.store.workers import Workers, run_anywhere

RETRY_WINDOW = HOUR
_ORPHANED_AFTER = 12 * HOUR


class Archive:
    def __init__(self, blocks: Blocks, catalog: Catalog, workers: Workers | None = None) -> None:
        self.blocks, self.catalog, self.workers = blocks, catalog, workers
        self.cancel = Cancel()  # of all background work
        # The oldest pin of any other process.
        self.pinned_elsewhere: Callable[[View], int] = lambda view: view.commits
        self._manifests = Manifests(blocks.home)
        self._collect_lock = threading.Lock()
        self._lock = threading.Lock()
        self._pins: Counter[int] = Counter()  # readers, by a commit from before they began
        self._orphans: list[str] = []  # of failed commits
        self._seen = self._manifests.latest  # the latest commit that this process knows of
        self._refusal: EmberlineError | None = None
        with self.view():
            pass

    def shut(self, cause: EmberlineError) -> None:
        """The catalog cannot be trusted, so nothing more is read, committed or removed."""
        self._refusal = cause

    def check_open(self) -> None:
        if self._refusal is not None:
            raise copy(self._refusal)

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """No block that the catalog names from now on is removed until this is left."""
        with self._lock:
            pinned = self._seen
            self._pins[pinned] += 1
        try:
            yield
        finally:
            with self._lock:
                self._pins -= Counter([pinned])

    def oldest_pin(self) -> int:
        """This process needs no block that was removed up to that commit, and never will."""
        with self._lock:
            return min(self._pins, default=self._seen)

    @contextmanager
    def view(self) -> Iterator[View]:
        """The catalog now. The blocks that it names stay readable until the view is left."""
        with self.pinned(), self._unpinned_view() as view:
            yield view

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """Commit the change that the block makes. If it fails, its new blocks are removed."""
        change = Change()
        try:
            yield change
        except Exception:
            with suppress(OSError):
                self.blocks.home.remove_blocks([info.id for info, _ in change.added])
            raise
        if change.added or change.removed or change.lease:
            try:
                self.commit(change)
            except Exception:
                self.abandon([info.id for info, _ in change.added])
                raise

    def commit(self, change: Change) -> None:
        with self._lock:
            orphans, self._orphans = self._orphans, []
        change.orphans += orphans
        try:
            with self.view():  # which shows that the catalog has not gone back in time
                pass
            self._see(self.catalog.commit(change, time.time_ns() - RETRY_WINDOW))
        except BaseException:
            self.abandon(orphans)
            raise

    def abandon(self, blocks: list[str]) -> None:
        """Give up on committing these. A failed commit may yet turn out to have happened, so only
        the next one can tell whether their files are to go."""
        with self._lock:
            self._orphans += blocks

    def orphans(self) -> list[str]:
        """The blocks that the catalog does not know: under way, or left by a crash."""
        present = self.blocks.home.block_ids()
        with self.view() as view:
            known = {block for block, _, _ in view.sizes()}.union(view.garbage())
        return [block for block in present if block not in known]

    def sweep(self) -> None:
        """Mark the orphans that are too old to be under way as garbage."""
        before = time.time_ns() - _ORPHANED_AFTER
        first_young = new_block_id(before - SECOND)
        if old := [block for block in self.orphans() if block < first_young]:
            self.commit(Change(orphans=old, swept_before=before))

    def rewrite_manifests(self) -> None:
        """Replace them all by one."""
        self.commit(Change())
        with self.view() as view:
            self._manifests.record(view, complete=True)

    def record(self) -> dict[str, int]:
        """Bring the manifests up to date. Returns how far each log is then safe to drop."""
        with self.view() as view:
            self._manifests.record(view)
            return view.logs()

    def collect(self) -> None:
        """Remove the blocks that nobody needs."""
        with self._collect_lock:
            if self._orphans:
                self.commit(Change())
            with self._unpinned_view() as view:
                self._manifests.record(view)
                through = min(view.commits, self.oldest_pin(), self.pinned_elsewhere(view))
                free = view.garbage(through=through)
            if free:
                stale = set(free)
                self.blocks.budget.forget(lambda key: cast(tuple[str, ...], key)[0] in stale)
                self.blocks.home.check_owner()
                remove = partial(self.blocks.home.remove_blocks, free)
                run_anywhere(self.workers, free[0], remove, self.cancel)
                self.catalog.forget(through)

    @contextmanager
    def _unpinned_view(self) -> Iterator[View]:
        self.check_open()
        known = self._seen
        with self.catalog.view() as view:
            if view.commits < known:  # an old copy was restored, or a standby took over
                name = self.catalog.database.name
                self.shut(DamagedError(f"{name} is older than the blocks{REBUILD_ADVICE}"))
                self.check_open()
            self._see(view.commits)
            yield view

    def _see(self, commit: int) -> None:
        with self._lock:
            self._seen = max(self._seen, commit)
