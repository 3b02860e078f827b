"""Copies a folder's store into a bucket's."""

from concurrent.futures import ThreadPoolExecutor

from emberline.model.errors import InputError
from emberline.store.block import BlockInfo
from emberline.store.catalog import Change, NewBlock, apply_change
from emberline.store.database import Sql
from emberline.store.series import SeriesDecoder
from emberline.store.store import Store


def migrate(source: Store, target: Store) -> list[BlockInfo]:
    """All in one commit, and only once, so that it is safe to try again. Gives the new blocks."""

    def copy(info: BlockInfo) -> BlockInfo:
        return target.archive.blocks.copy(source.archive.blocks.open_any(info))

    source.flush()
    with source.archive.view() as view:
        infos = list(view.all_blocks())
        with ThreadPoolExecutor(target.home.writers) as pool:
            copies = list(pool.map(copy, infos))
        with target.archive.catalog.database.writing() as sql:
            apply_change(sql, Change())  # from here on, no other migration can commit
            for keys in view.retry_keys():
                apply_change(sql, Change(retry_keys=keys))
            _check_new(sql, source, target)
            sql.execute("INSERT INTO imports VALUES (?)", (_salt(source),))
            for info, copied in zip(infos, copies, strict=True):
                block = NewBlock(copied, view.series(info.id, SeriesDecoder()))
                apply_change(sql, Change(added=[block]))
    target.writer.tidy()
    return copies


def check_new(source: Store, target: Store) -> None:
    with target.archive.catalog.database.reading() as sql:
        _check_new(sql, source, target)


def _check_new(sql: Sql, source: Store, target: Store) -> None:
    if source.home.salt == target.home.salt:
        raise InputError(f"{source.home.name} is a backup of {target.home.name}; use a new prefix")
    if sql.execute("SELECT 1 FROM imports WHERE salt = ?", (_salt(source),)).fetchone():
        raise InputError(f"{source.home.name} is in {target.home.name} already")


def _salt(store: Store) -> str:
    return f"{store.home.salt:x}"
