"""Verifies a store, and rebuilds a folder's catalog from the manifests."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from emberline.model.errors import DamagedError
from emberline.store.archive import Archive
from emberline.store.block import Block, BlockInfo
from emberline.store.blocks import Blocks
from emberline.store.budget import Budget
from emberline.store.catalog import (
    FOLDER_LEASE,
    SET_ASIDE,
    Catalog,
    Change,
    NewBlock,
    apply_change,
    series_spans,
)
from emberline.store.database import Sql
from emberline.store.disk import Disk
from emberline.store.folder import Folder, replacing_catalog
from emberline.store.folder_log import FolderLog
from emberline.store.manifests import Described, Manifests


@dataclass
class Findings:
    blocks: int = 0
    bytes: int = 0
    log_records: int = 0  # sound, and not yet in blocks
    problems: list[str] = field(default_factory=list)
    damaged_blocks: list[BlockInfo] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)

    def giving_up(self) -> Change:
        return Change(removed=[info.id for info in self.damaged_blocks], orphans=self.set_aside)

    def read_manifests(self, blocks: Blocks) -> Described:
        try:
            return Manifests(blocks.home).describe()
        except DamagedError as error:
            self.problems.append(f"{error}; `emberline compact` writes the manifests anew")
            return Described(commits=-1)

    def read_catalog(self, catalog: Catalog, described: Described) -> Described:
        """Compare it with the manifests. Returns what it has."""
        name = catalog.database.name
        self.problems += [f"{name}: {text}" for text in catalog.database.problems()]
        with catalog.view() as view:
            listed = {info.id: info for info in view.all_blocks()}
            if described.commits == view.commits and listed != described.blocks:
                self.problems.append(f"{name} does not agree with the manifests")
            self.set_aside = view.garbage(since=SET_ASIDE - 1)
            self.problems += [
                f"block {block} was in no manifest when the catalog was rebuilt, and is set aside: "
                "a crash left it, or else the newest manifests were lost"
                for block in self.set_aside
            ]
            return Described(view.commits, listed, view.logs())

    def read_blocks(self, blocks: Blocks, infos: Iterable[BlockInfo]) -> None:
        for info in infos:
            self.blocks += 1
            self.bytes += info.nbytes
            try:
                deque(blocks.open_any(info).files(), 0)
            except DamagedError as error:
                self.problems.append(error.args[0].partition("; see")[0])
                self.damaged_blocks.append(info)


def restore(sql: Sql, blocks: Blocks, described: Described) -> None:
    """Add the blocks that the manifests describe to an empty catalog. No other is lost."""
    unnamed = set(blocks.home.block_ids()) - described.blocks.keys() - described.removed
    sql.executemany("INSERT INTO garbage VALUES (?, ?)", [(block, SET_ASIDE) for block in unnamed])
    for info in described.blocks.values():
        try:
            block = blocks.open_any(info)
            spans = series_spans(block.index()) if isinstance(block, Block) else []
        except DamagedError:
            spans = []  # it stays listed, so that queries that need it fail
        apply_change(sql, Change(added=[NewBlock(info, spans)]))


def check(path: Path) -> Findings:
    """Read every file of a stopped store against its checksum."""
    findings = Findings()
    with _opened(path) as (folder, blocks):
        state = findings.read_manifests(blocks)
        try:
            with closing(folder.open_database()) as database:
                state = findings.read_catalog(Archive(blocks, Catalog(database)).catalog, state)
        except (DamagedError, OSError) as error:
            findings.problems.append(str(error))
        findings.read_blocks(blocks, state.blocks.values())
        records = _log(folder).read(state.logs.get(FOLDER_LEASE.log, 0), findings.problems.append)
        findings.log_records = sum(1 for _ in records)
    return findings


def rebuild_catalog(path: Path) -> None:
    """Replace the catalog by what the manifests describe. Only retry keys cannot be rebuilt."""
    with _opened(path) as (folder, blocks):
        described = Manifests(folder).describe()
        # Blocks with no manifest are orphans of a first flush only if the log is whole.
        records = _log(folder).read(0, lambda _: None)
        if not described.commits and folder.block_ids() and next(records, (0,))[0] != 1:
            raise DamagedError(f"{folder.manifests} is empty: the catalog cannot be rebuilt")
        covered = described.logs.get(FOLDER_LEASE.log, 0)
        log = Change(lease=FOLDER_LEASE, log_covered=covered, positions=described.positions)
        with replacing_catalog(folder.catalog) as new, Catalog(new).database.writing() as sql:
            # Numbering goes on past the manifests, and the next one is complete.
            sql.execute("UPDATE state SET commits = ?, forgotten = ?", [described.commits + 1] * 2)
            restore(sql, blocks, described)
            apply_change(sql, log)


def drop_blocks(path: Path, findings: Findings) -> None:
    """Give up on damaged blocks, so that queries over their time work again."""
    with _opened(path) as (folder, blocks), closing(folder.open_database()) as database:
        archive = Archive(blocks, Catalog(database))
        archive.commit(findings.giving_up())
        archive.collect()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Folder, Blocks]]:
    with closing(Folder(path, Disk(), create=False)) as folder:
        yield folder, Blocks(folder, Budget(0))


def _log(folder: Folder) -> FolderLog:
    return FolderLog(folder.log, folder.salt, Disk())
