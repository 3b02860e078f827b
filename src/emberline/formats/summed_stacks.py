"""One type of a profile as distinct stacks, for the formats that hold no more than that."""

import numpy as np

from emberline.formats.amounts import sums
from emberline.formats.shared_stacks import distinct_runs
from emberline.model.columns import Int32s
from emberline.model.profile import Profile


def summed_stacks(
    profile: Profile, type_index: int, keys: Int32s
) -> tuple[list[Int32s], list[int]]:
    """Given a key for each frame: the distinct stacks of keys, and their totals, none of them 0."""
    calls, offsets = keys[profile.stacks.frames], profile.stacks.offsets
    first, position = distinct_runs(calls, offsets)
    totals = sums(profile.values[type_index], position[profile.stack], len(first))
    kept = np.flatnonzero(totals)
    bounds = zip(offsets[first[kept]].tolist(), offsets[first[kept] + 1].tolist(), strict=True)
    return [calls[start:end] for start, end in bounds], totals[kept].tolist()
