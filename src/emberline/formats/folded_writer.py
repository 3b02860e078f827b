"""Writes folded stacks: https://github.com/brendangregg/FlameGraph#2-fold-stacks"""

from decimal import Decimal

import numpy as np

from emberline.formats.summed_stacks import summed_stacks
from emberline.model.profile import Profile

# The format has no escapes: a semicolon would end the frame, and a control character the line.
_SAFE = str.maketrans({";": ":", "\ufeff": " "} | dict.fromkeys(map(chr, range(32)), " "))


def write_folded(profile: Profile, type: str | None = None) -> bytes:
    """One type, by default the profile's own, with a line for each stack of function names.

    Lines are sorted. In a name, `;` becomes `:` and a control character a space.
    """
    index = profile.type_index(type)
    scale = profile.types[index].scale
    functions, function_of = np.unique(profile.frames["function"], return_inverse=True)
    keys: dict[bytes, int] = {}
    safe = (profile.strings[function].translate(_SAFE).strip(" ") for function in functions)
    key_of = [keys.setdefault(name.encode() or b"[unknown]", len(keys)) for name in safe]
    names = np.array(list(keys), object)
    lines = []
    for stack, total in summed_stacks(profile, index, np.array(key_of, np.int32)[function_of]):
        path = b";".join(names[stack].tolist())
        if path.startswith(b"#") and not path.startswith(b"#<"):
            path = b"\\" + path  # or it would be a comment
        count = format(Decimal(total).scaleb(-scale), "f") if scale else str(total)
        lines.append(b"%b %b\n" % (path, count.encode()))
    return b"".join(sorted(lines))
