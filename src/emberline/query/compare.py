"""Two sets of profiles, function by function, and which growth is more than sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from emberline.model.columns import INT64_MAX, Bools, Int32s, Int64s, Strings
from emberline.model.errors import InputError
from emberline.model.interner import Interner
from emberline.model.profile import Profile, SampleType
from emberline.query.files import common_type
from emberline.query.noise import Floats, draws
from emberline.query.stack_sums import sums_by_function
from emberline.query.tally import tally
from emberline.tree.names import take

# The chance that sampling noise alone makes any function at all a regression.
FALSE_ALARMS = 0.01
# Real draws are not independent: a pause or a slow spell takes many at once. Repeated runs of
# real programs had up to 1.6 times the variance of independent draws.
DISPERSION = 2
SELF, TOTAL = 0, 1


@dataclass(frozen=True, eq=False)
class Side:
    """Columns are indexed [SELF or TOTAL, function]."""

    whole: int
    values: Int64s
    draws: float
    whole_variance: float
    variances: Floats  # a draw worth w adds w to a value, and w squared to its variance

    @property
    def shares(self) -> Floats:
        return self.values / (self.whole or 1)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Functions by the size of their change in self, and then in total."""

    type: SampleType
    absolute: bool
    names: Strings
    base: Side
    new: Side
    # In percent of the whole: of each side's own, or if absolute, of the base's.
    changes: Floats

    def regressions(self, threshold: float) -> Bools:
        """Where growth is both over `threshold` percent of the whole, and beyond noise."""
        if not threshold >= 0:
            raise InputError("the threshold must be a percentage, 0 or more")
        for name, side in (("base", self.base), ("new", self.new)):
            if side.draws < 0:
                raise InputError(f"the {name} profile has negative values, so its noise is unknown")
            if not side.draws:
                raise InputError(f"the {name} profile has no samples, so nothing can be judged")
        is_over = self.changes > threshold + 1e-9  # 0.4 - 0.3 is over 0.1 in floating point
        return is_over & (self._scores() > self._critical_score(threshold))

    def least_detectable(self, threshold: float) -> float:
        """About the least growth, in percent, that stands out in a function of half the whole."""
        noise = sum(side.whole_variance / side.whole**2 for side in (self.base, self.new))
        return 100 * self._critical_score(threshold) * (noise / (2 if self.absolute else 4)) ** 0.5

    def _critical_score(self, threshold: float) -> float:
        """Bonferroni's bound, over the values that are large enough to cross the threshold."""
        new = self.new.values / self.base.whole if self.absolute else self.new.shares
        both = 100 * (self.base.shares + new)
        is_tested = both > threshold
        is_tested[TOTAL] &= both[TOTAL] != both[SELF]
        return -NormalDist(sigma=DISPERSION**0.5).inv_cdf(
            FALSE_ALARMS / max(int(is_tested.sum()), 1)
        )

    def _scores(self) -> Floats:
        """Each change in standard deviations, by a likelihood ratio test on numbers of draws.

        Shares are binomial and absolute values are Poisson. Unlike a normal approximation, this
        holds for a function with a handful of draws, and for sides of very different sizes.
        """
        sides = (self.base, self.new)
        worth = np.array([self._worth(side) for side in sides])
        hits = np.array([side.values for side in sides]) / worth
        wholes = np.array([side.whole for side in sides], float)[:, None, None]
        exposure = (1 if self.absolute else wholes) / worth
        expected = exposure * hits.sum(axis=0) / exposure.sum(axis=0)
        deviance = _deviance(hits, expected)
        if not self.absolute:
            deviance += _deviance(exposure - hits, exposure - expected)
        return np.sqrt(deviance.clip(0))

    def _worth(self, side: Side) -> Floats:
        """The value of one draw, by function. A share also moves with the draws of all the rest."""
        usual = side.whole_variance / side.whole
        inside = _ratio(side.variances, side.values, usual)
        if self.absolute:
            return inside
        outside = _ratio(side.whole_variance - side.variances, side.whole - side.values, usual)
        return (1 - side.shares) * inside + side.shares * outside


def compare(base: Sequence[Profile], new: Sequence[Profile], absolute: bool = False) -> Comparison:
    """Of each profile's default type."""
    tops = tally(base), tally(new)
    kind, factors = common_type([top.type for top in tops])
    names = Interner()
    ids = [names.intern_all(top.functions.names) for top in tops]
    values = np.zeros((2, 2, len(names)), np.int64)
    for side, top in enumerate(tops):
        sums = np.array([top.functions.own, top.functions.total])
        if factors[side] * int(np.abs(sums).max(initial=1)) > INT64_MAX:
            raise InputError(f'the values of "{kind.name}" add up to more than 64 bits hold')
        values[side][:, ids[side]] = factors[side] * sums
    wholes = [factor * top.total for factor, top in zip(factors, tops, strict=True)]
    if absolute:
        changes = 100 * (values[1] - values[0].astype(float)) / abs(wholes[0] or wholes[1] or 1)
    else:
        changes = 100 * (values[1] / (wholes[1] or 1) - values[0] / (wholes[0] or 1))
    order = np.lexsort(-np.abs(changes[::-1])).astype(np.int32)
    ordered = take(names.strings(), order)
    before, after = (
        Side(wholes[side], values[side][:, order], *_noise(profiles, kind, names, order))
        for side, profiles in enumerate((base, new))
    )
    return Comparison(kind, absolute, ordered, before, after, changes[:, order])


def _noise(
    profiles: Sequence[Profile], kind: SampleType, names: Interner, order: Int32s
) -> tuple[float, float, Floats]:
    """The number of draws (-1 if a value is negative), and the variances in the unit of `kind`."""
    count, whole, variances = 0.0, 0.0, np.zeros((2, len(order)))
    for profile in profiles:
        values = profile.values[profile.default_type]
        if values.min(initial=0) < 0:
            return -1, 0, variances
        _, (factor, _) = common_type([profile.types[profile.default_type], kind])
        drawn = draws(profile)
        of_samples = (values * float(factor)) ** 2 / drawn.clip(1)
        step = of_samples.sum() / 2**62 or 1  # the kernel adds integers
        functions = names.intern_all(profile.strings, profile.frames["function"])
        steps = (of_samples / step).astype(np.int64)
        variances += step * sums_by_function(profile, steps, functions, len(names))[:, order]
        count, whole = count + drawn.sum(), whole + step * steps.sum()
    return count, whole, variances


def _ratio(above: Floats, below: Int64s, otherwise: float) -> Floats:
    is_known = (above > 0) & (below > 0)
    return np.divide(above, below, out=np.full(above.shape, otherwise), where=is_known)


def _deviance(found: Floats, expected: Floats) -> Floats:
    is_known = (found > 0) & (expected > 0)
    ratio = np.divide(found, expected, out=np.ones(found.shape), where=is_known)
    return 2 * (found * np.log(ratio)).sum(axis=0)
