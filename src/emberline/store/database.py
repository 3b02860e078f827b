"""SQL transactions, on SQLite or on a server. Statements are written to run on both."""

import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from emberline.model.errors import DamagedError, InputError

_WAL_BYTES = 256 << 10


class InDoubtError(OSError):
    """The connection was lost during a commit, which may or may not have happened."""


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Sql(Protocol):
    """Parameters are `?`. `now_ns()` is the database's clock."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Rows: ...
    def executemany(self, statement: str, parameters: Iterable[Sequence[Any]], /) -> Rows: ...


class Database(ABC):
    """Safe in any thread. Whatever a later try may cure is an OSError."""

    name: str  # for messages
    is_shared = False  # by processes on many machines

    @abstractmethod
    def reading(self) -> AbstractContextManager[Sql]:
        """The database as it is at the first statement."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Sql]:
        """One durable transaction."""

    @abstractmethod
    def exclusively(self) -> AbstractContextManager[object]:
        """Keeps out other processes that are setting the database up."""

    @abstractmethod
    def close(self) -> None: ...

    def scrub(self) -> None:  # noqa: B027
        """Leave nothing on disk of the rows that were deleted, if that can be done from here."""

    def problems(self) -> list[str]:
        return []

    def local_bytes(self) -> int:
        """What it takes of this machine's disk."""
        return 0

    def install(self, part: str, version: int, schema: str) -> None:
        """Run the statements of a schema, unless that was done before."""
        with self.exclusively(), self.writing() as sql:
            sql.execute("CREATE TABLE IF NOT EXISTS versions (part TEXT, version BIGINT)")
            found = sql.execute("SELECT version FROM versions WHERE part = ?", (part,)).fetchone()
            if found is None:
                for statement in schema.split(";"):
                    sql.execute(statement)
                sql.execute("INSERT INTO versions VALUES (?, ?)", (part, version))
            elif found[0] > version:
                raise InputError(
                    f"{self.name}: written by a newer Emberline (format {found[0]}); upgrade"
                )


class Sqlite(Database):
    def __init__(self, path: Path, advice: str = "") -> None:
        """`advice` ends the message if the file is damaged."""
        self.path, self.name, self._advice = path, str(path), advice
        self._lock = threading.Lock()
        self._readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        with self._translating_errors():
            self._writer = self._connect()
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                f"PRAGMA secure_delete = ON; PRAGMA journal_size_limit = {_WAL_BYTES};"
                f"PRAGMA wal_autocheckpoint = {_WAL_BYTES // 4096};"
            )

    def close(self) -> None:
        while not self._readers.empty():
            self._readers.get().close()
        self._writer.close()

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        with self._translating_errors():
            try:
                connection = self._readers.get_nowait()
            except Empty:
                connection = self._connect()
        try:
            with self._translating_errors():
                connection.execute("BEGIN")
                yield connection
        finally:
            connection.rollback()
            self._readers.put(connection)

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        with self._lock, self._translating_errors(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        yield  # a writing transaction is exclusive as it is

    def scrub(self) -> None:
        with self._lock, self._translating_errors():
            self._writer.executescript(
                # Commits wait while this waits for readers.
                "PRAGMA busy_timeout = 250; PRAGMA wal_checkpoint(TRUNCATE);"
                "PRAGMA busy_timeout = 5000;"
            )

    def problems(self) -> list[str]:
        with self.reading() as sql:
            return [text for (text,) in sql.execute("PRAGMA integrity_check") if text != "ok"]

    def local_bytes(self) -> int:
        # A long query lets SQLite's own log grow for a while. No block should expire for that.
        return self.path.stat().st_size + _WAL_BYTES + (64 << 10)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA cache_size = -512")
        connection.create_function("now_ns", 0, time.time_ns)
        return connection

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full or failing disk
            raise OSError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise DamagedError(f"{self.path} is damaged ({error}){self._advice}") from error
