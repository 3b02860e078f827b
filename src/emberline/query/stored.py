"""Selects the samples of a store that match a query."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Bools, Int64s, Records, exact_sum
from emberline.model.errors import InputError, LimitError
from emberline.model.profile import SampleType
from emberline.model.query import Query
from emberline.query.averages import common_divisor, profile_counts, series_factors
from emberline.query.request_spans import positions, with_request_spans
from emberline.query.selection import Selection
from emberline.store.block import Block
from emberline.store.budget import Budget, Sized
from emberline.store.merge import read_rows
from emberline.store.rollups import cover
from emberline.store.run import Index, Run, Samples
from emberline.store.store import Store
from emberline.tree.frozen import WeightedTree
from emberline.tree.stack_table import Detail
from emberline.tree.weigh import StackSums

_Value = TypeVar("_Value", bound=Sized)


@contextmanager
def select(store: Store, query: Query, cancel: Cancel | None = None) -> Iterator[Selection]:
    """The selection is valid inside the `with` block, which keeps its files from being removed."""
    if query.type is None:
        raise InputError("a profile type is needed")
    cancel = cancel or Cancel()
    query = with_request_spans(store, query, cancel, widen=not query.average)
    with store.snapshot(query) as snapshot:
        query = snapshot.query
        assert query.type is not None
        counts = profile_counts(snapshot, cancel) if query.average else None
        divisor = 1 if counts is None else common_divisor(snapshot, counts, cancel)
        parts, total, period, first, last = [], 0, 0, INT64_MAX, 0
        for run, index, rows in snapshot.scan(cancel):
            factors = series_factors(index, counts, divisor)
            totals, series = row_totals(run, index.profiles, rows, query), index.profiles["series"]
            for factor in np.unique(factors).tolist():
                total += factor * exact_sum(totals[factors[series[rows]] == factor])
            # An empty profile stays among the rows, or its rollups would not be whole.
            wanted = rows[totals > 0] if query.filters_samples else rows
            parts.append(_Part(run, query, cancel, _plan(index, wanted, factors, query)))
            period = max(period, int(index.profiles["period"][rows].max()))
            times = index.profiles["time"][rows]
            ends = times + np.clip(index.profiles["duration"][rows], 0, INT64_MAX - times)
            first, last = min(first, int(times.min())), max(last, int(ends.max()))
        if total > INT64_MAX:
            raise LimitError("the selected values add up to more than 64 bits hold; select less")
        yield Selection(
            type=SampleType(query.type.sample_type, query.type.unit),
            parts=[part for part in parts if len(part.rows)],
            total=total // divisor,
            divisor=divisor,
            period=period,
            period_type=SampleType(query.type.period_type, query.type.period_unit),
            time=min(first, last),
            duration=max(last - first, 0),
            room=_Room(store.budget, store.options.task_bytes, cancel),
            workers=store.archive.workers,
            cancel=cancel,
        )


def row_totals(
    run: Run, profiles: Records, rows: Int64s, query: Query, stacks: range | None = None
) -> Int64s:
    """Each row's total. Samples are read only to filter by span, trace or a range of stacks."""
    if not (query.filters_samples or stacks is not None):
        return profiles["total"][rows]
    totals = np.zeros(len(rows), np.int64)
    for members, samples in read_rows(run, profiles.take(rows)):
        marks = matching_samples(samples, query)
        if stacks is not None:
            marks &= (samples.stack >= stacks.start) & (samples.stack < stacks.stop)
        row = np.repeat(members, profiles["samples"][rows[members]])
        np.add.at(totals, row[marks], samples.value[marks])
    return totals


