"""A block of spans and log records."""

from collections.abc import Iterator
from dataclasses import replace

from emberline.model.columns import Records, Strings
from emberline.model.traces import Traces
from emberline.store.block import StoredFiles
from emberline.store.trace_keys import CHUNKS_A_LIST, place_of
from emberline.store.trace_run import TraceShape


class TraceBlock(StoredFiles):
    _decoders = "emberline.store.trace_files"

    @property
    def shape(self) -> TraceShape:
        assert isinstance(self.info.shape, TraceShape)
        return self.info.shape

    def texts(self) -> Strings:
        return self._part(lambda files: files.decode_texts, "texts")

    def requests(self) -> Records:
        return self._part(lambda files: files.decode_requests, "requests")

    def parts(self) -> Iterator[Traces]:
        texts = self.texts()
        return (self._chunk(number, texts) for number in range(self.shape.chunks))

    def part_with(self, trace_id: int) -> Traces | None:
        key, chunk = place_of(trace_id, self.shape.chunks)
        keys = self._part(lambda files: files.decode_keys, f"keys-{chunk // CHUNKS_A_LIST:04}")
        at = keys.searchsorted(key)
        return self._chunk(chunk, self.texts()) if at < len(keys) and keys[at] == key else None

    def _chunk(self, number: int, texts: Strings) -> Traces:
        return replace(
            self._part(lambda files: files.decode_rows, f"rows-{number:04}"), texts=texts
        )
