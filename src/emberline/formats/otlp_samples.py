"""OTLP's samples, whose fields 2 to 4 changed their meaning between versions 1.9 and 1.10.

No request says which it follows. Nearly always only one reading is valid protobuf with indices in
range. Failing that, the one that keeps the specification's rules is taken; if that leaves a doubt
about any value, the request is refused.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emberline.formats.amounts import sums
from emberline.formats.messages import Lists, Messages
from emberline.formats.otlp_dictionary import Dictionary, checked
from emberline.model.columns import Int64s
from emberline.model.errors import InputError, LimitError


class Numbering(NamedTuple):
    version: str
    attributes: int
    link: int
    values: int


CURRENT = Numbering("1.10", attributes=2, link=3, values=4)
EARLIER = Numbering("1.8", attributes=3, link=4, values=2)
_TIMESTAMPS = 5


class Samples(NamedTuple):
    values: Int64s  # the sum of each sample's, or else the number of its timestamps
    attributes: Lists
    link: Int64s
    is_regular: bool  # each has values, timestamps, or as many of one as of the other


def read_samples(
    samples: Messages, dictionary: Dictionary, numberings: tuple[Numbering, ...]
) -> Samples:
    timestamps = samples.fixed64_counts(_TIMESTAMPS)
    readings, faults = [], []
    for numbering in numberings:
        try:
            readings.append(_read(samples, timestamps, dictionary, numbering))
        except LimitError:
            raise
        except InputError as error:
            faults.append(f"as OTLP {numbering.version}, {error}")
    if not readings:
        raise InputError("the samples cannot be read: " + "; ".join(faults))
    rules: tuple[Callable[[Samples], bool], ...] = (
        lambda reading: reading.is_regular,
        lambda reading: _leaves_nothing_unused(reading, dictionary),
    )
    for rule in rules:
        if len(readings) > 1:
            readings = list(filter(rule, readings)) or readings
    if not np.array_equal(readings[0].values, readings[-1].values):
        raise InputError(
            "the samples are valid as OTLP 1.8 and as 1.10, with other values; send them as JSON"
        )
    return readings[-1]


def _read(
    samples: Messages, timestamps: Int64s, dictionary: Dictionary, numbering: Numbering
) -> Samples:
    if samples.occurrences(numbering.link).max(initial=0) > 1:
        raise InputError("a sample has several links")
    link = checked(samples.integers(numbering.link), len(dictionary.links), "link")
    attributes = samples.lists(numbering.attributes)
    checked(attributes.items, len(dictionary.attributes), "attribute")
    items, offsets = samples.lists(numbering.values)
    counts = np.diff(offsets)
    values = sums(items, np.repeat(np.arange(len(samples)), counts), len(samples))
    is_regular = np.where(counts, (timestamps == 0) | (timestamps == counts), timestamps > 0).all()
    if numbering is EARLIER and not is_regular and not len(attributes.items):
        # These are more likely the damaged attributes of a later version than they are values.
        raise InputError("a sample's values do not match its timestamps")
    return Samples(np.where(counts, values, timestamps), attributes, link, bool(is_regular))


def _leaves_nothing_unused(reading: Samples, dictionary: Dictionary) -> bool:
    attributes = np.concatenate([reading.attributes.items, dictionary.attributes_of_frames()])
    return bool(
        np.isin(np.arange(1, len(dictionary.attributes)), attributes).all()
        and np.isin(np.arange(1, len(dictionary.links)), reading.link).all()
    )
