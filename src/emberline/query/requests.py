"""What requests add up to: by endpoint, or all together with the slowest of them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Int64s, Records, exact_sum, offsets_of
from emberline.model.interner import Interner
from emberline.model.query import Query
from emberline.model.traces import ERROR
from emberline.query.request_spans import Extent, matching_requests, room_for_requests
from emberline.query.span_samples import SpanSamples, span_samples
from emberline.store.store import Store
from emberline.store.trace_run import TraceRun

Json = dict[str, Any]
_Found = Iterator[tuple[str, TraceRun, Records]]

_PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
# The histogram's buckets: four to a doubling.
_BOUNDS = np.unique([0, *(round(2 ** (step / 4)) for step in range(4 * 63)), INT64_MAX])


def endpoints(store: Store, query: Query, limit: int | None, cancel: Cancel) -> Json:
    """The endpoints, those first in which requests spent the most time, and how many there are."""
    services: defaultdict[str, _Service] = defaultdict(_Service)
    with _requests(store, query, cancel) as (found, samples):
        for service, run, requests in found:
            services[service].add(run, requests, samples)
        ranked = sorted(
            (-total, service, name, number)
            for service, own in services.items()
            for total, name, number in own.heaviest(limit)
        )
        listed = []
        for _, service, name, number in ranked[:limit]:
            cancel.check()
            durations, (errors, count, value) = services[service].endpoint(number)
            figures = _latencies(durations) | {"errors": errors} | samples.described(count, value)
            listed.append({"service": service, "name": name} | figures)
    return {"endpoint_count": sum(len(own.names) for own in services.values()), "endpoints": listed}


def slowest(store: Store, query: Query, limit: int, cancel: Cancel) -> Json:
    """The figures of all matching requests, and so many of the slowest."""
    parts, listed = [np.empty(0, np.int64)], []
    errors = sampled = count = value = 0
    with _requests(store, query, cancel) as (found, samples):
        for service, run, requests in found:
            parts.append(requests["duration"].copy())
            sums = samples.of(requests["span_id"])
            errors += int(np.count_nonzero(requests["status"] == ERROR))
            sampled += int(np.count_nonzero(sums[1]))
            count, value = count + int(sums[0].sum()), value + int(sums[1].sum())
            if limit:
                listed += _described(service, run, _slowest_of(requests, limit), samples)
                listed.sort(key=lambda one: (-one["duration"], one["start"], one["span_id"]))
                del listed[limit:]
        durations = np.concatenate(parts)
        durations.sort()
        figures = _latencies(durations) | {"errors": errors, "sampled": sampled}
        figures |= samples.described(count, value)
        return figures | {"histogram": _histogram(durations), "requests": listed}


@contextmanager
def _requests(store: Store, query: Query, cancel: Cancel) -> Iterator[tuple[_Found, SpanSamples]]:
    with store.snapshot(query) as snapshot, room_for_requests(store, snapshot, cancel):
        extent = Extent()
        for _, _, requests in matching_requests(store, snapshot, cancel):
            extent.add(requests)
        samples = span_samples(store, extent.around(replace(query, requests=None)), cancel)
        yield matching_requests(store, snapshot, cancel), samples


@dataclass(frozen=True, eq=False)
class _Grouped:
    """One run's requests. Those of endpoints[i] are durations[offsets[i]:offsets[i + 1]]."""

    endpoints: Int64s  # ascending
    offsets: Int64s
    durations: Int64s
    sums: Int64s  # by endpoint, in rows: errors, samples, value, and the durations' two halves


class _Service:
    def __init__(self) -> None:
        self.names = Interner()
        self._runs: list[_Grouped] = []

    def add(self, run: TraceRun, requests: Records, samples: SpanSamples) -> None:
        endpoint = self.names.intern_all(run.texts(), requests["name"])
        # NumPy sorts small integers by counting.
        order = np.argsort(endpoint.astype(np.min_scalar_type(len(self.names))), kind="stable")
        counts = np.bincount(endpoint)
        present = np.flatnonzero(counts)
        offsets, durations = offsets_of(counts[present]), requests["duration"][order]
        columns = [
            (requests["status"] == ERROR).take(order),
            *samples.of(requests["span_id"]).take(order, axis=1),
            durations >> 32,
            durations & 0xFFFFFFFF,
        ]
        sums = np.stack([np.add.reduceat(one, offsets[:-1], dtype=np.int64) for one in columns])
        self._runs.append(_Grouped(present, offsets, durations, sums))

    def heaviest(self, limit: int | None) -> Iterator[tuple[int, str, int]]:
        """The total duration, name and number of at least that many of the heaviest endpoints."""
        halves = np.zeros((2, len(self.names)), np.int64)
        for run in self._runs:
            halves[:, run.endpoints] += run.sums[3:]
        near, names = halves[0] * 2.0**32 + halves[1], self.names.strings()
        least = np.sort(near)[-limit] * (1 - 1e-12) if limit and limit < len(near) else 0
        for number in np.flatnonzero(near >= least).tolist():
            high, low = halves[:, number].tolist()
            yield (high << 32) + low, names[number], number

    def endpoint(self, number: int) -> tuple[Int64s, list[int]]:
        """Its durations, sorted; and its errors, samples and value."""
        parts, sums = [], np.zeros(3, np.int64)
        for run in self._runs:
            at = np.searchsorted(run.endpoints, number)
            if at < len(run.endpoints) and run.endpoints[at] == number:
                parts.append(run.durations[run.offsets[at] : run.offsets[at + 1]])
                sums += run.sums[:3, at]
        durations = np.concatenate(parts)
        durations.sort()
        return durations, sums.tolist()


def _latencies(durations: Int64s) -> Json:
    """Of sorted durations. A percentile is the least duration that so many are no longer than."""
    count = len(durations)
    return {"count": count, "total_duration": exact_sum(durations)} | {
        name: int(durations[-(-count * percent // 100) - 1]) if count else None
        for name, percent in _PERCENTILES.items()
    }


def _histogram(durations: Int64s) -> Json:
    if not len(durations):
        return {"bounds": [], "counts": []}
    first, last = np.searchsorted(_BOUNDS, durations[[0, -1]], side="right")
    bounds = _BOUNDS[first - 1 : last + 1]
    counts = np.diff(np.searchsorted(durations, bounds))
    return {"bounds": bounds.tolist(), "counts": counts.tolist()}


def _slowest_of(requests: Records, limit: int) -> Records:
    if len(requests) > limit:
        least = np.partition(requests["duration"], -limit)[-limit]
        requests = requests.take(np.flatnonzero(requests["duration"] >= least))
    order = np.lexsort((requests["span_id"], requests["time"], -requests["duration"]))
    return requests.take(order[:limit])


def _described(service: str, run: TraceRun, requests: Records, samples: SpanSamples) -> list[Json]:
    texts, sums = run.texts(), samples.of(requests["span_id"]).T.tolist()
    return [
        {
            "trace_id": f"{high:016x}{low:016x}",
            "span_id": f"{span:016x}",
            "service": service,
            "endpoint": texts[name],
            "start": start,
            "duration": duration,
            "error": status == ERROR,
            **samples.described(*own),
        }
        for (start, duration, span, high, low, name, status), own in zip(
            requests.tolist(), sums, strict=True
        )
    ]
