"""A flame graph, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from emberline.model.columns import Int32s, Int64s, Strings
from emberline.tree.names import decode

# In the `name` column, these are flags and not names: a function called "other" stays itself.
ROOT = -1
REMAINDER = -2  # the children too small to show, as their parent's last child


@dataclass(frozen=True, eq=False, kw_only=True)
class FlameGraph:
    """Nodes level by level, left to right; siblings by name. Node 0 is the root.

    `left`, `total` and `own` are indexed [side, node]: one side, or base and new in a diff.
    Children start at their parent's `left + own`.
    """

    names: Strings
    level_starts: Int64s  # level d is the nodes level_starts[d] <= node < level_starts[d + 1]
    parent: Int32s
    name: Int32s  # an index into `names`, or ROOT or REMAINDER
    weight: Int64s  # by which it was ranked; where values are signed, a width that nests
    left: Int64s
    total: Int64s
    own: Int64s  # "self"

    def __len__(self) -> int:
        return len(self.name)

    def under(self, path: Sequence[str]) -> Self:
        """This graph of what lies under a call path, with the path put back above it."""
        if not path or not self.weight[0]:
            return self
        depth = len(path)

        def padded(column: Int64s, value: Int64s | int) -> Int64s:
            above = np.broadcast_to(value, (*column.shape[:-1], depth))
            return np.concatenate([above, column], axis=-1)

        names = {name: index for index, name in enumerate(self.names.tolist())}
        callers = [ROOT] + [names.setdefault(name, len(names)) for name in path]
        return type(self)(
            names=Strings.of(names),
            level_starts=np.concatenate([np.arange(depth), self.level_starts + depth]),
            parent=np.concatenate([np.arange(-1, depth), self.parent[1:] + depth], dtype=np.int32),
            name=np.concatenate([callers, self.name[1:]], dtype=np.int32),
            weight=padded(self.weight, self.weight[:1]),
            left=padded(self.left, 0),
            total=padded(self.total, self.total[:, :1]),
            own=padded(self.own, 0),
        )

    def pyroscope_levels(self) -> tuple[list[str], list[Int64s]]:
        """Names and levels as Pyroscope sends them: gap, total and self per side, then the name.

        Name 0 is the root's "total". A remainder has the last name, "other", to itself.
        """
        names = decode(self.names)
        names.insert(0, "total")
        sides = len(self.total)
        table = np.empty((len(self), 3 * sides + 1), np.int64)
        firsts = self.level_starts[:-1]
        for side in range(sides):
            left, total = self.left[side], self.total[side]
            table[1:, 3 * side] = left[1:] - left[:-1] - total[:-1]
            table[firsts, 3 * side] = left[firsts]
            table[:, 3 * side + 1] = total
            table[:, 3 * side + 2] = self.own[side]
        remainders = self.name == REMAINDER
        table[:, -1] = np.where(remainders, len(names), self.name + 1)
        if remainders.any():
            names.append("other")
        levels = [table[start:end].ravel() for start, end in pairwise(self.level_starts.tolist())]
        return names, levels
