"""The one profile model that every reader, writer and query shares: columns, not objects."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from emberline.model.columns import Bools, Int32s, Int64s, Records, Strings, UInt64s
from emberline.model.errors import InputError
from emberline.model.labels import Labels

# One call, in full detail. Text fields are indices into the profile's `strings`.
FRAME = np.dtype(
    [
        ("address", np.uint64),  # 0 if unknown
        ("function", np.int32),  # a frame with no symbol is named by its address, "0x4e354b"
        ("file", np.int32),
        ("module", np.int32),  # the binary or library
        ("line", np.int32),  # 0 if unknown
        ("start_line", np.int32),  # where the function starts; 0 if unknown
        ("inlined", np.int32),  # 1 if inlined into its caller, whose address it shares
    ]
)

# One numeric label, such as an allocation's size. `key` and `unit` index `strings`.
NUMBER = np.dtype([("value", np.int64), ("key", np.int32), ("unit", np.int32)])


class SampleType(NamedTuple):
    """What a column of values measures. Units are spelled out: nanoseconds, bytes, count."""

    name: str
    unit: str
    # A stored value v means v / 10**scale. Only fractions of other things than time need it.
    scale: int = 0


@dataclass(frozen=True, eq=False)
class Stacks:
    """Stack i is the frame indices `frames[offsets[i]:offsets[i + 1]]`, root first."""

    frames: Int32s
    offsets: Int64s

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False)
class NumberSets:
    """Set i is the NUMBER records `numbers[offsets[i]:offsets[i + 1]]`. Set 0 is empty."""

    numbers: Records = field(default_factory=lambda: np.empty(0, NUMBER))
    offsets: Int64s = field(default_factory=lambda: np.zeros(2, np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile:
    """Samples, each a stack with one value per type.

    Every index is in range: a reader checks that, and nothing after it does. Arrays are
    contiguous, belong to the profile (never to a reader's scratch space) and are not changed.
    Strings, frames and stacks may repeat or be unused; a stack may be empty.
    """

    types: tuple[SampleType, ...]  # names are unique
    default_type: int = 0  # an index into `types`
    strings: Strings  # string 0 is empty
    frames: Records  # of FRAME
    stacks: Stacks

    # The columns of the samples. One that is None is 0 throughout.
    stack: Int32s
    values: Int64s  # values[type, sample]
    tag_set: Int32s | None = None  # an index into `tag_sets`
    number_set: Int32s | None = None  # an index into `number_sets`
    span_id: UInt64s | None = None  # 0 is none
    trace_id: UInt64s | None = None  # trace_id[sample] is (high, low); (0, 0) is none

    # The samples' string labels, other than span and trace ids. Set 0 is empty.
    tag_sets: tuple[Labels, ...] = ((),)
    number_sets: NumberSets = field(default_factory=NumberSets)

    time: int = 0  # Unix nanoseconds; 0 if unknown
    duration: int = 0  # nanoseconds
    period: int = 0
    period_type: SampleType = field(default=SampleType("", ""))

    def __len__(self) -> int:
        return len(self.stack)

    def type_index(self, name: str | None) -> int:
        """The position of the type called `name`, or of the default type."""
        names = [sample_type.name for sample_type in self.types]
        if not names:
            raise InputError("the profile has no sample types")
        if name is None:
            return self.default_type
        if name not in names:
            raise InputError(f'no sample type "{name}"; there are: {", ".join(names)}')
        return names.index(name)

    def where(self, keep: Bools) -> Self:
        """The same profile with only the samples that `keep` marks."""
        return replace(
            self,
            stack=self.stack[keep],
            values=np.ascontiguousarray(self.values[:, keep]),
            tag_set=None if self.tag_set is None else self.tag_set[keep],
            number_set=None if self.number_set is None else self.number_set[keep],
            span_id=None if self.span_id is None else self.span_id[keep],
            trace_id=None if self.trace_id is None else self.trace_id[keep],
        )
