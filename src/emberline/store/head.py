"""The head: what is in the log and in no block yet, kept in memory to be queried."""

import struct
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emberline.model.columns import Int32s, Int64s, Records, UInt64s, offsets_of
from emberline.model.labels import Series
from emberline.model.times import DAY
from emberline.store.exports import ExportPart
from emberline.store.run import (
    PROFILE,
    Index,
    MemoryRun,
    Numbers,
    NumbersBuilder,
    Samples,
    in_order,
)
from emberline.store.trace_tail import TraceSegment, TraceTail
from emberline.store.upload import Entry
from emberline.tree.stack_table import Draft, StackKeys, StackTableBuilder


@dataclass(frozen=True, eq=False, slots=True)
class _Added:
    """One profile in a tail: its rows, and its samples with the row of each."""

    profiles: Records
    row: Int32s
    keys: StackKeys
    value: Int64s
    span_id: UInt64s | None
    trace_id: UInt64s | None
    number_set: Int32s | None


class Segment:
    """A tail at one moment. Whoever first needs its run freezes it; no writer waits for that."""

    def __init__(self, tail: "_Tail") -> None:
        self.day = tail.day
        self.start, self.end = tail.start, tail.end
        self.first_sequence, self.last_sequence = tail.first_sequence, tail.last_sequence
        self.nbytes = tail.nbytes
        self._lock = threading.Lock()
        # The tail's lists only grow, so their lengths now fix their content for good.
        self._state: MemoryRun | tuple[Draft, Numbers, list[Series], list[_Added], int] = (
            tail.stacks.draft(),
            tail.numbers.numbers(),
            tail.series,
            tail.added,
            len(tail.added),
        )

    def run(self) -> MemoryRun:
        with self._lock:
            if not isinstance(self._state, MemoryRun):
                draft, numbers, series, added, count = self._state
                self._state = _freeze(draft, numbers, series[:], added[:count])
            return self._state


AnySegment = Segment | TraceSegment


class _Tail:
    """The newest profiles of one service and one day, in a tree that still grows."""

    def __init__(self, day: int, sequence: int, cache_bytes: int) -> None:
        self.day = day
        self.start, self.end = (day + 1) * DAY, 0
        self.first_sequence = self.last_sequence = sequence
        self.stacks = StackTableBuilder(cache_bytes)
        self.numbers = NumbersBuilder()
        self.series: list[Series] = []
        self.added: list[_Added] = []
        self._series_ids: dict[Series, int] = {}
        self._rows = 0
        self._listed_bytes = 0

    @property
    def nbytes(self) -> int:
        return self.stacks.nbytes + self.numbers.nbytes + self._listed_bytes

    def add(self, sequence: int, entry: Entry) -> None:
        profile, sample = entry.profile, entry.sample
        ids = struct.unpack(">QQ", entry.id)
        shared = (entry.time, profile.duration, profile.period, 0, *ids, 0, 0, 0, 0, -1, -1, -1)
        rows = np.array([shared], PROFILE).repeat(len(entry.series))
        rows["total"] = entry.totals
        rows["series"] = [self._series_id(series) for series in entry.series]
        keys = self.stacks.add_samples(profile)
        number_set = None
        if profile.number_set is not None:
            numbers = Numbers(profile.strings, profile.number_sets)
            number_set = self.numbers.add(numbers, profile.number_set.take(sample))
        added = _Added(
            rows,
            entry.row + np.int32(self._rows),
            StackKeys(keys.leaves.take(sample), keys.details.take(sample)),
            entry.value,
            None if profile.span_id is None else profile.span_id.take(sample),
            None if profile.trace_id is None else profile.trace_id.take(sample, axis=0),
            number_set,
        )
        self.added.append(added)
        self._rows += len(rows)
        extras = (added.span_id, added.trace_id, added.number_set)
        self._listed_bytes += 1200 + rows.nbytes + 20 * len(sample)
        self._listed_bytes += sum(column.nbytes for column in extras if column is not None)
        self.start, self.end = min(self.start, entry.time), max(self.end, entry.time + 1)
        self.last_sequence = sequence

    def segment(self) -> Segment:
        return Segment(self)

    def _series_id(self, series: Series) -> int:
        if series not in self._series_ids:
            self._series_ids[series] = len(self.series)
            self.series.append(series)
            pairs = series.labels + series.tags
            self._listed_bytes += 300 + sum(len(name) + len(value) + 200 for name, value in pairs)
        return self._series_ids[series]


