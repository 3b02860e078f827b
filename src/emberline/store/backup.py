"""A consistent copy of a store that is in use. The copy is a store in a folder."""

import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPException
from io import SEEK_END, BytesIO
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import BinaryIO

from emberline.model.errors import InputError, UnavailableError
from emberline.store.catalog import Catalog, Change, NewBlock, apply_change
from emberline.store.disk import Disk
from emberline.store.folder import Folder
from emberline.store.home import MARKER, new_marker
from emberline.store.manifests import Manifests
from emberline.store.series import SeriesDecoder
from emberline.store.store import Store

_PIECE_BYTES = 1 << 20


def backup_stream(store: Store, extras: Mapping[str, bytes]) -> Iterator[bytes]:
    """A tar archive, in pieces, of all that was acknowledged before the call and of more files."""
    for name, content in _files(store, extras):
        with content.open("rb") if isinstance(content, Path) else BytesIO(content) as file:
            header = tarfile.TarInfo(name)
            header.size, header.mtime = file.seek(0, SEEK_END), int(time.time())
            file.seek(0)
            yield header.tobuf()
            yield from iter(partial(file.read, _PIECE_BYTES), b"")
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
                if member.name == MARKER:  # it comes last: only a whole copy is a store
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
    except (tarfile.TarError, HTTPException):
        pass
    raise UnavailableError(f"the backup was cut short; remove {target} and try again")


def _files(store: Store, extras: Mapping[str, bytes]) -> Iterator[tuple[str, bytes | Path]]:
    with (
        store.archive.pinned(),
        tempfile.TemporaryDirectory(prefix="emberline-") as temporary,
        closing(Folder(Path(temporary), Disk(), create=True)) as made,
    ):
        store.flush()
        with ExitStack() as reading:
            with store.writer.flush_lock:  # so that no request is half in the copy
                store.writer.flush_all()
                view = reading.enter_context(store.archive.view())
            infos = list(view.all_blocks())
            catalog = Catalog(reading.enter_context(closing(made.open_database())))
            with catalog.database.writing() as sql:
                for info in infos:
                    spans = view.series(info.id, SeriesDecoder())
                    apply_change(sql, Change(added=[NewBlock(info, spans)]))
                for keys in view.retry_keys():
                    apply_change(sql, Change(retry_keys=keys))
            with catalog.view() as copied:
                Manifests(made).record(copied)
        for info in infos:
            for name, data in store.archive.blocks.open_any(info).files():
                yield f"{made.blocks.name}/{info.id}/{name}.parquet", data
        yield from extras.items()
        for path in (made.catalog, *made.manifests.iterdir()):
            yield str(path.relative_to(made.path)), path
        yield MARKER, new_marker(store.home.salt)
