"""Each tenant's named settings, which Grafana's Profiles Drilldown keeps on the server."""

import time
from typing import NamedTuple

from emberline.model.errors import InputError, LimitError
from emberline.model.times import MILLISECOND
from emberline.store.database import Database

_MOST_SETTINGS = 100
_MOST_CHARACTERS = 65_536


class Setting(NamedTuple):
    name: str
    value: str
    modified: int  # Unix milliseconds


class Settings:
    """Safe in any thread."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def all(self, tenant: str) -> list[Setting]:
        query = "SELECT name, value, modified FROM settings WHERE tenant = ?"
        with self.database.reading() as sql:
            return sorted(Setting(*row) for row in sql.execute(query, (tenant,)))

    def set(self, tenant: str, name: str, value: str) -> Setting:
        if not name:
            raise InputError("a setting needs a name")
        if len(name) + len(value) > _MOST_CHARACTERS:
            raise LimitError(f"a setting can have at most {_MOST_CHARACTERS:,} characters")
        setting = Setting(name, value, time.time_ns() // MILLISECOND)
        with self.database.writing() as sql:
            others = "SELECT count(*) FROM settings WHERE tenant = ? AND name != ?"
            if sql.execute(others, (tenant, name)).fetchone()[0] >= _MOST_SETTINGS:
                raise LimitError(f"a tenant can have at most {_MOST_SETTINGS} settings")
            sql.execute(
                "INSERT INTO settings VALUES (?, ?, ?, ?) ON CONFLICT (tenant, name)"
                " DO UPDATE SET value = excluded.value, modified = excluded.modified",
                (tenant, *setting),
            )
        return setting

    def delete(self, tenant: str, name: str) -> None:
        with self.database.writing() as sql:
            sql.execute("DELETE FROM settings WHERE tenant = ? AND name = ?", (tenant, name))
