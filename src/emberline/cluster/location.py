"""Where a store is, as the flags give it. This module needs none of the cluster's packages."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from os import close
from pathlib import Path
from typing import TYPE_CHECKING

from emberline.model.errors import InputError
from emberline.model.limits import MIB

if TYPE_CHECKING:  # `emberline --help` should not wait for NumPy
    from emberline.store.database import Database
    from emberline.store.options import StoreOptions
    from emberline.store.store import Store

DEFAULT_CATALOG = "emberline-catalog"
DEFAULT_WIDE_BYTES = 256 * MIB
_PACKAGES = ("obstore", "psycopg", "distributed")


@dataclass(frozen=True)
class Location:
    data: str  # a folder, or s3://BUCKET/PREFIX
    catalog: str | None = None  # of a bucket: postgresql://…, or a folder for SQLite
    dask: str | None = None  # a scheduler's address
    wide_bytes: int = DEFAULT_WIDE_BYTES

    def __post_init__(self) -> None:
        if "://" in self.data and not self.is_bucket:
            raise InputError(f"--data {self.data}: expected a folder or s3://BUCKET/PREFIX")
        if not self.is_bucket and (self.catalog or self.dask):
            raise InputError("--catalog and --dask need --data s3://BUCKET/PREFIX")
        if "://" in (self.catalog or "") and not self.is_shared:
            raise InputError("--catalog: expected a folder or postgresql://USER@HOST/DATABASE")

    @property
    def is_bucket(self) -> bool:
        return self.data.startswith("s3://")

    @property
    def is_shared(self) -> bool:
        return (self.catalog or "").startswith(("postgresql://", "postgres://"))

    @property
    def folder(self) -> Path:
        """Of the SQLite files, unless the catalog is shared."""
        return Path((self.catalog or DEFAULT_CATALOG) if self.is_bucket else self.data)

    def access(self) -> "Path | Database":
        """Where the tokens and settings are."""
        return self._postgres() if self.is_shared else self.folder

    def open(self, options: "StoreOptions", *, create: bool = True) -> "Store":
        if not self.is_bucket:
            from emberline.store.store import Store

            return Store.open(self.data, options, create=create)
        with ExitStack() as opened, needing_extra():
            from emberline.cluster.bucket import Bucket
            from emberline.cluster.store import BucketStore
            from emberline.store.catalog import Catalog

            catalog, workers = Catalog(opened.enter_context(self.database())), None
            if self.dask:
                from emberline.cluster.dask_workers import DaskWorkers

                workers = opened.enter_context(closing(DaskWorkers(self.dask, self.wide_bytes)))
            return BucketStore(Bucket(self.data), catalog, workers, options, opened, create=create)

    @contextmanager
    def database(self, *, afresh: bool = False) -> "Iterator[Database]":
        """A bucket's catalog. With `afresh`, SQLite starts empty, and is kept if all goes well."""
        from emberline.store.database import Sqlite
        from emberline.store.folder import REBUILD_ADVICE, lock_folder, replacing_catalog

        with ExitStack() as opened:
            if self.is_shared:
                yield opened.enter_context(closing(self._postgres()))
                return
            opened.callback(close, lock_folder(self.folder))
            path = self.folder / "bucket.db"
            yield opened.enter_context(
                replacing_catalog(path) if afresh else closing(Sqlite(path, REBUILD_ADVICE))
            )

    def _postgres(self) -> "Database":
        with needing_extra():
            from emberline.cluster.postgres import Postgres

        return Postgres(self.catalog or "")


@contextmanager
def needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        raise InputError(f"this needs {error.name}: pip install 'emberline[cluster]'") from None
