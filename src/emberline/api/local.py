"""The profiles of a store that this process has open."""

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from emberline.api.history import History
from emberline.api.samples import Samples
from emberline.model.errors import InputError
from emberline.model.labels import ProfileType
from emberline.model.profile import Profile
from emberline.model.query import Query
from emberline.query.export import export
from emberline.query.selection import Selection
from emberline.query.stored import select
from emberline.query.table import function_table
from emberline.query.tally import Top
from emberline.query.timeline import find_series
from emberline.store.options import StoreOptions
from emberline.store.store import Store


class Local(History):
    def __init__(self, path: str | PathLike[str]) -> None:
        self._store = Store.open(Path(path), StoreOptions(background=False), create=False)
        self._is_open = True

    @property
    def store(self) -> Store:
        if not self._is_open:
            raise InputError("the store is closed")
        return self._store

    def close(self) -> None:
        self._is_open = False
        self._store.close(flush=False)

    def series(self, query: Query) -> list[dict[str, str]]:
        return [series.all_labels() for series in find_series(self.store, query)]

    def types(self, query: Query) -> list[ProfileType]:
        return sorted({series.type for series in find_series(self.store, query)})

    def samples(self, query: Query) -> Samples:
        return _StoredSamples(self, query)


class _StoredSamples(Samples):
    def __init__(self, local: Local, query: Query) -> None:
        self._local, self._query = local, query

    def select(self) -> AbstractContextManager[Selection]:
        return select(self._local.store, self._query)

    def profiles(self) -> list[Profile]:
        with self.select() as selection:
            return [export(selection)]

    def top(self, limit: int | None = None) -> Top:
        with self.select() as selection:
            return Top(selection.type, selection.total, function_table(selection, limit))
