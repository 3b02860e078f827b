"""One type of a profile as distinct stacks, for the formats that hold no more than that."""

from collections.abc import Iterator

from emberline.formats.amounts import sums
from emberline.formats.shared_stacks import distinct_runs
from emberline.model.columns import Int32s
from emberline.model.profile import Profile


def summed_stacks(profile: Profile, type_index: int, keys: Int32s) -> Iterator[tuple[Int32s, int]]:
    """Each distinct stack of keys, given a key for each frame, and its total unless that is 0."""
    calls, offsets = keys[profile.stacks.frames], profile.stacks.offsets
    first, position = distinct_runs(calls, offsets)
    totals = sums(profile.values[type_index], position[profile.stack], len(first))
    bounds = zip(offsets[first].tolist(), offsets[first + 1].tolist(), strict=True)
    for (start, end), total in zip(bounds, totals.tolist(), strict=True):
        if total:
            yield calls[start:end], total
