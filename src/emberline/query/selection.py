"""The samples that a question is about, from files or from a store, ready to be weighed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from emberline.model.cancel import Cancel
from emberline.model.profile import SampleType
from emberline.store.budget import Sized
from emberline.store.workers import Workers
from emberline.tree.frozen import WeightedTree
from emberline.tree.stack_table import Detail

_Value = TypeVar("_Value", bound=Sized)


class Part(Protocol):
    """The selected samples of one tree."""

    @property
    def nbytes(self) -> int:
        """What `weigh` will hold in memory."""

    @property
    def detail_bytes(self) -> int: ...

    @property
    def work_bytes(self) -> int:
        """What `weigh` goes through."""

    @property
    def block(self) -> str:
        """Its block's id; empty if only this process has its samples."""

    def weigh(self) -> WeightedTree: ...
    def detail(self) -> Detail: ...


class Room(Protocol):
    """Where the memory for a question comes from."""

    @property
    def most(self) -> int:
        """The most that a question should hold at once."""

    def hold(self, size: int) -> AbstractContextManager[object]:
        """Wait until so many bytes are free, and keep them for the length of the block."""

    def kept(self, key: str, load: Callable[[], _Value], *, is_last: bool) -> _Value:
        """A value that is remembered, as far as there is room, until it is last asked for."""


class _Unbounded:
    most = 1 << 62

    def hold(self, size: int) -> AbstractContextManager[object]:
        return nullcontext()

    def kept(self, key: str, load: Callable[[], _Value], *, is_last: bool) -> _Value:
        return load()


@dataclass(frozen=True, kw_only=True)
class Selection:
    type: SampleType
    parts: Sequence[Part]
    total: int
    # The parts' sums are this many times too large: that is how averages stay whole numbers.
    divisor: int = 1
    period: int = 0
    period_type: SampleType = field(default=SampleType("", ""))
    time: int = 0
    duration: int = 0
    room: Room = field(default_factory=_Unbounded)
    cancel: Cancel = field(default_factory=Cancel)
    workers: Workers | None = None

    def weigh_each(self) -> Iterator[WeightedTree]:
        """One tree after another, holding memory for the largest."""
        with self.room.hold(max((part.nbytes for part in self.parts), default=0)):
            for part in self.parts:
                self.cancel.check()
                yield part.weigh()
