"""Selects the samples of profiles that were read from files."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from emberline.formats.amounts import NANOSECONDS_IN
from emberline.model.columns import INT64_MAX, Int32s, Int64s, exact_sum
from emberline.model.errors import InputError
from emberline.model.profile import Profile, SampleType
from emberline.query.selection import Selection
from emberline.tree.frozen import WeightedTree
from emberline.tree.stack_table import Detail, StackTable, StackTableBuilder
from emberline.tree.weigh import StackSums


@dataclass(frozen=True, eq=False)
class _Part:
    table: StackTable
    stack: Int32s
    value: Int64s
    nbytes: int = 0
    detail_bytes: int = 0
    work_bytes: int = 0
    block: str = ""

    def weigh(self) -> WeightedTree:
        values = self._prefix_sums(self.value)
        is_signed = self.value.min(initial=0) < 0
        magnitudes = self._prefix_sums(np.abs(self.value)) if is_signed else values
        return WeightedTree(self.table.tree, values, magnitudes)

    def detail(self) -> Detail:
        return self.table.detail

    def _prefix_sums(self, values: Int64s) -> Int64s:
        sums = StackSums(self.table.tree.stack_count)
        sums.add(self.stack, values)
        return sums.into_prefix_sums()


def select_profiles(profiles: Iterable[Profile], type_name: str | None = None) -> Selection:
    """One sample type of all the profiles together; by default, the first one's default.

    Profiles are taken one at a time and not kept. Units of time may differ: the finest is used.
    """
    builder = StackTableBuilder()
    keys, columns, types, times = [], [], [], []
    period, period_type, duration = 0, SampleType("", ""), 0
    for profile in profiles:
        index = profile.type_index(type_name)
        type_name = profile.types[index].name
        types.append(profile.types[index])
        keys.append(builder.add_samples(profile))
        columns.append(profile.values[index].copy())
        if not period:
            period, period_type = profile.period, profile.period_type
        duration += profile.duration
        times += [profile.time] if profile.time else []
    if not types:
        raise InputError("there is no profile to read")
    common, factors = common_type(types)
    magnitude = sum(f * _magnitude(values) for f, values in zip(factors, columns, strict=True))
    if max(magnitude, *factors) > INT64_MAX:
        raise InputError(f'the values of "{common.name}" add up to more than 64 bits hold')
    value = np.concatenate([f * values for f, values in zip(factors, columns, strict=True)])
    table, stack = builder.draft().freeze(keys)
    return Selection(
        type=common,
        parts=[_Part(table, stack, value)],
        total=int(value.sum()),
        period=period,
        period_type=period_type,
        time=min(times, default=0),
        duration=min(duration, INT64_MAX),
    )


def common_type(types: list[SampleType]) -> tuple[SampleType, list[int]]:
    """The finest of the units, and what to multiply each type's values by to have it."""
    units = {one.unit for one in types}
    if len(units) > 1 and not units <= NANOSECONDS_IN.keys():
        raise InputError(f'"{types[0].name}" has different units: {", ".join(sorted(units))}')
    unit = min(units, key=lambda one: NANOSECONDS_IN.get(one, 1))
    scale = max(one.scale for one in types)
    factors = [
        NANOSECONDS_IN.get(one.unit, 1) // NANOSECONDS_IN.get(unit, 1) * 10 ** (scale - one.scale)
        for one in types
    ]
    return SampleType(types[0].name, unit, scale), factors


def _magnitude(values: Int64s) -> int:
    return exact_sum(values) - 2 * exact_sum(values[values < 0])
