"""The newest spans and log records of one service and day, in the head."""

from dataclasses import dataclass

from emberline.model.times import DAY
from emberline.model.traces import TracesBuilder
from emberline.store.exports import ExportPart
from emberline.store.trace_run import MemoryTraces

_RETRY_KEY_BYTES = 200  # in the head's dictionary


@dataclass(frozen=True, eq=False)
class TraceSegment:
    """A tail at one moment."""

    day: int
    start: int
    end: int
    first_sequence: int
    last_sequence: int
    nbytes: int
    traces: MemoryTraces

    def run(self) -> MemoryTraces:
        return self.traces


class TraceTail:
    def __init__(self, day: int, sequence: int) -> None:
        self._day, self._rows = day, TracesBuilder()
        self._start, self._end = (day + 1) * DAY, 0
        self._first_sequence = self._last_sequence = sequence
        self._parts = 0

    def add(self, sequence: int, part: ExportPart) -> None:
        self._rows.add(part.traces)
        times = part.traces.rows["time"]
        self._start = min(self._start, int(times.min()))
        self._end = max(self._end, int(times.max()) + 1)
        self._last_sequence = sequence
        self._parts += 1

    def segment(self) -> TraceSegment:
        traces, sequences = self._rows.view(), (self._first_sequence, self._last_sequence)
        size = 2000 + traces.nbytes + 16 * len(traces.texts) + _RETRY_KEY_BYTES * self._parts
        return TraceSegment(
            self._day, self._start, self._end, *sequences, size, MemoryTraces(traces)
        )
