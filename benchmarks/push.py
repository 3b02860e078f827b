"""Durable pushes: their rate and CPU, beside the cost of only inflating them.

    python -m benchmarks.push [PPROF...]

Without files, it records its own: `pyroscope-io` profiling the standard library at work.
"""

import argparse
import ast
import difflib
import gzip
import http.server
import os
import resource
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyroscope
from isal import isal_zlib

from emberline.formats.gzip import inflate
from emberline.formats.pprof import read_pprof
from emberline.model.times import SECOND
from emberline.server.pyroscope.connect import PROTO, encode, parse
from tests.server.harness import PUSH, T0, Client, series, serve_command

CONNECTIONS = 16
SERVICES = 4
PODS = 10
RECORD_SECONDS = 8


def keep_busy(seconds: float) -> None:
    end = time.monotonic() + seconds
    for path in sorted(Path(ast.__file__).parent.glob("*.py")) * 100:
        text = path.read_text(errors="replace")
        tidied = ast.unparse(ast.parse(text))
        difflib.SequenceMatcher(None, text.split("\n"), tidied.split("\n")).ratio()
        if time.monotonic() > end:
            return


def record_profiles() -> list[bytes]:
    profiles = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = inflate(self.rfile.read(int(self.headers["content-length"])))
            for one in parse("PushRequest", body, PROTO).series:
                profiles.extend(sample.raw_profile for sample in one.samples)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as recorder:
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        program = "from benchmarks.push import profile_self; profile_self({})"
        subprocess.run([sys.executable, "-c", program.format(recorder.server_port)], check=True)
        recorder.shutdown()
    return [profile for profile in profiles if 10_000 <= len(profile) <= 50_000]


def profile_self(port: int) -> None:
    pyroscope.configure(
        application_name="stdlib",
        server_address=f"http://127.0.0.1:{port}",
        sample_rate=500,
        upload_interval=2,
    )
    keep_busy(RECORD_SECONDS)


def make_bodies(profiles: list[bytes], count: int, services: int = SERVICES) -> Iterator[bytes]:
    """As `pyroscope-io` sends them. Each has a time and an id of its own, so none is a retry."""
    for number in range(count):
        # Of a field that is given twice, the last counts.
        moment = encode("Pprof", time_nanos=T0 * SECOND + number * SECOND // 4)
        pushed = series(
            profiles[number % len(profiles)] + moment,
            sample_id=str(uuid.UUID(int=number)),
            __name__="pushed",
            service_name=f"service-{number % services}",
            pod=f"pod-{number // services % PODS}",
        )
        yield gzip.compress(encode("PushRequest", series=[pushed]), 1)


def push_all(port: int, bodies: list[bytes], path: str = PUSH, kind: str = PROTO) -> list[float]:
    """Each push's seconds. One request is under way on each connection at a time."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    head += "Content-Encoding: gzip\r\nContent-Length: {}\r\n\r\n"
    waiting = [head.format(len(body)).encode() + body for body in reversed(bodies)]
    latencies: list[float] = []
    sent_at: dict[socket.socket, float] = {}

    def send(connection: socket.socket) -> None:
        if waiting:
            sent_at[connection] = time.perf_counter()
            connection.sendall(waiting.pop())

    with selectors.DefaultSelector() as selector:
        for _ in range(CONNECTIONS):
            connection = socket.create_connection(("127.0.0.1", port))
            selector.register(connection, selectors.EVENT_READ, connection)
            send(connection)
        while len(latencies) < len(bodies):
            for key, _ in selector.select():
                answer = key.data.recv(4096)
                if answer == b"{}":  # the body of the answer before
                    continue
                answer = answer.removeprefix(b"{}")
                assert answer.startswith(b"HTTP/1.1 200"), answer
                latencies.append(time.perf_counter() - sent_at[key.data])
                send(key.data)
    for connection in sent_at:
        connection.close()
    return latencies


def server_cpu(client: Client) -> float:
    lines = client.get("/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("process_cpu_seconds"))


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check_stored(data: str, profiles: list[bytes], count: int) -> None:
    totals = []
    for profile in map(read_pprof, profiles):
        totals.append(int(profile.values[:, (profile.values >= 0).all(axis=0)].sum()))
    with serve_command(data, "--log-level", "warning") as client:
        found = sum(sum(client.stacks(kind, maxNodes=1).values()) for kind in client.types())
    assert found == sum(totals[number % len(totals)] for number in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--pushes", type=int, default=6000)
    arguments = parser.parse_args()
    count = arguments.pushes
    profiles = [inflate(path.read_bytes()) for path in arguments.files] or record_profiles()
    bodies = list(make_bodies(profiles, count))

    started = time.process_time()
    for body in bodies:
        isal_zlib.decompress(body, 31)
    inflating = (time.process_time() - started) / count

    # Beside the project, since a temporary folder may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir="build") as data:
        earlier = children_cpu()
        with serve_command(data, "--log-level", "warning") as client:
            at_start, started = server_cpu(client), time.perf_counter()
            latencies = push_all(client.base_url.port, bodies)
            seconds, serving = time.perf_counter() - started, server_cpu(client) - at_start
            client.process.terminate()
            client.process.wait()
        until_stopped = children_cpu() - earlier - at_start
        check_stored(data, profiles, count)

    samples = statistics.mean(len(read_pprof(profile)) for profile in profiles)
    percentiles = statistics.quantiles(latencies, n=100)
    print(
        f"{count:,} pushes on {CONNECTIONS} connections, {os.cpu_count()} cores; "
        f"{len(profiles)} profiles of {min(map(len, profiles)) / 1000:.0f} to "
        f"{max(map(len, profiles)) / 1000:.0f} KB, {samples:.0f} samples and "
        f"{statistics.mean(map(len, bodies)) / 1000:.1f} KB gzipped on average\n"
        f"  rate                    {count / seconds:8,.0f} a second\n"
        f"  latency                 {percentiles[49] * 1e3:8.1f} ms, "
        f"p99 {percentiles[98] * 1e3:.1f} ms\n"
        f"  only inflating          {inflating * 1e3:8.3f} ms of CPU a push\n"
        f"  the server              {serving / count * 1e3:8.3f} ms, "
        f"{serving / count / inflating:.0f} times that\n"
        f"  through to its stop     {until_stopped / count * 1e3:8.3f} ms"
    )


if __name__ == "__main__":
    main()
