"""Writes and opens a store's blocks. It needs no catalog, so it can be sent to a worker."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import xxhash

from emberline.store.block import Block, BlockInfo
from emberline.store.budget import Budget
from emberline.store.catalog import NewBlock, Service, series_spans
from emberline.store.home import Home, new_block_id
from emberline.store.run import MemoryRun

_File = tuple[str, bytes | memoryview]


@dataclass(frozen=True)
class Blocks:
    """Until the catalog names a new block, it is an orphan that no query sees."""

    home: Home
    budget: Budget

    def open(self, info: BlockInfo, *, keep: bool = True) -> Block:
        return Block(self.home, info, self.budget, keep=keep)

    def write(self, service: Service, received: int, run: MemoryRun) -> NewBlock:
        from emberline.store.block_files import encode_run  # PyArrow is slow to import

        block, created, files = self._write(encode_run(run))
        times = run.index().profiles["time"]
        span = int(times.min()), int(times.max()) + 1
        info = BlockInfo(block, *service, *span, created, received, run.shape, files)
        return NewBlock(info, series_spans(run.index()))

    def copy(self, source: Block) -> BlockInfo:
        """A new block with the files of one from another store."""
        block, created, _ = self._write(source.files())
        return replace(source.info, id=block, created=created)

    def _write(self, files: Iterable[_File]) -> tuple[str, int, dict[str, tuple[int, str]]]:
        created, listed = time.time_ns(), {}

        def listing() -> Iterator[_File]:
            for name, data in files:
                listed[name] = len(data), xxhash.xxh3_128_hexdigest(data)
                yield name, data

        block = new_block_id(created)
        self.home.write_block(block, listing())
        return block, created, listed
