"""The catalog: which blocks exist, their series, and how much of the log they cover. SQLite."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
import orjson

from emberline.model.columns import INT64_MAX
from emberline.model.errors import DamagedError
from emberline.model.labels import Series
from emberline.store.block import BlockInfo
from emberline.store.run import Index
from emberline.store.series import SeriesDecoder, encode_labels

_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (commits INTEGER NOT NULL, log_covered INTEGER NOT NULL);
INSERT INTO state SELECT 0, 0 WHERE NOT EXISTS (SELECT 1 FROM state);
CREATE TABLE IF NOT EXISTS blocks (
    id TEXT PRIMARY KEY, tenant TEXT NOT NULL, service TEXT NOT NULL,
    start_time INTEGER NOT NULL, end_time INTEGER NOT NULL, bytes INTEGER NOT NULL,
    info TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS blocks_by_service ON blocks (tenant, service, end_time);
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, service TEXT NOT NULL,
    type TEXT NOT NULL, labels TEXT NOT NULL, tags TEXT NOT NULL,
    UNIQUE (tenant, service, type, labels, tags));
CREATE TABLE IF NOT EXISTS block_series (
    series INTEGER NOT NULL, block TEXT NOT NULL,
    first_time INTEGER NOT NULL, last_time INTEGER NOT NULL,
    PRIMARY KEY (block, series)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS block_series_by_series ON block_series (series);
CREATE TABLE IF NOT EXISTS log_positions (
    tenant TEXT NOT NULL, service TEXT NOT NULL, sequence INTEGER NOT NULL,
    PRIMARY KEY (tenant, service)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS retry_keys (key BLOB PRIMARY KEY, received INTEGER NOT NULL)
    WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS retry_keys_by_age ON retry_keys (received);
"""

Service = tuple[str, str]  # tenant and name


@dataclass(frozen=True)
class SeriesSpan:
    """A series in one block, with the times of its first and last profile there."""

    series: Series
    first: int
    last: int


def series_spans(index: Index) -> list[SeriesSpan]:
    first, last = np.full(len(index.series), INT64_MAX), np.zeros(len(index.series), np.int64)
    np.minimum.at(first, index.profiles["series"], index.profiles["time"])
    np.maximum.at(last, index.profiles["series"], index.profiles["time"])
    return list(map(SeriesSpan, index.series, first.tolist(), last.tolist()))


@dataclass(kw_only=True)
class Change:
    """One flush, compaction or deletion."""

    added: list[tuple[BlockInfo, Sequence[SeriesSpan]]] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # A service's records up to its position are in blocks; everyone's are, up to `log_covered`.
    positions: dict[Service, int] = field(default_factory=dict)
    log_covered: int = 0
    retry_keys: dict[bytes, int] = field(default_factory=dict)


class View:
    """The catalog as it was at one moment."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self.commits, self.log_covered = self._run("SELECT * FROM state").fetchone()

    def positions(self) -> dict[Service, int]:
        rows = self._run("SELECT * FROM log_positions")
        return {(tenant, service): sequence for tenant, service, sequence in rows}

    def position(self, service: Service) -> int:
        query = "SELECT sequence FROM log_positions WHERE tenant = ? AND service = ?"
        return max(self.log_covered, *(self._run(query, service).fetchone() or (0,)))

    def services(self, tenant: str | None = None) -> list[Service]:
        """Those that have blocks."""
        query = "SELECT DISTINCT tenant, service FROM blocks"
        if tenant is None:
            return self._run(query).fetchall()
        return self._run(query + " WHERE tenant = ?", (tenant,)).fetchall()

    def blocks(self, service: Service, start: int = 0, end: int = INT64_MAX) -> list[BlockInfo]:
        rows = self._run(
            "SELECT info FROM blocks WHERE tenant = ? AND service = ?"
            " AND end_time > ? AND start_time < ? ORDER BY start_time, id",
            (*service, start, end),
        )
        return [BlockInfo.from_json(orjson.loads(info)) for (info,) in rows]

    def all_blocks(self) -> Iterator[BlockInfo]:
        for service in self.services():
            yield from self.blocks(service)

    def sizes(self) -> list[tuple[str, int, int]]:
        """Each block's id, end and bytes, oldest first."""
        return self._run("SELECT id, end_time, bytes FROM blocks ORDER BY end_time, id").fetchall()

    def series(self, block: str, decode: SeriesDecoder) -> Iterator[SeriesSpan]:
        rows = self._run(
            "SELECT type, labels, tags, first_time, last_time FROM block_series"
            " JOIN series ON series.id = series WHERE block = ?",
            (block,),
        )
        return (SeriesSpan(decode(*row[:3]), *row[3:]) for row in rows)

    def received(self, retry_key: bytes) -> int | None:
        row = self._run("SELECT received FROM retry_keys WHERE key = ?", (retry_key,)).fetchone()
        return row and row[0]

    def problems(self) -> list[str]:
        return [text for (text,) in self._run("PRAGMA integrity_check") if text != "ok"]


