"""The second port: OTLP over gRPC, through the same guard and the same writer as HTTP."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from emberline.model.errors import InputError
from emberline.model.times import SECOND
from emberline.server.access import Scope
from emberline.server.call import Context
from emberline.server.failures import HttpError
from emberline.server.intake import Decode
from emberline.server.options import Address
from emberline.server.otlp import SIGNALS
from emberline.server.refusals import Sender
from emberline.server.writes import hold

# Read when gRPC loads. Its own log repeats, at length, errors that are reported here.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
import grpc

_MOST_CALLS = 256


class GrpcPort:
    """Make it, start it and stop it on the event loop."""

    def __init__(self, context: Context, address: Address) -> None:
        self._context = context
        options = context.options
        self._server = grpc.aio.server(
            options=[
                (
                    "grpc.max_receive_message_length",
                    min(context.limits.max_request_bytes, 2**31 - 1),
                ),
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=_MOST_CALLS,
        )
        # On the wire, a unary call is a stream of one. As a stream, it is let in before it is read.
        for _, service, decode in SIGNALS:
            export = partial(self._export, f"/{service}/Export", decode)
            methods: Any = {"Export": grpc.stream_unary_rpc_method_handler(export)}
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, methods)]
            )
        try:
            if options.tls_key and options.tls_cert:
                pair = (options.tls_key.read_bytes(), options.tls_cert.read_bytes())
                port = self._server.add_secure_port(
                    str(address), grpc.ssl_server_credentials([pair])
                )
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise InputError(
                f"cannot listen on {address}: is it in use? Choose with --grpc-listen"
            ) from None
        self.address = address._replace(port=port)

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, seconds: float) -> None:
        await self._server.stop(seconds)

    async def _export(
        self, route: str, decode: Decode, _: AsyncIterator[bytes], call: Any
    ) -> bytes:
        context, sender, started = self._context, Sender(), time.perf_counter()
        refused = None
        try:
            sender.tenant = context.guard.admit(dict(call.invocation_metadata()), Scope.WRITE)
            body = await self._read(call)
            with ExitStack() as held:
                await hold(context.store, len(body), held)
                await context.writer.write(sender, body, decode)
        except Exception as error:
            refused = context.refusals.add(sender, route, error)
        status = refused.status if refused else 200
        context.metrics.count_request(route, status, time.perf_counter() - started)
        if refused:
            await call.abort(grpc.StatusCode[refused.code.upper()], str(refused))
        return b""

    async def _read(self, call: Any) -> bytes:
        # gRPC shows no message until it is whole, so a slow one cannot earn time as over HTTP.
        try:
            async with asyncio.timeout(3 * self._context.options.upload_timeout / SECOND):
                body = await call.read()
        except TimeoutError:
            raise HttpError(408, "the upload is too slow (--upload-timeout)") from None
        if not isinstance(body, bytes):
            raise HttpError(413, "no message arrived; is it too large (--max-request-bytes)?")
        return body
