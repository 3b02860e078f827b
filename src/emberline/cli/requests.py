"""`emberline requests`: the slowest requests."""

from collections.abc import Iterator
from typing import Any

import click

from emberline.api.history import iso_time
from emberline.cli.inputs import Inputs, range_options, request_options
from emberline.cli.server_address import server_options
from emberline.cli.spans import ask_about_requests, duration, sampled, type_option
from emberline.cli.terminal import json_option, print_json, print_lines, table_lines
from emberline.query.words import counted


@click.command()
@click.argument("service", default="")
@click.option(
    "--limit", "-n", type=click.IntRange(1), metavar="N", default=20, help="[default: 20]"
)
@json_option
@type_option
@range_options
@request_options
@server_options
def requests(service: str, limit: int, as_json: bool, **given: Any) -> None:
    """Show the slowest requests, each with the id that `emberline trace` takes.

    \b
      emberline requests shop
      emberline requests shop --endpoint 'GET /cart' --max-duration 1s --limit 5
    """
    found = ask_about_requests("/api/v1/requests", service, limit, Inputs(**given))
    if as_json:
        print_json(found)
    else:
        print_lines(_lines(found) if found["count"] else ["No requests in this time."])


def _lines(found: dict[str, Any]) -> Iterator[str]:
    latencies = ", ".join(f"{name} {duration(found[name])}" for name in ("p50", "p95", "p99"))
    yield f"{counted(found['count'], 'request')}, {counted(found['errors'], 'error')}; {latencies}"
    rows = [
        (
            duration(one["duration"]),
            *sampled(one, found),
            iso_time(one["start"]),
            one["trace_id"],
            one["service"],
            one["endpoint"] + " (error)" * one["error"],
        )
        for one in found["requests"]
    ]
    names = ("duration", "samples", found["type"], "start", "trace", "service", "endpoint")
    if rows:
        yield ""
        yield from table_lines([[name.upper() for name in names], *rows], 3)
