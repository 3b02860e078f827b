"""What one query sees of the store: each sample exactly once, whatever is flushed meanwhile."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from emberline.model.cancel import Cancel
from emberline.model.columns import Bools, Int64s
from emberline.model.labels import Series
from emberline.model.query import Query
from emberline.store.block import BlockInfo
from emberline.store.blocks import Blocks
from emberline.store.catalog import Service, View
from emberline.store.head import AnySegment, Segment
from emberline.store.run import Index, Run
from emberline.store.series import SeriesDecoder
from emberline.store.trace_run import TraceRun
from emberline.store.trace_tail import TraceSegment

_Segment = TypeVar("_Segment", Segment, TraceSegment)


def matching_rows(index: Index, query: Query) -> Bools:
    """Marks the profile rows that fit the query's type, selector, time range and profile ids."""
    rows = index.profiles
    marks: Bools = index.matching(query.type, query.selector).take(rows["series"])
    marks &= (rows["time"] >= query.start) & (rows["time"] < query.end)
    if query.profile_ids:
        has_id = np.zeros(len(rows), np.bool_)
        for high, low in (struct.unpack(">QQ", one) for one in query.profile_ids):
            has_id |= (rows["id_high"] == high) & (rows["id_low"] == low)
        marks &= has_id
    return marks


class Snapshot:
    """The heads must be taken before the view: then the view tells which of them it covers."""

    def __init__(
        self,
        query: Query,
        log: str,
        heads: Mapping[Service, Sequence[AnySegment]],
        view: View,
        blocks: Blocks,
    ) -> None:
        self.query = query  # its start is no older than the retention
        self._log, self._heads, self._view = log, heads, view
        self._open, self._open_traces = blocks.open, blocks.open_traces

    def runs(self) -> Iterator[Run]:
        """Every run that may hold matching samples."""
        for service in self._services():
            yield from map(self._open, self._blocks(service))
            yield from (segment.run() for segment in self._segments(service, Segment))

    def scan(self, cancel: Cancel) -> Iterator[tuple[Run, Index, Int64s]]:
        """Each run that has matching profile rows, its index, and those rows."""
        for run in self.runs():
            cancel.check()
            index = run.index()
            rows = np.flatnonzero(matching_rows(index, self.query))
            if len(rows):
                yield run, index, rows

    def trace_runs(self) -> Iterator[tuple[str, TraceRun]]:
        """Every run that may hold spans or logs in the range, with its service's name."""
        for service in self._services():
            for info in self._blocks(service, "traces"):
                yield service[1], self._open_traces(info)
            for segment in self._segments(service, TraceSegment):
                yield service[1], segment.run()

    def series(self) -> Iterator[Series]:
        """Each matching series that has a profile in the range, once."""
        query = self.query
        for service in self._services():
            found: set[Series] = set()
            indexes = [segment.run().index for segment in self._segments(service, Segment)]
            decode = SeriesDecoder()
            for info in self._blocks(service):
                # The catalog settles it, unless the range lies between a series' two ends.
                spans = [] if query.profile_ids else self._view.series(info.id, decode)
                is_settled = bool(spans)  # a block that was damaged at a rebuild has none
                for span in spans:
                    if (
                        query.start <= span.first < query.end
                        or query.start <= span.last < query.end
                    ):
                        found.add(span.series)
                    elif span.first < query.start and query.end <= span.last:
                        is_settled = False
                if not is_settled:
                    indexes.append(self._open(info).index)
            for read_index in indexes:
                index = read_index()
                numbers = np.unique(index.profiles["series"][matching_rows(index, query)])
                found.update(index.series[number] for number in numbers.tolist())
            for series in found:
                if query.type in (None, series.type) and (
                    not query.selector.matchers or query.selector.matches(series.all_labels())
                ):
                    yield series

    def time_range(self) -> tuple[int, int] | None:
        """The first and last time of the runs that overlap the query, without reading any."""
        spans = [
            (part.start, part.end - 1)
            for service in self._services()
            for parts in (self._blocks(service), self._segments(service, Segment))
            for part in parts
        ]
        return (min(spans)[0], max(last for _, last in spans)) if spans else None

    def _services(self) -> list[Service]:
        tenant, selector = self.query.tenant, self.query.selector
        for matcher in selector.matchers:
            if matcher.name == "service_name" and matcher.operator == "=":
                return [(tenant, matcher.value)]
        known = {*self._view.services(tenant), *(one for one in self._heads if one[0] == tenant)}
        return sorted(service for service in known if selector.allows_service(service[1]))

    def _blocks(self, service: Service, kind: str = "profiles") -> list[BlockInfo]:
        blocks = self._view.blocks(service, self.query.start, self.query.end)
        return [info for info in blocks if info.kind == kind]

    def _segments(self, service: Service, kind: type[_Segment]) -> list[_Segment]:
        segments = self._heads.get(service, ())
        flushed = self._view.position(self._log, service) if segments else 0
        return [
            segment
            for segment in segments
            if isinstance(segment, kind)
            and segment.last_sequence > flushed
            and segment.start < self.query.end
            and segment.end > self.query.start
        ]
