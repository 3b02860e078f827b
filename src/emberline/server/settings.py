"""Each tenant's named settings, which Grafana's Profiles Drilldown keeps on the server."""

import sqlite3
import threading
import time
from typing import NamedTuple

from emberline.model.errors import InputError, LimitError
from emberline.model.times import MILLISECOND

_MOST_SETTINGS = 100
_MOST_CHARACTERS = 65_536


class Setting(NamedTuple):
    name: str
    value: str
    modified: int  # Unix milliseconds


class Settings:
    """Safe in any thread."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._lock = threading.RLock()

    def all(self, tenant: str) -> list[Setting]:
        sql = "SELECT name, value, modified FROM settings WHERE tenant = ? ORDER BY name"
        with self._lock:
            return [Setting(*row) for row in self._database.execute(sql, (tenant,))]

    def set(self, tenant: str, name: str, value: str) -> Setting:
        if not name:
            raise InputError("a setting needs a name")
        if len(name) + len(value) > _MOST_CHARACTERS:
            raise LimitError(f"a setting can have at most {_MOST_CHARACTERS:,} characters")
        setting = Setting(name, value, time.time_ns() // MILLISECOND)
        with self._lock:
            if sum(known.name != name for known in self.all(tenant)) >= _MOST_SETTINGS:
                raise LimitError(f"a tenant can have at most {_MOST_SETTINGS} settings")
            self._database.execute("REPLACE INTO settings VALUES (?, ?, ?, ?)", (tenant, *setting))
        return setting

    def delete(self, tenant: str, name: str) -> None:
        sql = "DELETE FROM settings WHERE tenant = ? AND name = ?"
        with self._lock:
            self._database.execute(sql, (tenant, name))