class Catalog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        with self._translating_errors():
            self._writer = self._connect()
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 1048576;"
                "PRAGMA busy_timeout = 250;"  # only a checkpoint ever waits, for readers
                f"BEGIN; {_SCHEMA} COMMIT;"
            )

    def close(self) -> None:
        while not self._readers.empty():
            self._readers.get().close()
        self._writer.close()

    @contextmanager
    def view(self) -> Iterator[View]:
        with self._translating_errors():
            try:
                connection = self._readers.get_nowait()
            except Empty:
                connection = self._connect()
            connection.execute("BEGIN")
            try:
                yield View(connection)
            finally:
                connection.rollback()
                self._readers.put(connection)

    def commit(self, change: Change, forget_retries_before: int = 0, number: int = 0) -> int:
        """Apply a change in one transaction. Returns its number: the next, unless one is given."""
        with self._lock, self._translating_errors(), self._writer as writer:
            writer.execute("BEGIN IMMEDIATE")
            for info, spans in change.added:
                self._add(info, spans)
            for block in change.removed:
                self._remove(block)
            positions = [(*service, sequence) for service, sequence in change.positions.items()]
            writer.executemany("REPLACE INTO log_positions VALUES (?, ?, ?)", positions)
            writer.execute("DELETE FROM log_positions WHERE sequence <= ?", (change.log_covered,))
            writer.execute("DELETE FROM retry_keys WHERE received < ?", (forget_retries_before,))
            writer.executemany("REPLACE INTO retry_keys VALUES (?, ?)", change.retry_keys.items())
            writer.execute(
                "UPDATE state SET commits = max(commits + 1, ?), log_covered = max(log_covered, ?)",
                (number, change.log_covered),
            )
            return writer.execute("SELECT commits FROM state").fetchone()[0]

    def checkpoint(self) -> None:
        """Fold SQLite's own log into the file, so that no deleted label lingers in it."""
        with self._lock, self._translating_errors():
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _add(self, info: BlockInfo, spans: Sequence[SeriesSpan]) -> None:
        service = info.tenant, info.service
        described = orjson.dumps(info.to_json()).decode()
        self._writer.execute(
            "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)",
            (info.id, *service, info.start, info.end, info.nbytes, described),
        )
        keys = [
            (*service, str(series.type), encode_labels(series.labels), encode_labels(series.tags))
            for series in (span.series for span in spans)
        ]
        self._writer.executemany("INSERT OR IGNORE INTO series VALUES (NULL, ?, ?, ?, ?, ?)", keys)
        self._writer.executemany(
            "INSERT INTO block_series SELECT id, ?, ?, ? FROM series"
            " WHERE (tenant, service, type, labels, tags) = (?, ?, ?, ?, ?)",
            ((info.id, span.first, span.last, *key) for span, key in zip(spans, keys, strict=True)),
        )

    def _remove(self, block: str) -> None:
        if self._writer.execute("DELETE FROM blocks WHERE id = ?", (block,)).rowcount != 1:
            raise DamagedError(f"block {block} was to be replaced, but the catalog has lost it")
        self._writer.execute(
            "DELETE FROM series WHERE id IN (SELECT series FROM block_series WHERE block = :block)"
            " AND NOT EXISTS"
            " (SELECT 1 FROM block_series WHERE series = series.id AND block != :block)",
            {"block": block},
        )
        self._writer.execute("DELETE FROM block_series WHERE block = ?", (block,))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA cache_size = -512")
        return connection

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full or failing disk
            raise OSError(f"{self._path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise DamagedError(
                f"{self._path} is damaged ({error}); run `emberline check --rebuild-catalog`"
            ) from error
