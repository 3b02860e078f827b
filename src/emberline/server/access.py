"""The tokens, and the settings that Grafana keeps here: in `access.db`, or in a shared catalog.

The file is apart from the store, so that `emberline token` works beside a running server.
"""

import hashlib
import logging
import math
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from emberline.model.errors import InputError
from emberline.store.database import Database, Sqlite

ACCESS_FILE = "access.db"
_VERSION = 1
_SCHEMA = """
CREATE TABLE tokens (
    name TEXT PRIMARY KEY, sha256 BYTEA NOT NULL UNIQUE,
    scopes TEXT NOT NULL, tenant TEXT, created BIGINT NOT NULL);
CREATE TABLE settings (
    tenant TEXT, name TEXT, value TEXT NOT NULL, modified BIGINT NOT NULL,
    PRIMARY KEY (tenant, name))
"""
_TRUSTED_SECONDS = 0.05  # for which a server does not look at the file again
_POLL_SECONDS = 0.5  # between two looks at a shared catalog
# What Pyroscope allows in a tenant's name.
_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9!_.*'()-]{1,150}")


def check_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f'"{name}" cannot name a {what}: use up to 150 letters, digits and any of -_.!*\'()'
        )
    return name


def open_access(data: Path | Database) -> Database:
    """In a shared catalog, or in a folder. Makes what is missing."""
    if isinstance(data, Path):
        path = data / ACCESS_FILE
        try:
            data.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
        except OSError as error:
            raise InputError(f"{data}: cannot be the data folder: {error.strerror}") from None
        data = Sqlite(path)
    data.install("access", _VERSION, _SCHEMA)
    return data


def copy_access(source: Database, target: Database) -> None:
    """Add the tokens and settings whose names the target does not have."""
    with source.reading() as read, target.writing() as write:
        for table, values in (("tokens", "?, ?, ?, ?, ?"), ("settings", "?, ?, ?, ?")):
            rows = read.execute(f"SELECT * FROM {table}").fetchall()
            write.executemany(f"INSERT INTO {table} VALUES ({values}) ON CONFLICT DO NOTHING", rows)


def access_file(source: Database) -> bytes:
    """An `access.db` with all that the source has."""
    with tempfile.TemporaryDirectory(prefix="emberline-") as folder:
        with closing(open_access(Path(folder))) as copy:
            copy_access(source, copy)
        return Path(folder, ACCESS_FILE).read_bytes()


class Scope(StrEnum):
    """What a token may do. `admin` includes the others; `write` does not include `read`."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@dataclass(frozen=True)
class Token:
    name: str
    scopes: tuple[Scope, ...]
    tenant: str | None  # the only one that it reaches
    created: int  # Unix nanoseconds

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes


class Tokens:
    """The tokens as they are now, whichever process changed them last."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_digest: dict[bytes, Token] = {}
        self._trusted_until = 0.0

    def create(self, name: str, scopes: Iterable[Scope], tenant: str | None = None) -> str:
        """The new token's secret, which is kept nowhere."""
        secret = "emb_" + secrets.token_hex(24)
        row = (
            check_name(name, "token"),
            _digest(secret),
            ",".join(sorted(set(scopes))),
            None if tenant is None else check_name(tenant, "tenant"),
            time.time_ns(),
        )
        statement = "INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._change(statement, row, f'there is already a token called "{name}"')
        return secret

    def revoke(self, name: str) -> None:
        statement = "DELETE FROM tokens WHERE name = ?"
        self._change(statement, (name,), f'there is no token called "{name}"')

    def all(self) -> list[Token]:
        return list(self._current().values())

    def find(self, secret: str) -> Token | None:
        return self._current().get(_digest(secret))

    @contextmanager
    def polling(self) -> Iterator[None]:
        """Within this no check waits for the network. If the catalog is away, nothing changes."""
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(_POLL_SECONDS):
                try:
                    self._load(math.inf)
                except OSError as error:
                    logging.getLogger("emberline").debug("cannot read the tokens: %s", error)

        thread = threading.Thread(target=poll, name="emberline-tokens", daemon=True)
        self._load(math.inf)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _change(self, statement: str, parameters: tuple[object, ...], refusal: str) -> None:
        """Returns when every server has had the time to see it."""
        with self._database.writing() as sql:
            if not sql.execute(statement, parameters).rowcount:
                raise InputError(refusal)
        time.sleep(2 * _POLL_SECONDS if self._database.is_shared else _TRUSTED_SECONDS)

    def _current(self) -> dict[bytes, Token]:
        if (now := time.monotonic()) >= self._trusted_until:
            self._load(now + _TRUSTED_SECONDS)
        return self._by_digest

    def _load(self, trusted_until: float) -> None:
        with self._database.reading() as sql:
            rows = sorted(sql.execute("SELECT * FROM tokens"))
        self._by_digest = {
            digest: Token(name, tuple(map(Scope, scopes.split(","))), tenant, created)
            for name, digest, scopes, tenant, created in rows
        }
        self._trusted_until = trusted_until


def _digest(secret: str) -> bytes:
    # A secret is 192 random bits, so neither a salt nor a slow hash would add anything.
    return hashlib.sha256(secret.encode()).digest()
