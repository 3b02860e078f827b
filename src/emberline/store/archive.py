"""The blocks as a whole: commits, and removing files only when nothing can still need them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from emberline.model.errors import DamagedError
from emberline.store.block import Block, BlockInfo, write_block
from emberline.store.budget import Budget
from emberline.store.catalog import Catalog, Change, SeriesSpan, Service, View, series_spans
from emberline.store.disk import Disk
from emberline.store.folder import Folder
from emberline.store.manifests import Manifests
from emberline.store.options import HOUR
from emberline.store.run import MemoryRun

RETRY_WINDOW = HOUR


class Archive:
    def __init__(self, folder: Folder, disk: Disk, budget: Budget) -> None:
        self._folder, self._disk, self._budget = folder, disk, budget
        self._manifests = Manifests(folder.manifests, disk)
        self._commit_lock = threading.RLock()
        self._tidy_lock = threading.Lock()
        self._pin_lock = threading.Lock()
        self._pins: Counter[int] = Counter()  # readers, by the last commit before they began
        self._garbage: list[tuple[int, str]] = []  # blocks, with the commit that removed each
        self.written: set[Service] = set()  # since compaction last looked
        is_lost = not folder.catalog.exists() and (
            self._manifests.latest or any(folder.blocks.iterdir())
        )
        advice = "run `emberline check --rebuild-catalog`"
        if is_lost:
            raise DamagedError(f"{folder.catalog} is missing; {advice}")
        self.catalog = Catalog(folder.catalog)
        try:
            with self.catalog.view() as view:
                self._commits = view.commits
                known = {block for block, _, _ in view.sizes()}
            if self._commits < self._manifests.latest:
                raise DamagedError(f"{folder.catalog} is older than the blocks; {advice}")
            disk.sync(folder.path)
            # Left by a crash: written and never committed, or replaced and not yet removed.
            orphans = [path.name for path in folder.blocks.iterdir() if path.name not in known]
            self._garbage = [(self._commits, name) for name in orphans]
        except BaseException:
            self.catalog.close()
            raise

    def block(self, info: BlockInfo, *, keep: bool = True) -> Block:
        return Block(self._folder.blocks, info, self._budget, keep=keep)

    @contextmanager
    def view(self) -> Iterator[View]:
        """The catalog now. The blocks that it names stay readable until the view is left."""
        with self._pin_lock:
            pinned = self._commits
            self._pins[pinned] += 1
        try:
            with self.catalog.view() as view:
                yield view
        finally:
            with self._pin_lock:
                self._pins -= Counter([pinned])

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """Commit the change that the block makes. If it fails, its new blocks are removed."""
        change = Change()
        try:
            yield change
        except Exception:
            for info, _ in change.added:
                with suppress(OSError):
                    self._disk.remove(self._folder.blocks / info.id)
            raise
        if change.added or change.removed or change.positions:
            self._commit(change)

    def write(
        self, service: Service, received: int, run: MemoryRun
    ) -> tuple[BlockInfo, Sequence[SeriesSpan]]:
        """A new block, as `Change.added` takes it."""
        info = write_block(self._folder.blocks, service, received, run, self._disk)
        return info, series_spans(run.index())

    def rewrite_manifests(self) -> None:
        """Replace them all by one."""
        with self._commit_lock, self.catalog.view() as view:
            if view.commits:
                self._manifests.record_all(view)

    def tidy(self) -> int:
        """Remove the blocks that nobody needs. Returns how far the log is safe to drop."""
        with self._tidy_lock:
            with self._commit_lock:
                with self.catalog.view() as view:
                    if self._manifests.latest != view.commits:
                        self._manifests.record_all(view)
                with self._pin_lock:
                    oldest = min(self._pins, default=self._commits)
                free = {block for commit, block in self._garbage if commit <= oldest}
            if free:
                self._budget.forget(lambda key: cast(tuple[str, str], key)[0] in free)
                for block in free:
                    self._disk.remove(self._folder.blocks / block)
                with self._commit_lock:
                    self._garbage = [pair for pair in self._garbage if pair[1] not in free]
        return view.log_covered

    def _commit(self, change: Change) -> None:
        with self._commit_lock:
            # If this fails, the new blocks stay as orphans until the next start: a commit whose
            # fsync failed may still turn out to have happened.
            number = self.catalog.commit(change, time.time_ns() - RETRY_WINDOW)
            self._commits = number
            self._garbage += [(number, block) for block in change.removed]
            self.written |= {(info.tenant, info.service) for info, _ in change.added}
            with suppress(OSError):  # `tidy` makes up for it, and removes nothing until it has
                self._manifests.record(number, change)
