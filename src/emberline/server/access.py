"""`access.db` in the data folder: the tokens, and the settings that Grafana keeps here.

It is apart from the store, so that `emberline token` works beside a running server.
"""

import hashlib
import re
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from emberline.model.errors import DamagedError, InputError

ACCESS_FILE = "access.db"
_VERSION = 1
_TRUSTED_SECONDS = 0.05  # for which a server does not look at the file again
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS tokens (
        name TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE,
        scopes TEXT NOT NULL, tenant TEXT, created INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS settings (
        tenant TEXT, name TEXT, value TEXT NOT NULL, modified INTEGER NOT NULL,
        PRIMARY KEY (tenant, name));
    PRAGMA user_version = {_VERSION};
    COMMIT;
"""
# What Pyroscope allows in a tenant's name.
_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9!_.*'()-]{1,150}")


def check_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f'"{name}" cannot name a {what}: use up to 150 letters, digits and any of -_.!*\'()'
        )
    return name


def open_access(data: Path) -> sqlite3.Connection:
    """A connection that commits each statement. Makes the folder and the file if need be."""
    path = data / ACCESS_FILE
    try:
        data.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(_SCHEMA)
    except OSError as error:
        raise InputError(f"{data}: cannot be the data folder: {error.strerror}") from None
    except sqlite3.Error as error:
        raise DamagedError(f"{path}: {error}") from None
    if version > _VERSION:
        database.close()
        raise InputError(f"{path}: written by a newer Emberline (format {version}); upgrade")
    return database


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

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._by_digest: dict[bytes, Token] = {}
        self._loaded_version: int | None = None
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
        try:
            self._database.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", row)
        except sqlite3.IntegrityError:
            raise InputError(f'there is already a token called "{name}"') from None
        self._changed()
        return secret

    def revoke(self, name: str) -> None:
        if not self._database.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount:
            raise InputError(f'there is no token called "{name}"')
        self._changed()

    def all(self) -> list[Token]:
        return list(self._current().values())

    def find(self, secret: str) -> Token | None:
        return self._current().get(_digest(secret))

    def _changed(self) -> None:
        """Returns when no process can be using an earlier state."""
        self._loaded_version = None
        time.sleep(_TRUSTED_SECONDS)

    def _current(self) -> dict[bytes, Token]:
        now = time.monotonic()
        if now < self._trusted_until:
            return self._by_digest
        # SQLite changes this number when another connection commits.
        (version,) = self._database.execute("PRAGMA data_version").fetchone()
        if version != self._loaded_version:
            rows = self._database.execute("SELECT * FROM tokens ORDER BY name")
            self._by_digest = {
                digest: Token(name, tuple(map(Scope, scopes.split(","))), tenant, created)
                for name, digest, scopes, tenant, created in rows
            }
            self._loaded_version = version
        self._trusted_until = now + _TRUSTED_SECONDS
        return self._by_digest


def _digest(secret: str) -> bytes:
    # A secret is 192 random bits, so neither a salt nor a slow hash would add anything.
    return hashlib.sha256(secret.encode()).digest()
