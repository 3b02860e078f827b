"""Totals over time, and which series exist. Neither reads a sample, unless it filters samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Int64s, exact_sum
from emberline.model.errors import InputError, LimitError
from emberline.model.labels import Labels, Series
from emberline.model.query import Query
from emberline.query.averages import sender_profiles
from emberline.query.request_spans import with_request_spans
from emberline.query.stored import row_totals
from emberline.store.store import Store


@dataclass(frozen=True, eq=False)
class Line:
    """The steps that have a profile. Step k is the times start + k * step <= t < that + step."""

    labels: Labels
    steps: Int64s  # ascending
    values: Int64s


def timeline(
    store: Store,
    query: Query,
    step: int,
    group_by: Sequence[str] = (),
    *,
    origin: int | None = None,
    path: Sequence[str] = (),
    cancel: Cancel | None = None,
) -> list[Line]:
    """A line for each set of values of the `group_by` labels, sorted by those.

    Steps count from `origin`, by default the query's start. With `path`, only stacks that start
    with it count. With `query.average`, a step adds up each sender's average within it.
    """
    if step < 1:
        raise InputError("the step must be more than 0")
    origin = query.start if origin is None else origin
    step, cancel = min(step, INT64_MAX), cancel or Cancel()
    query = with_request_spans(store, query, cancel)
    groups: dict[Labels, int] = {}
    senders: dict[Labels, int] = {}
    # Rows of (group, sender, step, value), summed as each run is read.
    points = [np.empty((4, 0), np.int64)]
    counts = [np.empty((3, 0), np.int64)]  # (sender, step, profiles)
    magnitude = 0
    with store.snapshot(query) as snapshot:
        for run, index, rows in snapshot.scan(cancel):
            stacks = run.tree().stacks_under(path) if path else None
            totals = row_totals(run, index.profiles, rows, query, stacks)
            magnitude += exact_sum(totals)
            series = index.profiles["series"][rows]
            keys = np.zeros((2, len(index.series)), np.int64)
            for number in np.unique(series).tolist():
                one = index.series[number]
                keys[0, number] = groups.setdefault(group_of(one, group_by), len(groups))
                keys[1, number] = query.average and senders.setdefault(one.labels, len(senders))
            steps = (index.profiles["time"][rows] - origin) // step
            points.append(summed([*keys[:, series], steps], [totals]))
        for run in snapshot.runs() if query.average else ():
            names, sender, times = sender_profiles(run.index(), snapshot.query)
            ids = np.array([senders.get(name, -1) for name in names], np.int64)[sender]
            counts.append(summed([ids, (times - origin) // step], [np.ones_like(ids)]))
    if magnitude > INT64_MAX:
        raise LimitError("the selected values add up to more than 64 bits hold; select less")
    joined = np.concatenate(points, axis=1)
    group, sender, steps, values = summed(list(joined[:3]), list(joined[3:]))
    if query.average:
        joined = np.concatenate(counts, axis=1)
        *known, count = summed(list(joined[:2]), [joined[2]])
        values = values // count[np.searchsorted(_pairs(*known), _pairs(sender, steps))]
        group, steps, values = summed([group, steps], [values])
    bounds = np.searchsorted(group, np.arange(len(groups) + 1))
    parts = {labels: slice(bounds[one], bounds[one + 1]) for labels, one in sorted(groups.items())}
    return [Line(labels, steps[at], values[at]) for labels, at in parts.items()]


def find_series(store: Store, query: Query, cancel: Cancel | None = None) -> list[Series]:
    """The matching series that have a profile in the range, sorted."""
    cancel = cancel or Cancel()
    query = with_request_spans(store, query, cancel)
    with store.snapshot(query) as snapshot:
        if not query.filters_samples:
            found = []
            for series in snapshot.series():
                cancel.check()
                found.append(series)
            return sorted(found)
        with_samples = set()
        for run, index, rows in snapshot.scan(cancel):
            rows = rows[row_totals(run, index.profiles, rows, query) > 0]
            with_samples |= {index.series[one] for one in set(index.profiles["series"][rows])}
        return sorted(with_samples)


def time_range(store: Store, tenant: str) -> tuple[int, int] | None:
    """The times of a tenant's oldest and newest profile; None if it has none."""
    with store.snapshot(Query(tenant=tenant)) as snapshot:
        found = snapshot.time_range()
        return found and (max(found[0], snapshot.query.start), found[1])


def group_of(series: Series, group_by: Sequence[str]) -> Labels:
    labels = series.all_labels() if group_by else {}
    return tuple(sorted({name: labels[name] for name in group_by if name in labels}.items()))


def summed(keys: list[Int64s], values: list[Int64s]) -> Int64s:
    """The distinct keys, sorted, and below them the sums of the values for each."""
    order = np.lexsort(keys[::-1])
    ordered = np.stack(keys).take(order, axis=1)
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(0)
    firsts = np.flatnonzero(is_first)
    sums = np.add.reduceat(np.stack(values).take(order, axis=1), firsts, axis=1)
    return np.concatenate([ordered[:, firsts], sums])


def _pairs(first: Int64s, second: Int64s) -> NDArray[np.void]:
    pairs = np.stack([first, second], axis=1)
    return pairs.view([("first", np.int64), ("second", np.int64)]).ravel()
