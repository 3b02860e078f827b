"""What the Python API answers with: selections, flame graphs and diffs."""

from decimal import Decimal
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from emberline.api.output import format_of, write_file, write_profile
from emberline.api.samples import Samples, both_graph
from emberline.api.tables import arrow_table, as_number, value_column
from emberline.model.errors import InputError
from emberline.query.compare import SELF, TOTAL, compare
from emberline.query.flame import DEFAULT_MAX_NODES
from emberline.query.svg import write_svg
from emberline.query.tally import Top
from emberline.query.views import Grain, View
from emberline.query.words import amount, printable

if TYPE_CHECKING:
    import pyarrow


class Selection:
    """Samples of one type. `Source.select` makes one."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    @property
    def type(self) -> str:
        return self._summary.type.name

    @property
    def unit(self) -> str:
        return self._summary.type.unit

    @property
    def total(self) -> int | Decimal:
        """Exact. It is a Decimal only for a file whose values have fractions."""
        return as_number(self._summary.total, self._summary.type)

    def top(self, limit: int | None = None, *, by: Grain = "function") -> "pyarrow.Table":
        """The columns `name`, `self` and `total`, by self descending."""
        if limit is not None and limit < 0:
            raise InputError("limit cannot be negative")
        kind, _, found = self._by(by).top(limit or None)
        own, total = value_column(found.own, kind), value_column(found.total, kind)
        return arrow_table(name=found.names, self=own, total=total)

    def flame_graph(
        self, max_nodes: int = DEFAULT_MAX_NODES, *, by: Grain = "function"
    ) -> "FlameGraph":
        """The heaviest frames, with the rest folded."""
        if max_nodes < 1:
            raise InputError("max_nodes must be at least 1")
        kind, graph = self._by(by).graph(max_nodes)
        return FlameGraph(write_svg(graph, kind))

    def diff(self, new: "Selection", *, absolute: bool = False, by: Grain = "function") -> "Diff":
        """What changed from this selection to `new`: shares of the whole, or absolute values."""
        return Diff(self._by(by), new._by(by), absolute)

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write `pprof`, `folded` or `speedscope`; by default, what the name ends in."""
        format_name = format_of(path, format)
        write_profile(self._samples.merged(), path, format_name)

    def __repr__(self) -> str:
        kind, total, _ = self._summary
        return f"<Selection of {printable(kind.name)}: {amount(total, kind)}>"

    @cached_property
    def _summary(self) -> Top:
        return self._samples.top(1)

    def _by(self, by: Grain) -> Samples:
        return self._samples.viewed(View(by=by))


class Diff:
    """Two selections compared. `Selection.diff` makes one."""

    def __init__(self, base: Samples, new: Samples, absolute: bool) -> None:
        self._base, self._new = list(base.profiles()), list(new.profiles())
        self._comparison = compare(self._base, self._new, absolute)

    def table(self) -> "pyarrow.Table":
        """A row for each function, the largest change in self first.

        The columns are `name`, `base_self`, `new_self`, `self_change`, and the same for total.
        A change is in percent of the whole.
        """
        found = self._comparison
        columns: dict[str, Any] = {"name": found.names}
        for at, measure in ((SELF, "self"), (TOTAL, "total")):
            columns[f"base_{measure}"] = value_column(found.base.values[at], found.type)
            columns[f"new_{measure}"] = value_column(found.new.values[at], found.type)
            columns[f"{measure}_change"] = found.changes[at]
        return arrow_table(**columns)

    def regressions(self, above: float) -> "pyarrow.Table":
        """The rows of `table` that grew by more than `above` percent, and beyond sampling noise."""
        return self.table().filter(self._comparison.regressions(above).any(axis=0))

    def flame_graph(self, max_nodes: int = DEFAULT_MAX_NODES) -> "FlameGraph":
        """Both sides in one graph: red has grown in share, and blue has shrunk."""
        kind, graph = both_graph(self._base, self._new, max_nodes)
        return FlameGraph(write_svg(graph, kind))


class FlameGraph:
    """A picture, which a notebook displays."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: str | PathLike[str]) -> None:
        """Write the SVG."""
        write_file(path, self.svg.encode())

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        return self.svg  # within the page, unlike in an image, the tooltips work
