"""Writes folded stacks: https://github.com/brendangregg/FlameGraph#2-fold-stacks. Compiled."""

import re
from decimal import Decimal

import cython
import numpy as np
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, ConstU8s, i64
from cython.cimports.libc.string import memcpy

from emberline.formats.summed_stacks import summed_stacks
from emberline.model.columns import Int32s, Strings
from emberline.model.profile import Profile

# The format has no escapes: a semicolon would end the frame, and a control character the line.
_SAFE = str.maketrans({";": ":", "\ufeff": " "} | dict.fromkeys(map(chr, range(32)), " "))
_COMMENT = re.compile("#(?!<)")


def write_folded(profile: Profile, type: str | None = None) -> bytes:
    """One type, by default the profile's own, with a line for each stack of function names.

    Stacks are sorted by name. In a name, `;` becomes `:` and a control character a space.
    """
    index = profile.type_index(type)
    scale = profile.types[index].scale
    functions, function_of = np.unique(profile.frames["function"], return_inverse=True)
    safe = [_safe(profile.strings[function]) for function in functions.tolist()]
    rank = {name: position for position, name in enumerate(sorted(set(safe)))}
    keys = np.array([rank[name] for name in safe], np.int32)[function_of]
    stacks, totals = summed_stacks(profile, index, keys)

    # The text is a run of pieces: callers' names, a backslash, and each line's leaf and count.
    pieces = [*(name + ";" for name in rank), "\\"]
    like_comments = {key.to_bytes(4) for name, key in rank.items() if _COMMENT.match(name)}
    order = sorted(zip([stack.astype(">i4").tobytes() for stack in stacks], totals, strict=True))
    run = bytearray()
    for stack, total in order:
        count = format(Decimal(total).scaleb(-scale), "f") if scale else total
        last = pieces[int.from_bytes(stack[len(stack) - 4 :])].removesuffix(";") if stack else ""
        if stack[:4] in like_comments:
            run += len(rank).to_bytes(4)
        run += stack[: max(len(stack) - 4, 0)] + len(pieces).to_bytes(4)
        pieces.append(f"{last} {count}\n")
    return _concatenated(Strings.of(pieces), np.frombuffer(run, ">i4").astype(np.int32))


def _safe(name: str) -> str:
    return name.translate(_SAFE).strip(" ") or "[unknown]"


def _concatenated(pieces: Strings, wanted: Int32s) -> bytes:
    """No piece is empty."""
    data: ConstU8s = pieces.data
    offsets: ConstI64s = pieces.offsets
    indices: ConstI32s = wanted
    size: i64 = 0
    position: i64
    with cython.nogil:
        for position in range(indices.shape[0]):
            size += offsets[indices[position] + 1] - offsets[indices[position]]
    text: bytes = PyBytes_FromStringAndSize(cython.NULL, size)
    at: cython.p_char = PyBytes_AS_STRING(text)
    with cython.nogil:
        for position in range(indices.shape[0]):
            start: i64 = offsets[indices[position]]
            size = offsets[indices[position] + 1] - start
            memcpy(at, cython.address(data[start]), size)
            at += size
    return text
