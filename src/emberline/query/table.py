"""Sums by function, over the whole selection."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from emberline.model.columns import Int64s, Strings
from emberline.model.selector import compile_regex
from emberline.query.groups import over_trees
from emberline.query.selection import Selection
from emberline.tree.frozen import WeightedTree
from emberline.tree.names import merge_names, take
from emberline.tree.tabulate import function_sums, outermost_calls

_Sums = tuple[Strings, Int64s]  # names, and self and total for each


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
    names, sums = _added(over_trees(selection, _by_function))
    own, total = sums // selection.divisor
    order = np.lexsort((-total, -own))
    order = order[(own[order] != 0) | (total[order] != 0)][:limit]
    return FunctionTable(take(names, order.astype(np.int32)), own[order], total[order])


def matched_total(selection: Selection, regex: str) -> int:
    """The value of the samples with any function that the expression finds, each counted once."""
    compile_regex(regex)  # a bad one is told even if nothing is selected
    return sum(over_trees(selection, partial(_matched, regex))) // selection.divisor


def _by_function(trees: Iterable[WeightedTree]) -> _Sums:
    return _added((weighted.tree.names, np.stack(function_sums(weighted))) for weighted in trees)


def _added(tables: Iterable[_Sums]) -> _Sums:
    names, sums = Strings.of([]), np.zeros((2, 0), np.int64)
    for more_names, more_sums in tables:
        names, (old, new) = merge_names([names, more_names])
        merged = np.zeros((2, len(names)), np.int64)
        merged[:, old] = sums
        merged[:, new] += more_sums
        sums = merged
    return names, sums


def _matched(regex: str, trees: Iterable[WeightedTree]) -> int:
    search = compile_regex(regex).search
    verdicts: dict[str, bool] = {}
    total = 0
    for weighted in trees:
        names = weighted.tree.names.tolist()
        verdicts |= {name: bool(search(name)) for name in names if name not in verdicts}
        calls = outermost_calls(weighted, np.fromiter(map(verdicts.get, names), np.bool_))
        nodes = weighted.tree.nodes
        low = nodes["first_stack"][calls]
        high = nodes["first_stack"][calls + nodes["subtree_size"][calls]]
        total += int((weighted.values[high] - weighted.values[low]).sum())
    return total
