"""`emberline top`: the functions that cost the most."""

import click

from emberline.cli.inputs import Inputs, by_option, input_options
from emberline.cli.terminal import (
    Progress,
    exact,
    json_option,
    print_json,
    print_lines,
    table_lines,
)
from emberline.query.tally import Top
from emberline.query.words import amount, percent

limit_option = click.option(
    "--limit",
    "-n",
    type=click.IntRange(0, (1 << 31) - 1),
    metavar="N",
    default=20,
    help="How many rows; 0 is all.  [default: 20]",
)


@click.command()
@click.argument("sources", metavar="FILE...|QUERY", nargs=-1, required=True)
@limit_option
@by_option
@json_option
@input_options
def top(sources: tuple[str, ...], limit: int, as_json: bool, inputs: Inputs) -> None:
    """Show the functions that cost the most.

    Files are added together; "-" is standard input. Self is what a function spent itself, and
    total includes what it called.

    \b
      emberline top cpu.pprof
      emberline top heap-*.pprof --type alloc_space --by line
      perf script | emberline top - --focus 'json|yaml' --limit 0 --json
      emberline top '{service_name="shop"}' --from now-15m
    """
    with Progress() as progress:
        found = inputs.samples(sources, progress).top(limit or None)
    print_top(found, inputs.view.by, as_json)


def print_top(found: Top, by: str, as_json: bool) -> None:
    kind, whole, table = found
    rows = list(zip(table.names.tolist(), table.own.tolist(), table.total.tolist(), strict=True))
    if as_json:
        functions = [
            {"name": name, "self": exact(own, kind), "total": exact(total, kind)}
            for name, own, total in rows
        ]
        heading = {"type": kind.name, "unit": kind.unit, "total": exact(whole, kind)}
        print_json(heading | {"functions": functions})
        return
    cells = [
        (amount(own, kind), percent(own, whole), amount(total, kind), percent(total, whole), name)
        for name, own, total in rows
    ]
    lines = table_lines([("SELF", "SELF%", "TOTAL", "TOTAL%", by.upper()), *cells], numbers=4)
    print_lines([f"{kind.name}: {amount(whole, kind)} in all", *(["", *lines] if rows else [])])
