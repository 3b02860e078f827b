"""The routes that are about the server itself: ready, its version, its metrics."""

from importlib.metadata import version

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse, Response

from emberline.server.access import Scope
from emberline.server.call import Call, Route, json_response


async def ready(call: Call) -> Response:
    # No request is read before the store is open.
    return PlainTextResponse("ready\n")


async def build_info(call: Call) -> Response:
    data = {"application": "Emberline", "version": version("emberline")}
    return json_response({"status": "success", "data": data})


async def metrics(call: Call) -> Response:
    return Response(generate_latest(call.context.metrics.registry), media_type=CONTENT_TYPE_LATEST)


ROUTES = [
    Route("GET", "/ready", None, ready),
    Route("GET", "/api/v1/status/buildinfo", None, build_info),
    Route("GET", "/metrics", Scope.READ, metrics, whole_server=True),
]
