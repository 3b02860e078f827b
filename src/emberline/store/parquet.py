"""Columns as a Parquet file, and back. To a reader, None is a table with no rows."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from emberline.model.columns import Records, Strings
from emberline.store.options import FORMAT_VERSION

# Arrow's own allocator holds on to freed memory, which --memory could not account for.
pa.set_memory_pool(pa.system_memory_pool())

ROWS_AT_ONCE = 1 << 18

Columns = Mapping[str, NDArray[Any] | pa.Array]


def encode_tables(
    tables: Iterable[tuple[str, Columns]], ascending: Set[str], plain: Set[str]
) -> Iterator[tuple[str, memoryview]]:
    """Those that have rows. Columns that are neither ascending nor plain get a dictionary."""
    for name, columns in tables:
        if len(next(iter(columns.values()))):
            yield name, _encode(columns, ascending, plain)


def fields(rows: Records) -> dict[str, NDArray[Any]]:
    return {name: rows[name] for name in rows.dtype.names or ()}


def text_array(texts: Strings, kind: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(kind or pa.large_string(), len(texts), buffers)


def _part(column: NDArray[Any] | pa.Array, start: int) -> pa.Array:
    part = column[start : start + ROWS_AT_ONCE]
    if not isinstance(part, np.ndarray):
        return part
    buffers = [None, pa.py_buffer(np.ascontiguousarray(part))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(part.dtype), len(part), buffers)


def _encode(columns: Columns, ascending: Set[str], plain: Set[str]) -> memoryview:
    schema = pa.schema(
        [pa.field(name, _part(one[:0], 0).type, nullable=False) for name, one in columns.items()],
        metadata={"emberline.format": str(FORMAT_VERSION)},
    )
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        use_dictionary=[name for name in columns if name not in ascending | plain],
        column_encoding={name: "DELTA_BINARY_PACKED" for name in columns if name in ascending},
        write_statistics=False,
    ) as writer:
        for start in range(0, len(next(iter(columns.values()))), ROWS_AT_ONCE):
            parts = [_part(column, start) for column in columns.values()]
            writer.write_batch(pa.record_batch(parts, schema=schema))
    return memoryview(sink.getvalue())


def open_file(data: bytes | None) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data))


def read_into(data: bytes | None, targets: Mapping[str, NDArray[Any]]) -> None:
    if data is None:
        return
    at = 0
    for batch in open_file(data).iter_batches(
        ROWS_AT_ONCE, columns=list(targets), use_threads=False
    ):
        for name, target in targets.items():
            target[at : at + len(batch)] = batch[name].to_numpy()
        at += len(batch)


def records(data: bytes | None, dtype: np.dtype[Any]) -> Records:
    rows = np.zeros(0 if data is None else open_file(data).metadata.num_rows, dtype)
    read_into(data, fields(rows))
    return rows


def strings(data: bytes | None, name: str) -> Strings:
    if data is None:
        return Strings.of([])
    column = open_file(data).read([name], use_threads=False)[name].combine_chunks()
    _, offsets, characters = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1)
    return Strings(np.frombuffer(characters or b"", np.uint8, bounds[-1]), bounds)
