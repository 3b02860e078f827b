"""Emberline's own questions, under /api/v1. openapi.json describes them."""

from contextlib import ExitStack
from importlib.resources import files
from typing import Any

import numpy as np
from isal import igzip
from starlette.responses import Response

from emberline.formats.pprof_writer import write_pprof
from emberline.model.query import Query
from emberline.query.export import export
from emberline.query.flame import check_comparable, diff_graph, flame_graph, sandwich
from emberline.query.requests import slowest
from emberline.query.selection import Selection
from emberline.query.stored import select
from emberline.query.table import function_table
from emberline.server.access import Scope
from emberline.server.call import Call, Route, in_thread, json_response
from emberline.server.parameters import Parameters
from emberline.tree.flame import FlameGraph
from emberline.tree.names import take


def table(call: Call) -> Response:
    given = Parameters(call)
    query, limit = given.query(), given.count("limit", 0) or None
    by_total = given.choice("sort", "self", "total") == "total"
    with select(call.store, query, call.cancel) as selection:
        found = function_table(selection)
    order = np.argsort(-(found.total if by_total else found.own), kind="stable")[:limit]
    names = take(found.names, order.astype(np.int32)).tolist()
    rows = zip(names, found.own[order].tolist(), found.total[order].tolist(), strict=True)
    functions = [{"name": name, "self": own, "total": total} for name, own, total in rows]
    listed = {"function_count": len(found), "functions": functions}
    return json_response(heading(selection) | _behind(call, query) | listed)


def flame(call: Call) -> Response:
    given = Parameters(call)
    queries = [given.query("base_"), given.query()] if "base_query" in given else [given.query()]
    with ExitStack() as held:
        sides = [held.enter_context(select(call.store, one, call.cancel)) for one in queries]
        check_comparable(sides[0], sides[-1])
        if len(sides) == 1:
            graph = flame_graph(sides[0], given.max_nodes())
        else:
            graph = diff_graph(sides[0], sides[1], given.max_nodes())
    answer = heading(sides[-1]) | _behind(call, queries[-1]) | {"graph": _columns(graph)}
    if len(sides) > 1:
        values = {name: _columns(graph, 0)[name] for name in ("total", "self")}
        answer["base"] = {"total": sides[0].total, **_behind(call, queries[0]), "graph": values}
    return json_response(answer)


def pprof(call: Call) -> Response:
    with select(call.store, Parameters(call).query(), call.cancel) as selection:
        body = igzip.compress(write_pprof(export(selection)), mtime=0)
    return Response(body, media_type="application/octet-stream")


def function_sandwich(call: Call) -> Response:
    given = Parameters(call)
    query, function, max_nodes = given.query(), given.text("function"), given.max_nodes()
    with select(call.store, query, call.cancel) as selection:
        found = sandwich(selection, function, max_nodes)
    graphs = {"callers": _columns(found.callers), "callees": _columns(found.callees)}
    return json_response(
        heading(selection) | _behind(call, query) | {"function": function} | graphs
    )


async def openapi(call: Call) -> Response:
    description = files("emberline.server").joinpath("openapi.json").read_bytes()
    return Response(description, media_type="application/json")


def heading(selection: Selection) -> dict[str, Any]:
    return {"type": selection.type.name, "unit": selection.type.unit, "total": selection.total}


def _behind(call: Call, query: Query) -> dict[str, Any]:
    """How much an answer about requests rests on."""
    if query.requests is None:
        return {}
    found = slowest(call.store, query, 0, call.cancel)
    return {"requests": {name: found[name] for name in ("count", "sampled", "samples")}}


def _columns(graph: FlameGraph, side: int = -1) -> dict[str, Any]:
    columns = {
        "parent": graph.parent,
        "name": graph.name,
        "total": graph.total[side],
        "self": graph.own[side],
    }
    arrays = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    return {"names": graph.names.tolist(), **arrays}


ROUTES = [
    Route("GET", "/api/v1/table", Scope.READ, in_thread(table)),
    Route("GET", "/api/v1/sandwich", Scope.READ, in_thread(function_sandwich)),
    Route("GET", "/api/v1/flame", Scope.READ, in_thread(flame)),
    Route("GET", "/api/v1/pprof", Scope.READ, in_thread(pprof)),
    Route("GET", "/api/v1/openapi.json", None, openapi),
]
