"""Pyroscope's plain HTTP queries: render, render-diff and label-values."""

from dataclasses import replace
from typing import Any

import numpy as np
from starlette.responses import PlainTextResponse, Response

from emberline.model.columns import Int64s
from emberline.model.errors import LimitError
from emberline.model.query import Query
from emberline.model.times import MILLISECOND, SECOND
from emberline.query.timeline import find_series, timeline
from emberline.server.access import Scope
from emberline.server.call import Call, Route, in_thread, json_response
from emberline.server.parameters import Parameters, parse_query, parse_typed_query
from emberline.server.pyroscope import dot
from emberline.server.pyroscope.labels import values_of
from emberline.server.pyroscope.questions import past
from emberline.server.pyroscope.stacks import diff_of, graph_of
from emberline.tree.flame import FlameGraph

_POINTS = 1500
_SHORTEST_STEP = 15
_MOST_GROUPS = 2000
_OBJECTS = ("samples", "goroutine", "alloc_objects", "inuse_objects")


def render(call: Call) -> Response:
    given = Parameters(call)
    query = _query(call, given, "query", "from", "until")
    query = replace(query, average=given.choice("aggregation", "sum", "avg") == "avg")
    if given.text("format", "") == "dot":
        graph = graph_of(call, query, given.max_nodes(_nodes_name(given), dot.DEFAULT_NODES))
        return PlainTextResponse(dot.write_dot(graph, query))
    graph = graph_of(call, query, given.max_nodes(_nodes_name(given)))
    group_by = [name for name in given.all("groupBy") if name][:1]
    return json_response(_flamebearer(graph, query) | _timelines(call, query, group_by))


def render_diff(call: Call) -> Response:
    given = Parameters(call)
    left, right = (
        _query(call, given, f"{side}Query", f"{side}From", f"{side}Until")
        for side in ("left", "right")
    )
    graph = diff_of(call, left, right, given.max_nodes(_nodes_name(given)))
    totals = zip(("leftTicks", "rightTicks"), graph.total[:, 0].tolist(), strict=True)
    return json_response(_flamebearer(graph, left) | {side: sum for side, sum in totals if sum})


def label_values(call: Call) -> Response:
    given = Parameters(call)
    label, (kind, selector) = given.text("label"), given.parsed("query", parse_query, "")
    end = past(given.time("until", "now")) if "until" in given else Query.end
    query = Query(
        tenant=call.tenant, type=kind, selector=selector, start=given.time("from", "0"), end=end
    )
    return json_response(values_of(label, find_series(call.store, query, call.cancel)))


def _query(call: Call, given: Parameters, name: str, start: str, end: str) -> Query:
    kind, selector = given.parsed(name, parse_typed_query)
    first, last = given.time(start, "now-1h"), given.time(end, "now")
    return Query(tenant=call.tenant, type=kind, selector=selector, start=first, end=past(last))


def _nodes_name(given: Parameters) -> str:
    return "max-nodes" if "max-nodes" in given else "maxNodes"


def _flamebearer(graph: FlameGraph, query: Query) -> dict[str, Any]:
    assert query.type is not None
    name = query.type.sample_type
    names, levels = graph.pyroscope_levels()
    units = "samples" if name == "cpu" else "objects" if name in _OBJECTS else query.type.unit
    return {
        "version": 1,
        "flamebearer": {
            "names": names,
            "levels": levels,
            "numTicks": sum(graph.total[:, 0].tolist()),
            "maxSelf": int(graph.own.max()),
        },
        "metadata": {
            "format": "single" if len(graph.total) == 1 else "double",
            "spyName": "",
            "sampleRate": SECOND if name == "cpu" else 100,
            "units": units,
            "name": name,
        },
        "timeline": None,
        "groups": None,
        "heatmap": None,
    }


def _timelines(call: Call, query: Query, group_by: list[str]) -> dict[str, Any]:
    """They start at a whole step, but count only the range: so they sum to the graph's total."""
    seconds = max(round((query.end - query.start) / SECOND / _POINTS), _SHORTEST_STEP)
    step = seconds * SECOND
    origin = query.start - query.start % step

    def described(samples: Int64s) -> dict[str, Any]:
        start = origin // SECOND
        return {
            "startTime": start,
            "samples": samples,
            "durationDelta": seconds,
            "watermarks": None,
        }

    lines = timeline(call.store, query, step, group_by, origin=origin, cancel=call.cancel)
    if len(lines) > _MOST_GROUPS:
        raise LimitError(
            f"groupBy gives {len(lines):,} timelines, and the limit is {_MOST_GROUPS:,}"
        )
    # The millisecond of `until` gets a step to itself only if it has a profile.
    lasts = [int(line.steps[-1]) + 1 for line in lines]
    count = max([-((origin + MILLISECOND - query.end) // step), *lasts, 1])
    groups: dict[str, Int64s] = {}
    for line in lines:
        value = line.labels[0][1] if line.labels else "*"
        groups.setdefault(value, np.zeros(count, np.int64))[line.steps] += line.values
    return {
        "timeline": described(sum(groups.values(), np.zeros(count, np.int64))),
        "groups": {value: described(one) for value, one in groups.items()} if group_by else None,
    }


ROUTES = [
    Route("GET", "/pyroscope/render", Scope.READ, in_thread(render)),
    Route("GET", "/pyroscope/render-diff", Scope.READ, in_thread(render_diff)),
    Route("GET", "/pyroscope/label-values", Scope.READ, in_thread(label_values)),
]
