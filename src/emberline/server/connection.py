"""One HTTP connection: uvicorn's, with a limit on how long it may wait for a request."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# Longer than clients keep an idle connection (Go and Rust: 90 s). Were the server to close it
# first, just as a push set out, a client that never retries would lose that profile.
IDLE_SECONDS = 120


def connection_class(upload_seconds: float) -> type[asyncio.Protocol]:
    """Connections that close if headers, or the rest of a refused body, take longer than this."""

    class Connection(H11Protocol):
        _deadline: asyncio.TimerHandle | None = None
        _is_new = True

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._deadline = self.loop.call_later(IDLE_SECONDS, transport.abort)

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            is_handled = self.cycle is not None and not self.cycle.response_complete
            if is_handled or self._is_new:
                self._is_new = False
                self._clear_deadline()
            if is_handled:
                return
            if self.conn.their_state is h11.IDLE and not self.conn.trailing_data[0]:
                self._clear_deadline()  # a refused body has ended
                self.timeout_keep_alive_task = self.loop.call_later(
                    IDLE_SECONDS, self.timeout_keep_alive_handler
                )
            elif self._deadline is None:
                self._deadline = self.loop.call_later(upload_seconds, self.transport.abort)

        def connection_lost(self, exc: Exception | None) -> None:
            self._clear_deadline()
            super().connection_lost(exc)

        def _clear_deadline(self) -> None:
            if self._deadline is not None:
                self._deadline.cancel()
                self._deadline = None

        def _unsupported_upgrade_warning(self) -> None:
            """Java offers HTTP/2 with every request; declining is no cause for a warning."""

    return Connection
