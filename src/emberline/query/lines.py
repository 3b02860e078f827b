"""Sums by source line, over the whole selection."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from emberline.model.columns import Bools, Int32s, Int64s, ranges
from emberline.query.selection import Selection
from emberline.tree.frozen import WeightedTree
from emberline.tree.names import find
from emberline.tree.stack_table import StackTable
from emberline.tree.tabulate import outermost_calls

_STACKS_AT_ONCE = 16384


class Place(NamedTuple):
    function: str
    file: str
    line: int  # 0 if unknown


def line_table(selection: Selection, function: str | None = None) -> dict[Place, tuple[int, int]]:
    """Self and total of each line of one function, or of all. Recursion counts once in a total.

    It is empty for samples that carry no line at all.
    """
    sums: defaultdict[Place, list[int]] = defaultdict(lambda: [0, 0])
    for part in selection.parts:
        selection.cancel.check()
        with selection.room.hold(min(part.nbytes + part.detail_bytes, selection.room.most)):
            weighted = part.weigh()
            table = StackTable(weighted.tree, part.detail())
            if not table.detail.frames["line"].any():
                continue
            marked = np.ones(len(weighted.tree.names), np.bool_)
            if function is not None:
                marked = np.arange(len(marked)) == find(weighted.tree.names, function)
            _add_lines(sums, selection, table, weighted, marked)
    divisor = selection.divisor
    return {place: (own // divisor, total // divisor) for place, (own, total) in sums.items()}


def _add_lines(
    sums: defaultdict[Place, list[int]],
    selection: Selection,
    table: StackTable,
    weighted: WeightedTree,
    marked: Bools,
) -> None:
    frames = table.detail.frames
    chosen = np.flatnonzero(marked[frames["function"]])
    # Frames that differ only in address or inlining are one line.
    keys = np.column_stack([frames[name][chosen] for name in ("function", "file", "line")])
    places, inverse = np.unique(keys, axis=0, return_inverse=True)
    place_of = np.full(len(frames), -1, np.int64)
    place_of[chosen] = inverse.ravel()
    own, total = np.zeros((2, len(places)), np.int64)
    values = np.diff(weighted.values)
    wanted, reader = _stacks_with(weighted, marked, values), table.reader()
    for start in range(0, len(wanted), _STACKS_AT_ONCE):
        selection.cancel.check()
        ids = wanted[start : start + _STACKS_AT_ONCE]
        stacks = reader.expand(ids)
        place = place_of[stacks.frames]
        leaves = place[stacks.offsets[1:] - 1]
        np.add.at(own, leaves[leaves >= 0], values[ids[leaves >= 0]])
        stack = np.repeat(ids.astype(np.int64), np.diff(stacks.offsets))
        stack, place = np.divmod(np.unique((stack * len(places) + place)[place >= 0]), len(places))
        np.add.at(total, place, values[stack])
    for at in np.flatnonzero(own | total).tolist():
        name, file, line = places[at].tolist()
        entry = sums[Place(table.tree.names[name], table.detail.texts[file], line)]
        entry[0] += int(own[at])
        entry[1] += int(total[at])


def _stacks_with(weighted: WeightedTree, marked: Bools, values: Int64s) -> Int32s:
    """The stacks with a value and a marked function, ascending."""
    nodes, calls = weighted.tree.nodes, outermost_calls(weighted, marked)
    low = nodes["first_stack"][calls]
    stacks = ranges(low, nodes["first_stack"][calls + nodes["subtree_size"][calls]] - low)
    return stacks[values[stacks] != 0].astype(np.int32)
