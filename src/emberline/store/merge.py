"""Makes one run of several, or of part of one: what flushing, compaction and deletion write."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emberline.model.cancel import Cancel
from emberline.model.columns import Bools, Int32s, Records, offsets_of, ranges
from emberline.model.labels import Series
from emberline.store.chunks import cut_chunks
from emberline.store.rollups import roll_up
from emberline.store.run import PROFILE, Index, MemoryRun, NumbersBuilder, Run, Samples, in_order
from emberline.tree.stack_table import StackTable, merge_tables, prune_table


def merge_runs(runs: Sequence[Run], cancel: Cancel) -> MemoryRun:
    table, stack_ids = merge_tables([StackTable(run.tree(), run.detail()) for run in runs])
    return _assemble(runs, [run.index().profiles for run in runs], table, stack_ids, cancel)


def keep_rows(run: Run, keep: Bools, cancel: Cancel) -> MemoryRun:
    """Only the marked rows. No stack, name or label that only the others had is left."""
    rows = run.index().profiles[keep]
    used = np.zeros(run.shape.stacks, np.bool_)
    for _, samples in read_rows(run, rows):
        used[samples.stack] = True
    table, stack_ids = prune_table(StackTable(run.tree(), run.detail()), used)
    return _assemble([run], [rows], table, [stack_ids], cancel)


def read_rows(run: Run, rows: Records) -> Iterator[tuple[NDArray[Any], Samples]]:
    """Chunk by chunk: which of the rows lie in it, and their samples, one row after another."""
    for chunk in np.unique(rows["chunk"]).tolist():
        members = np.flatnonzero(rows["chunk"] == chunk)
        starts, lengths = rows["start"][members], rows["samples"][members]
        yield members, run.samples(chunk)[_positions(starts, lengths)]


def _positions(starts: NDArray[Any], lengths: NDArray[Any]) -> slice | NDArray[Any]:
    """Indexes the ranges, by a slice if each follows the last."""
    ends = starts + lengths
    if (starts[1:] == ends[:-1]).all():
        return slice(starts[0], ends[-1])
    return ranges(starts, lengths)


def _assemble(
    runs: Sequence[Run],
    rows: Sequence[Records],
    table: StackTable,
    stack_ids: Sequence[Int32s],
    cancel: Cancel,
) -> MemoryRun:
    unordered = np.concatenate([part.view(np.uint8) for part in rows]).view(PROFILE)
    firsts = offsets_of(np.array([len(part) for part in rows]))
    listed: list[Series] = []
    for number, run in enumerate(runs):
        unordered["series"][firsts[number] : firsts[number + 1]] += len(listed)
        listed += run.index().series
    series, profiles, origins = in_order(listed, unordered)
    offsets = offsets_of(profiles["samples"])
    destinations = np.empty_like(origins)
    destinations[origins] = offsets[:-1]

    numbers = NumbersBuilder()
    columns = {"stack": np.empty(offsets[-1], np.int32), "value": np.empty(offsets[-1], np.int64)}
    for run, own_rows, new_stacks, first in zip(runs, rows, stack_ids, firsts, strict=False):
        for members, samples in read_rows(run, own_rows):
            cancel.check()
            source = samples.columns()
            source["stack"] = new_stacks.take(samples.stack)
            if samples.number_set is not None:
                source["number_set"] = numbers.add(run.numbers(), samples.number_set)
            to = _positions(destinations[first + members], own_rows["samples"][members])
            for name, column in source.items():
                if name not in columns:
                    columns[name] = np.zeros((offsets[-1], *column.shape[1:]), column.dtype)
                columns[name][to] = column

    everything = Samples(**columns)
    chunks = cut_chunks(profiles, everything, first_chunk=0)
    rollups, summed = roll_up(series, profiles, everything, table.tree.stack_count, len(chunks))
    return MemoryRun(Index(series, profiles, rollups), table, numbers.numbers(), chunks + summed)
