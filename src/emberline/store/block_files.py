"""A run's parts as Parquet files, and back. docs/storage-format.md describes each."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from emberline.model.columns import Records, Strings, offsets_of
from emberline.model.profile import FRAME, NUMBER, NumberSets
from emberline.store.options import FORMAT_VERSION
from emberline.store.run import PROFILE, ROLLUP, Index, MemoryRun, Numbers, Samples
from emberline.store.series import SeriesDecoder, encode_labels
from emberline.tree.frozen import FrozenTree
from emberline.tree.records import NODE
from emberline.tree.stack_table import Detail

# Arrow's own allocator holds on to freed memory, which --memory could not account for.
pa.set_memory_pool(pa.system_memory_pool())

_ROWS_AT_ONCE = 1 << 18
_ASCENDING = {"stack", "time", "start"}  # mostly; these are stored as differences
_NO_DICTIONARY = _ASCENDING | {"text", "name", "detail", "id_high", "id_low"}

Columns = Mapping[str, NDArray[Any] | pa.Array]


def encode_run(run: MemoryRun) -> Iterator[tuple[str, memoryview]]:
    """Each file's name, without `.parquet`, and content. A table with no rows has no file."""
    for name, columns in _tables(run):
        if len(next(iter(columns.values()))):
            yield name, _encode(columns)


def _tables(run: MemoryRun) -> Iterator[tuple[str, Columns]]:
    index, tree, detail, numbers = run.index(), run.tree(), run.detail(), run.numbers()
    series = {
        "type": [str(one.type) for one in index.series],
        "kind": [one.type.kind.value for one in index.series],
        "labels": [encode_labels(one.labels) for one in index.series],
        "tags": [encode_labels(one.tags) for one in index.series],
    }
    yield "series", {name: _array(Strings.of(texts)) for name, texts in series.items()}
    yield "profiles", _fields(index.profiles)
    yield "rollups", _fields(index.rollups)
    yield "functions", {"name": _array(tree.names)}
    nodes = _fields(tree.nodes[:-1])
    del nodes["first_stack"]
    yield "tree", nodes | {"stacks": np.diff(tree.nodes["first_stack"])}
    yield "texts", {"text": _array(detail.texts)}
    yield "frames", _fields(detail.frames)
    yield "stacks", {"detail": _array(detail.stacks, pa.large_binary())}
    sets = np.repeat(np.arange(len(numbers.sets), dtype=np.int32), np.diff(numbers.sets.offsets))
    yield "numbers", {"number_set": sets} | _fields(numbers.sets.numbers)
    yield "number_texts", {"text": _array(numbers.texts)}
    for number, samples in enumerate(run.chunks):
        columns = samples.columns()
        if (trace_id := columns.pop("trace_id", None)) is not None:
            columns |= {"trace_id_high": trace_id[:, 0], "trace_id_low": trace_id[:, 1]}
        kept = {name: one for name, one in columns.items() if name == "stack" or one.any()}
        yield f"samples-{number:04}", kept


# Each decoder takes the files' contents; None is a table with no rows.


def decode_index(series: bytes | None, profiles: bytes | None, rollups: bytes | None) -> Index:
    texts = (_strings(series, name).tolist() for name in ("type", "labels", "tags"))
    return Index(
        list(map(SeriesDecoder(), *texts)), _records(profiles, PROFILE), _records(rollups, ROLLUP)
    )


def decode_tree(functions: bytes | None, tree: bytes | None) -> FrozenTree:
    nodes = np.zeros(_open(tree).metadata.num_rows + 1, NODE)
    targets = {name: nodes[name] for name in ("function", "subtree_size")}
    _read_into(tree, targets | {"stacks": nodes["first_stack"][1:]})
    for start in range(0, len(nodes) - 1, _ROWS_AT_ONCE):
        part = nodes["first_stack"][start : start + _ROWS_AT_ONCE + 1]
        part[:] = np.cumsum(part, dtype=np.int32)
    return FrozenTree(_strings(functions, "name"), nodes)


def decode_detail(texts: bytes | None, frames: bytes | None, stacks: bytes | None) -> Detail:
    return Detail(_strings(texts, "text"), _records(frames, FRAME), _strings(stacks, "detail"))


def decode_numbers(texts: bytes | None, numbers: bytes | None) -> Numbers:
    records = _records(numbers, NUMBER)
    sets = np.empty(len(records), np.int32)
    _read_into(numbers, {"number_set": sets})
    offsets = offsets_of(np.bincount(sets, minlength=1))
    return Numbers(_strings(texts, "text"), NumberSets(records, offsets))


def decode_samples(data: bytes | None) -> Samples:
    if data is None:
        return Samples(np.empty(0, np.int32), np.empty(0, np.int64))
    table = _open(data).read(use_threads=False)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    halves = [columns.pop(name, None) for name in ("trace_id_high", "trace_id_low")]
    for position, half in enumerate(halves):
        if half is not None:
            columns.setdefault("trace_id", np.zeros((len(table), 2), np.uint64))[:, position] = half
    return Samples(**columns)


def _fields(records: Records) -> dict[str, NDArray[Any]]:
    return {name: records[name] for name in records.dtype.names or ()}


def _array(strings: Strings, kind: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.data)]
    return pa.Array.from_buffers(kind or pa.large_string(), len(strings), buffers)


def _part(column: NDArray[Any] | pa.Array, start: int) -> pa.Array:
    part = column[start : start + _ROWS_AT_ONCE]
    if not isinstance(part, np.ndarray):
        return part
    buffers = [None, pa.py_buffer(np.ascontiguousarray(part))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(part.dtype), len(part), buffers)


def _encode(columns: Columns) -> memoryview:
    schema = pa.schema(
        [pa.field(name, _part(one[:0], 0).type, nullable=False) for name, one in columns.items()],
        metadata={"emberline.format": str(FORMAT_VERSION)},
    )
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        use_dictionary=[name for name in columns if name not in _NO_DICTIONARY],
        column_encoding={name: "DELTA_BINARY_PACKED" for name in columns if name in _ASCENDING},
        write_statistics=False,
    ) as writer:
        for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
            parts = [_part(column, start) for column in columns.values()]
            writer.write_batch(pa.record_batch(parts, schema=schema))
    return memoryview(sink.getvalue())


def _open(data: bytes | None) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data))


def _read_into(data: bytes | None, targets: Mapping[str, NDArray[Any]]) -> None:
    if data is None:
        return
    at = 0
    for batch in _open(data).iter_batches(_ROWS_AT_ONCE, columns=list(targets), use_threads=False):
        for name, target in targets.items():
            target[at : at + len(batch)] = batch[name].to_numpy()
        at += len(batch)


def _records(data: bytes | None, dtype: np.dtype[Any]) -> Records:
    records = np.zeros(0 if data is None else _open(data).metadata.num_rows, dtype)
    _read_into(data, _fields(records))
    return records


def _strings(data: bytes | None, name: str) -> Strings:
    if data is None:
        return Strings.of([])
    column = _open(data).read([name], use_threads=False)[name].combine_chunks()
    _, offsets, characters = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1)
    return Strings(np.frombuffer(characters or b"", np.uint8, bounds[-1]), bounds)
