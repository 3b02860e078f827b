"""Array types and the column of strings."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt64s = NDArray[np.uint64]
# An array with a structured dtype, which the field's comment names.
Records = NDArray[Any]

INT64_MAX = (1 << 63) - 1


def backing(view: Any) -> NDArray[Any]:
    """The whole array behind a kernel's typed memoryview."""
    return view.base


def grown(view: Any, needed: int = 0, most: int = INT64_MAX) -> NDArray[Any]:
    """A copy of a view's array, doubled (up to `most`), with room for `needed` items."""
    array = backing(view)
    larger = np.empty_like(array, shape=max(needed, min(2 * len(array), most)))
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return larger


def offsets_of(lengths: NDArray[Any]) -> Int64s:
    """Where each of a run of items starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Int64s:
    """The indices start, start + 1, ... of every range, one range after another."""
    offsets = offsets_of(lengths)
    indices: Int64s = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices


def exact_sum(values: Int64s) -> int:
    """The sum as a Python integer, which cannot overflow. Needs fewer than 2**31 values."""
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


@dataclass(frozen=True, eq=False)
class Strings:
    """Byte strings end to end, as in Arrow: string i is `data[offsets[i]:offsets[i + 1]]`.

    Text is valid UTF-8; whoever reads it from outside sees to that.
    """

    data: Bytes
    offsets: Int64s

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode(errors="replace") for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    @classmethod
    def of_records(cls, records: Records, offsets: Int64s | None = None) -> Self:
        """The bytes of each record, or of each run of records between two offsets."""
        if offsets is None:
            offsets = np.arange(len(records) + 1)
        return cls(np.ascontiguousarray(records).view(np.uint8), offsets * records.itemsize)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        bounds = pairwise(self.offsets.tolist())
        if data.isascii():
            text = data.decode()
            return [text[start:end] for start, end in bounds]
        return [data[start:end].decode() for start, end in bounds]

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.offsets.nbytes
