"""A server's life: open its ports and its store, serve until told to stop, close in order."""

import asyncio
import contextlib
import os
import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import uvicorn

from emberline.cluster.location import Location
from emberline.model.errors import InputError
from emberline.model.times import SECOND
from emberline.server.access import Tokens, open_access
from emberline.server.app import App
from emberline.server.call import Context, Route
from emberline.server.connection import IDLE_SECONDS, connection_class
from emberline.server.guard import Guard
from emberline.server.metrics import Metrics
from emberline.server.options import Address, ServerOptions
from emberline.server.page.shelf import Shelf
from emberline.server.refusals import Refusals
from emberline.server.settings import Settings
from emberline.server.writes import Writer
from emberline.store.options import StoreOptions

# For requests under way. Docker and others kill a process 10 s after asking it to stop.
_STOP_SECONDS = 6
_GRPC_STOP_SECONDS = 1
_BACKLOG = 2048


class Server:
    """Making one takes the port and the data folder, and `close` gives them back."""

    def __init__(
        self,
        data: Path | Location,
        options: ServerOptions,
        store_options: StoreOptions,
        routes: list[Route] | None = None,  # by default, all
    ) -> None:
        self._options = options
        self.grpc_address: Address | None = None  # once it serves
        tls = _tls_context(options)
        location = data if isinstance(data, Location) else Location(str(data))
        with contextlib.ExitStack() as opened:
            access = opened.enter_context(contextlib.closing(open_access(location.access())))
            tokens = Tokens(access)
            if access.is_shared:
                opened.enter_context(tokens.polling())
            guard, settings = Guard(tokens, options), Settings(access)
            # Before the store: while its log is replayed, clients wait and are not refused.
            self._socket = opened.enter_context(_listen(options.listen))
            store = opened.enter_context(location.open(store_options))
            metrics = Metrics(store)
            cores = os.cpu_count() or 1
            writer = Writer(store, metrics)
            self.context = Context(
                store=store,
                limits=store_options.limits,
                options=options,
                guard=guard,
                settings=settings,
                metrics=metrics,
                refusals=Refusals(),
                shelf=Shelf(store_options.memory // 4),
                writer=opened.enter_context(contextlib.closing(writer)),
                query_threads=opened.enter_context(
                    ThreadPoolExecutor(max(cores, 4), "emberline-query")
                ),
            )
            self._opened = opened.pop_all()
        address = options.listen._replace(port=self._socket.getsockname()[1])
        self.url = f"{'https' if tls else 'http'}://{address}"
        config = uvicorn.Config(
            App(self.context, routes),
            http=connection_class(options.upload_timeout / SECOND),
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        config.load()
        config.ssl = tls
        self._http = uvicorn.Server(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until `stop`, or, in the main thread, until SIGTERM or SIGINT."""
        asyncio.run(self._serve(on_ready))

    def stop(self) -> None:
        """Make `run` finish the requests under way, and return. Safe in any thread."""
        self._http.should_exit = True

    def close(self) -> None:
        self._opened.close()

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        async with contextlib.AsyncExitStack() as started:
            if self._options.grpc_listen:
                from emberline.server.grpc_port import GrpcPort  # loads 18 MB of library

                port = GrpcPort(self.context, self._options.grpc_listen)
                await port.start()
                started.push_async_callback(port.stop, _GRPC_STOP_SECONDS)
                self.grpc_address = port.address
            on_ready()
            await self._http.serve([self._socket])


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(
            address, family=family, backlog=_BACKLOG, dualstack_ipv6=address.host == "::"
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(f"cannot listen on {address}: {cause}; choose with --listen") from None
    # Connections inherit this. Without it, an answer's body waits for its headers' ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tls_context(options: ServerOptions) -> ssl.SSLContext | None:
    if options.tls_cert is None and options.tls_key is None:
        return None
    if options.tls_cert is None or options.tls_key is None:
        raise InputError("--tls-cert and --tls-key go together")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(options.tls_cert, options.tls_key, password=b"")
    except OSError as error:
        raise InputError(
            f"{options.tls_cert} and {options.tls_key} must be a PEM certificate and its "
            f"unencrypted key: {error.strerror}"
        ) from None
    return context
