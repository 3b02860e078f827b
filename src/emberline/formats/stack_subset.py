"""Some of a table's stacks, with their frames numbered anew. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.formats.ids import IdTable
from cython.cimports.emberline.model.native import ConstI32s, ConstI64s, I32s, i64

from emberline.model.columns import Int64s, offsets_of
from emberline.model.profile import Stacks


def subset(stacks: Stacks, wanted: Int64s) -> tuple[Stacks, Int64s]:
    """The wanted stacks, and the old index of each frame that they use, in the order first seen."""
    calls: ConstI32s = stacks.frames
    starts: ConstI64s = stacks.offsets
    chosen: ConstI64s = wanted
    offsets = offsets_of(stacks.offsets[wanted + 1] - stacks.offsets[wanted])
    out: I32s = np.empty(offsets[len(wanted)], np.int32)
    frames: IdTable = IdTable()
    written: i64 = 0
    position: i64
    at: i64
    with cython.nogil:
        for position in range(chosen.shape[0]):
            for at in range(starts[chosen[position]], starts[chosen[position] + 1]):
                out[written] = frames.add(calls[at] + 1)
                written += 1
    return Stacks(np.asarray(out), offsets), frames.keys().view(np.int64) - 1