def matching_samples(samples: Samples, query: Query) -> Bools:
    marks = np.ones(len(samples), np.bool_)
    if query.span_ids:
        wanted = np.array([one for one in query.span_ids if one], np.uint64)
        marks &= samples.span_id is not None and np.isin(samples.span_id, wanted)
    if query.requests is not None:
        assert query.request_spans is not None
        wanted = np.frombuffer(query.request_spans, np.uint64)
        marks &= samples.span_id is not None and positions(samples.span_id, wanted)[1]
    if query.trace_ids:
        halves = np.array([divmod(one, 1 << 64) for one in query.trace_ids if one], np.uint64)
        marks &= samples.trace_id is not None and np.isin(
            samples.trace_id.view("S16").ravel(), halves.view("S16").ravel()
        )
    return marks


@dataclass(frozen=True)
class _Room:
    budget: Budget
    most: int
    cancel: Cancel

    def hold(self, size: int) -> AbstractContextManager[object]:
        return self.budget.reserve_task(size, self.cancel)

    def kept(self, key: str, load: Callable[[], _Value], *, is_last: bool) -> _Value:
        value = self.budget.cached_value((key,), load, keep=not is_last)
        if is_last:
            self.budget.forget((key,).__eq__)
        return value


_ROW = np.dtype([(name, np.int64) for name in ("chunk", "start", "samples", "factor")])


@dataclass(frozen=True, eq=False)
class _Part:
    run: Run
    query: Query
    cancel: Cancel
    rows: Records  # of _ROW: the profiles and rollups to add

    @property
    def nbytes(self) -> int:
        return self.run.shape.query_bytes

    @property
    def detail_bytes(self) -> int:
        return self.run.shape.detail_bytes

    @property
    def work_bytes(self) -> int:
        return self.nbytes + 12 * int(self.rows["samples"].sum())

    @property
    def block(self) -> str:
        return self.run.info.id if isinstance(self.run, Block) else ""

    def weigh(self) -> WeightedTree:
        tree = self.run.tree()
        if isinstance(self.run, Block) and len(self.rows) == 1 and not self.query.filters_samples:
            # One row that spans its block, as the block's rollup does, leaves nothing to add.
            chunk, start, length, factor = self.rows[0].tolist()
            if factor == 1 and 2 * length >= tree.stack_count:
                values = self.run.prefix_sums(chunk, start, length)
                return WeightedTree(tree, values, values)
        sums = StackSums(tree.stack_count)
        if self.query.filters_samples:
            for members, samples in read_rows(self.run, self.rows):
                self.cancel.check()
                factors = np.repeat(self.rows["factor"][members], self.rows["samples"][members])
                sums.add(
                    samples.stack, samples.value * factors * matching_samples(samples, self.query)
                )
        else:
            for chunk in np.unique(self.rows["chunk"]).tolist():
                self.cancel.check()
                samples, here = self.run.samples(chunk), self.rows["chunk"] == chunk
                places = (self.rows[name][here] for name in ("start", "samples", "factor"))
                sums.add_rows(samples.stack, samples.value, *places)
        values = sums.into_prefix_sums()
        return WeightedTree(tree, values, values)

    def detail(self) -> Detail:
        return self.run.detail()


def _plan(index: Index, rows: Int64s, factors: Int64s, query: Query) -> Records:
    """What to read for these profile rows: the cover by rollups with the fewest samples."""
    orders: Sequence[Sequence[str]]
    if query.filters_samples:
        orders = [()]
    elif len(np.unique(factors[factors > 0])) > 1:
        orders = [("series_rollup",)]  # the others mix senders, which weigh differently
    else:
        orders = [
            ("block_rollup", "hour_rollup", "series_rollup"),
            ("block_rollup", "series_rollup", "hour_rollup"),
        ]
    plans = []
    for levels in orders:
        rollups, examples, rest = cover(index, rows, levels)
        plan = np.empty(len(rollups) + len(rest), _ROW)
        for name in ("chunk", "start", "samples"):
            plan[name] = np.concatenate([index.rollups[name][rollups], index.profiles[name][rest]])
        plan["factor"] = factors[index.profiles["series"][np.concatenate([examples, rest])]]
        plans.append(plan[plan["samples"] > 0])
        if len(plan) <= 1:
            break
    return min(plans, key=lambda plan: int(plan["samples"].sum()))
