"""Writes speedscope's own format: https://www.speedscope.app/file-format-schema.json"""

import numpy as np
import orjson

from emberline.formats.amounts import NANOSECONDS_IN
from emberline.formats.summed_stacks import summed_stacks
from emberline.model.profile import Profile

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def write_speedscope(profile: Profile) -> bytes:
    """The profile's default type, as a sampled profile with each stack once."""
    index = profile.type_index(None)
    kind, text = profile.types[index], profile.strings.tolist()
    keys: dict[tuple[str, str, int], int] = {}
    key_of = [
        keys.setdefault((text[function], text[file], line), len(keys))
        for function, file, line in profile.frames[["function", "file", "line"]].tolist()
    ]
    frames = [
        {"name": function} | ({"file": file} if file else {}) | ({"line": line} if line > 0 else {})
        for function, file, line in keys
    ]
    stacks, totals = summed_stacks(profile, index, np.array(key_of, np.int32))
    weights = [total / 10**kind.scale if kind.scale else total for total in totals]
    end = sum(weights)
    sampled = {
        "type": "sampled",
        "name": kind.name,
        "unit": kind.unit if kind.unit in NANOSECONDS_IN or kind.unit == "bytes" else "none",
        "startValue": 0,
        "endValue": end if abs(end) < 2**63 else float(end),
        "samples": stacks,
        "weights": weights,
    }
    document = {
        "$schema": _SCHEMA,
        "exporter": "emberline",
        "name": kind.name,
        "shared": {"frames": frames},
        "profiles": [sampled],
    }
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
