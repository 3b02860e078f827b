"""What spans, logs and tied profiles cost the example shop, for a request of 5 ms.

Each way of running it has a process of its own. They take short turns at checkouts, so that all
meet the same machine. Most exports then fall in the turns of others, so the CPU time of a shop's
export threads is added to its own. A server receives everything, and must have every request.
Needs `make .venv/sdk`. Run it as `python -m benchmarks.overhead`.
"""

import atexit
import logging
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

from benchmarks.harness import report
from examples import shop

REQUEST_SECONDS = 0.005
TARGET = 0.95
TURN, ROUNDS, RACES = 4, 150, 5  # requests a turn, turns a race
SPANS_AND_LOGS = (3, 2)  # of one checkout
WAYS = {
    "off": "everything off",
    "again": "everything off, a second process",
    "sampler": "pyroscope-io alone",
    "emberline": "emberline-sdk[profile]",
    "official": "OpenTelemetry SDK with pyroscope-otel",
}


def start_official_sdk() -> None:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider, LoggingHandler
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from pyroscope.otel import PyroscopeSpanProcessor

    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(PyroscopeSpanProcessor())
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(spans)
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    logging.root.addHandler(LoggingHandler(logger_provider=logs))


def serve(way: str, signing_rounds: int) -> None:
    """Until SIGINT. Then prints the CPU seconds of its export threads, and the sampler's cores."""
    import emberline_sdk
    import pyroscope

    random.seed()  # the catalog is made, and the official SDK draws its ids from here
    if way == "emberline":
        emberline_sdk.configure()
    if way in ("sampler", "official"):
        address = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
        pyroscope.configure(application_name=way, server_address=address)
        atexit.register(pyroscope.shutdown)
    if way == "official":
        start_official_sdk()
    start, native = time.perf_counter(), time.process_time() - python_seconds()
    shop.serve(shop.Shop("1.1", signing_rounds))
    native = time.process_time() - python_seconds() - native
    print(python_seconds() - time.thread_time(), native / (time.perf_counter() - start), flush=True)


def python_seconds() -> float:
    clocks = [time.pthread_getcpuclockid(thread.ident or 0) for thread in threading.enumerate()]
    return sum(map(time.clock_gettime, clocks))


class RunningShop:
    def __init__(self, running: ExitStack, way: str, signing_rounds: int, server: str) -> None:
        ours = ("OTEL_", "PYROSCOPE_")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        variables = {"OTEL_SERVICE_NAME": way, "OTEL_EXPORTER_OTLP_ENDPOINT": server}
        # The same catalog and hash tables in every process.
        variables |= {"PYTHONHASHSEED": "1", "no_proxy": "*"}
        program = "import random; random.seed(1); from benchmarks.overhead import serve; "
        command = [sys.executable, "-c", program + f"serve({way!r}, {signing_rounds})"]
        self.process = running.enter_context(
            subprocess.Popen(command, env=kept | variables, stdout=subprocess.PIPE, text=True)
        )
        running.callback(self.process.terminate)
        assert self.process.stdout is not None
        self.connection = HTTPConnection(urlsplit(self.process.stdout.readline().strip()).netloc)

    def take_turn(self) -> float:
        start = time.perf_counter()
        for _ in range(TURN):
            self.connection.request("POST", "/checkout?q=oak")
            answer = self.connection.getresponse()
            assert answer.status == 200 and len(answer.read()) == 64
        return time.perf_counter() - start

    def stop(self) -> list[float]:
        self.process.send_signal(signal.SIGINT)
        return list(map(float, self.process.communicate()[0].split()))


def calibrate(server: str) -> int:
    """The rounds of signing that make a request last as long as it should, with everything off."""
    with ExitStack() as running:
        shops = [RunningShop(running, "off", rounds, server) for rounds in (1, 8000)]
        turns = [[one.take_turn() / TURN for one in shops] for _ in range(80)][5:]
    low, high = map(statistics.mean, zip(*turns, strict=True))
    return max(round(8000 * (REQUEST_SECONDS - low) / (high - low)), 1)


def race(server: str) -> dict[str, tuple[float, float]]:
    """Of fresh processes: the seconds for a request, and the cores that the sampler took."""
    signing_rounds = calibrate(server)
    with ExitStack() as running:
        shops = {way: RunningShop(running, way, signing_rounds, server) for way in WAYS}
        for one in shops.values():
            one.take_turn()
        seconds = dict.fromkeys(WAYS, 0.0)
        for _ in range(ROUNDS):
            for way in random.sample(list(WAYS), len(WAYS)):
                seconds[way] += shops[way].take_turn()
        ends = {way: one.stop() for way, one in shops.items()}
    return {way: ((seconds[way] + ends[way][0]) / (ROUNDS * TURN), ends[way][1]) for way in WAYS}


def main() -> None:
    from tests.server.harness import serve_command

    with tempfile.TemporaryDirectory() as data, serve_command(data) as server:
        races = [race(server.url) for _ in range(RACES)]
        for way, title in WAYS.items():
            seconds, cores = map(statistics.mean, zip(*(one[way] for one in races), strict=True))
            shares = sorted(one["off"][0] / one[way][0] for one in races)
            share = statistics.mean(shares)
            figures = f"{1e3 * seconds:5.2f} ms, {share:6.1%} ({shares[0]:.1%} to {shares[-1]:.1%})"
            figures += f", sampler {cores:.3f} cores"
            if way in ("emberline", "official"):
                found = server.json("/api/v1/requests", service=way, limit=1)
                trace = server.json(f"/api/v1/traces/{found['requests'][0]['trace_id']}")
                assert found["count"] == RACES * (ROUNDS + 1) * TURN and found["samples"]
                assert (len(trace["spans"]), len(trace["logs"])) == SPANS_AND_LOGS
                figures += f", {found['samples']:,} samples tied"
            report(title, figures, share >= TARGET if way == "emberline" else None)


if __name__ == "__main__":
    main()
