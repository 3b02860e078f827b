"""`emberline trace`: one trace's spans and log lines, and its flame graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click
import orjson

from emberline.api.history import choose_type, iso_time
from emberline.api.remote import Remote
from emberline.cli.flame import check_picture_name, draw
from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.spans import duration, sampled, type_option
from emberline.cli.terminal import Progress, json_option, print_json, print_lines, table_lines
from emberline.model.errors import InputError
from emberline.model.labels import CPU_TIME
from emberline.model.query import Query
from emberline.query.flame import DEFAULT_MAX_NODES
from emberline.query.words import counted
from emberline.server.parameters import parse_ids

Json = dict[str, Any]

_DEEPEST_INDENT = 40


@click.command()
@click.argument("trace_id", metavar="ID")
@click.option("--output", "-o", metavar="FILE", help="Also draw its flame graph: .svg or .html.")
@json_option
@type_option
@server_options
def trace(
    trace_id: str, output: str | None, as_json: bool, type_name: str | None, server: ServerAddress
) -> None:
    """Show a trace's spans, with their samples and log lines.

    \b
      emberline trace 4bf92f3577b34da6a3ce929d0e0e4736
      emberline trace 4bf92f3577b34da6a3ce929d0e0e4736 -o slow.svg
    """
    parse_ids([trace_id], "trace", 32)
    if output is not None:
        check_picture_name(output)
    remote = Remote(server.client())
    with Progress("waiting for the server"):
        kind = choose_type(remote.types(Query()), type_name) if type_name else CPU_TIME
        found = remote.client.get(f"/api/v1/traces/{trace_id}", {"type": str(kind)})
        if output is not None:
            ids = frozenset(int(span["span_id"], 16) for span in found["spans"] if span["value"])
            if not ids:
                raise InputError("this trace has no samples: a short request may have none")
            query = Query(type=kind, start=found["from"], end=found["until"], span_ids=ids)
            draw(remote.samples(query), output, f"trace {trace_id}", DEFAULT_MAX_NODES)
    if as_json:
        print_json(found)
    else:
        print_lines(_lines(found))


def _lines(found: Json) -> Iterator[str]:
    spans, logs = found["spans"], found["logs"]
    start = min(map(_time, spans + logs))
    yield f"{iso_time(start)}: {counted(len(spans), 'span')}, {counted(len(logs), 'log record')}"
    yield ""
    rows = [["AT", "DURATION", "SAMPLES", found["type"].upper(), "SERVICE", "SPAN OR LOG"]]
    for depth, item in _nested(spans, logs):
        if "duration" in item:
            counts = sampled(item, found) if item["is_request"] or item["value"] else ("", "")
            cells, text = [duration(item["duration"]), *counts], item["name"]
            if item["status"] == "error":
                text += f" ({': '.join(filter(None, ['error', item['status_message']]))})"
        else:
            body = item["body"]
            text = body if isinstance(body, str) else orjson.dumps(body).decode()
            cells, text = ["", "", ""], f"[{item['severity'] or 'LOG'}] {text}"
        indent = "  " * min(depth, _DEEPEST_INDENT)
        rows.append([duration(_time(item) - start), *cells, item["service"], indent + text])
    yield from table_lines(rows, 4)


def _nested(spans: list[Json], logs: list[Json]) -> Iterator[tuple[int, Json]]:
    """Each under its span, by time. One whose span is missing is at the top."""
    known, below = {span["span_id"] for span in spans}, defaultdict(list)
    for item in sorted(spans + logs, key=_time):
        parent = item["parent_id"] if "duration" in item else item["span_id"]
        below[parent if parent in known else None].append(item)
    while below:  # more than once only if spans are their own ancestors
        top = below.pop(None, None) or below.popitem()[1]
        pending = [(0, item) for item in reversed(top)]
        while pending:
            depth, item = pending.pop()
            yield depth, item
            if "duration" in item:
                pending += [(depth + 1, one) for one in reversed(below.pop(item["span_id"], []))]


def _time(item: Json) -> int:
    return item["start"] if "duration" in item else item["time"]
