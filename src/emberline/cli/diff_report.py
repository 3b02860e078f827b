"""A comparison as text, Markdown or JSON."""

import re
from typing import Any

import numpy as np

from emberline.cli.terminal import exact, table_lines
from emberline.query.compare import SELF, TOTAL, Comparison
from emberline.query.words import amount, percent, printable

_MEASURES = {SELF: "self", TOTAL: "total"}


class Report:
    def __init__(
        self, comparison: Comparison, threshold: float | None, limit: int | None, by: str
    ) -> None:
        self._of, self._threshold, self._limit, self._by = comparison, threshold, limit, by
        # The function and measure of each. Growth in self is the cause, so those come first.
        self.regressions: list[tuple[int, int]] = []
        if threshold is not None:
            failed = comparison.regressions(threshold)
            failed[TOTAL] &= ~failed[SELF]
            measures, rows = np.nonzero(failed)
            order = np.lexsort((-comparison.changes[failed], measures))
            self.regressions = list(
                zip(rows[order].tolist(), measures[order].tolist(), strict=True)
            )

    def json(self) -> dict[str, Any]:
        found, kind = self._of, self._of.type
        document: dict[str, Any] = {
            "type": kind.name,
            "unit": kind.unit,
            "absolute": found.absolute,
            "base_total": exact(found.base.whole, kind),
            "new_total": exact(found.new.whole, kind),
            "functions": list(map(self._function, range(len(found.names))[: self._limit])),
        }
        if self._threshold is not None:
            document["regressions"] = [self._function(row) for row, _ in self.regressions]
        return document

    def text(self) -> list[str]:
        rows = [[*self._cells(row), self._of.names[row]] for row in self._changed()]
        table = table_lines([[cell.upper() for cell in self._columns()], *rows], numbers=4)
        lines = [f"{self._of.type.name}: {self._wholes()}", ""]
        lines += table if rows else ["Nothing changed."]
        if self._threshold is not None:
            lines += ["", self._verdict(self._threshold)]
            lines += [
                f"  {self._of.names[row]}: {self._growth(row, at)}" for row, at in self._worst()
            ]
            lines += self._remarks(self._threshold)
        return lines

    def markdown(self) -> list[str]:
        lines = []
        if self._threshold is not None:
            lines += [f"**{self._verdict(self._threshold)}**", ""]
            for row, at in self._worst():
                lines.append(f"- {_code(self._of.names[row])}: {self._growth(row, at)}")
            lines += [""] if self.regressions else []
            lines += [line for remark in self._remarks(self._threshold) for line in (remark, "")]
        lines += [f"{_code(self._of.type.name)}: {self._wholes()}", ""]
        rows = [
            [*self._cells(row), _code(self._of.names[row]).replace("|", r"\|")]
            for row in self._changed()
        ]
        table = [self._columns(), ["--:"] * 4 + [":--"], *rows]
        return lines + (
            [f"| {' | '.join(row)} |" for row in table] if rows else ["Nothing changed."]
        )

    def _function(self, row: int) -> dict[str, Any]:
        found = self._of
        function: dict[str, Any] = {"name": found.names[row]}
        for at, measure in _MEASURES.items():
            function[f"base_{measure}"] = exact(int(found.base.values[at, row]), found.type)
            function[f"new_{measure}"] = exact(int(found.new.values[at, row]), found.type)
            function[f"{measure}_change"] = round(float(found.changes[at, row]), 9)
        return function

    def _changed(self) -> list[int]:
        return np.flatnonzero(self._of.changes.any(axis=0))[: self._limit].tolist()

    def _worst(self) -> list[tuple[int, int]]:
        return self.regressions[: self._limit]

    def _columns(self) -> list[str]:
        return ["Base self", "New self", "Self change", "Total change", self._by.capitalize()]

    def _cells(self, row: int) -> list[str]:
        return [*self._values(row, SELF), *(f"{one:+z.1f}%" for one in self._of.changes[:, row])]

    def _values(self, row: int, at: int) -> list[str]:
        found = self._of
        pairs = [(int(side.values[at, row]), side.whole) for side in (found.base, found.new)]
        if found.absolute:
            return [amount(value, found.type) for value, _ in pairs]
        return [percent(value, whole) for value, whole in pairs]

    def _wholes(self) -> str:
        found = self._of
        base, new = (amount(side.whole, found.type) for side in (found.base, found.new))
        meaning = "in percent of the base's whole" if found.absolute else "in share of the whole"
        return f"{base} → {new}; changes are {meaning}"

    def _growth(self, row: int, at: int) -> str:
        base, new = self._values(row, at)
        return f"{_MEASURES[at]} {base} → {new} ({self._of.changes[at, row]:+.1f}%)"

    def _verdict(self, threshold: float) -> str:
        growth = f"grew by more than {threshold:g}% of the whole, beyond sampling noise"
        if not self.regressions:
            return f"Passed: no {self._by} {growth}."
        count = len(self.regressions)
        return f"Failed: {count:,} {self._by}{'s' * (count > 1)} {growth}."

    def _remarks(self, threshold: float) -> list[str]:
        found = self._of
        if self.regressions:
            rows, measures = map(list, zip(*self.regressions, strict=True))
            base, new = (side.values[measures, rows] for side in (found.base, found.new))
            if found.absolute or (new > 1.1 * base).any():
                return []
            return ["Shares also grow when other code gets faster; --absolute compares values."]
        least = found.least_detectable(threshold)
        if least <= threshold:
            return []
        return [
            f"With about {found.base.draws:,.0f} and {found.new.draws:,.0f} samples, growth of up "
            f"to {least:.2g}% can hide in the noise. Profile for longer, or at a higher rate."
        ]


def _code(name: str) -> str:
    """A code span, within which Markdown and HTML mean nothing."""
    text = printable(name)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"
