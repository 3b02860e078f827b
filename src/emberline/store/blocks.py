"""Writes and opens a store's blocks. It needs no catalog, so it can be sent to a worker."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import xxhash

from emberline.model.cancel import Cancel
from emberline.store.block import Block, BlockInfo, StoredFiles
from emberline.store.budget import Budget
from emberline.store.catalog import NewBlock, Service, series_spans
from emberline.store.home import Home, new_block_id
from emberline.store.merge import merge_runs
from emberline.store.run import MemoryRun
from emberline.store.trace_block import TraceBlock
from emberline.store.trace_run import MemoryTraces, TraceShape, merge_traces

_File = tuple[str, bytes | memoryview]


@dataclass(frozen=True)
class Blocks:
    """Until the catalog names a new block, it is an orphan that no query sees."""

    home: Home
    budget: Budget

    def open(self, info: BlockInfo, *, keep: bool = True) -> Block:
        return Block(self.home, info, self.budget, keep=keep)

    def open_traces(self, info: BlockInfo, *, keep: bool = True) -> TraceBlock:
        return TraceBlock(self.home, info, self.budget, keep=keep)

    def open_any(self, info: BlockInfo) -> Block | TraceBlock:
        """To be read once, and so not cached."""
        return (self.open_traces if info.kind == "traces" else self.open)(info, keep=False)

    def write(self, service: Service, received: int, run: MemoryRun | MemoryTraces) -> NewBlock:
        from emberline.store.block_files import encode_run  # PyArrow is slow to import
        from emberline.store.trace_files import encode_traces

        if isinstance(run, MemoryTraces):
            encoded, times, series = encode_traces(run), run.traces.rows["time"], []
        else:
            index = run.index()
            encoded, times, series = encode_run(run), index.profiles["time"], series_spans(index)
        block, created, files = self._write(encoded)
        span = int(times.min()), int(times.max()) + 1
        info = BlockInfo(block, *service, *span, created, received, run.shape, files)
        return NewBlock(info, series)

    def write_merged(
        self, service: Service, received: int, runs: Sequence[Any], cancel: Cancel
    ) -> NewBlock:
        """One block of several runs, which are all of profiles or all of spans and logs."""
        merge = merge_traces if isinstance(runs[0].shape, TraceShape) else merge_runs
        return self.write(service, received, merge(runs, cancel))

    def copy(self, source: StoredFiles) -> BlockInfo:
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
