"""A server in the race: how it is asked, and what it costs the machine (Linux)."""

import http.client
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import grpc
import psutil

from emberline.formats.messages import Messages
from emberline.model.limits import FILE_LIMITS, MIB
from emberline.server.pyroscope.connect import PROTO, encode, parse
from emberline.server.pyroscope.encode import field
from tests.server.harness import CPU, serve_command

# Pyroscope answers a push only at its next flush, so it needs many at once to be kept busy.
CONNECTIONS = 64
# Its first compaction begins up to 36 s after a push.
_QUIET_SECONDS = 45
_QUIET_CORES = 0.05


class Request(NamedTuple):
    path: str
    body: bytes | None
    content_type: str = PROTO


class Contestant:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._local = threading.local()
        (pid,) = {
            one.pid
            for one in psutil.net_connections("tcp")
            if one.status == psutil.CONN_LISTEN and one.laddr.port == self._address.port
        }
        self.process = psutil.Process(pid)

    def try_send(self, request: Request) -> tuple[int, bytes]:
        if time.monotonic() > getattr(self._local, "fresh_until", 0):
            self._local.connection = http.client.HTTPConnection(self._address.netloc)
        method = "GET" if request.body is None else "POST"
        headers = {"content-type": request.content_type}
        self._local.connection.request(method, request.path, request.body, headers)
        response = self._local.connection.getresponse()
        answer = response.status, response.read()
        self._local.fresh_until = time.monotonic() + 2
        return answer

    def send(self, request: Request) -> bytes:
        status, answer = self.try_send(request)
        assert status == 200, (self._address.netloc, status, answer[:500])
        return answer

    def flame_graph(self, service: str, start: int, nodes: int) -> bytes:
        body = encode("StacksRequest", **_since(service, start), max_nodes=nodes)
        return self.send(Request("/querier.v1.QuerierService/SelectMergeStacktraces", body))

    def total(self, service: str, start: int) -> int:
        body = encode("TimelineRequest", **_since(service, start), step=86_400)
        answer = self.send(Request("/querier.v1.QuerierService/SelectSeries", body))
        lines = parse("TimelineResponse", answer, PROTO).series
        return sum(int(point.value) for line in lines for point in line.points)

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def peak_mebibytes(self) -> float:
        """Since it started."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / MIB

    def settle(self) -> float:
        """Waits until it has been idle for a while. Gives its CPU seconds when that began."""
        began, at = self.cpu_seconds(), time.monotonic()
        while time.monotonic() < at + _QUIET_SECONDS:
            before = self.cpu_seconds()
            time.sleep(2)
            if self.cpu_seconds() - before > 2 * _QUIET_CORES:
                began, at = self.cpu_seconds(), time.monotonic()
        return began


def _since(service: str, start: int) -> dict[str, Any]:
    """Until now: Pyroscope finds back-dated profiles only if the range reaches their arrival."""
    selector, now = f'{{service_name="{service}"}}', time.time_ns() // 1_000_000
    return {"profile_typeID": CPU, "label_selector": selector, "start": start, "end": now}


def send_all(
    servers: Sequence[Contestant], requests: Iterable[Request], at_once: int = CONNECTIONS
) -> None:
    """Each request to each server. They are made only as they are needed."""
    waiting, lock, failed = iter(requests), threading.Lock(), threading.Event()

    def work(_: int) -> None:
        try:
            while not failed.is_set():
                with lock:
                    request = next(waiting, None)
                if request is None:
                    return
                for server in servers:
                    server.send(request)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(work, range(at_once)))


@contextmanager
def emberline(data: Path) -> Iterator[Contestant]:
    """With its defaults. At the end it is stopped, which flushes."""
    with serve_command(data, "--log-level", "warning") as client:
        yield Contestant(client.url)
        client.process.terminate()
        assert client.process.wait() == 0


def compact(data: Path) -> None:
    """What a server does by itself once a day is over."""
    command = [sys.executable, "-m", "emberline", "compact", "--data", data]
    subprocess.run(command, check=True, capture_output=True)


def live_block_bytes(address: str) -> int:
    """Of the blocks that Pyroscope's metastore lists. Those that it has replaced linger on disk."""
    # The tenant; an end of 2**42 - 1 ms, as a varint; and the selector.
    request = field(1, b"anonymous") + b"\x18" + b"\xff" * 6 + b"\x00" + field(4, b"{}")
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        answer = channel.unary_unary("/metastore.v1.MetadataQueryService/QueryMetadata")(request)
    blocks, _ = Messages.of(answer, FILE_LIMITS).children(1)
    return int(blocks.integers(9).sum())


def node_totals(graph: Any) -> dict[tuple[str, ...], int]:
    """Each node of a flame graph by its path, but for the remainders."""
    totals: dict[tuple[str, ...], int] = {}
    above: list[tuple[int, tuple[str, ...]]] = [(1 << 64, ())]
    for level in graph.levels:
        values, row, x, parent = list(level.values), [], 0, 0
        for at in range(0, len(values), 4):
            x += values[at]
            while above[parent][0] <= x:
                parent += 1
            x += values[at + 1]
            row.append((x, (*above[parent][1], graph.names[values[at + 3]])))
            if row[-1][1][-1] != "other":
                totals[row[-1][1]] = values[at + 1]
        above = row
    return totals
