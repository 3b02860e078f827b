"""A numbered record of each commit, beside the blocks, from which a lost catalog is rebuilt.

Nothing that a commit replaces (blocks, log segments) is removed before its manifest is durable.
So the manifests always describe a whole store, at worst as it was a commit earlier.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
import xxhash

from emberline.model.errors import DamagedError
from emberline.store.block import BlockInfo
from emberline.store.catalog import Change, Service, View
from emberline.store.disk import Disk

# After this many, a manifest lists everything and those before it go.
_COMPLETE_EVERY = 256


@dataclass
class Described:
    """The store as its manifests have it."""

    commits: int = 0
    blocks: dict[str, BlockInfo] = field(default_factory=dict)
    positions: dict[Service, int] = field(default_factory=dict)
    log_covered: int = 0


class Manifests:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self._folder = folder
        self._disk = disk
        self.latest = max(self._numbers(), default=0)

    def record(self, number: int, change: Change) -> None:
        """Write a commit's manifest, unless a complete one is due."""
        if number != self.latest + 1 or number % _COMPLETE_EVERY == 1:
            return
        added = [info for info, _ in change.added]
        self._write(number, False, added, change.removed, change.positions, change.log_covered)

    def record_all(self, view: View) -> None:
        blocks = list(view.all_blocks())
        self._write(view.commits, True, blocks, [], view.positions(), view.log_covered)
        for number in self._numbers():
            if number < view.commits:
                self._disk.remove(self._path(number))

    def describe(self) -> Described:
        """Replay the manifests since the last complete one."""
        chain: list[dict[str, Any]] = []
        while self.latest and not (chain and chain[-1]["complete"]):
            chain.append(self._read(self.latest - len(chain)))
        state = Described(self.latest)
        for manifest in reversed(chain):
            state.blocks |= {one["id"]: BlockInfo.from_json(one) for one in manifest["added"]}
            for block in manifest["removed"]:
                del state.blocks[block]
            state.positions |= {(tenant, name): at for tenant, name, at in manifest["positions"]}
            state.log_covered = max(state.log_covered, manifest["log_covered"])
        return state

    def _write(
        self,
        number: int,
        complete: bool,
        added: list[BlockInfo],
        removed: list[str],
        positions: dict[Service, int],
        log_covered: int,
    ) -> None:
        content = orjson.dumps(
            {
                "complete": complete,
                "added": [info.to_json() for info in added],
                "removed": removed,
                "positions": [(*service, sequence) for service, sequence in positions.items()],
                "log_covered": log_covered,
            }
        )
        checksum = orjson.dumps(xxhash.xxh3_128_hexdigest(content))
        self._disk.publish(self._path(number), content + b"\n" + checksum + b"\n")
        self.latest = number

    def _read(self, number: int) -> dict[str, Any]:
        path = self._path(number)
        if not path.exists():
            raise DamagedError(f"{path} is missing")
        content, _, checksum = path.read_bytes().partition(b"\n")
        if checksum.strip() != orjson.dumps(xxhash.xxh3_128_hexdigest(content)):
            raise DamagedError(f"{path} fails its checksum")
        return orjson.loads(content)

    def _numbers(self) -> list[int]:
        return [int(path.stem) for path in self._folder.glob("*.jsonl")]

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:020}.jsonl"
