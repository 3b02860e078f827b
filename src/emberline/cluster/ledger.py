"""What servers tell each other through the catalog: who is there, and what their logs hold."""

import secrets
from collections.abc import Mapping
from typing import NamedTuple

from emberline.model.times import SECOND
from emberline.store.archive import RETRY_WINDOW
from emberline.store.catalog import ConflictError, Lease, LostLeaseError
from emberline.store.database import Database, Sql
from emberline.store.options import FORMAT_VERSION

_SCHEMA = """
CREATE TABLE bucket (salt TEXT NOT NULL, epoch BIGINT NOT NULL);
CREATE TABLE servers (
    id TEXT PRIMARY KEY, seen BIGINT NOT NULL, pinned BIGINT NOT NULL, takes_work BIGINT NOT NULL);
CREATE TABLE log_segments (
    log TEXT NOT NULL, first BIGINT NOT NULL, last BIGINT NOT NULL, attempt BIGINT NOT NULL,
    bytes BIGINT NOT NULL, received BIGINT NOT NULL, PRIMARY KEY (log, first));
CREATE TABLE imports (salt TEXT PRIMARY KEY)
"""
# A server that is silent for so long loses its log and its work; for that long, its pins too.
LEASE_SECONDS = 6
_FORGOTTEN_SECONDS = 600


class LogSegment(NamedTuple):
    first: int
    last: int
    attempt: int  # of those with one `first`, only the last can have been acknowledged
    size: int


class Backlog(NamedTuple):
    """A log's records that no block has yet."""

    lease: Lease
    last: int  # 0 if there are none
    seconds: float  # that the oldest has waited


def install(database: Database) -> None:
    database.install("cluster", FORMAT_VERSION, _SCHEMA)


class Ledger:
    """One process's entries. All times are by the database's clock."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.server = secrets.token_hex(8)

    def beat(self, pinned: int, takes_work: bool) -> dict[str, bool]:
        """Show that this server is there. Gives all that are, and whether each takes work."""
        with self.database.writing() as sql:
            sql.execute(
                "INSERT INTO servers VALUES (?, now_ns(), ?, ?) ON CONFLICT (id)"
                " DO UPDATE SET seen = excluded.seen, pinned = excluded.pinned",
                (self.server, pinned, int(takes_work)),
            )
            return _alive(sql)

    def leave(self) -> None:
        with self.database.writing() as sql:
            sql.execute("DELETE FROM servers WHERE id = ?", (self.server,))

    def forget_silent(self, seconds: int = _FORGOTTEN_SECONDS) -> None:
        with self.database.writing() as sql:
            statement = "DELETE FROM servers WHERE id != ? AND seen <= now_ns() - ?"
            sql.execute(statement, (self.server, seconds * SECOND))

    def pins_of_others(self, sql: Sql) -> list[int]:
        rows = sql.execute("SELECT pinned FROM servers WHERE id != ?", (self.server,))
        return [pinned for (pinned,) in rows]

    def new_log(self) -> Lease:
        lease = Lease(secrets.token_hex(8), self._new_owner())
        with self.database.writing() as sql:
            sql.execute("INSERT INTO logs VALUES (?, ?, 0)", lease)
        return lease

    def abandoned_logs(self, in_use: Lease, *, of_silent: bool) -> list[Lease]:
        """This server's earlier logs, those of servers that left, and maybe of silent ones."""
        with self.database.reading() as sql:
            listed = (server for (server,) in sql.execute("SELECT id FROM servers"))
            others = set(_alive(sql) if of_silent else listed) - {self.server}
            leases = (backlog.lease for backlog in backlogs(sql))
            return [one for one in leases if one != in_use and _server_of(one) not in others]

    def take_over(self, lease: Lease) -> Lease | None:
        """None if another server was quicker. Under the old lease nothing commits from now on."""
        taken = Lease(lease.log, self._new_owner())
        with self.database.writing() as sql:
            statement = "UPDATE logs SET owner = ? WHERE name = ? AND owner = ?"
            return taken if sql.execute(statement, (taken.owner, *lease)).rowcount else None

    def register(self, lease: Lease, segment: LogSegment, retry_keys: Mapping[bytes, int]) -> None:
        """Make an object part of a log, and its retry keys known to every server."""
        with self.database.writing() as sql:
            _hold(sql, lease)
            taken = sql.executemany(
                "INSERT INTO retry_keys VALUES (?, ?) ON CONFLICT (key)"
                " DO UPDATE SET received = excluded.received WHERE retry_keys.received < ?",
                # In order, so that two servers never wait for each other.
                [(key, at, at - RETRY_WINDOW) for key, at in sorted(retry_keys.items())],
            )
            if retry_keys and taken.rowcount != len(retry_keys):
                raise ConflictError("another server has just taken the same push")
            add_segment(sql, lease.log, segment)

    def segments(self, log: str) -> list[LogSegment]:
        query = "SELECT first, last, attempt, bytes FROM log_segments WHERE log = ? ORDER BY first"
        with self.database.reading() as sql:
            return [LogSegment(*row) for row in sql.execute(query, (log,))]

    def drop_segments(self, log: str, through: int) -> None:
        with self.database.writing() as sql:
            sql.execute("DELETE FROM log_segments WHERE log = ? AND last <= ?", (log, through))

    def end_log(self, lease: Lease) -> bool:
        """Forbid appends, if it holds nothing. Returns whether that was so."""
        with self.database.writing() as sql:
            _hold(sql, lease)
            if sql.execute("SELECT 1 FROM log_segments WHERE log = ?", (lease.log,)).fetchone():
                return False
            sql.execute("DELETE FROM logs WHERE name = ?", (lease.log,))
        return True

    def _new_owner(self) -> str:
        return f"{self.server}/{secrets.token_hex(4)}"


def backlogs(sql: Sql) -> list[Backlog]:
    rows = sql.execute(
        "SELECT name, owner, max(last), now_ns() - min(received) FROM logs"
        " LEFT JOIN log_segments ON log = name AND last > covered"
        " WHERE name != '' GROUP BY name, owner"
    )
    return [Backlog(Lease(*lease), last or 0, (age or 0) / SECOND) for *lease, last, age in rows]


def add_segment(sql: Sql, log: str, segment: LogSegment) -> None:
    sql.execute("INSERT INTO log_segments VALUES (?, ?, ?, ?, ?, now_ns())", (log, *segment))


def _hold(sql: Sql, lease: Lease) -> None:
    """Nobody takes the log over before this transaction ends."""
    statement = "UPDATE logs SET covered = covered WHERE name = ? AND owner = ?"
    if not sql.execute(statement, lease).rowcount:
        raise LostLeaseError


def _alive(sql: Sql) -> dict[str, bool]:
    query = "SELECT id, takes_work FROM servers WHERE seen > now_ns() - ?"
    return {server: bool(work) for server, work in sql.execute(query, (LEASE_SECONDS * SECOND,))}


def _server_of(lease: Lease) -> str:
    return lease.owner.partition("/")[0]
