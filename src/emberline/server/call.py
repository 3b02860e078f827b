"""What a route is, and what its handler is given.

A module of routes has a list `ROUTES`, and is named in app.py:

    def status(call: Call) -> Response:
        return json_response({"ready": True})

    ROUTES = [Route("GET", "/api/v1/status", Scope.READ, in_thread(status))]
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import orjson
from isal import igzip
from starlette.requests import Request
from starlette.responses import Response

from emberline.model.cancel import Cancel
from emberline.model.errors import CancelledError
from emberline.model.limits import Limits
from emberline.model.query import DEFAULT_TENANT
from emberline.model.times import SECOND
from emberline.server.access import Scope
from emberline.server.failures import HttpError, too_large
from emberline.server.guard import Guard
from emberline.server.intake import Decode
from emberline.server.metrics import Metrics
from emberline.server.options import ServerOptions
from emberline.server.page.shelf import Shelf
from emberline.server.refusals import Refusals, Sender
from emberline.server.settings import Settings
from emberline.server.writes import Writer, hold
from emberline.store.store import Store

_ENCODINGS = ("", "identity", "gzip", "x-gzip")
_SMALLEST_COMPRESSED = 2048
# An upload earns a second more for each of these that arrives.
_BYTES_A_SECOND = 64 << 10


@dataclass(frozen=True, kw_only=True)
class Context:
    """What all requests share."""

    store: Store
    limits: Limits
    options: ServerOptions
    guard: Guard
    settings: Settings
    metrics: Metrics
    refusals: Refusals
    shelf: Shelf
    writer: Writer
    query_threads: ThreadPoolExecutor


class Call:
    """One request. By the time a handler has it, it was let in and `tenant` is settled."""

    cancel: Cancel  # set by `run`

    def __init__(self, context: Context, request: Request) -> None:
        self.context = context
        self.store = context.store
        self.limits = context.limits
        self.request = request
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in request.scope["headers"]
        }
        self.sender = Sender()
        self.cleanup = contextlib.ExitStack()  # closed once the answer is sent

    @property
    def tenant(self) -> str:
        return self.sender.tenant or DEFAULT_TENANT

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    async def body(self, most: int | None = None) -> bytes:
        """The body as sent, gzipped or not. Refuses one that is too large or too slow."""
        if (encoding := self.headers.get("content-encoding", "").lower()) not in _ENCODINGS:
            raise HttpError(415, f'the Content-Encoding "{encoding}" is not supported; use gzip')
        self._check_size(int(self.headers.get("content-length", 0)), most)
        loop = asyncio.get_running_loop()
        patience = self.context.options.upload_timeout / SECOND
        deadline = loop.time() + patience
        chunks: list[bytes] = []
        size = 0
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await self.request.receive()
            except TimeoutError:
                cause = f"the upload is too slow, after {size:,} bytes (--upload-timeout)"
                raise HttpError(408, cause, {"connection": "close"}) from None
            if message["type"] == "http.disconnect":
                raise HttpError(499, f"the client left after sending {size:,} bytes")
            chunk = message["body"]
            chunks.append(chunk)
            size += len(chunk)
            self._check_size(size, most)
            deadline += await hold(self.store, len(chunk), self.cleanup)
            if not message["more_body"]:
                return b"".join(chunks)
            deadline = min(deadline + len(chunk) / _BYTES_A_SECOND, loop.time() + patience)

    async def write(self, decode: Decode) -> None:
        """Read the body, and store all that `decode` makes of it. Returns once that is durable."""
        await self.context.writer.write(self.sender, await self.body(), decode)

    async def run(self, work: Callable[["Call"], Response], *, to_end: bool = False) -> Response:
        """Run `work` in a query thread, tripping `cancel` if the client leaves or time runs out.

        Read the body first, if it is needed. Unless it is to run `to_end`, work that is stuck past
        its time, say on a network, is not waited for.
        """
        seconds = self.context.options.query_timeout / SECOND
        asked = self.headers.get("connect-timeout-ms", "")
        if asked.isascii() and asked.isdigit() and len(asked) <= 10:
            seconds = min(seconds, int(asked) / 1000)
        self.cancel = Cancel(seconds)
        watcher = asyncio.create_task(self._watch_client())
        try:
            loop = asyncio.get_running_loop()
            answer = loop.run_in_executor(self.context.query_threads, self._answer, work)
            if not (await asyncio.wait([answer], timeout=None if to_end else seconds))[0]:
                answer.cancel()
                raise CancelledError(f"stopped: the deadline of {seconds:g} s passed")
            return answer.result()
        except CancelledError as error:
            if watcher.done():
                raise HttpError(499, str(error)) from None
            raise
        finally:
            watcher.cancel()
            self.cancel.cancel("the server is stopping")  # if the work is still going on

    def _answer(self, work: Callable[["Call"], Response]) -> Response:
        self.cancel.check()
        response = work(self)
        body = getattr(response, "body", b"")
        is_wanted = "gzip" in self.headers.get("accept-encoding", "")
        if is_wanted and len(body) >= _SMALLEST_COMPRESSED and body[:2] != b"\x1f\x8b":
            response.body = igzip.compress(body, 1, mtime=0)
            response.headers["content-length"] = str(len(response.body))
            response.headers["content-encoding"] = "gzip"
            response.headers.add_vary_header("accept-encoding")
        return response

    async def _watch_client(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        self.cancel.cancel()

    def _check_size(self, size: int, most: int | None) -> None:
        if most is not None and size > most:
            raise HttpError(413, f"this route takes a body of at most {most:,} bytes")
        with too_large():
            self.limits.check("max_request_bytes", size, "bytes in a request")


Handler = Callable[[Call], Awaitable[Response]]


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # in Starlette's syntax; `call.request.path_params` has what {name} matched
    scope: Scope | None  # None lets anyone in, and must tell nothing of the data
    handler: Handler
    # It shows or changes more than one tenant's data, so a tenant's token is refused.
    whole_server: bool = False


def in_thread(work: Callable[[Call], Response], *, to_end: bool = False) -> Handler:
    """The handler that gives `work` to `Call.run`."""
    return lambda call: call.run(work, to_end=to_end)


def json_response(content: Any, status: int = 200) -> Response:
    """NumPy arrays in `content` are written at native speed."""
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, media_type="application/json")
