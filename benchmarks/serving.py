"""A real server under load: whole requests, pushes beside queries, and peak memory (Linux)."""

import gzip
import http.client
import itertools
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import orjson

from benchmarks import stores, workloads
from benchmarks.flame import NODES, FullPass, check_equal
from benchmarks.harness import race, report, report_ratio, run_chosen
from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.model.limits import MIB
from emberline.model.times import SECOND
from emberline.query.export import export
from emberline.query.files import select_profiles
from tests.server.harness import Client, serve_command

ALL_TIME = (stores.START, stores.START + 8 * 86_400 * SECOND)


class Connection:
    """A client that costs little, since it shares the cores with the server."""

    def __init__(self, server: Client) -> None:
        self._http = http.client.HTTPConnection(server.url.partition("//")[2])

    def ask(self, path: str, parameters: dict[str, object], body: bytes | None = None) -> bytes:
        self._http.request(
            "GET" if body is None else "POST", f"{path}?{urlencode(parameters)}", body
        )
        response = self._http.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return answer

    def render(self, selector: str = "{}", span: tuple[int, int] = ALL_TIME) -> bytes:
        asked = {"query": f"{stores.CPU}{selector}", "from": span[0], "until": span[1]}
        return self.ask("/pyroscope/render", asked | {"maxNodes": NODES})

    def push(self, body: bytes, number: int, service: str = "pushed") -> None:
        name = f"{service}{{pod=pod-{number % 10}}}"
        moment = stores.START // SECOND + number
        self.ask("/ingest", {"name": name, "from": moment, "format": "pprof"}, body)


@contextmanager
def served(store: Path | None, memory: str) -> Iterator[Client]:
    """A server on a copy of a store, or on an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        if store:
            shutil.copytree(store, folder, dirs_exist_ok=True)
            os.sync()  # or the server's fsyncs would wait for the copy
        with serve_command(Path(folder), "--memory", memory) as server:
            yield server


def fleet_bodies(count: int, tag_sets: int = 0) -> list[bytes]:
    fleet, bodies = workloads.Fleet(days=1), []
    for minute in range(count):
        profile = export(select_profiles([fleet.profile(minute, 0)]))
        if tag_sets:
            tags = ((), *((("route", f"/route/{number}"),) for number in range(tag_sets)))
            numbers = np.arange(len(profile), dtype=np.int32) % tag_sets + 1
            profile = replace(profile, tag_sets=tags, tag_set=numbers)
        profile = replace(profile, period_type=workloads.CPU)
        bodies.append(gzip.compress(write_pprof(profile), 1))
    return bodies


def total_of(answer: bytes) -> int:
    return orjson.loads(answer)["flamebearer"]["numTicks"]


@contextmanager
def meanwhile(work: Callable[[int], object]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            work(number)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def whole_requests() -> None:
    baseline, bodies = FullPass(), fleet_bodies(20)
    with served(stores.big_store(blocks=1), "4GiB") as server:
        ours = partial(Connection(server).render, '{service_name="big"}')
        theirs = partial(baseline.levels, NODES)
        graph = orjson.loads(ours())["flamebearer"]
        check_equal((graph["names"], graph["levels"]), theirs())
        report_ratio("big, as a whole HTTP request", *race(ours, theirs, rounds=9), 5)
        writer = Connection(server)
        with meanwhile(lambda number: writer.push(bodies[number % len(bodies)], number)):
            (seconds,) = race(ours, rounds=15)
        report(
            "    while pushes run flat out",
            f"{seconds * 1e3:9.2f} ms; peak {_peak(server):.0f} MiB",
        )


def push_latency() -> None:
    """50 pushes a second, first alone; then beside a compaction of `big` and queries of it."""
    bodies = fleet_bodies(20)

    def p99(server: Client) -> float:
        writer, seconds = Connection(server), []
        for number in range(420):
            start = time.perf_counter()
            writer.push(bodies[number % len(bodies)], number)
            seconds.append(time.perf_counter() - start)
            time.sleep(max(0.02 - seconds[-1], 0))
        return float(np.percentile(seconds[20:], 99))

    with served(None, "4GiB") as server:
        alone = p99(server)
    with served(stores.big_store(blocks=12), "4GiB") as server:
        reader = Connection(server)
        with meanwhile(lambda _: reader.render('{service_name="big"}')):
            loaded = p99(server)
            services = server.get("/api/v1/admin/status").json()["services"]
    figures = (
        f"{loaded * 1e3:9.2f} ms against {alone * 1e3:.2f} ms alone: {loaded / alone:.1f} times"
    )
    report("push p99 in compaction and queries", f"{figures}, at most 3", loaded <= 3 * alone)
    report("    blocks of big when it ended, of 12", f"{services[0]['blocks']:9}")


def _peak(server: Client) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / MIB


def peak_memory() -> None:
    bodies, tagged = fleet_bodies(100), fleet_bodies(5, tag_sets=200)
    with served(None, "256MiB") as server:  # the fixed size: every library loaded, and no data
        Connection(server).push(bodies[0], 0)
        server.post("/api/v1/admin/backup").raise_for_status()
        Connection(server).render()
        fixed = _peak(server)
    report("fixed size of the process", f"{fixed:9.0f} MiB")

    @contextmanager
    def measured(work: str, store: Path | None = None) -> Iterator[Connection]:
        with served(store, "256MiB") as server:
            yield Connection(server)
            grown = _peak(server) - fixed
        report(work, f"{grown:9.0f} MiB more, with --memory 256MiB", grown <= 256)

    cycle = sum(int(read_pprof(body).values.sum()) for body in bodies)
    for count in (400, 4000):
        with measured(f"{count:,} profiles, with queries") as client:
            for number in range(count):
                client.push(bodies[number % 100], number)
                if number % 400 == 399:
                    assert total_of(client.render()) == (number + 1) // 100 * cycle
    with measured("a week of fleet, by every day and pod", stores.fleet_store()) as client:
        for day in range(7):
            span = ALL_TIME[0] + 40_000 * SECOND, ALL_TIME[0] + (day * 86_400 + 80_000) * SECOND
            assert total_of(client.render(span=span)) > total_of(
                client.render('{pod=~".*-4"}', span)
            )
    with measured("500 services, 100,000 series") as client:
        for number in range(500):
            client.push(tagged[number % 5], 0, f"service-{number}")
        asked = {"label": "route", "from": ALL_TIME[0], "until": ALL_TIME[1]}
        assert len(orjson.loads(client.ask("/pyroscope/label-values", asked))) == 200
        assert total_of(client.render()) > 0
    with measured(
        "big over 12 blocks: trees over the budget", stores.big_store(blocks=12)
    ) as client:
        start = time.perf_counter()
        graph = orjson.loads(client.render())["flamebearer"]
        seconds = time.perf_counter() - start
        check_equal((graph["names"], graph["levels"]), FullPass().levels(NODES))
    report("    that query took", f"{seconds * 1e3:9.0f} ms")


def main() -> None:
    run_chosen(whole_requests, push_latency, peak_memory)


if __name__ == "__main__":
    main()
