"""The blocks as a whole: commits, and removing files only when nothing can still need them."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import cast

from emberline.model.cancel import Cancel
from emberline.model.errors import DamagedError
from emberline.store.blocks import Blocks
from emberline.store.catalog import Catalog, Change, View
from emberline.store.folder import REBUILD_ADVICE
from emberline.store.home import new_block_id
from emberline.store.manifests import Manifests
from emberline.store.options import HOUR, SECOND
from emberline.store.workers import Workers, run_anywhere

RETRY_WINDOW = HOUR
_ORPHANED_AFTER = 12 * HOUR
_REMOVAL_SECONDS = 300


class Archive:
    def __init__(self, blocks: Blocks, catalog: Catalog, workers: Workers | None = None) -> None:
        self.blocks, self.catalog, self.workers = blocks, catalog, workers
        # The oldest pin of any other process.
        self.pinned_elsewhere: Callable[[View], int] = lambda view: view.commits
        self._manifests = Manifests(blocks.home)
        self._tidy_lock = threading.Lock()
        self._lock = threading.Lock()
        self._pins: Counter[int] = Counter()  # readers, by a commit from before they began
        self._orphans: list[str] = []  # of failed commits
        self._seen = 0  # the latest commit that this process knows of
        with self.view() as view:
            if view.commits < self._manifests.latest:
                name = catalog.database.name
                raise DamagedError(f"{name} is older than the blocks{REBUILD_ADVICE}")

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
        with self.pinned(), self.catalog.view() as view:
            self._see(view)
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
            self.catalog.commit(change, time.time_ns() - RETRY_WINDOW)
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
        self.catalog.commit(Change())
        with self.view() as view:
            self._manifests.record(view, complete=True)

    def tidy(self) -> dict[str, int]:
        """Remove the blocks that nobody needs. Returns how far each log is safe to drop."""
        with self._tidy_lock:
            if self._orphans:
                self.commit(Change())
            with self.catalog.view() as view:
                self._see(view)
                self._manifests.record(view)
                through = min(view.commits, self.oldest_pin(), self.pinned_elsewhere(view))
                free, logs = view.garbage(through=through), view.logs()
            if free:
                stale = set(free)
                self.blocks.budget.forget(lambda key: cast(tuple[str, ...], key)[0] in stale)
                self.blocks.home.check_owner()
                remove = partial(self.blocks.home.remove_blocks, free)
                run_anywhere(self.workers, free[0], remove, Cancel(_REMOVAL_SECONDS))
                self.catalog.forget(through)
        return logs

    def _see(self, view: View) -> None:
        with self._lock:
            self._seen = max(self._seen, view.commits)
