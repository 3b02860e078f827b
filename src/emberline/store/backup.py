"""A consistent copy of a store that is in use. The copy is itself a store."""

import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import BinaryIO

from emberline.model.errors import InputError, UnavailableError
from emberline.store.catalog import Catalog
from emberline.store.disk import Disk
from emberline.store.manifests import Manifests
from emberline.store.store import Store

_PIECE_BYTES = 1 << 20
_MARKER = "store.json"


def backup_stream(store: Store) -> Iterator[bytes]:
    """A tar archive of all that was acknowledged before the call, in pieces."""
    for name, path in _files(store):
        with path.open("rb") as file:
            header = tarfile.TarInfo(name)
            header.size, header.mtime = path.stat().st_size, int(path.stat().st_mtime)
            yield header.tobuf()
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")
            yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def unpack_backup(stream: BinaryIO, target: Path) -> None:
    """Durably write a backup into a new folder. One that was cut short will not open."""
    disk = Disk()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is in the way: a backup needs a new or empty folder")
    target.mkdir(parents=True, exist_ok=True)
    folders = {target}
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                content = archive.extractfile(member) if member.isfile() else None
                if content is None or name.is_absolute() or ".." in name.parts:
                    raise InputError(f'the backup has the entry "{name}", which no store has')
                if member.name == _MARKER:
                    for folder in folders:
                        disk.sync(folder)
                    disk.publish(target / name, content.read())
                    return
                path = target / name
                path.parent.mkdir(parents=True, exist_ok=True)
                folders |= {target / parent for parent in name.parents}
                path.touch(0o600 if path.suffix == ".db" else 0o666)
                with path.open("wb") as file:
                    copyfileobj(content, file)
                disk.sync(path)
    except tarfile.TarError:
        pass
    raise UnavailableError(f"the backup was cut short; remove {target} and try again")


def _files(store: Store) -> Iterator[tuple[str, Path]]:
    folder = store.folder
    # The view keeps on disk every block of any later state of the catalog, too.
    with store.archive.view(), tempfile.TemporaryDirectory(prefix="emberline-") as temporary:
        made = Path(temporary)
        with store.writer.flush_lock:  # so that no request is half in the copy
            store.flush()
            for database in folder.path.glob("*.db"):  # the catalog, and the server's own
                with (
                    closing(sqlite3.connect(database)) as source,
                    closing(sqlite3.connect(made / database.name)) as copy,
                ):
                    source.backup(copy)
        (made / folder.manifests.name).mkdir()
        with closing(Catalog(made / folder.catalog.name)) as catalog, catalog.view() as view:
            if view.commits:
                Manifests(made / folder.manifests.name, Disk()).record_all(view)
            for info in view.all_blocks():
                for name in info.files:
                    path = folder.blocks / info.id / f"{name}.parquet"
                    yield str(path.relative_to(folder.path)), path
        for path in sorted(made.rglob("*.*")):
            yield str(path.relative_to(made)), path
    yield _MARKER, folder.marker  # last: only a whole copy is a store
