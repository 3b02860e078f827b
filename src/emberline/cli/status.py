"""`emberline status`: how a running server is doing."""

import time
from collections.abc import Iterator
from typing import Any

import click

from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import json_option, print_json, print_lines, table_lines
from emberline.model.query import DEFAULT_TENANT
from emberline.model.times import DAY, HOUR, MINUTE, SECOND, format_duration
from emberline.query.words import size


@click.command()
@json_option
@server_options
def status(as_json: bool, server: ServerAddress) -> None:
    """Show each service's last push, recent refusals, and disk use and growth.

    \b
      emberline status
      emberline status --server https://profiles.internal --token $ADMIN_TOKEN --json
    """
    found = server.client().get("/api/v1/admin/status")
    if as_json:
        print_json(found)
    else:
        print_lines(_lines(found))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    limit = f" of at most {size(found['max_disk_bytes'])}" if found["max_disk_bytes"] else ""
    free = "" if found["free_bytes"] is None else f"; {size(found['free_bytes'])} free"
    yield f"disk       {size(found['disk_bytes'])}{limit}{free}"
    yield f"growth     {size(found['daily_bytes'])} a day"
    yield f"memory     {size(found['memory_bytes'])} of {size(found['max_memory_bytes'])}"
    yield f"retention  {format_duration(found['retention']) if found['retention'] else 'none'}"
    yield from (f"damage     {text}" for text in found["log_damage"])
    services = [
        (_ago(one["last_push"]), f"{one['blocks']:,}", size(one["disk_bytes"]), _name(one, "name"))
        for one in found["services"]
    ]
    yield ""
    heading = ("LAST PUSH", "BLOCKS", "DISK", "SERVICE")
    yield from table_lines([heading, *services], 3) if services else ["No profiles yet."]
    refusals = [
        (
            _ago(one["time"]),
            f"{one['count']:,}",
            str(one["status"]),
            _name(one, "service"),
            one["cause"],
        )
        for one in found["refusals"][:20]
    ]
    yield ""
    columns = ("REFUSED", "TIMES", "STATUS", "SERVICE", "CAUSE")
    yield from table_lines([columns, *refusals], 3) if refusals else ["Nothing was refused."]


def _name(entry: dict[str, Any], key: str) -> str:
    tenant = "" if entry["tenant"] in (None, DEFAULT_TENANT) else f" ({entry['tenant']})"
    return f"{entry[key] or '-'}{tenant}"


def _ago(moment: int) -> str:
    age = max(time.time_ns() - moment, 0)
    units = ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"))
    unit, name = next((pair for pair in units if age >= 2 * pair[0]), (SECOND, "s"))
    return f"{age // unit} {name} ago"