class Head:
    """One service's sealed segments and growing tails. Only one thread at a time may change it.

    Days are kept apart from the start, so that late data never makes a block straddle them.
    """

    def __init__(self, tail_bytes: int) -> None:
        self._tail_bytes = tail_bytes
        self._tails: dict[tuple[type, int], Any] = {}  # by the type of its entries, and its day
        self._views: dict[tuple[type, int], AnySegment] = {}  # of the tails
        self._sealed: list[AnySegment] = []
        self.retry_keys: dict[bytes, int] = {}  # with when each was received
        self.since = time.monotonic()

    def segments(self) -> tuple[AnySegment, ...]:
        return (*self._sealed, *self._views.values())

    @property
    def nbytes(self) -> int:
        """A tail counts double, for its room to grow or the frozen copy that a query leaves."""
        return sum(segment.nbytes for segment in (*self.segments(), *self._views.values()))

    def add(self, sequence: int, received: int, entry: Entry | ExportPart) -> None:
        day = entry.time // DAY if isinstance(entry, Entry) else entry.day
        if (place := (type(entry), day)) not in self._tails:
            self._tails[place] = (
                _Tail(day, sequence, self._tail_bytes // 3)
                if isinstance(entry, Entry)
                else TraceTail(day, sequence)
            )
        tail = self._tails[place]
        tail.add(sequence, entry)
        self._views[place] = tail.segment()
        if entry.retry_key is not None:
            self.retry_keys[entry.retry_key] = received
        if self._views[place].nbytes >= self._tail_bytes:
            del self._tails[place]
            self._sealed.append(self._views.pop(place))

    def seal(self) -> list[AnySegment]:
        """End every tail. Returns all segments, for a flush."""
        self._sealed += self._views.values()
        self._tails.clear()
        self._views.clear()
        return list(self._sealed)

    def drop(self, segments: int, retry_keys: Sequence[bytes]) -> None:
        """Forget what `seal` returned, now that it is in blocks."""
        del self._sealed[:segments]
        for key in retry_keys:
            self.retry_keys.pop(key, None)
        self.since = time.monotonic()


def _freeze(draft: Draft, numbers: Numbers, series: list[Series], added: list[_Added]) -> MemoryRun:
    table, stack = draft.freeze([one.keys for one in added])
    unordered = np.concatenate([one.profiles.view(np.uint8) for one in added]).view(PROFILE)
    series, profiles, origins = in_order(series, unordered)
    new_rows = np.empty_like(origins)
    new_rows[origins] = np.arange(len(origins))
    key = new_rows.take(np.concatenate([one.row for one in added])) << 32 | stack
    order = np.argsort(key)
    key = key.take(order)
    extras = {
        name: column.take(order, axis=0)
        for name in ("span_id", "trace_id", "number_set")
        if (column := _joined(added, name)) is not None
    }

    # Neighbours that differ in nothing but their value become one sample.
    is_new = np.ones(len(key), np.bool_)
    is_new[1:] = key[1:] != key[:-1]
    for column in extras.values():
        differs = column[1:] != column[:-1]
        is_new[1:] |= differs if differs.ndim == 1 else differs.any(1)
    value = np.concatenate([one.value for one in added]).take(order)
    if not is_new.all():
        firsts = np.flatnonzero(is_new)
        key, value = key.take(firsts), np.add.reduceat(value, firsts)
        extras = {name: column.take(firsts, axis=0) for name, column in extras.items()}

    profiles["samples"] = np.bincount(key >> 32, minlength=len(profiles))
    profiles["start"] = offsets_of(profiles["samples"])[:-1]
    samples = Samples(key.astype(np.int32), value, **extras)
    return MemoryRun(Index(series, profiles), table, numbers, [samples])


def _joined(added: list[_Added], name: str) -> NDArray[Any] | None:
    """A column that only some profiles have."""
    parts = [getattr(one, name) for one in added]
    model = next((part for part in parts if part is not None), None)
    if model is None:
        return None
    return np.concatenate(
        [
            np.zeros((len(one.value), *model.shape[1:]), model.dtype) if part is None else part
            for one, part in zip(added, parts, strict=True)
        ]
    )
