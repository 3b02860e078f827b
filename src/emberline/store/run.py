"""A run: immutable profiles of one service, with their stacks. A block, or a frozen tail."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from emberline.model.columns import Bools, Int32s, Int64s, Records, Strings, UInt64s
from emberline.model.interner import Interner
from emberline.model.labels import Series
from emberline.model.profile import NUMBER, NumberSets
from emberline.model.selector import Selector
from emberline.tree.frozen import FrozenTree
from emberline.tree.stack_table import Detail, StackTable

# Where a row's samples are: `samples` of them, from `start` in that chunk.
_PLACE = [("chunk", np.int32), ("start", np.int32), ("samples", np.int32)]

# One pushed profile's part in one series.
PROFILE = np.dtype(
    [
        ("time", np.int64),
        ("duration", np.int64),
        ("period", np.int64),
        ("total", np.int64),
        ("id_high", np.uint64),  # the profile's UUID; its rows all have the same
        ("id_low", np.uint64),
        ("series", np.int32),
        *_PLACE,
        # The rollups that include this row, or -1.
        ("block_rollup", np.int32),
        ("series_rollup", np.int32),
        ("hour_rollup", np.int32),
    ],
    align=True,
)
ROLLUP_LEVELS = ("block_rollup", "series_rollup", "hour_rollup")

# The sum, stack by stack, of the `profiles` rows that name it.
ROLLUP = np.dtype([("total", np.int64), ("profiles", np.int32), *_PLACE])


@dataclass(frozen=True, eq=False)
class Index:
    """All that label, series and timeline queries need."""

    series: Sequence[Series]  # sorted
    profiles: Records  # of PROFILE; by type, then time
    rollups: Records = field(default_factory=lambda: np.empty(0, ROLLUP))

    @cached_property
    def nbytes(self) -> int:
        texts = sum(len(name) + len(value) + 200 for s in self.series for name, value in s.tags)
        senders = {series.labels for series in self.series}
        texts += sum(len(name) + len(value) + 200 for labels in senders for name, value in labels)
        return self.profiles.nbytes + self.rollups.nbytes + 250 * len(self.series) + texts

    def matching(self, wanted_type: object, selector: Selector) -> Bools:
        """Marks the series of a type (or of any, for None) that the selector matches."""
        marks = (
            (wanted_type is None or series.type == wanted_type)
            and (not selector.matchers or selector.matches(series.all_labels()))
            for series in self.series
        )
        return np.fromiter(marks, np.bool_, len(self.series))


@dataclass(frozen=True, eq=False)
class Samples:
    """Columns of samples. Within a row they are in the tree's order. None is 0 throughout."""

    stack: Int32s
    value: Int64s
    span_id: UInt64s | None = None
    trace_id: UInt64s | None = None  # (high, low)
    number_set: Int32s | None = None

    def __len__(self) -> int:
        return len(self.stack)

    def columns(self) -> dict[str, NDArray[Any]]:
        named = ((column.name, getattr(self, column.name)) for column in fields(self))
        return {name: column for name, column in named if column is not None}

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns().values())

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        return type(self)(**{name: column[which] for name, column in self.columns().items()})


@dataclass(frozen=True, eq=False)
class Numbers:
    """The samples' sets of numeric labels, with the keys and units that they name."""

    texts: Strings
    sets: NumberSets

    @property
    def nbytes(self) -> int:
        return self.texts.nbytes + self.sets.numbers.nbytes + self.sets.offsets.nbytes


class NumbersBuilder:
    """Gathers distinct sets of numeric labels."""

    def __init__(self) -> None:
        self._texts, self._sets = Interner(), Interner()
        self._sets.intern(b"")

    @property
    def nbytes(self) -> int:
        return self._texts.nbytes + self._sets.nbytes

    def add(self, numbers: Numbers, used: Int32s) -> Int32s:
        """The new id of each of the `used` sets."""
        own = numbers.sets.numbers.copy()
        own["key"] = self._texts.intern_all(numbers.texts, own["key"])
        own["unit"] = self._texts.intern_all(numbers.texts, own["unit"])
        return self._sets.intern_all(Strings.of_records(own, numbers.sets.offsets), used)

    def numbers(self) -> Numbers:
        sets = self._sets.strings()
        offsets = sets.offsets // NUMBER.itemsize
        return Numbers(self._texts.strings(), NumberSets(sets.data.view(NUMBER), offsets))


@dataclass(frozen=True)
class Shape:
    """A run's sizes, known without reading it: what work on it will need in memory."""

    nodes: int
    stacks: int
    samples: int
    tree_bytes: int
    detail_bytes: int
    sample_bytes: int  # without rollups
    index_bytes: int

    @property
    def query_bytes(self) -> int:
        """The tree, and a sum for each stack."""
        return self.tree_bytes + 8 * self.stacks

    @property
    def merge_bytes(self) -> int:
        """Its share in a merge if it has nothing in common with the others: in, out and maps."""
        tables = 2 * self.tree_bytes + 8 * self.nodes + 4 * self.detail_bytes + 28 * self.stacks
        merging = tables + 3 * self.sample_bytes // 2 + 4 * self.index_bytes
        # Any block that is made must also fit a query that holds it four times over.
        return max(merging, 4 * self.query_bytes)


class Run(Protocol):
    """Each method may read from disk."""

    @property
    def shape(self) -> Shape: ...
    def index(self) -> Index: ...
    def tree(self) -> FrozenTree: ...
    def detail(self) -> Detail: ...
    def numbers(self) -> Numbers: ...
    def samples(self, chunk: int) -> Samples: ...


class MemoryRun:
    def __init__(
        self, index: Index, table: StackTable, numbers: Numbers, chunks: Sequence[Samples]
    ) -> None:
        self._index, self._table, self._numbers, self.chunks = index, table, numbers, chunks
        own_chunks = chunks[: int(index.profiles["chunk"].max(initial=0)) + 1]
        self.shape = Shape(
            nodes=len(table.tree),
            stacks=table.tree.stack_count,
            samples=sum(map(len, own_chunks)),
            tree_bytes=table.tree.nbytes,
            detail_bytes=table.detail.nbytes + numbers.nbytes,
            sample_bytes=sum(chunk.nbytes for chunk in own_chunks),
            index_bytes=index.nbytes,
        )

    def index(self) -> Index:
        return self._index

    def tree(self) -> FrozenTree:
        return self._table.tree

    def detail(self) -> Detail:
        return self._table.detail

    def numbers(self) -> Numbers:
        return self._numbers

    def samples(self, chunk: int) -> Samples:
        return self.chunks[chunk]


def in_order(series: Sequence[Series], profiles: Records) -> tuple[list[Series], Records, Int64s]:
    """Series and rows as an Index has them, and where each row came from.

    Series may repeat or be unused in what is given.
    """
    used = np.flatnonzero(np.bincount(profiles["series"])).tolist()
    ordered = sorted({series[number] for number in used})
    places = {one: place for place, one in enumerate(ordered)}
    new_series = np.array([places.get(one, -1) for one in series], np.int32)[profiles["series"]]
    order = np.lexsort((new_series, profiles["time"], type_numbers(ordered)[new_series]))
    rows = profiles.take(order)
    rows["series"] = new_series[order]
    for level in ROLLUP_LEVELS:
        rows[level] = -1
    return ordered, rows, order


def type_numbers(series: Sequence[Series]) -> Int32s:
    """For each series, a number that stands for its type."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(one.type, len(numbers)) for one in series], np.int32)
