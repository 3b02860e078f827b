"""Numbered records of the commits, beside the blocks, from which a lost catalog is rebuilt.

Nothing that a commit replaces (blocks, log segments) is removed before its manifest is durable.
So the manifests always describe a whole store, at worst as it was a few commits earlier.

A manifest leads from the commit `after`, or from any later one, to its own. So several servers can
write them at once, and any of them can make up for one that died.
"""

import threading
from dataclasses import dataclass, field
from typing import Any

import orjson
import xxhash

from emberline.model.errors import DamagedError
from emberline.store.block import BlockInfo
from emberline.store.catalog import Service, View
from emberline.store.home import Home

# After this many, a manifest lists everything and those before it go.
_COMPLETE_EVERY = 256


@dataclass
class Described:
    """The store as its manifests have it."""

    commits: int = 0
    blocks: dict[str, BlockInfo] = field(default_factory=dict)
    logs: dict[str, int] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    positions: dict[Service, int] = field(default_factory=dict)


class Manifests:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self.latest = max(home.manifest_numbers(), default=0)  # or an earlier one

    def record(self, view: View, *, complete: bool = False) -> None:
        """See that the manifests reach the view's commit."""
        with self._lock:
            if view.commits <= self.latest:
                return
            numbers = self._home.manifest_numbers()
            after = max(numbers, default=0)
            if after < view.commits:
                if complete or after < view.forgotten or len(numbers) >= _COMPLETE_EVERY:
                    after = 0
                try:
                    self._home.write_manifest(view.commits, _encode(view, after))
                except FileExistsError:
                    pass
                else:
                    if not after and numbers:
                        self._home.remove_manifests(numbers)
            self.latest = max(after, view.commits)

    def describe(self) -> Described:
        """Replay the manifests since the last complete one."""
        chain = []
        for number in sorted(self._home.manifest_numbers(), reverse=True):
            chain.append((number, self._read(number)))
            if not chain[-1][1]["after"]:
                break
        state = Described()
        for number, manifest in reversed(chain):
            if manifest["after"] > state.commits:
                raise DamagedError(f"manifest {manifest['after']} of {self._home.name} is missing")
            state.blocks |= {one["id"]: BlockInfo.from_json(one) for one in manifest["added"]}
            for block in manifest["removed"]:
                state.blocks.pop(block, None)
                state.removed.add(block)
            state.positions = {(tenant, name): at for tenant, name, at in manifest["positions"]}
            state.commits, state.logs = number, manifest["logs"]
        return state

    def _read(self, number: int) -> dict[str, Any]:
        content, _, checksum = self._home.read_manifest(number).partition(b"\n")
        if checksum.strip() != _checksum(content):
            raise DamagedError(f"manifest {number} of {self._home.name} fails its checksum")
        return orjson.loads(content)


def _encode(view: View, after: int) -> bytes:
    content = orjson.dumps(
        {
            "after": after,
            "added": [info.to_json() for info in view.added_since(after)],
            "removed": view.garbage(after or -1, view.commits),
            "logs": view.logs(),
            "positions": [(*service, at) for service, at in view.positions().items()],
        }
    )
    return content + b"\n" + _checksum(content) + b"\n"


def _checksum(content: bytes) -> bytes:
    return orjson.dumps(xxhash.xxh3_128_hexdigest(content))
