"""Verifies a stopped store, and rebuilds its catalog from the manifests."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from emberline.model.errors import DamagedError
from emberline.store.archive import Archive
from emberline.store.block import Block, BlockInfo
from emberline.store.budget import Budget
from emberline.store.catalog import Catalog, Change, series_spans
from emberline.store.disk import Disk
from emberline.store.folder import Folder
from emberline.store.log import Log
from emberline.store.manifests import Manifests


@dataclass
class Findings:
    blocks: int = 0
    bytes: int = 0
    log_records: int = 0  # sound, and not yet in blocks
    problems: list[str] = field(default_factory=list)
    damaged_blocks: list[BlockInfo] = field(default_factory=list)


def check(path: Path) -> Findings:
    """Read every file against its checksum, and the catalog against the manifests."""
    disk, findings = Disk(), Findings()
    with closing(Folder(path, disk, create=False)) as folder:
        blocks: dict[str, BlockInfo] = {}
        log_covered, commits = 0, None
        try:
            described = Manifests(folder.manifests, disk).describe()
            blocks, log_covered, commits = (
                described.blocks,
                described.log_covered,
                described.commits,
            )
        except DamagedError as error:
            findings.problems.append(f"{error}; `emberline compact` writes the manifests anew")
        try:
            archive = Archive(folder, disk, Budget(0))
            with closing(archive.catalog), archive.view() as view:
                findings.problems += [f"{folder.catalog}: {text}" for text in view.problems()]
                listed = {info.id: info for info in view.all_blocks()}
                if commits == view.commits and listed != blocks:
                    findings.problems.append(f"{folder.catalog} does not agree with the manifests")
                blocks, log_covered = listed, view.log_covered
        except (DamagedError, OSError) as error:
            findings.problems.append(str(error))
        for info in blocks.values():
            findings.blocks += 1
            findings.bytes += info.nbytes
            try:
                for name in info.files:
                    Block(folder.blocks, info, Budget(0)).read(name)
            except DamagedError as error:
                findings.problems.append(error.args[0].partition("; see")[0])
                findings.damaged_blocks.append(info)
        records = Log(folder.log, folder.salt, disk).read(log_covered, findings.problems.append)
        findings.log_records = sum(1 for _ in records)
    return findings


def rebuild_catalog(path: Path) -> None:
    """Replace the catalog by what the manifests describe. Only retry keys cannot be rebuilt."""
    disk = Disk()
    with closing(Folder(path, disk, create=False)) as folder:
        described = Manifests(folder.manifests, disk).describe()
        if not described.commits and any(folder.blocks.iterdir()):
            # Blocks with no manifest are orphans of a first flush only if the log is whole.
            records = Log(folder.log, folder.salt, disk).read(0, lambda _: None)
            if next(records, (0,))[0] != 1:
                raise DamagedError(f"{folder.manifests} is empty: the catalog cannot be rebuilt")
        change = Change(positions=described.positions, log_covered=described.log_covered)
        for info in described.blocks.values():
            try:
                spans = series_spans(Block(folder.blocks, info, Budget(0)).index())
            except DamagedError:
                spans = []  # it stays listed, so that queries that need it fail
            change.added.append((info, spans))
        rebuilt = path / f"catalog-{time.time_ns()}.tmp"
        with closing(Catalog(rebuilt)) as catalog:
            catalog.commit(change, number=described.commits)
        for old in sorted(path.glob("catalog.db*")):
            disk.remove(old)
        disk.sync(path)
        disk.rename(rebuilt, folder.catalog)
        disk.sync(path)


def drop_blocks(path: Path, blocks: list[BlockInfo]) -> None:
    """Give up on damaged blocks, so that queries over their time work again."""
    disk = Disk()
    with closing(Folder(path, disk, create=False)) as folder:
        archive = Archive(folder, disk, Budget(0))
        with closing(archive.catalog):
            with archive.changing() as change:
                change.removed += [info.id for info in blocks]
            archive.tidy()
