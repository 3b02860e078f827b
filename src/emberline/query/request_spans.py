"""Finds the requests that a query names, so that samples can be picked by their span ids."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import INT64_MAX, Bools, Int64s, Records, UInt64s
from emberline.model.errors import LimitError
from emberline.model.interner import Interner
from emberline.model.query import Query, Requests
from emberline.model.times import MINUTE
from emberline.store.snapshot import Snapshot
from emberline.store.store import Store
from emberline.store.trace_run import REQUEST, TraceRun

# A profile's time is where it starts, or with some clients ends: so far from a sample, at most.
_LONGEST_PROFILE = 5 * MINUTE
# What a question keeps of each request that it covers, and of each span that has samples.
_BYTES_A_SPAN = 32


class Extent:
    """Gathers the range of time in which the profiles lie that have some spans' samples."""

    def __init__(self) -> None:
        self._first, self._last = INT64_MAX, 0

    def add(self, spans: Records) -> None:
        if len(spans):
            self._first = min(self._first, int(spans["time"].min()))
            self._last = max(self._last, int((spans["time"] + spans["duration"]).max()))

    def around(self, query: Query) -> Query:
        """The query over that range; over none, if there was no span."""
        if self._first > self._last:
            return replace(query, end=query.start)
        end = self._last + _LONGEST_PROFILE
        return replace(query, start=self._first - _LONGEST_PROFILE, end=end)


def with_request_spans(store: Store, query: Query, cancel: Cancel, *, widen: bool = False) -> Query:
    """The query with its `request_spans`. With `widen`, its range holds all of their samples."""
    if query.requests is None or query.request_spans is not None:
        return query
    ids, extent = [np.empty(0, np.uint64)], Extent()
    with store.snapshot(query) as snapshot, room_for_requests(store, snapshot, cancel):
        for _, _, requests in matching_requests(store, snapshot, cancel):
            ids.append(requests["span_id"].copy())
            extent.add(requests)
        spans = np.concatenate(ids)
        spans.sort()
        query = replace(query, request_spans=spans.tobytes())
    return extent.around(query) if widen else query


def matching_requests(
    store: Store, snapshot: Snapshot, cancel: Cancel
) -> Iterator[tuple[str, TraceRun, Records]]:
    """Each run that has matching requests: its service, itself, and those requests."""
    query, count = snapshot.query, 0
    wanted = query.requests or Requests()
    for service, run in snapshot.trace_runs():
        cancel.check()
        requests = run.requests()
        marks = requests["duration"] >= wanted.min_duration
        marks &= requests["duration"] < wanted.max_duration
        marks ^= wanted.rest
        marks &= (requests["time"] >= query.start) & (requests["time"] < query.end)
        if wanted.endpoint is not None and marks.any():
            names = Interner()
            endpoint = names.intern(wanted.endpoint.encode(errors="replace"))
            marks &= names.intern_all(run.texts(), requests["name"]) == endpoint
        if marks.any():
            requests = requests if marks.all() else requests.take(np.flatnonzero(marks))
            count += len(requests)
            check_room(store, count)
            yield service, run, requests


def room_for_requests(
    store: Store, snapshot: Snapshot, cancel: Cancel
) -> AbstractContextManager[object]:
    counts = [run.shape.requests for _, run in snapshot.trace_runs()]
    size = _BYTES_A_SPAN * sum(counts) + 3 * REQUEST.itemsize * max(counts, default=0)
    return store.budget.reserve_task(min(size, store.options.task_bytes), cancel)


def check_room(store: Store, spans: int) -> None:
    if spans > (most := store.options.task_bytes // _BYTES_A_SPAN):
        raise LimitError(
            f"this covers more than the {most:,} requests that --memory has room for; "
            "choose a shorter time"
        )


def positions(ids: UInt64s, among: UInt64s) -> tuple[Int64s, Bools]:
    """Where each id is in a sorted array, and whether it is there at all."""
    if not len(among):
        return np.zeros(len(ids), np.int64), np.zeros(len(ids), np.bool_)
    at = np.minimum(np.searchsorted(among, ids), len(among) - 1)
    return at, among.take(at) == ids
