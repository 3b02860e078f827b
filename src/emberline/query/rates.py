"""Timelines to look at: values per second, which stay the same whatever the step.

A profile's value is spread over the time that it covers, so a steady load is a flat line even
where steps and uploads do not line up. Snapshots are amounts, and are averaged instead.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from emberline.model.cancel import Cancel
from emberline.model.columns import ranges
from emberline.model.query import Query
from emberline.model.times import DAY, HOUR, MINUTE, SECOND
from emberline.query.request_spans import with_request_spans
from emberline.query.stored import row_totals
from emberline.query.timeline import timeline
from emberline.store.snapshot import Snapshot
from emberline.store.store import Store

Floats = NDArray[np.float64]

_STEPS = [
    *(count * SECOND for count in (1, 2, 5, 10, 15, 30)),
    *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
]
_MOST_POINTS = 200
_MOST_LINES = 8
# What a profile covers if it does not say: the usual time between two uploads.
_USUAL_DURATION = 10 * SECOND
# A profile that began this long before the range is still seen to reach into it.
_LOOK_BACK = 5 * MINUTE
# Senders' snapshots add up only within a step, so a step must hold one of each.
_SNAPSHOT_STEP = MINUTE


@dataclass(frozen=True, eq=False)
class RateLine:
    value: str | None  # of the label; None is the sum of all that have no line of their own
    mean: float  # from the first profile of the selection to its last
    points: Floats


@dataclass(frozen=True)
class Rates:
    """Point k is for the times start + k * step <= t < that + step. Lines come by value."""

    start: int
    step: int
    lines: list[RateLine]


def rates(store: Store, query: Query, label: str, cancel: Cancel) -> Rates:
    """A line for each of the largest values of `label`; with no label, one line."""
    least = max((query.end - query.start) // _MOST_POINTS, _SNAPSHOT_STEP * query.average)
    step = next((step for step in _STEPS if step >= least), -(-least // DAY) * DAY)
    start = query.start - query.start % step
    count = -((start - query.end) // step)
    query = with_request_spans(store, query, cancel)
    find = _amounts if query.average else _spread
    lines = find(store, query, label, start, step, count, cancel)
    return Rates(start, step, sorted(lines, key=lambda line: (line.value is None, line.value)))


def _amounts(
    store: Store, query: Query, label: str, start: int, step: int, count: int, cancel: Cancel
) -> list[RateLine]:
    # Whole steps: a part of one may lack some senders' snapshots.
    whole = replace(query, start=start)
    found = timeline(store, whole, step, [label] if label else [], cancel=cancel)
    by_value = {dict(line.labels).get(label, ""): line for line in found}
    largest = _largest(Counter({key: int(line.values.sum()) for key, line in by_value.items()}))
    points: dict[str | None, Floats] = {}
    has_profiles = np.zeros(count, np.bool_)
    for value, line in by_value.items():
        row = points.setdefault(value if value in largest else None, np.zeros(count))
        row[line.steps] += line.values
        has_profiles[line.steps] = True
    return [RateLine(value, float(row[has_profiles].mean()), row) for value, row in points.items()]


def _spread(
    store: Store, query: Query, label: str, start: int, step: int, count: int, cancel: Cancel
) -> list[RateLine]:
    sums: Counter[str] = Counter()
    first, last = np.inf, -np.inf
    with store.snapshot(replace(query, start=query.start - _LOOK_BACK)) as snapshot:
        for piece in _pieces(snapshot, query, label, start, cancel):
            sums.update(dict(zip(piece.values, piece.sums().tolist(), strict=True)))
            first, last = min(first, piece.begin.min()), max(last, piece.end.max())
        largest = _largest(sums)
        values: list[str | None] = [*largest, None] if len(sums) > len(largest) else [*largest]
        row_of = {value: row for row, value in enumerate(values)}
        amounts = np.zeros((len(values), count))
        edges = np.arange(count + 1) * (step / SECOND)
        for piece in _pieces(snapshot, query, label, start, cancel):
            low = np.searchsorted(edges, piece.begin, "right") - 1
            touched = np.minimum(np.searchsorted(edges, piece.end), count) - low
            steps, profile = ranges(low, touched), np.repeat(np.arange(len(low)), touched)
            begin = np.maximum(piece.begin[profile], edges[steps])
            seconds = np.minimum(piece.end[profile], edges[steps + 1]) - begin
            rows = np.array([row_of.get(value, -1) for value in piece.values])[piece.value]
            np.add.at(amounts, (rows[profile], steps), piece.rate[profile] * seconds)
    if not values:
        return []
    # The steps in which the data begins and ends are only partly covered by it.
    covered = np.diff(np.clip(edges, first, last))
    points = np.divide(amounts, covered, out=np.zeros_like(amounts), where=covered > 0)
    means = (amounts.sum(axis=1) / (last - first)).tolist()
    return list(map(RateLine, values, means, points))


@dataclass(frozen=True, eq=False)
class _Piece:
    """One run's profiles, cut to the range. Times are seconds from the first step."""

    values: list[str]
    value: NDArray[np.intp]  # by profile, an index into `values`
    begin: Floats
    end: Floats
    rate: Floats

    def sums(self) -> Floats:
        return np.bincount(self.value, self.rate * (self.end - self.begin)).astype(np.float64)


def _pieces(
    snapshot: Snapshot, query: Query, label: str, start: int, cancel: Cancel
) -> Iterator[_Piece]:
    for run, index, rows in snapshot.scan(cancel):
        duration = index.profiles["duration"][rows]
        seconds = np.where(duration > 0, duration, _USUAL_DURATION) / SECOND
        times = (index.profiles["time"][rows] - start) / SECOND
        begin = np.maximum(times, (query.start - start) / SECOND)
        end = np.minimum(times + seconds, (query.end - start) / SECOND)
        kept = begin < end
        if not kept.any():
            continue
        rate = row_totals(run, index.profiles, rows, query) / seconds
        numbers, series = np.unique(index.profiles["series"][rows[kept]], return_inverse=True)
        values: dict[str, int] = {}
        texts = (label and index.series[one].all_labels().get(label, "") for one in numbers)
        value = np.array([values.setdefault(text, len(values)) for text in texts])[series]
        yield _Piece(list(values), value, begin[kept], end[kept], rate[kept])


def _largest(sums: Counter[str]) -> list[str]:
    return [value for value, _ in sums.most_common(_MOST_LINES)]
