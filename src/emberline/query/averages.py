"""Averages of snapshot types, kept in whole numbers. See docs/architecture.md."""

import math
from collections import Counter

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Int64s
from emberline.model.labels import Labels
from emberline.model.query import Query
from emberline.store.run import Index
from emberline.store.snapshot import Snapshot, matching_rows


def sender_profiles(index: Index, query: Query) -> tuple[list[Labels], Int64s, Int64s]:
    """The senders of a run, and for each profile of the query's type and range: sender and time.

    A profile counts once however many tag sets it has, and whichever of them are selected.
    """
    senders: dict[Labels, int] = {}
    sender_of = np.array([senders.setdefault(one.labels, len(senders)) for one in index.series])
    whole = Query(type=query.type, start=query.start, end=query.end, profile_ids=query.profile_ids)
    rows = index.profiles[matching_rows(index, whole)]
    ids = (rows[name].view(np.int64) for name in ("id_high", "id_low"))
    columns = np.stack([sender_of[rows["series"]], rows["time"], *ids])
    columns = columns[:, np.lexsort(columns)]
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (columns[:, 1:] != columns[:, :-1]).any(0)
    return list(senders), columns[0, is_first], columns[1, is_first]


def profile_counts(snapshot: Snapshot, cancel: Cancel) -> Counter[Labels]:
    """How many profiles each selected sender has in the range."""
    counts: Counter[Labels] = Counter()
    selected = set()
    for run in snapshot.runs():
        cancel.check()
        index = run.index()
        senders, sender, _ = sender_profiles(index, snapshot.query)
        counts.update(dict(zip(senders, np.bincount(sender).tolist(), strict=False)))
        numbers = np.unique(index.profiles["series"][matching_rows(index, snapshot.query)])
        selected |= {index.series[number].labels for number in numbers.tolist()}
    return Counter({labels: counts[labels] for labels in selected})


def common_divisor(snapshot: Snapshot, counts: Counter[Labels], cancel: Cancel) -> int:
    """A multiple of every count if sums can then still fit 64 bits, or else as large as fits.

    A sender's values are multiplied by divisor / count, rounded up.
    """
    sums: Counter[Labels] = Counter()
    for _, index, rows in snapshot.scan(cancel):
        totals = index.profiles["total"][rows]
        halves = np.zeros((2, len(index.series)), np.int64)
        np.add.at(halves[0], index.profiles["series"][rows], totals >> 32)
        np.add.at(halves[1], index.profiles["series"][rows], totals & 0xFFFFFFFF)
        for series, high, low in zip(index.series, *halves.tolist(), strict=True):
            sums[series.labels] += (high << 32) + low
    average = sum(sums[labels] // count + 1 for labels, count in counts.items())
    largest = max((INT64_MAX - sums.total()) // max(average, 1), max(counts.values(), default=1))
    return min(math.lcm(*counts.values()), largest)


def series_factors(index: Index, counts: Counter[Labels] | None, divisor: int) -> Int64s:
    """By series, what its values are multiplied by; 0 for a sender that is not selected."""
    if counts is None:
        return np.ones(len(index.series), np.int64)
    shares = (counts[series.labels] for series in index.series)
    return np.array([count and -(-divisor // count) for count in shares], np.int64)
