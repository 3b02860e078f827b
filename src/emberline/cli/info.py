"""`emberline info`: what a file holds, or what a server has for a query."""

from collections.abc import Mapping
from typing import NamedTuple

import click

from emberline.api.history import describe, iso_time, label_values
from emberline.cli.inputs import Inputs, is_query, range_options
from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import (
    Progress,
    exact,
    json_option,
    print_json,
    print_lines,
    table_lines,
)
from emberline.formats.detect import read_file
from emberline.model.columns import exact_sum
from emberline.model.profile import SampleType
from emberline.query.words import amount

_VALUES_SHOWN = 8


class _Contents(NamedTuple):
    format: str
    heading: str
    totals: dict[SampleType, int]
    labels: list[Mapping[str, str]]
    default: str = ""


@click.command()
@click.argument("source", metavar="FILE|QUERY")
@json_option
@range_options
@server_options
def info(
    source: str, as_json: bool, start: str | None, end: str | None, server: ServerAddress
) -> None:
    """List the sample types and labels of a file or a query.

    \b
      emberline info recording.jfr
      emberline info '{}' --from now-7d
    """
    inputs = Inputs(server=server, start=start, end=end)
    with Progress(f"reading {source}"):
        found = _of_query(source, inputs) if is_query(source) else _of_file(source, inputs)
    if not as_json:
        print_lines(_lines(found))
        return
    types = [
        {"type": kind.name, "unit": kind.unit, "total": exact(total, kind)}
        for kind, total in found.totals.items()
    ]
    labels = {"labels": label_values(found.labels)} if found.format == "server" else {}
    print_json({"format": found.format, "types": types, **labels})


def _of_file(path: str, inputs: Inputs) -> _Contents:
    inputs.refuse_range()
    format_name, profile = read_file(path)
    heading = format_name
    if profile.time > 0:
        heading += f", taken {iso_time(profile.time)}"
    if profile.duration > 0:
        heading += f", over {amount(profile.duration, SampleType('', 'nanoseconds'))}"
    totals = dict(zip(profile.types, map(exact_sum, profile.values), strict=True))
    default = profile.types[profile.default_type].name if len(totals) > 1 else ""
    return _Contents(format_name, heading, totals, list(map(dict, profile.tag_sets)), default)


def _of_query(text: str, inputs: Inputs) -> _Contents:
    history, query, type_name = inputs.question(text)
    totals = history.totals(query, type_name)
    heading = describe(query) if totals else f"no profile matches {describe(query)}"
    return _Contents("server", heading, totals, [*history.series(query)])


def _lines(found: _Contents) -> list[str]:
    lines = [found.heading]
    types = [
        (amount(total, kind), kind.unit, kind.name + " (default)" * (kind.name == found.default))
        for kind, total in found.totals.items()
    ]
    if types:
        lines += ["", *table_lines([("TOTAL", "UNIT", "TYPE"), *types], numbers=1)]
    labels = [(name, _some_of(values)) for name, values in label_values(found.labels).items()]
    if labels:
        lines += ["", *table_lines([("LABEL", "VALUES"), *labels], numbers=0)]
    return lines


def _some_of(values: list[str]) -> str:
    rest = len(values) - _VALUES_SHOWN
    return ", ".join(values[:_VALUES_SHOWN]) + (f", and {rest:,} more" if rest > 0 else "")
