"""Samples are stored, read and cached in chunks of whole rows."""

import numpy as np

from emberline.model.columns import Records, offsets_of
from emberline.store.run import Samples

CHUNK_SAMPLES = 1 << 18


def cut_chunks(rows: Records, samples: Samples, first_chunk: int) -> list[Samples]:
    """Cut samples that lie one row after another, and set each row's `chunk` and `start`."""
    offsets = offsets_of(rows["samples"])
    _, first_rows, chunk = np.unique(offsets[:-1] // CHUNK_SAMPLES, True, True)
    bounds = np.append(offsets[first_rows], offsets[-1])
    rows["chunk"] = first_chunk + chunk
    rows["start"] = offsets[:-1] - bounds[chunk]
    return [samples[bounds[number] : bounds[number + 1]] for number in range(len(first_rows))]
