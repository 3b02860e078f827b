"""A run's parts as Parquet files, and back. docs/storage-format.md describes each."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from emberline.model.columns import Strings, offsets_of
from emberline.model.profile import FRAME, NUMBER, NumberSets
from emberline.store import parquet
from emberline.store.run import PROFILE, ROLLUP, Index, MemoryRun, Numbers, Samples
from emberline.store.series import SeriesDecoder, encode_labels
from emberline.tree.frozen import FrozenTree
from emberline.tree.records import NODE
from emberline.tree.stack_table import Detail

_ASCENDING = {"stack", "time", "start"}  # mostly; these are stored as differences
_NO_DICTIONARY = {"text", "name", "detail", "id_high", "id_low"}


def encode_run(run: MemoryRun) -> Iterator[tuple[str, memoryview]]:
    """Each file's name, without `.parquet`, and content. A table with no rows has no file."""
    return parquet.encode_tables(_tables(run), _ASCENDING, _NO_DICTIONARY)


def _tables(run: MemoryRun) -> Iterator[tuple[str, parquet.Columns]]:
    index, tree, detail, numbers = run.index(), run.tree(), run.detail(), run.numbers()
    series = {
        "type": [str(one.type) for one in index.series],
        "kind": [one.type.kind.value for one in index.series],
        "labels": [encode_labels(one.labels) for one in index.series],
        "tags": [encode_labels(one.tags) for one in index.series],
    }
    yield "series", {name: parquet.text_array(Strings.of(texts)) for name, texts in series.items()}
    yield "profiles", parquet.fields(index.profiles)
    yield "rollups", parquet.fields(index.rollups)
    yield "functions", {"name": parquet.text_array(tree.names)}
    nodes = parquet.fields(tree.nodes[:-1])
    del nodes["first_stack"]
    yield "tree", nodes | {"stacks": np.diff(tree.nodes["first_stack"])}
    yield "texts", {"text": parquet.text_array(detail.texts)}
    yield "frames", parquet.fields(detail.frames)
    yield "stacks", {"detail": parquet.text_array(detail.stacks, pa.large_binary())}
    sets = np.repeat(np.arange(len(numbers.sets), dtype=np.int32), np.diff(numbers.sets.offsets))
    yield "numbers", {"number_set": sets} | parquet.fields(numbers.sets.numbers)
    yield "number_texts", {"text": parquet.text_array(numbers.texts)}
    for number, samples in enumerate(run.chunks):
        columns = samples.columns()
        if (trace_id := columns.pop("trace_id", None)) is not None:
            columns |= {"trace_id_high": trace_id[:, 0], "trace_id_low": trace_id[:, 1]}
        kept = {name: one for name, one in columns.items() if name == "stack" or one.any()}
        yield f"samples-{number:04}", kept


# Each decoder takes the files' contents; None is a table with no rows.


def decode_index(series: bytes | None, profiles: bytes | None, rollups: bytes | None) -> Index:
    texts = (parquet.strings(series, name).tolist() for name in ("type", "labels", "tags"))
    return Index(
        list(map(SeriesDecoder(), *texts)),
        parquet.records(profiles, PROFILE),
        parquet.records(rollups, ROLLUP),
    )


def decode_tree(functions: bytes | None, tree: bytes | None) -> FrozenTree:
    nodes = np.zeros(parquet.open_file(tree).metadata.num_rows + 1, NODE)
    targets = {name: nodes[name] for name in ("function", "subtree_size")}
    parquet.read_into(tree, targets | {"stacks": nodes["first_stack"][1:]})
    for start in range(0, len(nodes) - 1, parquet.ROWS_AT_ONCE):
        part = nodes["first_stack"][start : start + parquet.ROWS_AT_ONCE + 1]
        part[:] = np.cumsum(part, dtype=np.int32)
    return FrozenTree(parquet.strings(functions, "name"), nodes)


def decode_detail(texts: bytes | None, frames: bytes | None, stacks: bytes | None) -> Detail:
    return Detail(
        parquet.strings(texts, "text"),
        parquet.records(frames, FRAME),
        parquet.strings(stacks, "detail"),
    )


def decode_numbers(texts: bytes | None, numbers: bytes | None) -> Numbers:
    records = parquet.records(numbers, NUMBER)
    sets = np.empty(len(records), np.int32)
    parquet.read_into(numbers, {"number_set": sets})
    offsets = offsets_of(np.bincount(sets, minlength=1))
    return Numbers(parquet.strings(texts, "text"), NumberSets(records, offsets))


def decode_samples(data: bytes | None) -> Samples:
    if data is None:
        return Samples(np.empty(0, np.int32), np.empty(0, np.int64))
    table = parquet.open_file(data).read(use_threads=False)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    halves = [columns.pop(name, None) for name in ("trace_id_high", "trace_id_low")]
    for position, half in enumerate(halves):
        if half is not None:
            columns.setdefault("trace_id", np.zeros((len(table), 2), np.uint64))[:, position] = half
    return Samples(**columns)
