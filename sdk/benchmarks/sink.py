"""A loopback receiver in a process of its own, which counts the spans and logs that reach it."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import msgpack
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.workload import ATTRIBUTES

_received: list[tuple[str, bytes]] = []


def _attribute_keys(path: str, body: bytes) -> Iterator[list[str]]:
    """For each record of a request."""
    if path == "/v1/traces":
        for resource in TracesData.FromString(body).resource_spans:
            for scope in resource.scope_spans:
                yield from ([pair.key for pair in span.attributes] for span in scope.spans)
    elif path == "/v1/logs":
        for resource in LogsData.FromString(body).resource_logs:
            for scope in resource.scope_logs:
                yield from ([pair.key for pair in log.attributes] for log in scope.log_records)
    elif path == "/v0.4/traces":
        for chunk in msgpack.unpackb(body):
            yield from ([*span["meta"], *span["metrics"]] for span in chunk)
    elif path == "/v0.5/traces":
        strings, chunks = msgpack.unpackb(body, strict_map_key=False)
        for chunk in chunks:
            yield from ([strings[key] for key in (*span[9], *span[10])] for span in chunk)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self) -> None:
        # Decoding waits until the count is asked for, so that it is not done during a timing.
        _received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self._reply(b"" if self.path.startswith("/v1/") else b'{"rate_by_service":{}}')

    do_PUT = do_POST

    def do_GET(self) -> None:
        if self.path != "/count":
            self.send_error(404)
            return
        records = attributes = 0
        while _received:
            for keys in _attribute_keys(*_received.pop()):
                records += 1
                attributes += len(ATTRIBUTES.keys() & keys)
        self._reply(json.dumps([records, attributes]).encode())

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def running() -> Iterator[str]:
    """Gives the URL."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-m", __name__], stdin=pipe, stdout=pipe) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def take_count(url: str) -> tuple[int, int]:
    """The records since the last call, and how many of the workload's attributes they had."""
    with urlopen(f"{url}/count") as reply:
        return tuple(json.load(reply))


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
