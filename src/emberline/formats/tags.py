"""Samples' string labels, as files give them, made into a Profile's `tag_sets`."""

from collections.abc import Iterable

import numpy as np

from emberline.model.columns import Int32s
from emberline.model.labels import Labels


def make_tags(pairs: Iterable[tuple[str, str]]) -> Labels:
    """Labels in their one form, whatever the pairs: no odd label costs a whole profile.

    The values of a repeated key are joined by commas, and a value with no key gets the key `_`.
    """
    found: dict[str, dict[str, None]] = {}
    for key, value in pairs:
        if value:
            found.setdefault(key or "_", {})[value] = None
    return tuple(sorted((key, ",".join(values)) for key, values in found.items()))


def distinct_tags(
    sets: Iterable[Labels], of_sample: Int32s
) -> tuple[tuple[Labels, ...], Int32s | None]:
    """A Profile's `tag_sets` and `tag_set`, given each sample's position among `sets`."""
    distinct: dict[Labels, int] = {(): 0}
    renumbered = np.array([distinct.setdefault(tags, len(distinct)) for tags in sets], np.int32)
    return tuple(distinct), renumbered[of_sample] if len(distinct) > 1 else None
