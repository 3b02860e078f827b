"""The questions about spans and logs, under /api/v1. openapi.json describes them."""

from typing import Any

import orjson
from starlette.responses import Response

from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.labels import CPU_TIME, SERVICE, ProfileType
from emberline.model.query import Query
from emberline.model.selector import Matcher, Selector
from emberline.query.requests import endpoints, slowest
from emberline.query.trace import describe_trace, find_trace
from emberline.server.access import Scope
from emberline.server.call import Call, Route, in_thread, json_response
from emberline.server.failures import HttpError
from emberline.server.parameters import Parameters, parse_ids

_MOST_REQUESTS = 10_000


def list_endpoints(call: Call) -> Response:
    given = Parameters(call)
    query = _of_requests(call, given)
    found = endpoints(call.store, query, given.count("limit", 1000) or None, call.cancel)
    for endpoint in found["endpoints"]:
        _keep_exact(endpoint)
    return _answer(query, found)


def list_requests(call: Call) -> Response:
    given = Parameters(call)
    query, limit = _of_requests(call, given), given.count("limit", 20)
    if limit > _MOST_REQUESTS:
        raise InputError(f"limit: at most {_MOST_REQUESTS:,} requests are listed")
    found = slowest(call.store, query, limit, call.cancel)
    _keep_exact(found)
    return _answer(query, found)


def show_trace(call: Call) -> Response:
    given, text = Parameters(call), call.request.path_params["trace_id"]
    (trace_id,) = parse_ids([text], "trace", 32)
    query = Query(
        tenant=call.tenant,
        type=given.parsed("type", ProfileType.parse, str(CPU_TIME)),
        start=given.time("from", "0"),
        end=given.time("until", str(INT64_MAX)),
    )
    trace = find_trace(call.store, query, trace_id, call.cancel)
    if not len(trace):
        raise HttpError(404, f"there is no span or log record of the trace {text}")
    described = describe_trace(call.store, query, trace, call.cancel)
    return _answer(query, {"trace_id": f"{trace_id:032x}"} | described)


def _of_requests(call: Call, given: Parameters) -> Query:
    service = given.text("service", "")
    return Query(
        tenant=call.tenant,
        type=given.parsed("type", ProfileType.parse, str(CPU_TIME)),
        selector=Selector((Matcher(SERVICE, "=", service),) if service else ()),
        start=given.time("from", "now-1h"),
        end=given.time("until", "now"),
        requests=given.requests(),
    )


def _keep_exact(figures: dict[str, Any]) -> None:
    """A sender with a wrong clock can make a sum of durations that needs more than 64 bits."""
    figures["total_duration"] = orjson.Fragment(str(figures["total_duration"]))


def _answer(query: Query, found: dict[str, Any]) -> Response:
    assert query.type is not None
    return json_response({"type": query.type.sample_type, "unit": query.type.unit} | found)


ROUTES = [
    Route("GET", "/api/v1/endpoints", Scope.READ, in_thread(list_endpoints)),
    Route("GET", "/api/v1/requests", Scope.READ, in_thread(list_requests)),
    Route("GET", "/api/v1/traces/{trace_id}", Scope.READ, in_thread(show_trace)),
]
