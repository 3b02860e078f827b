"""A flame graph as a call graph in Graphviz's language: https://graphviz.org/doc/info/lang.html"""

import numpy as np

from emberline.model.query import Query
from emberline.tree.flame import REMAINDER, FlameGraph

DEFAULT_NODES = 100


def write_dot(graph: FlameGraph, query: Query) -> str:
    """One box a function, one arrow a call. Recursion counts once in a total."""
    names = [*graph.names.tolist(), "other"]
    function = np.where(graph.name == REMAINDER, len(names) - 1, graph.name).tolist()
    parent, total, own = graph.parent.tolist(), graph.total[0].tolist(), graph.own[0].tolist()
    children: list[list[int]] = [[] for _ in parent]
    for node in range(len(parent) - 1, 0, -1):
        children[parent[node]].append(node)

    owns: dict[int, int] = {}
    # By (function,) for a box and by (caller, callee) for an arrow.
    totals: dict[tuple[int, ...], int] = {}
    above: set[tuple[int, ...]] = set()
    waiting: list[int | list[tuple[int, ...]]] = list(children[0])
    while waiting:
        node_or_left = waiting.pop()
        if isinstance(node_or_left, list):
            above.difference_update(node_or_left)
            continue
        node = node_or_left
        callee = function[node]
        keys = [(callee,), (function[parent[node]], callee)] if parent[node] else [(callee,)]
        entered = [key for key in keys if key not in above]
        for key in entered:
            totals[key] = totals.get(key, 0) + total[node]
        owns[callee] = owns.get(callee, 0) + own[node]
        above.update(entered)
        waiting += [entered, *children[node]]

    def amount(value: int) -> str:
        return f"{value} ({value / total[0]:.2%})"

    title = _quoted(f"{query.type}{query.selector}\nTotal: {total[0]}")
    lines = ["digraph profile {", f"label={title}; node [shape=box];"]
    for key, value in totals.items():
        if len(key) == 1:
            label = f"{names[key[0]]}\nself {amount(owns[key[0]])}\ntotal {amount(value)}"
            lines.append(f"N{key[0]} [label={_quoted(label)}];")
        else:
            lines.append(f'N{key[0]} -> N{key[1]} [label="{value}"];')
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
