"""A block: a run stored as a folder of immutable Parquet files, each with its checksum."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

import xxhash

from emberline.model.errors import DamagedError
from emberline.store.budget import Budget, Sized
from emberline.store.disk import Disk
from emberline.store.run import Index, MemoryRun, Numbers, Samples, Shape
from emberline.tree.frozen import FrozenTree
from emberline.tree.stack_table import Detail

_Part = TypeVar("_Part", bound=Sized)


@dataclass(frozen=True)
class BlockInfo:
    """What the catalog and the manifests know of a block."""

    id: str
    tenant: str
    service: str
    start: int  # the time of its first profile
    end: int  # just past that of its last
    created: int
    received: int  # when its last profile arrived
    shape: Shape
    files: Mapping[str, tuple[int, str]]  # each one's size and XXH3-128

    @property
    def nbytes(self) -> int:
        return sum(size for size, _ in self.files.values())

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        files = {name: tuple(file) for name, file in fields["files"].items()}
        return cls(**{"received": 0, **fields, "shape": Shape(**fields["shape"]), "files": files})


def write_block(
    blocks: Path, service: tuple[str, str], received: int, run: MemoryRun, disk: Disk
) -> BlockInfo:
    """Durably write a run. Until the catalog names it, it is an orphan that no query sees."""
    from emberline.store.block_files import encode_run  # PyArrow is slow to import

    created = time.time_ns()
    folder = blocks / f"{created // 1_000_000:012x}{os.urandom(6).hex()}"
    files = {}
    try:
        disk.make_folder(folder)
        for name, data in encode_run(run):
            disk.write(folder / f"{name}.parquet", data)
            files[name] = len(data), xxhash.xxh3_128_hexdigest(data)
        for name in files:
            disk.sync(folder / f"{name}.parquet")
        disk.sync(folder)
        disk.sync(blocks)
    except OSError:
        with suppress(OSError):
            disk.remove(folder)
        raise
    times = run.index().profiles["time"]
    span = int(times.min()), int(times.max()) + 1
    return BlockInfo(folder.name, *service, *span, created, received, run.shape, files)


class Block:
    """Reads each part when it is asked for, through the cache. With `keep` it adds to the cache."""

    def __init__(self, blocks: Path, info: BlockInfo, budget: Budget, *, keep: bool = True) -> None:
        self.info = info
        self.shape = info.shape
        self._folder = blocks / info.id
        self._budget = budget
        self._keep = keep

    def index(self) -> Index:
        return self._part(lambda files: files.decode_index, "series", "profiles", "rollups")

    def tree(self) -> FrozenTree:
        return self._part(lambda files: files.decode_tree, "functions", "tree")

    def detail(self) -> Detail:
        return self._part(lambda files: files.decode_detail, "texts", "frames", "stacks")

    def numbers(self) -> Numbers:
        return self._part(lambda files: files.decode_numbers, "number_texts", "numbers")

    def samples(self, chunk: int) -> Samples:
        return self._part(lambda files: files.decode_samples, f"samples-{chunk:04}")

    def read(self, name: str) -> bytes | None:
        """A file's content, verified; None if the block was written without it."""
        if name not in self.info.files:
            return None
        path = self._folder / f"{name}.parquet"
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            cause = "is missing"
        else:
            if (len(data), xxhash.xxh3_128_hexdigest(data)) == self.info.files[name]:
                return data
            cause = "fails its checksum"
        raise DamagedError(
            f'block {self.info.id} of the service "{self.info.service}" is damaged: '
            f"{path.name} {cause}; see `emberline check`"
        )

    def _part(self, decoder: Callable[[Any], Callable[..., _Part]], *names: str) -> _Part:
        def load() -> _Part:
            return decoder(import_module("emberline.store.block_files"))(*map(self.read, names))

        return self._budget.cached_value((self.info.id, names[0]), load, self._keep)
