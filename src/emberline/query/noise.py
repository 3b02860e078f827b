"""How much one draw of the sampler is worth, which is what sets a profile's noise.

A value of 1 s is 100 draws at 100 Hz and 1,000 at 1 kHz, and its noise goes with the square root
of the draws, not of the value.
"""

import numpy as np
from numpy.typing import NDArray

from emberline.formats.amounts import NANOSECONDS_IN
from emberline.model.columns import Int64s, exact_sum
from emberline.model.profile import Profile, SampleType
from emberline.model.times import MILLISECOND

Floats = NDArray[np.float64]

# A factor that all values share is the period if so many values, or draws, rule out round numbers.
_MANY_VALUES, _MANY_DRAWS = 12, 500
_USUAL_PERIOD = 10 * MILLISECOND


def draws(profile: Profile) -> Floats:
    """How many draws are behind each value of the default type, none of which is negative."""
    kind, values = profile.types[profile.default_type], profile.values[profile.default_type]
    found = _counted(profile, kind)
    if found is None:
        found = _by_period(profile, kind)
    if found is None:
        found = values / _guessed_period(values[values > 0], kind)
    return np.maximum(found, 1.0) * (values > 0)


def _counted(profile: Profile, kind: SampleType) -> Floats | None:
    """The count that a file keeps beside an amount: `samples`, or EVENT beside EVENT:field."""
    names = [other.name for other in profile.types]
    for name in (kind.name.rpartition(":")[0], "samples"):
        if name in names and name != kind.name:
            index = names.index(name)
            if profile.types[index][1:] == ("count", 0):
                return profile.values[index].astype(float)
    return None


def _by_period(profile: Profile, kind: SampleType) -> Floats | None:
    """From a column in the period's unit. Go's heap has one draw a period of bytes, not objects."""
    unit = profile.period_type.unit
    family = NANOSECONDS_IN if unit in NANOSECONDS_IN else {unit: 1}
    stem = kind.name.rpartition("_")[0]  # alloc_objects goes with alloc_space, not inuse_space
    related = [one for one in profile.types if one.name.rpartition("_")[0] == stem]
    for other in (kind, *related) if profile.period > 0 else ():
        if other.unit in family:
            period = profile.period * family[unit] / family[other.unit] * 10**other.scale
            return profile.values[profile.types.index(other)] / period
    return None


def _guessed_period(values: Int64s, kind: SampleType) -> float:
    if not len(values):
        return 1
    factor = int(np.gcd.reduce(values))
    is_period = len(np.unique(values)) >= _MANY_VALUES or exact_sum(values) >= _MANY_DRAWS * factor
    if kind.unit == "count":
        return factor if is_period else 1
    # Weights vary. Most stacks are drawn once, so the usual weight is about that of one draw.
    usual = float(np.median(values))
    if kind.unit in NANOSECONDS_IN:
        usual = min(usual, _USUAL_PERIOD / NANOSECONDS_IN[kind.unit] * 10**kind.scale)
    return max(usual, factor if is_period else 1)
