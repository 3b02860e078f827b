"""A store's folder: its layout, its format version, and the lock against a second process."""

import fcntl
import os
import secrets
from pathlib import Path

import orjson

from emberline.model.errors import DamagedError, InputError
from emberline.store.disk import Disk
from emberline.store.options import FORMAT_VERSION


class InUseError(InputError):
    """Another process has the store open."""


class Folder:
    """Holds the lock from construction until `close`."""

    def __init__(self, path: Path, disk: Disk, *, create: bool) -> None:
        self.path = path
        self.marker = path / "store.json"
        self.catalog = path / "catalog.db"
        self.log = path / "log"
        self.blocks = path / "blocks"
        self.manifests = path / "manifests"
        if not self.marker.exists():
            if any(part.exists() for part in (self.catalog, self.log, self.blocks)):
                raise DamagedError(f"{self.marker} is missing, but the folder is not a new one")
            if not create:
                raise InputError(f"{path} is not an Emberline store: it has no store.json")
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"{path}: cannot keep a store here: {error.strerror}") from None
        try:
            self._take_lock()
            if not self.marker.exists():
                marker = {"format": FORMAT_VERSION, "salt": secrets.token_hex(8)}
                disk.publish(self.marker, orjson.dumps(marker) + b"\n")
                disk.sync(path.resolve().parent)
            self.salt = self._read_marker()
            for folder in (self.log, self.blocks, self.manifests):
                disk.make_folder(folder)
            disk.sync(path)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._lock)

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"{self.path} is in use by another Emberline process") from None

    def _read_marker(self) -> int:
        try:
            marker = orjson.loads(self.marker.read_bytes())
            if marker["format"] <= FORMAT_VERSION:
                return int(marker["salt"], 16)
        except (ValueError, KeyError, TypeError):
            raise DamagedError(f"{self.marker} is damaged") from None
        raise InputError(
            f"{self.path} has format version {marker['format']}, and this Emberline reads up to "
            f"{FORMAT_VERSION}: upgrade Emberline. Nothing was changed."
        )
