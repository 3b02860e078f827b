"""A run of spans and logs as Parquet files, and back. docs/storage-format.md describes each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from emberline.model.columns import Records, Strings, offsets_of
from emberline.model.traces import ROW, Traces
from emberline.store import parquet
from emberline.store.trace_keys import CHUNKS_A_LIST, chunks_of, trace_keys
from emberline.store.trace_run import REQUEST, MemoryTraces, take_rows

_ASCENDING = {"time", "key"}
_NO_DICTIONARY = {"trace_id_high", "trace_id_low", "span_id", "parent_id", "duration"}
_NO_DICTIONARY |= {"details", "text"}


def encode_traces(run: MemoryTraces) -> Iterator[tuple[str, memoryview]]:
    """Each file's name, without `.parquet`, and content. A table with no rows has no file."""
    return parquet.encode_tables(_tables(run), _ASCENDING, _NO_DICTIONARY)


def _tables(run: MemoryTraces) -> Iterator[tuple[str, parquet.Columns]]:
    traces, chunks = run.traces, run.shape.chunks
    yield "texts", {"text": parquet.text_array(traces.texts)}
    requests = run.requests()
    yield "requests", parquet.fields(requests.take(np.argsort(requests["time"], kind="stable")))
    del requests

    high, low, times = (traces.rows[name] for name in ("trace_id_high", "trace_id_low", "time"))
    has_trace = (high | low) != 0
    # Log records with no trace may be most of the rows, so they are spread by their position.
    keys = trace_keys(high, np.where(has_trace, low, np.arange(len(low), dtype=np.uint64)))
    listed = np.unique(keys[has_trace])
    lists = chunks_of(listed, chunks) // CHUNKS_A_LIST
    bounds = offsets_of(np.bincount(lists))
    for number in range(len(bounds) - 1):
        yield f"keys-{number:04}", {"key": listed[bounds[number] : bounds[number + 1]]}

    chunk = chunks_of(keys, chunks).astype(np.min_scalar_type(chunks))
    order, bounds = np.argsort(chunk, kind="stable"), offsets_of(np.bincount(chunk))
    for number in range(len(bounds) - 1):
        members = order[bounds[number] : bounds[number + 1]]
        part = take_rows(traces, members[np.argsort(times[members], kind="stable")])
        details = {"details": parquet.text_array(part.details)}
        yield f"rows-{number:04}", parquet.fields(part.rows) | details


# Each decoder takes a file's content; None is a table with no rows.


def decode_texts(data: bytes | None) -> Strings:
    return parquet.strings(data, "text")


def decode_requests(data: bytes | None) -> Records:
    return parquet.records(data, REQUEST)


def decode_keys(data: bytes | None) -> NDArray[np.uint32]:
    return parquet.records(data, np.dtype([("key", np.uint32)]))["key"]


def decode_rows(data: bytes | None) -> Traces:
    """Without the texts, which all chunks share."""
    return Traces(parquet.records(data, ROW), parquet.strings(data, "details"), Strings.of([]))
