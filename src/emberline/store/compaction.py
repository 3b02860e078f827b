"""Which blocks to merge next. Policy only: merge.py does the merging."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from emberline.model.times import DAY, HOUR
from emberline.store.block import BlockInfo
from emberline.store.options import StoreOptions
from emberline.store.run import Shape
from emberline.store.trace_run import TraceShape

# Blocks are merged within windows of time, each a whole number of the one before.
_WINDOWS = (DAY, 7 * DAY, 28 * DAY)
# While a day still gets data, blocks merge this many at a time, with others of their size class.
_FAN_IN = 4
# A window that has had no new block for so long, and is over, is merged as far as memory allows.
_SETTLED_AFTER = HOUR


class _Shaped(Protocol):
    @property
    def shape(self) -> Shape | TraceShape: ...


_Run = TypeVar("_Run", bound=_Shaped)


def batches(runs: Sequence[_Run], memory: int) -> Iterator[list[_Run]]:
    """Neighbours, as many at a time as can be merged in that much memory; at least one."""
    batch: list[_Run] = []
    size = 0
    for run in runs:
        if batch and size + run.shape.merge_bytes > memory:
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += run.shape.merge_bytes
    if batch:
        yield batch


def next_merge(
    blocks: Sequence[BlockInfo], options: StoreOptions, now: int, *, everything: bool = False
) -> list[BlockInfo]:
    """Blocks of one service, given in order of time, to merge into one; none if all is done."""
    for window in _WINDOWS:
        # Expiry removes whole blocks, so they must be short beside the time that data is kept.
        if window > DAY and (options.max_disk or 4 * window > (options.retention or 4 * window)):
            break
        by_window = defaultdict(list)
        for block in blocks:
            if block.start // window == (block.end - 1) // window:
                by_window[block.start // window, block.kind].append(block)
        for (number, _), members in by_window.items():
            is_over = (number + 1) * window <= now
            is_quiet = max(block.created for block in members) < now - _SETTLED_AFTER
            if (is_over and is_quiet) or (everything and (is_over or window == DAY)):
                groups, least = [members], 2
            elif window == DAY:
                groups, least = _size_classes(members), _FAN_IN
            else:
                continue
            for group in groups:
                for batch in batches(group, options.task_bytes) if len(group) >= least else ():
                    if len(batch) > 1:
                        return batch
    return []


def _size_classes(blocks: Sequence[BlockInfo]) -> list[list[BlockInfo]]:
    """Classes grow by the fan-in, so that a sample is rewritten only once for each."""
    classes = defaultdict(list)
    for block in blocks:
        classes[max(block.shape.merge_bytes, 1 << 20).bit_length() // 2].append(block)
    return [classes[size] for size in sorted(classes)]
