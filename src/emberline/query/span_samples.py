"""How many samples each span has, and what they add up to."""

from dataclasses import dataclass

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Int64s, UInt64s, exact_sum
from emberline.model.errors import InputError, LimitError
from emberline.model.query import Query
from emberline.query.request_spans import check_room, positions
from emberline.query.stored import matching_samples
from emberline.query.timeline import summed
from emberline.store.merge import read_rows
from emberline.store.store import Store


@dataclass(frozen=True, eq=False)
class SpanSamples:
    ids: UInt64s  # sorted
    sums: Int64s  # by id, in two rows: the times that the sampler fired, and the values' sum
    # The first row is known only of a type that counts samples, or is time at a known period.
    is_counted: bool

    def of(self, span_ids: UInt64s) -> Int64s:
        """Those spans' two rows."""
        at, is_there = positions(span_ids, self.ids)
        sums = np.zeros((2, len(span_ids)), np.int64)
        sums[:, is_there] = self.sums[:, at[is_there]]
        return sums

    def described(self, samples: int, value: int) -> dict[str, int | None]:
        return {"samples": samples if self.is_counted else None, "value": value}


def span_samples(store: Store, query: Query, cancel: Cancel) -> SpanSamples:
    """Of every span that the query's samples name."""
    if (kind := query.type) is None:
        raise InputError("a profile type is needed")
    is_count = (kind.sample_type, kind.unit) == ("samples", "count")
    is_counted = is_count or kind.unit == kind.period_unit == "nanoseconds"
    parts, spans, total = [np.empty((3, 0), np.int64)], 0, 0
    with store.snapshot(query) as snapshot:
        for run, index, rows in snapshot.scan(cancel):
            profiles = index.profiles.take(rows)
            for members, samples in read_rows(run, profiles):
                cancel.check()
                if samples.span_id is None:
                    continue
                marks = matching_samples(samples, query) & (samples.span_id != 0)
                if not marks.any():
                    continue
                value = samples.value[marks]
                period = np.repeat(profiles["period"][members], profiles["samples"][members])[marks]
                is_counted &= is_count or bool((period > 0).all())
                period = np.ones_like(period) if is_count else np.maximum(period, 1)
                # A sampler that measures each interval gives near multiples of its period.
                count = np.maximum(value // period + (value % period > period // 2), 1)
                parts.append(summed([samples.span_id[marks].view(np.int64)], [count, value]))
                spans, total = spans + parts[-1].shape[1], total + exact_sum(value)
                check_room(store, spans)
    if total > INT64_MAX:
        raise LimitError("the selected values add up to more than 64 bits hold; select less")
    table = np.concatenate(parts, axis=1)
    if len(parts) > 2:
        table = summed([table[0]], list(table[1:]))
    order = np.argsort(table[0].view(np.uint64), kind="stable")
    return SpanSamples(table[0].view(np.uint64)[order], table[1:, order], is_counted)
