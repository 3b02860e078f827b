"""A block: a run stored as a set of immutable Parquet files, each with its checksum."""

import errno
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar

import xxhash

from emberline.model.columns import Int64s
from emberline.model.errors import DamagedError
from emberline.store.budget import Budget, Sized
from emberline.store.home import Home
from emberline.store.run import Index, Numbers, Samples, Shape
from emberline.store.trace_run import TraceShape
from emberline.tree.frozen import FrozenTree
from emberline.tree.stack_table import Detail
from emberline.tree.weigh import StackSums

_Part = TypeVar("_Part", bound=Sized)
_SHAPES = {"profiles": Shape, "traces": TraceShape}
_DAMAGE = {errno.ENOENT: "is missing", errno.EIO: "cannot be read"}


@dataclass(frozen=True)
class BlockInfo:
    """What the catalog and the manifests know of a block."""

    id: str
    tenant: str
    service: str
    start: int  # the time of its first profile, span or log record
    end: int  # just past that of its last
    created: int
    received: int  # when the last of them arrived
    shape: Shape | TraceShape
    files: Mapping[str, tuple[int, str]]  # each one's size and XXH3-128

    @property
    def kind(self) -> str:
        return "traces" if isinstance(self.shape, TraceShape) else "profiles"

    @property
    def nbytes(self) -> int:
        return sum(size for size, _ in self.files.values())

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"kind": self.kind}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        files = {name: tuple(file) for name, file in fields["files"].items()}
        given = {**fields, "files": files}
        given["shape"] = _SHAPES[given.pop("kind", "profiles")](**fields["shape"])
        return cls(**given)


class StoredFiles:
    """Reads each part when it is asked for, through the cache. With `keep` it adds to the cache."""

    _decoders: ClassVar[str]  # a module, imported only when it is needed: PyArrow is slow to import

    def __init__(self, home: Home, info: BlockInfo, budget: Budget, *, keep: bool = True) -> None:
        self.info = info
        self._home = home
        self._budget = budget
        self._keep = keep

    def files(self) -> Iterator[tuple[str, bytes]]:
        return ((name, self._read(name)) for name in self.info.files)

    def _read(self, name: str) -> bytes:
        sizes = {name: size for name, (size, _) in self.info.files.items()}
        try:
            data = self._home.read_block(self.info.id, name, sizes, self._budget)
        except OSError as error:
            if (cause := _DAMAGE.get(error.errno or 0)) is None:
                raise
        else:
            if (len(data), xxhash.xxh3_128_hexdigest(data)) == self.info.files[name]:
                return data
            cause = "fails its checksum"
        raise DamagedError(
            f'block {self.info.id} of the service "{self.info.service}" is damaged: '
            f"{name}.parquet {cause}; see `emberline check`"
        )

    def _part(self, decoder: Callable[[Any], Callable[..., _Part]], *names: str) -> _Part:
        def load() -> _Part:
            # A table with no rows has no file.
            contents = (self._read(name) if name in self.info.files else None for name in names)
            return decoder(import_module(self._decoders))(*contents)

        return self._budget.cached_value((self.info.id, names[0]), load, self._keep)


class Block(StoredFiles):
    """A block of profiles."""

    _decoders = "emberline.store.block_files"

    @property
    def shape(self) -> Shape:
        assert isinstance(self.info.shape, Shape)
        return self.info.shape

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

    def prefix_sums(self, chunk: int, start: int, length: int) -> Int64s:
        """One row of samples, decoded as a WeightedTree has them: the sum before each stack."""

        def load() -> Int64s:
            row, sums = self.samples(chunk)[start : start + length], StackSums(self.shape.stacks)
            sums.add(row.stack, row.value)
            column = sums.into_prefix_sums()
            column.flags.writeable = False
            return column

        key = self.info.id, f"samples-{chunk:04}", start
        return self._budget.cached_value(key, load, self._keep)
