"""For each step of a timeline, the one profile or span that adds most to it."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import Int64s, Records
from emberline.model.labels import Labels
from emberline.model.query import Query
from emberline.query.stored import matching_samples, row_totals
from emberline.query.timeline import group_of, summed
from emberline.store.merge import read_rows
from emberline.store.run import Run
from emberline.store.store import Store

_UINT64 = (1 << 64) - 1


class Exemplar(NamedTuple):
    value: int
    time: int  # its profile's
    profile_id: bytes
    span_id: int  # 0 for a whole profile
    trace_id: int
    labels: Labels  # its sender's


def exemplars(
    store: Store,
    query: Query,
    step: int,
    group_by: Sequence[str],
    of_spans: bool,
    *,
    origin: int,
    path: Sequence[str] = (),
    cancel: Cancel,
) -> dict[tuple[Labels, int], Exemplar]:
    """By a line's labels and a step, as `timeline` gives them. Of equals, the later one wins.

    A span's value is what it has in one profile.
    """
    best: dict[tuple[Labels, int], Exemplar] = {}
    with store.snapshot(query) as snapshot:
        for run, index, rows in snapshot.scan(cancel):
            stacks = run.tree().stacks_under(path) if path else None
            if of_spans:
                parts = np.concatenate(list(_spans(run, index.profiles, rows, query, stacks)), 1)
            else:
                totals = row_totals(run, index.profiles, rows, query, stacks)
                parts = np.stack([rows, *np.zeros((3, len(rows)), np.int64), totals])
            row, *ids, value = parts[:, parts[-1] > 0]
            if not len(row):
                continue
            owners: dict[tuple[Labels, Labels], int] = {}
            groups: dict[Labels, int] = {}
            numbers = [
                (
                    groups.setdefault(group := group_of(series, group_by), len(groups)),
                    owners.setdefault((group, series.labels), len(owners)),
                )
                for series in index.series
            ]
            profiles = index.profiles[row]
            line, owner = np.array(numbers, np.int64)[profiles["series"]].T
            halves = [profiles[name].view(np.int64) for name in ("id_high", "id_low")]
            steps = (profiles["time"] - origin) // step
            # One profile has a row for each set of tags; those of a line are added first.
            table = summed([line, steps, profiles["time"], *halves, *ids, owner], [value])
            table = table[:, np.lexsort((table[-1], table[1], table[0]))]
            is_last = np.append((table[:2, 1:] != table[:2, :-1]).any(0), True)
            labels_of = list(owners)
            for _, at, time, high, low, span, *trace, sender, total in table[:, is_last].T.tolist():
                group, labels = labels_of[sender]
                trace_id = (trace[0] & _UINT64) << 64 | trace[1] & _UINT64
                profile_id = struct.pack(">qq", high, low)
                found = Exemplar(total, time, profile_id, span & _UINT64, trace_id, labels)
                best[group, at] = max(found, best.get((group, at), found))
    return best


def _spans(
    run: Run, profiles: Records, rows: Int64s, query: Query, stacks: range | None
) -> Iterator[Int64s]:
    """Columns of a row, a span id, a trace id's halves, and the sum of such samples."""
    yield np.empty((5, 0), np.int64)
    for members, samples in read_rows(run, profiles.take(rows)):
        if samples.span_id is None:
            continue
        marks = matching_samples(samples, query) & (samples.span_id != 0)
        if stacks is not None:
            marks &= (samples.stack >= stacks.start) & (samples.stack < stacks.stop)
        if marks.any():
            row = np.repeat(rows[members], profiles["samples"][rows[members]])[marks]
            traces = np.zeros((len(row), 2), np.uint64)
            traces = traces if samples.trace_id is None else samples.trace_id[marks]
            ids = [samples.span_id[marks].view(np.int64), *traces.view(np.int64).T]
            yield summed([row, *ids], [samples.value[marks]])
