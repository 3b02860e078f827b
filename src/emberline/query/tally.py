"""The function table of profiles in hand. One pass over their stacks is cheaper than a tree."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from emberline.model.columns import INT64_MAX, Int64s, exact_sum
from emberline.model.errors import InputError
from emberline.model.interner import Interner
from emberline.model.profile import Profile, SampleType
from emberline.query.files import common_type
from emberline.query.stack_sums import sums_by_function
from emberline.query.table import FunctionTable
from emberline.tree.names import sorted_order, take


class Top(NamedTuple):
    type: SampleType
    total: int  # of every sample, whichever functions are listed
    functions: FunctionTable


def tally(profiles: Iterable[Profile], limit: int | None = None) -> Top:
    """What `function_table` gives for `select_profiles`, holding one profile at a time."""
    names, type_name = Interner(), None
    by_unit: dict[SampleType, _Sums] = {}
    for profile in profiles:
        index = profile.type_index(type_name)
        kind, values = profile.types[index], profile.values[index]
        type_name = kind.name
        functions = names.intern_all(profile.strings, profile.frames["function"])
        sums = sums_by_function(profile, values, functions, len(names))
        by_unit.setdefault(kind, _Sums()).add(sums, values)
    if not by_unit:
        raise InputError("there is no profile to read")
    kind, factors = common_type(list(by_unit))
    parts = list(zip(factors, by_unit.values(), strict=True))
    if max(sum(factor * part.magnitude for factor, part in parts), *factors) > INT64_MAX:
        raise InputError(f'the values of "{kind.name}" add up to more than 64 bits hold')
    own, total = both = np.zeros((2, len(names)), np.int64)
    for factor, part in parts:
        both[:, : part.functions.shape[1]] += factor * part.functions
    order = sorted_order(names.strings())
    order = order[(own[order] != 0) | (total[order] != 0)]
    order = order[np.lexsort((-total[order], -own[order]))][:limit]
    table = FunctionTable(take(names.strings(), order), own[order], total[order])
    return Top(kind, sum(factor * part.total for factor, part in parts), table)


class _Sums:
    """Of the profiles that share a unit. They mean nothing once `magnitude` is past 64 bits."""

    def __init__(self) -> None:
        self.functions = np.zeros((2, 0), np.int64)
        self.total = self.magnitude = 0

    def add(self, functions: Int64s, values: Int64s) -> None:
        functions[:, : self.functions.shape[1]] += self.functions
        self.functions = functions
        total = exact_sum(values)
        self.total += total
        self.magnitude += total - 2 * exact_sum(values[values < 0])
