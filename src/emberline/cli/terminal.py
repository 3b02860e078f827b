"""What commands print: tables, JSON, and signs of life during long work."""

import shutil
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Self

import click
import orjson

from emberline.api.tables import as_number
from emberline.model.profile import SampleType
from emberline.query.words import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with exact values.")

_TICK_SECONDS = 0.5
_CLEAR_LINE = "\r\x1b[K"


def print_lines(lines: Iterable[str]) -> None:
    text = "\n".join(map(printable, lines))
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def table_lines(rows: Sequence[Sequence[str]], numbers: int) -> list[str]:
    """Aligned columns, the first so many to the right. The last is never padded or cut."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust] * numbers + [str.ljust] * len(widths)
    return [
        "  ".join([*(pads[at](cell, widths[at]) for at, cell in enumerate(row[:-1])), row[-1]])
        for row in rows
    ]


def print_json(document: object) -> None:
    click.echo(orjson.dumps(document))


def exact(value: int, kind: SampleType) -> object:
    """A stored value for JSON: an integer, or a decimal with every digit."""
    if not kind.scale and abs(value) < 1 << 63:
        return value
    return orjson.Fragment(f"{Decimal(as_number(value, kind)):f}")


def note(text: str) -> None:
    """A remark that is no part of the answer."""
    click.echo(printable(text), err=True)


class Progress:
    """Shows `doing` and the time so far, only on a terminal and only once work takes a while."""

    def __init__(self, doing: str = "working") -> None:
        self.doing = doing
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        started, line = time.monotonic(), ""
        while not self._done.wait(_TICK_SECONDS):
            line = f"{time.monotonic() - started:.0f} s  {printable(self.doing)}"
            room = shutil.get_terminal_size().columns - 1
            click.echo(_CLEAR_LINE + line[:room], nl=False, err=True)
        if line:
            click.echo(_CLEAR_LINE, nl=False, err=True)
