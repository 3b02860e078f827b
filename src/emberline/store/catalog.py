"""The catalog: which blocks exist, their series, and how much of each log they cover."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import orjson

from emberline.model.columns import INT64_MAX
from emberline.model.errors import UnavailableError
from emberline.model.labels import Series
from emberline.store.block import BlockInfo
from emberline.store.database import Database, Sql
from emberline.store.options import FORMAT_VERSION
from emberline.store.run import Index
from emberline.store.series import SeriesDecoder, encode_labels

# Names and labels have any length, and PostgreSQL's indexes do not: so keys are digests.
_SCHEMA = """
CREATE TABLE state (
    commits BIGINT NOT NULL, forgotten BIGINT NOT NULL, swept_before BIGINT NOT NULL);
INSERT INTO state VALUES (0, 0, 0);
CREATE TABLE blocks (
    id TEXT PRIMARY KEY, service_key BYTEA NOT NULL, tenant TEXT NOT NULL, service TEXT NOT NULL,
    start_time BIGINT NOT NULL, end_time BIGINT NOT NULL, bytes BIGINT NOT NULL,
    added_in BIGINT NOT NULL, info TEXT NOT NULL);
CREATE INDEX blocks_by_service ON blocks (service_key, end_time);
CREATE INDEX blocks_by_commit ON blocks (added_in);
CREATE TABLE garbage (block TEXT PRIMARY KEY, removed_in BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE series (
    id BYTEA PRIMARY KEY, type TEXT NOT NULL, labels TEXT NOT NULL, tags TEXT NOT NULL);
CREATE TABLE block_series (
    series BYTEA NOT NULL, block TEXT NOT NULL,
    first_time BIGINT NOT NULL, last_time BIGINT NOT NULL,
    PRIMARY KEY (block, series)) WITHOUT ROWID;
CREATE INDEX block_series_by_series ON block_series (series);
CREATE TABLE logs (name TEXT PRIMARY KEY, owner TEXT NOT NULL, covered BIGINT NOT NULL)
    WITHOUT ROWID;
INSERT INTO logs VALUES ('', '', 0);
CREATE TABLE log_positions (
    service_key BYTEA PRIMARY KEY, tenant TEXT NOT NULL, service TEXT NOT NULL,
    sequence BIGINT NOT NULL);
CREATE TABLE retry_keys (key BYTEA PRIMARY KEY, received BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX retry_keys_by_age ON retry_keys (received)
"""
_KEYS_AT_ONCE = 256
SET_ASIDE = INT64_MAX  # garbage that was removed in this commit is never collected

Service = tuple[str, str]  # tenant and name


class ConflictError(UnavailableError):
    """Other work committed first. Nothing was changed."""


class Lease(NamedTuple):
    """A log, and who may write to it. A folder has one log, and both names are empty."""

    log: str = ""
    owner: str = ""


FOLDER_LEASE = Lease()


class LostLeaseError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("this server was silent for too long, and another has taken its log")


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


class NewBlock(NamedTuple):
    info: BlockInfo
    spans: Sequence[SeriesSpan]


@dataclass(kw_only=True)
class Change:
    """One flush, compaction or deletion."""

    added: list[NewBlock] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # Files to remove unless the catalog has them. No block made before `swept_before` can be added
    # from then on, so that none is taken for an orphan and then committed after all.
    orphans: list[str] = field(default_factory=list)
    swept_before: int | None = None
    # Of a flush. The log's records are in blocks up to `log_covered`, and those of a service up to
    # its position. Only a folder's log has positions: the others are flushed whole.
    lease: Lease | None = None
    log_covered: int = 0
    positions: dict[Service, int] = field(default_factory=dict)
    retry_keys: dict[bytes, int] = field(default_factory=dict)


class View:
    """The catalog as it was at one moment."""

    def __init__(self, sql: Sql) -> None:
        self.sql, self._run = sql, sql.execute
        state: tuple[int, int] = self._run("SELECT commits, forgotten FROM state").fetchone()
        # What the commits up to `forgotten` removed may no longer be listed as garbage.
        self.commits, self.forgotten = state

    def logs(self) -> dict[str, int]:
        """How far each is covered."""
        return dict(self._run("SELECT name, covered FROM logs").fetchall())

    def positions(self) -> dict[Service, int]:
        rows = self._run("SELECT tenant, service, sequence FROM log_positions")
        return {(tenant, service): sequence for tenant, service, sequence in rows}

    def position(self, log: str, service: Service) -> int:
        rows = self._run(
            "SELECT covered FROM logs WHERE name = ?"
            " UNION ALL SELECT sequence FROM log_positions WHERE service_key = ?",
            (log, _key(*service)),
        )
        return max(sequence for (sequence,) in rows)

    def services(self, tenant: str | None = None, since: int = -1) -> list[Service]:
        """Those that have blocks; with `since`, blocks that a later commit added."""
        query = "SELECT DISTINCT tenant, service FROM blocks WHERE added_in > ?"
        if tenant is None:
            return self._run(query, (since,)).fetchall()
        return self._run(query + " AND tenant = ?", (since, tenant)).fetchall()

    def blocks(self, service: Service, start: int = 0, end: int = INT64_MAX) -> list[BlockInfo]:
        where = "service_key = ? AND end_time > ? AND start_time < ? ORDER BY start_time, id"
        return self._blocks(where, _key(*service), start, end)

    def all_blocks(self) -> Iterator[BlockInfo]:
        for service in self.services():
            yield from self.blocks(service)

    def added_since(self, commit: int) -> list[BlockInfo]:
        return self._blocks("added_in > ?", commit)

    def garbage(self, since: int = -1, through: int = INT64_MAX) -> list[str]:
        """The blocks that those commits removed, and whose files may still be there."""
        query = "SELECT block FROM garbage WHERE removed_in > ? AND removed_in <= ?"
        return [block for (block,) in self._run(query, (since, through))]

    def sizes(self) -> list[tuple[str, int, int]]:
        """Each block's id, end and bytes, oldest first."""
        return self._run("SELECT id, end_time, bytes FROM blocks ORDER BY end_time, id").fetchall()

    def series(self, block: str, decode: SeriesDecoder) -> list[SeriesSpan]:
        rows = self._run(
            "SELECT type, labels, tags, first_time, last_time FROM block_series"
            " JOIN series ON series.id = block_series.series WHERE block = ?",
            (block,),
        )
        return [SeriesSpan(decode(*row[:3]), *row[3:]) for row in rows]

    def received(self, retry_keys: Sequence[bytes]) -> dict[bytes, int]:
        """When each of the keys that are known was received."""
        found: dict[bytes, int] = {}
        for start in range(0, len(retry_keys), _KEYS_AT_ONCE):
            some = retry_keys[start : start + _KEYS_AT_ONCE]
            marks = ", ".join("?" * len(some))
            found.update(self._run(f"SELECT * FROM retry_keys WHERE key IN ({marks})", some))
        return found

    def retry_keys(self) -> Iterator[dict[bytes, int]]:
        """All of them, some at a time."""
        query, last = "SELECT * FROM retry_keys WHERE key > ? ORDER BY key LIMIT 10000", b""
        while page := self._run(query, (last,)).fetchall():
            last = page[-1][0]
            yield dict(page)

    def _blocks(self, where: str, *parameters: object) -> list[BlockInfo]:
        rows = self._run(f"SELECT info FROM blocks WHERE {where}", parameters)
        return [BlockInfo.from_json(orjson.loads(info)) for (info,) in rows]


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database
        database.install("catalog", FORMAT_VERSION, _SCHEMA)

    @contextmanager
    def view(self) -> Iterator[View]:
        with self.database.reading() as sql:
            yield View(sql)

    def commit(self, change: Change, forget_retries_before: int = 0) -> int:
        with self.database.writing() as sql:
            return apply_change(sql, change, forget_retries_before)

    def forget(self, through: int) -> None:
        """The files of all that was removed up to that commit are gone."""
        with self.database.writing() as sql:
            sql.execute("UPDATE state SET forgotten = ? WHERE forgotten < ?", (through, through))
            sql.execute("DELETE FROM garbage WHERE removed_in <= ?", (through,))


def apply_change(sql: Sql, change: Change, forget_retries_before: int = 0) -> int:
    """Returns the commit's number."""
    # Every commit locks this row first, so they happen one after another, in their numbers' order.
    sql.execute("UPDATE state SET commits = commits + 1")
    number, swept_before = sql.execute("SELECT commits, swept_before FROM state").fetchone()
    for info, spans in change.added:
        if info.created < swept_before:
            raise ConflictError(f"block {info.id} was written too long ago to be committed now")
        _add(sql, number, info, spans)
    for block in change.removed:
        _remove(sql, block)
    sql.executemany(
        "INSERT INTO garbage SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM blocks WHERE id = ?)"
        " ON CONFLICT (block) DO UPDATE SET removed_in = excluded.removed_in",
        [(block, number, block) for block in change.removed + change.orphans],
    )
    if change.swept_before is not None:
        sql.execute("UPDATE state SET swept_before = ?", (change.swept_before,))
    if change.lease is not None:
        _cover(sql, change.lease, change.log_covered, change.positions)
        sql.execute("DELETE FROM retry_keys WHERE received < ?", (forget_retries_before,))
    sql.executemany(
        "INSERT INTO retry_keys VALUES (?, ?) ON CONFLICT DO NOTHING", change.retry_keys.items()
    )
    return number


def _add(sql: Sql, number: int, info: BlockInfo, spans: Collection[SeriesSpan]) -> None:
    service = info.tenant, info.service
    described = orjson.dumps(info.to_json()).decode()
    sql.execute(
        "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (info.id, _key(*service), *service, info.start, info.end, info.nbytes, number, described),
    )
    texts = [
        (str(series.type), encode_labels(series.labels), encode_labels(series.tags))
        for series in (span.series for span in spans)
    ]
    keys = [_key(*service, *text) for text in texts]
    sql.executemany(
        "INSERT INTO series VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [(key, *text) for key, text in zip(keys, texts, strict=True)],
    )
    sql.executemany(
        "INSERT INTO block_series VALUES (?, ?, ?, ?)",
        [(key, info.id, span.first, span.last) for key, span in zip(keys, spans, strict=True)],
    )


def _remove(sql: Sql, block: str) -> None:
    if sql.execute("DELETE FROM blocks WHERE id = ?", (block,)).rowcount != 1:
        raise ConflictError(f"block {block} was replaced by other work; try again")
    sql.execute(
        "DELETE FROM series WHERE id IN (SELECT series FROM block_series WHERE block = ?)"
        " AND NOT EXISTS (SELECT 1 FROM block_series AS other"
        " WHERE other.series = series.id AND other.block != ?)",
        (block, block),
    )
    sql.execute("DELETE FROM block_series WHERE block = ?", (block,))


def _cover(sql: Sql, lease: Lease, covered: int, positions: dict[Service, int]) -> None:
    statement = "UPDATE logs SET covered = ? WHERE name = ? AND owner = ?"
    if sql.execute(statement, (covered, *lease)).rowcount != 1:
        raise LostLeaseError
    sql.execute("DELETE FROM log_positions WHERE sequence <= ?", (covered,))
    sql.executemany(
        "INSERT INTO log_positions VALUES (?, ?, ?, ?)"
        " ON CONFLICT (service_key) DO UPDATE SET sequence = excluded.sequence",
        [(_key(*service), *service, at) for service, at in positions.items() if at > covered],
    )


def _key(*texts: str) -> bytes:
    return hashlib.blake2b(orjson.dumps(texts), digest_size=16).digest()
