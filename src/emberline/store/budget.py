"""One pool of memory for work in flight; what work leaves free holds decoded columns."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache
from itertools import count
from types import TracebackType
from typing import Protocol, Self, TypeVar, cast

from emberline.model.cancel import Cancel
from emberline.model.errors import LimitError, UnavailableError
from emberline.model.limits import MIB


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


_Value = TypeVar("_Value", bound=Sized)


class Reservation:
    """Memory set aside until `release`, or the end of a `with` block."""

    def __init__(self, give_back: Callable[[], None]) -> None:
        self._give_back = [give_back]

    def release(self) -> None:
        if self._give_back:
            self._give_back.pop()()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.release()


class Budget:
    """Work reserves what it expects to use, and waits if that is not free. The cache gives way."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.reserved = 0
        self.cached = 0
        self._tickets = count()
        self._running: dict[int, int] = {}  # the sizes of tasks, by when they asked
        self._waiting: dict[int, int] = {}
        self._cache: OrderedDict[Hashable, tuple[Sized, int]] = OrderedDict()
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[object, tuple[int]]:
        """Sent to another process, it stands for that process's own."""
        return _of_this_process, (self.capacity,)

    def reserve(self, size: int, timeout: float = 5.0) -> Reservation:
        """For a request in flight. Raises UnavailableError if there is no room in time."""
        deadline = time.monotonic() + timeout

        def give_up() -> None:
            if time.monotonic() >= deadline:
                raise UnavailableError("the server is busy: its memory (--memory) is all in use")

        return self._reserve(size, 0, give_up)

    def reserve_task(self, size: int, cancel: Cancel) -> Reservation:
        """For a query or a compaction. Together they leave a sixth of the pool for writes."""
        return self._reserve(size, size, cancel.check)

    def _reserve(self, size: int, by_task: int, give_up: Callable[[], None]) -> Reservation:
        for_tasks = self.capacity * 5 // 6
        if size > self.capacity or by_task > for_tasks:
            raise LimitError(
                f"this needs about {size // MIB:,} MiB at once, more than --memory leaves for it"
            )
        with self._changed:
            ticket = next(self._tickets)
            self._waiting[ticket] = by_task
            try:
                while self.reserved + size > self.capacity or (
                    by_task and not self._is_turn_of(ticket, by_task, for_tasks)
                ):
                    give_up()
                    self._changed.wait(0.05)
            finally:
                del self._waiting[ticket]
            self.reserved += size
            self._running[ticket] = by_task
            self._evict()

        def give_back() -> None:
            with self._changed:
                self.reserved -= size
                del self._running[ticket]
                self._changed.notify_all()

        return Reservation(give_back)

    def _is_turn_of(self, ticket: int, size: int, for_tasks: int) -> bool:
        """A task may pass a waiting one only if that will still fit once the earlier ones end."""
        for other, needed in self._waiting.items():
            if other < ticket:
                passing = sum(held for one, held in self._running.items() if one > other)
                if needed + passing + size > for_tasks:
                    return False
        return sum(self._running.values()) + size <= for_tasks

    def cached_value(self, key: Hashable, load: Callable[[], _Value], keep: bool = True) -> _Value:
        """The value from the cache, or else loaded and, if `keep`, cached."""
        with self._changed:
            if key in self._cache:
                self._cache.move_to_end(key)
                return cast(_Value, self._cache[key][0])
        value = load()
        if keep:
            size = value.nbytes
            with self._changed:
                if key not in self._cache:
                    self._cache[key] = value, size
                    self.cached += size
                    self._evict()
        return value

    def forget(self, is_stale: Callable[[Hashable], bool] = lambda _: True) -> None:
        """Drop cached values."""
        with self._changed:
            for key in [key for key in self._cache if is_stale(key)]:
                self.cached -= self._cache.pop(key)[1]

    def _evict(self) -> None:
        while self._cache and self.reserved + self.cached > self.capacity:
            self.cached -= self._cache.popitem(last=False)[1][1]


@cache
def _of_this_process(capacity: int) -> Budget:
    return Budget(capacity)
