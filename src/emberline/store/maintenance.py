"""The work that rewrites or removes blocks: compaction, expiry and deletion.

Jobs take no lock. If two replace the same block, the catalog lets only the first commit.
"""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from emberline.model.cancel import Cancel
from emberline.model.errors import DamagedError, UnavailableError
from emberline.model.limits import MIB
from emberline.model.query import Query
from emberline.store.archive import Archive
from emberline.store.block import Block, BlockInfo
from emberline.store.blocks import Blocks
from emberline.store.catalog import Change, ConflictError, NewBlock, Service
from emberline.store.compaction import next_merge
from emberline.store.deletion import Deleted, covers_traces, doomed_rows
from emberline.store.merge import keep_rows
from emberline.store.options import StoreOptions
from emberline.store.run import MemoryRun
from emberline.store.snapshot import matching_rows
from emberline.store.trace_run import MemoryTraces, merge_traces
from emberline.store.workers import run_anywhere

logger = logging.getLogger("emberline.store")

_DELETE_TRIES = 20
_SPARE_BYTES = 16 * MIB  # for the catalog and the manifest


@dataclass(frozen=True)
class _Rewritten:
    """A block that had something to delete."""

    deleted: Deleted
    rest: NewBlock | None


class Maintenance:
    def __init__(self, archive: Archive, options: StoreOptions) -> None:
        self._archive, self._blocks, self._options = archive, archive.blocks, options
        self._damaged: set[str] = set()
        self._cancel = archive.cancel

    def compact(self, service: Service, *, everything: bool = False) -> bool:
        """Do the service's next merge. Returns whether there was one."""
        with self._archive.pinned():
            with self._archive.view() as view:
                sound = [one for one in view.blocks(service) if one.id not in self._damaged]
            chosen = next_merge(sound, self._options, time.time_ns(), everything=everything)
            if not chosen:
                return False
            merge = partial(_merge, self._blocks, chosen, self._cancel)
            try:
                with suppress(ConflictError), self._archive.changing() as change:
                    merged = run_anywhere(self._archive.workers, chosen[0].id, merge, self._cancel)
                    change.added.append(merged)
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
        with suppress(ConflictError), self._archive.changing() as change:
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
        """Rewrite the blocks that hold anything that matches, in one commit."""
        # Kept from one try to the next, which then has only the newly merged blocks to do.
        done: dict[str, _Rewritten | None] = {}
        tries = _DELETE_TRIES
        try:
            while True:
                try:
                    return self._try_to_delete(query, done)
                except ConflictError:
                    if not (tries := tries - 1):
                        raise
        finally:
            self._archive.abandon([one.rest.info.id for one in done.values() if one and one.rest])

    def _try_to_delete(self, query: Query, done: dict[str, _Rewritten | None]) -> Deleted:
        deleted, change = Deleted(), Change()
        with self._archive.pinned():
            with self._archive.view() as view:
                infos = [
                    info
                    for service in view.services(query.tenant)
                    if query.selector.allows_service(service[1])
                    for info in view.blocks(service, query.start, query.end)
                ]
            for info in infos:
                if info.id not in done:
                    done[info.id] = self._rewrite(info, query)
                if rewritten := done[info.id]:
                    deleted.add(rewritten.deleted)
                    change.removed.append(info.id)
                    change.added += [rewritten.rest] if rewritten.rest else []
        if change.removed:
            self._archive.commit(change)
        for block in change.removed:
            del done[block]
        return deleted

    def _rewrite(self, info: BlockInfo, query: Query) -> _Rewritten | None:
        block, deleted = self._blocks.open_any(info), Deleted()
        rest: Callable[[], MemoryRun | MemoryTraces]
        if isinstance(block, Block):
            index = block.index()
            doomed = matching_rows(index, query)
            deleted.count(index, doomed)
            count, whole = deleted.profiles, len(doomed)
            rest = partial(keep_rows, block, ~doomed, self._cancel)
        else:
            if covers_traces(query):
                deleted.count_traces(info.service, block, query)
            count, whole = deleted.spans + deleted.logs, block.shape.rows
            rest = partial(
                merge_traces, [block], self._cancel, lambda rows: ~doomed_rows(rows, query)
            )
        if not count:
            return None
        if count == whole:
            return _Rewritten(deleted, None)
        free = self._blocks.home.free_bytes()
        if free is not None and free < info.nbytes + _SPARE_BYTES:
            raise UnavailableError(
                "the disk is too full to rewrite blocks, so nothing was deleted; deleting whole "
                "services, or all before some date, needs no room"
            )
        size = min(2 * info.shape.merge_bytes, self._options.task_bytes)
        with self._blocks.budget.reserve_task(size, self._cancel):
            service = info.tenant, info.service
            return _Rewritten(deleted, self._blocks.write(service, info.received, rest()))


def _merge(blocks: Blocks, infos: Sequence[BlockInfo], cancel: Cancel) -> NewBlock:
    with blocks.budget.reserve_task(sum(info.shape.merge_bytes for info in infos), cancel):
        service, received = (infos[0].tenant, infos[0].service), max(one.received for one in infos)
        return blocks.write_merged(service, received, list(map(blocks.open_any, infos)), cancel)
