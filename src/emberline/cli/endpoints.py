"""`emberline endpoints`: how often each endpoint is called, and how long it takes."""

from collections.abc import Iterator
from typing import Any

import click

from emberline.cli.inputs import Inputs, range_options
from emberline.cli.server_address import server_options
from emberline.cli.spans import ask_about_requests, duration, sampled, type_option
from emberline.cli.terminal import json_option, print_json, print_lines, table_lines
from emberline.cli.top import limit_option

_LATENCIES = ("p50", "p95", "p99", "max")


@click.command()
@click.argument("service", default="")
@limit_option
@json_option
@type_option
@range_options
@server_options
def endpoints(service: str, limit: int, as_json: bool, **given: Any) -> None:
    """Show each endpoint's requests, errors and latency; the most time-consuming first.

    \b
      emberline endpoints
      emberline endpoints shop --from now-1d --json
    """
    found = ask_about_requests("/api/v1/endpoints", service, limit, Inputs(**given))
    if as_json:
        print_json(found)
    else:
        print_lines(_lines(found))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    rows = [
        (
            f"{one['count']:,}",
            f"{one['errors']:,}",
            *(duration(one[name]) for name in _LATENCIES),
            *sampled(one, found),
            one["service"],
            one["name"],
        )
        for one in found["endpoints"]
    ]
    names = ("requests", "errors", *_LATENCIES, "samples", found["type"], "service", "endpoint")
    heading = [name.upper() for name in names]
    yield from table_lines([heading, *rows], 8) if rows else ["No requests in this time."]
    if more := found["endpoint_count"] - len(rows):
        yield f"and {more:,} more; see --limit"
