"""The work that rewrites or removes blocks: compaction, expiry and deletion."""

import logging
import threading
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import Bools
from emberline.model.errors import DamagedError
from emberline.model.labels import SERVICE, Series
from emberline.model.query import Query
from emberline.store.archive import Archive
from emberline.store.budget import Budget
from emberline.store.catalog import Service
from emberline.store.compaction import next_merge
from emberline.store.merge import keep_rows, merge_runs
from emberline.store.options import StoreOptions
from emberline.store.run import Index
from emberline.store.snapshot import matching_rows

logger = logging.getLogger("emberline.store")


@dataclass
class Deleted:
    """What a deletion removed, or would remove."""

    series: set[Series] = field(default_factory=set)
    profiles: int = 0  # once for each series that a pushed profile adds to
    samples: int = 0

    def count(self, index: Index, rows: Bools) -> None:
        matched = index.profiles[rows]
        self.series |= {index.series[one] for one in np.unique(matched["series"]).tolist()}
        self.profiles += len(matched)
        self.samples += int(matched["samples"].sum())

    def summary(self) -> dict[str, Any]:
        services = sorted({dict(series.labels)[SERVICE] for series in self.series})
        counts = {"series": len(self.series), "profiles": self.profiles, "samples": self.samples}
        return {"services": services, **counts}


class Maintenance:
    """One of these jobs runs at a time, so no two ever replace the same block."""

    def __init__(self, archive: Archive, budget: Budget, options: StoreOptions) -> None:
        self._archive, self._budget, self._options = archive, budget, options
        self._lock = threading.Lock()
        self._damaged: set[str] = set()
        self.cancel = Cancel()

    def compact(self, service: Service, *, everything: bool = False) -> bool:
        """Do the service's next merge. Returns whether there was one."""
        with self._lock:
            with self._archive.view() as view:
                sound = [one for one in view.blocks(service) if one.id not in self._damaged]
            chosen = next_merge(sound, self._options, time.time_ns(), everything=everything)
            if not chosen:
                return False
            size = sum(info.shape.merge_bytes for info in chosen)
            try:
                with (
                    self._budget.reserve_task(size, self.cancel),
                    self._archive.changing() as change,
                ):
                    blocks = [self._archive.block(info, keep=False) for info in chosen]
                    merged = merge_runs(blocks, self.cancel)
                    received = max(info.received for info in chosen)
                    change.added.append(self._archive.write(service, received, merged))
                    change.removed += [info.id for info in chosen]
            except DamagedError as error:
                damaged = {info.id for info in chosen if info.id in str(error)}
                if everything or not damaged:
                    raise
                logger.error("%s; compaction goes on without it", error)
                self._damaged |= damaged
            return True

    def expire(self, other_bytes: int) -> None:
        """Remove blocks past the retention, then the oldest until the store fits `max_disk`."""
        retention, max_disk = self._options.retention, self._options.max_disk
        if retention is None and max_disk is None:
            return
        cutoff = 0 if retention is None else time.time_ns() - retention
        with self._lock, self._archive.changing() as change:
            with self._archive.view() as view:
                sizes = view.sizes()
            total = other_bytes + sum(size for _, _, size in sizes)
            for block, end, size in sizes:
                if end > cutoff and (max_disk is None or total <= max_disk):
                    break
                if end > cutoff:
                    logger.warning(
                        "removing block %s, the oldest, to stay within --max-disk", block
                    )
                change.removed.append(block)
                total -= size

    def delete(self, query: Query) -> Deleted:
        """Rewrite the blocks that hold matching profiles, in one commit."""
        deleted = Deleted()
        with self._lock, self._archive.changing() as change, self._archive.view() as view:
            for service in view.services(query.tenant):
                if not query.selector.allows_service(service[1]):
                    continue
                for info in view.blocks(service, query.start, query.end):
                    block = self._archive.block(info, keep=False)
                    index = block.index()
                    doomed = matching_rows(index, query)
                    if not doomed.any():
                        continue
                    deleted.count(index, doomed)
                    change.removed.append(info.id)
                    if not doomed.all():
                        size = min(2 * info.shape.merge_bytes, self._options.task_bytes)
                        with self._budget.reserve_task(size, self.cancel):
                            rest = keep_rows(block, ~doomed, self.cancel)
                            change.added.append(self._archive.write(service, info.received, rest))
        return deleted
