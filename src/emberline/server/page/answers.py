"""Answers in the shapes of ui/types.d.ts, for one selection or for a baseline and another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from emberline.model.columns import Int64s
from emberline.query.lines import line_table
from emberline.query.selection import Selection
from emberline.query.table import function_table
from emberline.tree.flame import FlameGraph
from emberline.tree.names import merge_names, sorted_order, take

Json = dict[str, Any]

# Past this, JavaScript would round a number, so it is sent as a string.
_LARGEST_EXACT = 2**53 - 1


def exact(value: int) -> int | str:
    return value if abs(value) <= _LARGEST_EXACT else str(value)


def heading(sides: Sequence[Selection]) -> Json:
    kind = sides[-1].type
    totals = [exact(one.total) for one in sides]
    return {"type": kind.name, "unit": kind.unit, "scale": kind.scale, "totals": totals}


def graph_columns(graph: FlameGraph) -> Json:
    return {
        "names": graph.names.tolist(),
        "parent": graph.parent,
        "name": graph.name,
        "weight": _column(graph.weight),
        "total": list(map(_column, graph.total)),
        "own": list(map(_column, graph.own)),
    }


def table_answer(sides: Sequence[Selection]) -> Json:
    """Every function, by name."""
    tables = [function_table(side) for side in sides]
    # A table comes by value, and merging takes names in order.
    orders = [sorted_order(table.names) for table in tables]
    names, rows = merge_names([take(t.names, o) for t, o in zip(tables, orders, strict=True)])
    own, total = np.zeros((2, len(sides), len(names)), np.int64)
    for side, (table, order) in enumerate(zip(tables, orders, strict=True)):
        own[side, rows[side]], total[side, rows[side]] = table.own[order], table.total[order]
    columns = {"own": list(map(_column, own)), "total": list(map(_column, total))}
    return heading(sides) | {"names": names.tolist()} | columns


def lines_by_function(sides: Sequence[Selection], name: str | None) -> dict[str, list[Json]]:
    """In the order of the source. With no name, of every function."""
    tables = [line_table(side, name) for side in sides]
    found = defaultdict(list)
    for place in sorted(set().union(*tables)):
        own, total = zip(*(map(exact, table.get(place, (0, 0))) for table in tables), strict=True)
        line = {"file": place.file, "line": place.line, "own": own, "total": total}
        found[place.function].append(line)
    return dict(found)


def _column(values: Int64s) -> object:
    if np.abs(values).max(initial=0) <= _LARGEST_EXACT:
        return np.ascontiguousarray(values)
    return list(map(exact, values.tolist()))
