"""Reads the `.cpuprofile` of Chrome and Node.

https://chromedevtools.github.io/devtools-protocol/tot/Profiler/#type-Profile
"""

from itertools import chain

import numpy as np

from emberline.formats.amounts import multiplied, sums
from emberline.formats.call_tree import stacks_of_nodes
from emberline.formats.frame_table import FrameTable
from emberline.formats.json_input import (
    JsonObject,
    expect,
    integers,
    json_object,
    line_number,
    list_of,
    numbers,
)
from emberline.model.columns import Int64s
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile, SampleType

_SAMPLES = SampleType("samples", "count")


def read_cpuprofile(data: bytes | JsonObject, limits: Limits = FILE_LIMITS) -> Profile:
    """The types `samples` and `time`. A sample lasts until the next one, and the last lasts 0."""
    document = json_object(data, limits)
    nodes = list_of(document.get("nodes"), dict, "nodes")
    ids = _Ids(integers([node.get("id") for node in nodes], "the ids of nodes"))
    columns = _values_of_nodes(document, nodes, ids)
    values = np.array(list(columns.values()))
    sampled = np.flatnonzero(values.any(axis=0))
    limits.check("max_samples", len(sampled), "samples in a profile")

    table = FrameTable()
    frames = np.array([_frame(node, table) for node in nodes], np.int64)
    parents = _parents(nodes, ids)
    # The node at the top is no function. The last entry is for -1, which stays as it is.
    kept = np.append(np.arange(len(nodes)), -1)
    for top in np.flatnonzero(parents < 0):
        if nodes[top]["callFrame"].get("functionName") == "(root)":
            kept[top] = -1
    times = [document.get(key) or 0 for key in ("startTime", "endTime")]
    start, end = multiplied(numbers(times, "startTime and endTime"), 1000).tolist()
    return Profile(
        types=tuple(columns),
        default_type=len(columns) - 1,
        strings=table.strings(),
        frames=table.frames(),
        stacks=stacks_of_nodes(kept[parents], frames, kept[sampled], limits),
        stack=np.arange(len(sampled), dtype=np.int32),
        values=np.ascontiguousarray(values[:, sampled]),
        duration=end - start if 0 <= start <= end else 0,  # the clock's zero is unknown
    )


class _Ids:
    def __init__(self, ids: Int64s) -> None:
        self._sorted, self._position = np.unique(ids, return_index=True)
        if len(self._sorted) < len(ids):
            raise InputError("two nodes have the same id")

    def positions(self, ids: object, where: str) -> Int64s:
        wanted = integers(ids, where)
        if len(missing := wanted[~np.isin(wanted, self._sorted)]):
            raise InputError(f"{where}: no node has the id {missing[0]}")
        return self._position[np.searchsorted(self._sorted, wanted)]


def _values_of_nodes(
    document: JsonObject, nodes: list[JsonObject], ids: _Ids
) -> dict[SampleType, Int64s]:
    if document.get("samples") is None:
        return {_SAMPLES: integers([node.get("hitCount", 0) for node in nodes], "hitCount")}
    sampled = ids.positions(document["samples"], "samples")
    counts = np.bincount(sampled, minlength=len(nodes))
    if document.get("timeDeltas") is None:
        return {_SAMPLES: counts}
    deltas, unit = numbers(document["timeDeltas"], "timeDeltas"), "microseconds"
    if len(deltas) != len(sampled):
        raise InputError(f"there are {len(sampled):,} samples but {len(deltas):,} timeDeltas")
    if deltas.dtype.kind == "f":
        deltas, unit = multiplied(deltas, 1000), "nanoseconds"
    return {_SAMPLES: counts, SampleType("time", unit): sums(deltas[1:], sampled[:-1], len(nodes))}


def _frame(node: JsonObject, table: FrameTable) -> int:
    where = f"node {node['id']}: callFrame"
    call = expect(node.get("callFrame"), dict, where)
    line = line_number(call.get("lineNumber"), first=0)
    return table.add(
        expect(call.get("functionName") or "(anonymous)", str, where + ".functionName"),
        file=expect(call.get("url") or "", str, where + ".url"),
        line=line,
        start_line=line,
    )


def _parents(nodes: list[JsonObject], ids: _Ids) -> Int64s:
    """A file gives either each node's children or each node's parent."""
    parents = np.full(len(nodes), -1, np.int64)
    families = list_of([node.get("children") or [] for node in nodes], list, "children of nodes")
    children = ids.positions(list(chain.from_iterable(families)), "children")
    if len(np.unique(children)) < len(children):
        raise InputError("a node is the child of two nodes")
    parents[children] = np.repeat(np.arange(len(nodes)), list(map(len, families)) or 0)
    named = {index: node["parent"] for index, node in enumerate(nodes) if node.get("parent")}
    parents[list(named)] = ids.positions(list(named.values()), "parent")
    return parents
