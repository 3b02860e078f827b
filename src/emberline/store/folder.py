"""A store's folder: its layout, and the lock against a second process."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from emberline.model.errors import DamagedError, InputError
from emberline.store.budget import Budget
from emberline.store.database import Sqlite
from emberline.store.disk import Disk
from emberline.store.home import MARKER, InUseError, new_marker, salt_in

REBUILD_ADVICE = "; run `emberline check --rebuild-catalog`"


def lock_folder(path: Path) -> int:
    """Makes the folder if need be. It is locked until the descriptor is closed."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"{path}: cannot keep a store here: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InUseError(f"{path} is in use by another Emberline process") from None
    return descriptor


@contextmanager
def replacing_catalog(path: Path) -> Iterator[Sqlite]:
    """An empty database. It takes the place of the one at `path` only if the block succeeds."""
    disk, new = Disk(), path.with_name(f"catalog-{time.time_ns()}.tmp")
    try:
        with closing(Sqlite(new)) as database:
            yield database
        for old in sorted(path.parent.glob(f"{path.name}*")):
            disk.remove(old)
        disk.sync(path.parent)
        disk.rename(new, path)
        disk.sync(path.parent)
    finally:
        disk.remove(new)


class Folder:
    """A Home. Holds the lock from construction until `close`."""

    writers = 1

    def __init__(self, path: Path, disk: Disk, *, create: bool) -> None:
        self.path, self.name, self._disk = path, str(path), disk
        self.marker = path / MARKER
        self.catalog = path / "catalog.db"
        self.log = path / "log"
        self.blocks = path / "blocks"
        self.manifests = path / "manifests"
        if not self.marker.exists():
            if any(part.exists() for part in (self.catalog, self.log, self.blocks)):
                raise DamagedError(f"{self.marker} is missing, but the folder is not a new one")
            if not create:
                raise InputError(f"{path} is not an Emberline store: it has no {MARKER}")
        self._lock = lock_folder(path)
        try:
            if not self.marker.exists():
                disk.publish(self.marker, new_marker())
                disk.sync(path.resolve().parent)
            self.salt = salt_in(self.marker.read_bytes(), self.name)
            for folder in (self.log, self.blocks, self.manifests):
                disk.make_folder(folder)
            disk.sync(path)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._lock)

    def open_database(self) -> Sqlite:
        if not self.catalog.exists() and (self.manifest_numbers() or self.block_ids()):
            raise DamagedError(f"{self.catalog} is missing{REBUILD_ADVICE}")
        database = Sqlite(self.catalog, REBUILD_ADVICE)
        self._disk.sync(self.path)
        return database

    def write_block(self, block: str, files: Iterable[tuple[str, bytes | memoryview]]) -> None:
        folder = self.blocks / block
        try:
            self._disk.make_folder(folder)
            for name, data in files:
                # One at a time, since the log's fsync waits behind all that is unwritten.
                self._disk.write(folder / f"{name}.parquet", data)
                self._disk.sync(folder / f"{name}.parquet")
            self._disk.sync(folder)
            self._disk.sync(self.blocks)
        except OSError:
            with suppress(OSError):
                self._disk.remove(folder)
            raise

    def read_block(self, block: str, name: str, sizes: Mapping[str, int], cache: Budget) -> bytes:
        return (self.blocks / block / f"{name}.parquet").read_bytes()

    def remove_blocks(self, blocks: Sequence[str]) -> None:
        for block in blocks:
            self._disk.remove(self.blocks / block)

    def block_ids(self) -> list[str]:
        return [path.name for path in self.blocks.iterdir()]

    def write_manifest(self, number: int, data: bytes) -> None:
        self._disk.publish(self._manifest(number), data)

    def read_manifest(self, number: int) -> bytes:
        return self._manifest(number).read_bytes()

    def remove_manifests(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._disk.remove(self._manifest(number))

    def manifest_numbers(self) -> list[int]:
        return [int(path.stem) for path in self.manifests.glob("*.jsonl")]

    def free_bytes(self) -> int:
        return self._disk.free_bytes(self.path)

    def check_owner(self) -> None:
        """The lock sees to that."""

    def _manifest(self, number: int) -> Path:
        return self.manifests / f"{number:020}.jsonl"
