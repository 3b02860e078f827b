"""Emberline's own questions, under /api/v1. openapi.json describes them."""

from importlib.resources import files
from typing import Any

import numpy as np
from starlette.responses import Response

from emberline.query.flame import sandwich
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
    return json_response(
        heading(selection) | {"function_count": len(found), "functions": functions}
    )


def function_sandwich(call: Call) -> Response:
    given = Parameters(call)
    query, function, max_nodes = given.query(), given.text("function"), given.max_nodes()
    with select(call.store, query, call.cancel) as selection:
        found = sandwich(selection, function, max_nodes)
    graphs = {"callers": _columns(found.callers), "callees": _columns(found.callees)}
    return json_response(heading(selection) | {"function": function} | graphs)


async def openapi(call: Call) -> Response:
    description = files("emberline.server").joinpath("openapi.json").read_bytes()
    return Response(description, media_type="application/json")


def heading(selection: Selection) -> dict[str, Any]:
    return {"type": selection.type.name, "unit": selection.type.unit, "total": selection.total}


def _columns(graph: FlameGraph) -> dict[str, Any]:
    columns = {
        "parent": graph.parent,
        "name": graph.name,
        "total": graph.total[0],
        "self": graph.own[0],
    }
    arrays = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    return {"names": graph.names.tolist(), **arrays}


ROUTES = [
    Route("GET", "/api/v1/table", Scope.READ, in_thread(table)),
    Route("GET", "/api/v1/sandwich", Scope.READ, in_thread(function_sandwich)),
    Route("GET", "/api/v1/openapi.json", None, openapi),
]
