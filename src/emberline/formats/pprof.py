"""Reads pprof: https://github.com/google/pprof/blob/main/proto/profile.proto"""

from itertools import pairwise

import numpy as np

from emberline.formats.gzip import inflate
from emberline.formats.pprof_decoder import Decoder
from emberline.formats.pprof_labels import SampleLabels
from emberline.formats.scratch import Scratch
from emberline.formats.symbols import name_by_address, valid_utf8
from emberline.formats.tags import distinct_tags, make_tags
from emberline.formats.units import sample_type, uniquely_named
from emberline.model.columns import Int32s, Strings
from emberline.model.labels import Labels
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import NUMBER, NumberSets, Profile

_DECODERS = Scratch(Decoder)


def read_pprof(data: bytes, limits: Limits = FILE_LIMITS) -> Profile:
    """A pprof profile, plain or gzipped. No data at all is a profile with no types or samples.

    Each sample has a stack of its own, and its values as stored. The labels `span_id` (or
    `profile_id`) and `trace_id` fill the id columns if they are ids, and are tags if not.
    """
    data = inflate(data, limits)
    limits.check("max_inflated_bytes", len(data), "bytes in a profile")
    decoder = _DECODERS.take()
    decoded = decoder.decode(data, limits)
    _DECODERS.give_back(decoder)

    strings = name_by_address(decoded.frames, valid_utf8(decoded.strings))
    *types, period_type = (
        sample_type(strings[name], strings[unit]) for name, unit in decoded.value_types
    )
    names = [kind.name for kind in types]
    default = strings[decoded.default_type] if decoded.default_type else None
    labels = decoded.labels
    tag_sets, tag_set = _tags(labels, strings)
    numbers = labels.number_sets
    return Profile(
        types=uniquely_named(types),
        default_type=names.index(default) if default in names else max(len(types) - 1, 0),
        strings=strings,
        frames=decoded.frames,
        stacks=decoded.stacks,
        stack=np.arange(len(decoded.stacks), dtype=np.int32),
        values=decoded.values,
        tag_set=tag_set,
        tag_sets=tag_sets,
        number_set=labels.number_set,
        number_sets=NumberSets(numbers.data.view(NUMBER), numbers.offsets // NUMBER.itemsize),
        span_id=labels.span_id,
        trace_id=labels.trace_id,
        time=decoded.time,
        duration=decoded.duration,
        period=decoded.period,
        period_type=period_type,
    )


def _tags(labels: SampleLabels, strings: Strings) -> tuple[tuple[Labels, ...], Int32s | None]:
    if labels.tag_set is None:
        return ((),), None
    indices = labels.tag_sets.data.view(np.int32).tolist()
    text = {index: strings[index] for index in set(indices)}
    words = [text[index] for index in indices]
    sets = (
        make_tags(zip(words[start:end:2], words[start + 1 : end : 2], strict=True))
        for start, end in pairwise((labels.tag_sets.offsets // 4).tolist())
    )
    return distinct_tags(sets, labels.tag_set)
