"""Sums by function, over the whole selection."""

from dataclasses import dataclass

import numpy as np

from emberline.model.columns import Int64s, Strings
from emberline.model.selector import compile_regex
from emberline.query.selection import Selection
from emberline.tree.names import merge_names, take
from emberline.tree.tabulate import function_sums, outermost_calls


@dataclass(frozen=True, eq=False)
class FunctionTable:
    """By self descending, then total descending, then name. Recursion counts once in a total."""

    names: Strings
    own: Int64s  # "self"
    total: Int64s

    def __len__(self) -> int:
        return len(self.own)


def function_table(selection: Selection, limit: int | None = None) -> FunctionTable:
    """Every function with a value that is not zero, or the first `limit` of them."""
    names, sums = Strings.of([]), np.zeros((2, 0), np.int64)
    for weighted in selection.weigh_each():
        names, (old, new) = merge_names([names, weighted.tree.names])
        merged = np.zeros((2, len(names)), np.int64)
        merged[:, old] = sums
        merged[:, new] += function_sums(weighted)
        sums = merged
    own, total = sums // selection.divisor
    order = np.lexsort((-total, -own))
    order = order[(own[order] != 0) | (total[order] != 0)][:limit]
    return FunctionTable(take(names, order.astype(np.int32)), own[order], total[order])


def matched_total(selection: Selection, regex: str) -> int:
    """The value of the samples with any function that the expression finds, each counted once."""
    search = compile_regex(regex).search
    verdicts: dict[str, bool] = {}
    total = 0
    for weighted in selection.weigh_each():
        names = weighted.tree.names.tolist()
        verdicts |= {name: bool(search(name)) for name in names if name not in verdicts}
        calls = outermost_calls(weighted, np.fromiter(map(verdicts.get, names), np.bool_))
        nodes = weighted.tree.nodes
        low = nodes["first_stack"][calls]
        high = nodes["first_stack"][calls + nodes["subtree_size"][calls]]
        total += int((weighted.values[high] - weighted.values[low]).sum())
    return total // selection.divisor
