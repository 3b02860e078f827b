"""The catalog's database on a PostgreSQL server."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from queue import Empty, LifoQueue
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown, TextLoader

from emberline.model.errors import InputError
from emberline.store.database import Database, InDoubtError, Rows, Sql

_SETUP_LOCK = int.from_bytes(b"emberlin")
# The address may set these otherwise. No call should hang on a server that has gone.
_DEFAULTS = {
    "application_name": "emberline",
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}
_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A frozen process must not keep the locks that every commit needs.
_WRITING = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;"
    " SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL lock_timeout = '30s'"
)
_DIALECT = {
    "?": "%s",
    " WITHOUT ROWID": "",
    "now_ns()": "((extract(epoch FROM statement_timestamp()) * 1e9)::BIGINT)",
}

_Connection = psycopg.Connection[tuple[Any, ...]]


class Postgres(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        try:
            self._parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # whose message may quote the password
            raise InputError("--catalog: expected postgresql://USER@HOST:PORT/DATABASE") from None
        host, port, name = (self._parameters.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{port and ':'}{port}/{name}"
        self._idle: LifoQueue[_Connection] = LifoQueue()

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        with self._begun(_READING) as connection:
            yield _Statements(connection)

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        with self._begun(_WRITING) as connection:
            yield _Statements(connection)
            try:
                connection.commit()
            except psycopg.Error as error:
                raise InDoubtError(self._told(error)) from None

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with self._begun(_READING) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(%s)", (_SETUP_LOCK,))
            yield

    @contextmanager
    def _begun(self, begin: str) -> Iterator[_Connection]:
        try:
            connection = self._take(begin)
            try:
                yield connection
            finally:
                with suppress(psycopg.Error):  # an answer that was read is good all the same
                    connection.rollback()
                    self._idle.put(connection)
        except psycopg.Error as error:
            raise OSError(self._told(error)) from None

    def _take(self, begin: str) -> _Connection:
        with suppress(Empty):
            while connection := self._idle.get_nowait():
                try:
                    connection.execute(begin, prepare=False)
                except psycopg.Error:  # the server was restarted since
                    connection.close()
                else:
                    return connection
        connection = psycopg.connect(autocommit=True, client_encoding="UTF8", **self._parameters)
        connection.adapters.register_dumper(str, _EscapingDumper)
        connection.adapters.register_loader("text", _UnescapingLoader)
        connection.execute(begin, prepare=False)
        return connection

    def _told(self, error: psycopg.Error) -> str:
        return f"{self.name}: {str(error).splitlines()[0]}"


class _Statements:
    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Rows:
        return self._connection.execute(_translated(statement), parameters)

    def executemany(self, statement: str, parameters: Iterable[Sequence[Any]], /) -> Rows:
        cursor = self._connection.cursor()
        if rows := list(parameters):
            cursor.executemany(_translated(statement), rows)
        return cursor


@lru_cache(maxsize=512)
def _translated(statement: str) -> str:
    for portable, own in _DIALECT.items():
        statement = statement.replace(portable, own)
    return statement


# A name may hold any character, and PostgreSQL's text any but NUL. So U+0001 escapes it.


class _EscapingDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\1", "\1\2").replace("\0", "\1\1"))


class _UnescapingLoader(TextLoader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        return re.sub("\1(.)", lambda found: chr(ord(found[1]) - 1), text) if "\1" in text else text
