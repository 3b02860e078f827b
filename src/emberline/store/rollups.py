"""Sums of many profiles, which a query reads in their place when it wants them all."""

from collections.abc import Iterator, Sequence

import numpy as np

from emberline.model.columns import INT64_MAX, Int64s, Records, exact_sum, offsets_of
from emberline.model.labels import Series
from emberline.model.times import HOUR
from emberline.store.chunks import cut_chunks
from emberline.store.run import ROLLUP, Index, Samples, type_numbers
from emberline.tree.weigh import StackSums

# Fewer samples than this are summed as quickly as a rollup is found.
MIN_SAMPLES = 4096


def roll_up(
    series: Sequence[Series], profiles: Records, samples: Samples, stacks: int, first_chunk: int
) -> tuple[Records, list[Samples]]:
    """Rollups by type, by series, and by type and hour, each only if it halves the samples.

    `samples` lie one row after another. Sets the rows' rollup fields.
    """
    type_of = type_numbers(series)[profiles["series"]].astype(np.int64)
    levels = {
        "block_rollup": type_of,
        "series_rollup": profiles["series"].astype(np.int64),
        "hour_rollup": type_of << 32 | profiles["time"] // HOUR,
    }
    starts, lengths = offsets_of(profiles["samples"])[:-1], profiles["samples"].astype(np.int64)
    rows_of_type = np.bincount(type_of)
    sums = StackSums(stacks)
    made, chunks = [np.empty(0, ROLLUP)], list[Samples]()
    count = 0
    for level, key in levels.items():
        rollups, parts = [], []
        for members in _groups(key, lengths, profiles["total"]):
            if level != "block_rollup" and len(members) == rows_of_type[type_of[members[0]]]:
                continue  # the block's own rollup is the same
            part = Samples(
                *sums.sum_rows(samples.stack, samples.value, starts[members], lengths[members])
            )
            if 2 * len(part) <= lengths[members].sum():
                profiles[level][members] = count
                count += 1
                rollups.append((part.value.sum(), len(members), 0, 0, len(part)))
                parts.append(part)
        if parts:  # each level has chunks of its own, so a query reads only the level it uses
            made.append(np.array(rollups, ROLLUP))
            stack = np.concatenate([part.stack for part in parts])
            value = np.concatenate([part.value for part in parts])
            chunks += cut_chunks(made[-1], Samples(stack, value), first_chunk + len(chunks))
    return np.concatenate(made), chunks


def _groups(key: Int64s, lengths: Int64s, totals: Int64s) -> Iterator[Int64s]:
    """The rows of each key that is worth a rollup, split until each sum fits 64 bits."""
    order = np.argsort(key, kind="stable")
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    ends = np.append(firsts[1:], len(key))
    worthy = np.add.reduceat(lengths[order], firsts) >= MIN_SAMPLES
    pending = [order[first:end] for first, end in zip(firsts[worthy], ends[worthy], strict=True)]
    pending.reverse()
    while pending:
        members = pending.pop()
        if exact_sum(totals[members]) > INT64_MAX:
            pending += reversed(np.array_split(members, 2))
        elif len(members) > 1:
            yield members


def cover(index: Index, rows: Int64s, levels: Sequence[str]) -> tuple[Int64s, Int64s, Int64s]:
    """Replace rows by each rollup whose rows are all among them, trying the levels in turn.

    Returns the rollups, one of the rows of each, and the rows that are left.
    """
    rollups, examples = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for level in levels if len(index.rollups) else ():
        rollup = index.profiles[level][rows] + 1  # 0 is none
        whole = np.bincount(rollup, minlength=len(index.rollups) + 1)
        whole[1:] = whole[1:] == index.rollups["profiles"]
        whole[0] = 0
        example = np.zeros(len(whole), np.int64)
        example[rollup] = rows
        found = np.flatnonzero(whole)
        rollups.append(found - 1)
        examples.append(example[found])
        rows = rows[whole[rollup] == 0]
        if not len(rows):
            break
    return np.concatenate(rollups), np.concatenate(examples), rows
