"""One HTTP connection: uvicorn's, with bounds on headers and no upgrade to other protocols."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from emberline.model.limits import MIB

# Longer than clients keep an idle connection (Go and Rust: 90 s). Were the server to close it
# first, just as a push set out, a client that never retries would lose that profile.
IDLE_SECONDS = 120
_LARGEST_HEAD = MIB  # room for a long call path in a query string


class Connection(HttpToolsProtocol):
    """A handler times the body that it reads. This times the rest: headers, and a refused body."""

    upload_seconds: float

    _deadline: asyncio.TimerHandle | None = None
    _in_head = _in_request = False
    _bytes_since_body = _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._clear_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._bytes_since_body += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("not a valid HTTP/1.1 request")
            return
        if self._bytes_since_body > _LARGEST_HEAD:
            self.send_400_response(f"the headers are larger than {_LARGEST_HEAD:,} bytes")
        elif self.cycle is None or self.cycle.response_complete:
            if not self._in_request:
                self._await_request()
            elif self._deadline is None:
                self._deadline = self.loop.call_later(self.upload_seconds, self.transport.abort)

    def _parse(self, data: bytes) -> None:
        # Java offers HTTP/2 with every request. The parser stops at such an offer and would
        # drop the body, so the request is parsed again without it.
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                method, version = self.parser.get_method(), self.parser.get_http_version()
                if method == b"CONNECT":
                    raise httptools.HttpParserError from None
                lines = [b"%s %s HTTP/%s" % (method, self.url, version.encode())]
                lines += [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[offer.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)

    def on_message_begin(self) -> None:
        self._in_head = self._in_request = True
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._in_head:  # a trailer must not pass for a header, past a proxy that sets those
            super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._in_head = False
        self._clear_deadline()
        self.url, _, query = self.url.partition(b"?")  # the URL parser takes only 64 KB
        super().on_headers_complete()
        self.scope["query_string"] = query

    def on_body(self, body: bytes) -> None:
        self._bytes_since_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._in_request, self._bytes_since_body = False, 0
            self._clear_deadline()
            super().on_message_complete()

    def timeout_keep_alive_handler(self) -> None:
        # Closing waits for an answer to be sent, and a client that does not read it never ends.
        unsent, earlier = self.transport.get_write_buffer_size(), self._unsent
        self._unsent = unsent
        if not unsent:
            self.transport.close()
        elif unsent == earlier:
            self.transport.abort()
        else:
            self._await_request()

    def _await_request(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def _clear_deadline(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None


def connection_class(upload_seconds: float) -> type[Connection]:
    return type("Connection", (Connection,), {"upload_seconds": upload_seconds})
