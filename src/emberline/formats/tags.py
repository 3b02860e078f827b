"""Samples' string labels, as files give them, made into a Profile's `tag_sets`."""

import re
from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from emberline.model.columns import Int32s, UInt64s
from emberline.model.labels import Labels

_SPAN_ID = re.compile(r"[0-9a-fA-F]{16}")
_TRACE_ID = re.compile(r"[0-9a-fA-F]{32}")


class TagColumns(TypedDict):
    tag_sets: tuple[Labels, ...]
    tag_set: Int32s | None
    span_id: UInt64s | None
    trace_id: UInt64s | None


def make_tags(pairs: Iterable[tuple[str, str]]) -> Labels:
    """Labels in their one form, whatever the pairs: no odd label costs a whole profile.

    The values of a repeated key are joined by commas, and a value with no key gets the key `_`.
    """
    found: dict[str, dict[str, None]] = {}
    for key, value in pairs:
        if value:
            found.setdefault(key or "_", {})[value] = None
    return tuple(sorted((key, ",".join(values)) for key, values in found.items()))


def without_ids(tags: Labels) -> tuple[Labels, tuple[int, int, int]]:
    """The tags that are not ids; and the span id and the halves of the trace id, or zeros."""
    kept, span, trace = dict(tags), 0, 0
    for key in ("span_id", "profile_id"):
        if _SPAN_ID.fullmatch(kept.get(key, "")) and span in (0, int(kept[key], 16)):
            span = int(kept.pop(key), 16)
    if _TRACE_ID.fullmatch(kept.get("trace_id", "")):
        trace = int(kept.pop("trace_id"), 16)
    return tuple(kept.items()), (span, *divmod(trace, 1 << 64))


def tag_columns(
    sets: Iterable[Labels], of_sample: Int32s, ids: UInt64s | None = None
) -> TagColumns:
    """A Profile's columns, given each sample's position among `sets`.

    A row of `ids` is a sample's span id and the halves of its trace id. Where it has none, tags
    that are ids fill in.
    """
    split = [without_ids(tags) for tags in sets]
    found = np.array([row for _, row in split], np.uint64).reshape(-1, 3)[of_sample]
    if ids is not None:
        found[:, 0] = np.where(ids[:, 0], ids[:, 0], found[:, 0])
        found[:, 1:] = np.where(ids[:, 1:].any(axis=1, keepdims=True), ids[:, 1:], found[:, 1:])
    tag_sets, tag_set = distinct_tags((tags for tags, _ in split), of_sample)
    return TagColumns(
        tag_sets=tag_sets,
        tag_set=tag_set,
        span_id=found[:, 0].copy() if found[:, 0].any() else None,
        trace_id=found[:, 1:].copy() if found[:, 1:].any() else None,
    )


def distinct_tags(
    sets: Iterable[Labels], of_sample: Int32s
) -> tuple[tuple[Labels, ...], Int32s | None]:
    """A Profile's `tag_sets` and `tag_set`, given each sample's position among `sets`."""
    distinct: dict[Labels, int] = {(): 0}
    renumbered = np.array([distinct.setdefault(tags, len(distinct)) for tags in sets], np.int32)
    return tuple(distinct), renumbered[of_sample] if len(distinct) > 1 else None
