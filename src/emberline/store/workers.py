"""Other processes that take heavy work. A task is a function that can be pickled."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from emberline.model.cancel import Cancel
from emberline.model.errors import UnavailableError

_Result = TypeVar("_Result")


class NoWorkersError(UnavailableError):
    """None can be reached now, so the caller does the work itself."""


class Workers(Protocol):
    wide_bytes: int  # a query that reads less stays where it is
    tasks: int  # done so far
    bytes_moved: int  # of those tasks and their results

    def count(self) -> int:
        """How many answer now."""

    def place(self, key: str) -> str:
        """The worker for a key. It stays the same, so the key's data is in its cache."""

    def run(
        self, tasks: Sequence[tuple[str, Callable[[], _Result]]], cancel: Cancel
    ) -> list[_Result]:
        """Each task on its key's worker, all at once. A task may be run more than once."""


def run_anywhere(
    workers: Workers | None, key: str, task: Callable[[], _Result], cancel: Cancel
) -> _Result:
    """On a worker if there is one, and else here."""
    if workers is not None:
        try:
            return workers.run([(key, task)], cancel)[0]
        except NoWorkersError:
            pass
    return task()
