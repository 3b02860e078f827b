"""Serves the page's own files. They tell nothing of the data, so they need no token."""

from pathlib import PurePosixPath

from starlette.responses import Response
from xxhash import xxh3_64_hexdigest

from emberline.server.call import Call
from emberline.server.failures import HttpError
from emberline.server.page.sources import content_policy, ui_files

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_SELF = "'self'"
_POLICY = content_policy(script=_SELF, style=_SELF, img=_SELF, connect=_SELF)
_HEADERS = {
    "content-security-policy": f"{_POLICY}; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


async def page(call: Call) -> Response:
    return _respond(call, ui_files()["index.html"].read_bytes(), "text/html")


async def files_page(call: Call) -> Response:
    """The page without its views of a store."""
    html = ui_files()["index.html"].read_bytes().replace(b"<html", b"<html data-files-only")
    return _respond(call, html, "text/html")


async def asset(call: Call) -> Response:
    name = call.request.path_params["name"]
    media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix)
    if media_type is None or name not in ui_files():
        raise HttpError(404, f"the page has no file {name}")
    return _respond(call, ui_files()[name].read_bytes(), media_type)


def _respond(call: Call, body: bytes, media_type: str) -> Response:
    headers = _HEADERS | {"etag": f'"{xxh3_64_hexdigest(body)}"'}
    if headers["etag"] in call.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
