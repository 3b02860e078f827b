"""Spans: how many a server stores a second, and finding one trace among ten million."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from isal import igzip
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness import DATA, race, report, report_ratio, run_chosen
from benchmarks.push import children_cpu, push_all, server_cpu
from emberline.formats.otlp_traces import read_export
from emberline.model.cancel import Cancel
from emberline.model.labels import CPU_TIME
from emberline.model.query import DEFAULT_TENANT, Query
from emberline.model.times import MILLISECOND, SECOND
from emberline.query.requests import endpoints, slowest
from emberline.query.trace import find_trace
from emberline.store.exports import Export
from emberline.store.options import StoreOptions
from emberline.store.store import Store
from tests.server.harness import T0, serve_command
from tests.traces import as_json, export, span

TRACES, SPANS = 100, 5  # in an export, and in a trace
SERVICES, ENDPOINTS, TEMPLATES = 4, 20, 16
LOOKUPS = 21


class Template:
    """One export, in which ids, times and a number in each span are filled in anew each time."""

    def __init__(self, seed: int) -> None:
        chance = np.random.default_rng(seed)
        marks = chance.integers(1 << 60, 1 << 62, (TRACES, SPANS, 6)).tolist()
        spans = []
        for trace in marks:
            route, (high, low, root, *_) = f"/shop/{chance.integers(ENDPOINTS)}/{{id}}", trace[0]
            for number, (_, _, own, start, end, text) in enumerate(trace):
                attributes = _attributes(number, route, str(text)[:12], chance)
                name, parent = ("SELECT items", root) if number else (f"GET {route}", 0)
                fields = {"attributes": attributes, "kind": 3 if number else 2, "flags": 0x101}
                spans.append(
                    span(high << 64 | low, own, start, end - start, name, parent, **fields)
                )
        body = export(spans, f"service-{seed % SERVICES}", pod=f"pod-{seed}").SerializeToString()
        self._body = np.frombuffer(body, np.uint8)

        def places(spell) -> np.ndarray:
            """By span, the offsets of the bytes that `spell` gives for it."""
            found, at = [], 0
            for trace in marks:
                for own in trace:
                    at = body.index(trace[0][0].to_bytes(8), at + 1)
                    text = spell(trace[0], own)
                    found.append(body.index(text, at) + np.arange(len(text)))
            return np.array(found)

        self._trace = places(lambda root, _: (root[0] << 64 | root[1]).to_bytes(16))
        self._span = places(lambda _, own: own[2].to_bytes(8))
        self._parent = places(lambda root, _: root[2].to_bytes(8))  # of a root: its own id
        self._start = places(lambda _, own: own[3].to_bytes(8, "little"))
        self._end = places(lambda _, own: own[4].to_bytes(8, "little"))
        self._text = places(lambda _, own: str(own[5])[:12].encode())

    def fill(self, number: int) -> bytes:
        chance, body = np.random.default_rng(number), self._body.copy()
        body[self._trace] = trace_ids(number).repeat(SPANS, axis=0)
        ids = chance.integers(1, 256, (TRACES * SPANS, 8), np.uint8)
        body[self._span], body[self._parent] = ids, ids[::SPANS].repeat(SPANS, axis=0)
        duration = chance.lognormal(np.log(5 * MILLISECOND), 0.8, (TRACES, 1))
        start = T0 * SECOND + number * SECOND // 10 + np.arange(TRACES)[:, None] * MILLISECOND
        start = start + (duration * np.arange(SPANS) / SPANS).astype(np.int64)
        shares = np.where(np.arange(SPANS), chance.random((TRACES, SPANS)) / SPANS, 1)
        end = start + (duration * shares).astype(np.int64)
        body[self._start], body[self._end] = (
            one.view(np.uint8).reshape(-1, 8) for one in (start, end)
        )
        body[self._text] = chance.integers(48, 58, self._text.shape, np.uint8)
        return body.tobytes()


def _attributes(number: int, route: str, text: str, chance: np.random.Generator) -> dict:
    if number:
        query = f"SELECT * FROM items_{chance.integers(30)} WHERE id = ?"
        counts = {"db.response.returned_rows": int(chance.integers(100)), "server.port": 5432}
        return {"db.system.name": "postgresql", "db.query.text": query, "item.id": text, **counts}
    return {
        "http.request.method": "GET",
        "http.route": route,
        "url.path": route.format(id=text),
        "url.scheme": "https",
        "http.response.status_code": 200,
        "client.address": f"10.0.{chance.integers(256)}.{chance.integers(256)}",
    }


def trace_ids(number: int) -> np.ndarray:
    """Those of an export, as bytes."""
    return np.random.default_rng([number, 1]).integers(0, 256, (TRACES, 16), np.uint8)


def exports(spans: int) -> Iterator[bytes]:
    templates = [Template(seed) for seed in range(TEMPLATES)]
    return (templates[n % TEMPLATES].fill(n) for n in range(spans // (TRACES * SPANS)))


def _ingest(work: str, content_type: str, bodies: list[bytes]) -> None:
    count = len(bodies) * TRACES * SPANS
    # Beside the project, since a temporary folder may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir="build") as data:
        earlier = children_cpu()
        with serve_command(data, "--log-level", "warning") as client:
            at_start, started = server_cpu(client), time.perf_counter()
            push_all(client.base_url.port, bodies, "/v1/traces", content_type)
            seconds = time.perf_counter() - started
            client.process.terminate()
            client.process.wait()
        cpu = children_cpu() - earlier - at_start
        with Store.open(data, StoreOptions(background=False)) as store:
            assert slowest(store, Query(type=CPU_TIME), 0, Cancel())["count"] == count // SPANS
            with store.archive.view() as view:
                blocks = list(view.all_blocks())
        assert sum(block.shape.rows for block in blocks) == count
    size = sum(block.nbytes for block in blocks) / count
    figures = f"{count / seconds:9,.0f} spans a second; {cpu / count * 1e6:.1f} µs of CPU"
    report(work, f"{figures} and {size:.0f} bytes of disk each")


def ingest() -> None:
    bodies = [igzip.compress(body, 1) for body in exports(2_000_000)]
    _ingest("2M spans stored, protobuf", "application/x-protobuf", bodies)
    texts = (as_json(ExportTraceServiceRequest.FromString(body)) for body in exports(100_000))
    compact = (b"".join(map(bytes.strip, text.splitlines())) for text in texts)
    _ingest("100,000 spans stored, JSON", "application/json", list(map(igzip.compress, compact)))


def ten_million() -> Path:
    path, making = DATA / "spans", DATA / "spans.making"
    if not path.exists():
        shutil.rmtree(making, ignore_errors=True)
        with Store.open(making, StoreOptions(background=False)) as store:
            for body in exports(10_000_000):
                stored = Export("traces", read_export(body, "traces")[0], body, 0)
                store.submit(DEFAULT_TENANT, [stored]).result()
            store.compact()
        making.rename(path)
    return path


def scan(files: list[Path], trace_id: int) -> list[tuple[int, str]]:
    """Reads one half of the trace ids of every file, and the rest only of a file that has it."""
    found, (high, low) = [], np.array(divmod(trace_id, 1 << 64), np.uint64)
    for path in files:
        file = pq.ParquetFile(path, memory_map=True)
        column = file.read(["trace_id_low"], use_threads=False)[0].to_numpy()
        if len(numbers := np.flatnonzero(column == low)):
            rows = file.read(use_threads=False).take(numbers).to_pylist()
            found += [
                (row["span_id"], row["details"]) for row in rows if row["trace_id_high"] == high
            ]
    return sorted(found)


def lookup() -> None:
    path, everything = ten_million(), Query(type=CPU_TIME)
    files = sorted(path.glob("blocks/*/rows-*.parquet"))
    numbers = np.random.default_rng(0).integers(10_000_000 // (TRACES * SPANS), size=LOOKUPS)
    wanted = [int.from_bytes(trace_ids(number)[number % TRACES]) for number in numbers.tolist()]
    with Store.open(path, StoreOptions(background=False), create=False) as store:

        def find(trace_id: int, *, cold: bool) -> list[tuple[int, str]]:
            if cold:
                store.budget.forget()
            found = find_trace(store, everything, trace_id, Cancel())
            return sorted(zip(found.rows["span_id"].tolist(), found.details.tolist(), strict=True))

        def in_turn(search, answers: list):
            return lambda: answers.append(search(wanted[len(answers)]))

        ours, scanned, again = [], [], []
        contestants = (
            in_turn(partial(find, cold=True), ours),
            in_turn(partial(scan, files), scanned),
        )
        report_ratio(
            "one trace in 10M spans, against a scan", *race(*contestants, rounds=LOOKUPS), 20
        )
        for trace_id in wanted:
            find(trace_id, cold=False)
        (warm,) = race(in_turn(partial(find, cold=False), again), rounds=LOOKUPS)
        assert ours == scanned == again
        assert {len(spans) for spans in ours} == {SPANS}
        blocks = len({file.parent for file in files})
        report(
            "  the same again, cached",
            f"{warm * 1e3:9.2f} ms; {blocks} blocks, {len(files):,} chunks",
        )

        def listing(*, cold: bool) -> None:
            if cold:
                store.budget.forget()
            found = endpoints(store, everything, None, Cancel())["endpoints"]
            assert sum(one["count"] for one in found) == 10_000_000 // SPANS

        cold, warm = race(partial(listing, cold=True), partial(listing, cold=False))
        report(
            "endpoints of their 2M requests", f"{cold * 1e3:9.2f} ms; cached {warm * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    run_chosen(ingest, lookup)
