"""A run of spans and log records: immutable, and of one service. A block, or a view of a tail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from emberline.model.cancel import Cancel
from emberline.model.columns import Bools, Records, Strings
from emberline.model.traces import ROW, TEXT_FIELDS, Role, Traces, TracesBuilder
from emberline.tree.names import take

# What questions about endpoints need of a request's row.
_REQUEST_FIELDS = ("time", "duration", "span_id", "trace_id_high", "trace_id_low", "name", "status")
REQUEST = np.dtype([(name, ROW[name]) for name in _REQUEST_FIELDS], align=True)

_CHUNK_BYTES = 2 << 20


@dataclass(frozen=True)
class TraceShape:
    """A run's sizes, known without reading it."""

    rows: int
    requests: int
    detail_bytes: int
    text_bytes: int
    chunks: int  # that a block divides the rows into

    @property
    def merge_bytes(self) -> int:
        """Its share in a merge: the rows, two orders of them, and the requests over again."""
        tables = self.rows * (ROW.itemsize + 40) + self.requests * (ROW.itemsize + REQUEST.itemsize)
        return tables + self.detail_bytes + 4 * self.text_bytes


class TraceRun(Protocol):
    """Each method may read from disk."""

    @property
    def shape(self) -> TraceShape: ...
    def texts(self) -> Strings: ...

    def requests(self) -> Records:
        """Of REQUEST, in no order."""

    def parts(self) -> Iterator[Traces]:
        """All rows, some at a time."""

    def part_with(self, trace_id: int) -> Traces | None:
        """Rows among which are all that the run has of this trace."""


class MemoryTraces:
    def __init__(self, traces: Traces) -> None:
        self.traces = traces

    @cached_property
    def shape(self) -> TraceShape:
        traces = self.traces
        return TraceShape(
            rows=len(traces),
            requests=int(np.count_nonzero(traces.rows["role"] == Role.REQUEST)),
            detail_bytes=len(traces.details.data),
            text_bytes=traces.texts.nbytes,
            chunks=(traces.rows.nbytes + traces.details.nbytes) // _CHUNK_BYTES + 1,
        )

    def texts(self) -> Strings:
        return self.traces.texts

    def requests(self) -> Records:
        rows = self.traces.rows
        rows = rows.take(np.flatnonzero(rows["role"] == Role.REQUEST))
        requests = np.zeros(len(rows), REQUEST)
        for name in _REQUEST_FIELDS:
            requests[name] = rows[name]
        return requests

    def parts(self) -> Iterator[Traces]:
        yield self.traces

    def part_with(self, trace_id: int) -> Traces | None:
        return self.traces


def take_rows(traces: Traces, numbers: NDArray[Any]) -> Traces:
    """The texts stay as they are."""
    details = take(traces.details, numbers.astype(np.int32))
    return Traces(traces.rows.take(numbers), details, traces.texts)


def with_own_texts(traces: Traces) -> Traces:
    """Without the texts that no row uses. The time this takes does not depend on their number."""
    rows = traces.rows.copy()
    used = np.unique(np.concatenate([rows[name] for name in TEXT_FIELDS]))
    for name in TEXT_FIELDS:
        rows[name] = used.searchsorted(rows[name])
    return Traces(rows, traces.details, take(traces.texts, used))


def merge_traces(
    runs: Sequence[TraceRun], cancel: Cancel, keep: Callable[[Traces], Bools] | None = None
) -> MemoryTraces:
    """The rows of all runs, or those that `keep` marks. No text that only others had is left."""
    shapes = [run.shape for run in runs]
    merged = TracesBuilder(sum(one.rows for one in shapes), sum(one.detail_bytes for one in shapes))
    for run in runs:
        for part in run.parts():
            cancel.check()
            merged.add(part if keep is None else take_rows(part, np.flatnonzero(keep(part))))
    return MemoryTraces(merged.view())
