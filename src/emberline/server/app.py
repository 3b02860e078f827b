"""The ASGI application: finds a request's route, lets it in or not, and accounts for it."""

import logging
import re
import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from emberline.server import admin, api, health, otlp, traces
from emberline.server.call import Call, Context, Route, json_response
from emberline.server.failures import HttpError
from emberline.server.page import routes as page
from emberline.server.pyroscope import drilldown, ingest, push, querier, render

ROUTES: list[Route] = [
    *admin.ROUTES,
    *api.ROUTES,
    *drilldown.ROUTES,
    *health.ROUTES,
    *ingest.ROUTES,
    *otlp.ROUTES,
    *page.ROUTES,
    *push.ROUTES,
    *querier.ROUTES,
    *render.ROUTES,
    *traces.ROUTES,
]

_log = logging.getLogger("emberline")
_RPC_PATH = re.compile(r"/[\w.]+\.v\d\w*\.\w+/\w+")
_UNKNOWN_ROUTE = "unknown"


class App:
    def __init__(self, context: Context, routes: list[Route] | None = None) -> None:
        self._context = context
        self._fixed: dict[str, list[Route]] = {}
        self._patterns: list[tuple[re.Pattern[str], Route]] = []
        for route in routes or ROUTES:
            if "{" in route.path:
                self._patterns.append((compile_path(route.path)[0], route))
            else:
                self._fixed.setdefault(route.path, []).append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        context = self._context
        call = Call(context, Request(scope, receive))
        name = _UNKNOWN_ROUTE
        with call.cleanup:
            try:
                route = self._find(scope)
                name = route.path
                context.guard.check_site(scope["method"], call.headers)
                if route.scope is not None:
                    tenant = context.guard.admit(call.headers, route.scope, route.whole_server)
                    call.sender.tenant = tenant
                response = await route.handler(call)
            except Exception as error:
                response = _error_response(call, context.refusals.add(call.sender, name, error))
        response.raw_headers.append((b"x-content-type-options", b"nosniff"))
        seconds = time.perf_counter() - started
        context.metrics.count_request(name, response.status_code, seconds)
        _log.debug(
            "answered %s %r status=%d tenant=%s ms=%.1f",
            *(scope["method"], scope["path"], response.status_code, call.tenant, seconds * 1000),
        )
        await response(scope, receive, send)

    def _find(self, scope: Scope) -> Route:
        # Given a server address that ends in a slash, clients ask for //ingest.
        path = "/" + scope["path"].lstrip("/")
        routes = self._fixed.get(path, [])
        if not routes:
            for pattern, route in self._patterns:
                if found := pattern.match(path):
                    scope["path_params"] = found.groupdict()
                    routes.append(route)
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        for route in routes:
            if route.method == method:
                return route
        if routes:
            allowed = ", ".join(route.method for route in routes)
            raise HttpError(405, f"{path} takes {allowed}, not {method}", {"allow": allowed})
        if _RPC_PATH.fullmatch(path):
            raise HttpError(501, f"{path} is not implemented")
        raise HttpError(404, f"there is no route {path}")


def _error_response(call: Call, error: HttpError) -> Response:
    if call.content_type in otlp.PROTOBUF_TYPES:
        response = Response(otlp.status_message(error), error.status, media_type=call.content_type)
    else:
        response = json_response({"code": error.code, "message": str(error)}, error.status)
    response.headers.update(error.headers)
    return response
