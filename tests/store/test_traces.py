"""Spans and logs through the life of a store. The answers are checked against plain Python."""

import io
import math
import random
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import pytest

from emberline.model.cancel import Cancel
from emberline.model.errors import DamagedError, InputError, LimitError
from emberline.model.limits import MIB
from emberline.model.query import Requests
from emberline.model.times import DAY, HOUR, SECOND
from emberline.query.requests import endpoints, slowest
from emberline.query.timeline import find_series, timeline
from emberline.store import trace_run
from emberline.store.backup import backup_stream, unpack_backup
from emberline.store.block import StoredFiles
from emberline.store.check import check, rebuild_catalog
from tests.profiles import make_profile
from tests.stores import MIDNIGHT, open_store, push, query, send, stored, trace
from tests.traces import MS, export, log, span

PERIOD = 10 * MS


class Request(NamedTuple):
    trace: int
    span: int
    service: str
    endpoint: str
    start: int
    duration: int
    error: bool
    samples: int


def make_requests(count=120):
    chance = random.Random(8)
    return [
        Request(
            chance.getrandbits(chance.choice([40, 128])),
            chance.getrandbits(64),
            chance.choice(["shop", "cart"]),
            chance.choice(["GET /", "GET /é", "POST /pay"]),
            MIDNIGHT + chance.randrange(-HOUR, HOUR),
            chance.choice([0, 5 * MS, chance.randrange(SECOND)]),
            chance.random() < 0.2,
            chance.choice([0, 0, 1, 3]),
        )
        for _ in range(count)
    ]


REQUESTS = make_requests()


def add(store, requests):
    """Each request with a child span and a log line, and its samples in a profile from before."""
    spans, logs = export([span(1, 1, 1)]), export([log(0, 0, MIDNIGHT + 1, "of no trace")])
    spans.Clear()
    for one in requests:
        root = span(one.trace, one.span, one.start, one.duration, one.endpoint, error=one.error)
        child = span(one.trace, 5, one.start + 1, 1, "SELECT", one.span, attributes={"n": 1})
        spans.MergeFrom(export([child, root], one.service, pod=f"pod-{one.span % 2}"))
        logs.MergeFrom(export([log(one.trace, one.span, one.start + 2, one.endpoint)], one.service))
        samples = [(f"main;{one.endpoint}", one.samples * PERIOD), ("main;idle", PERIOD)]
        profile = make_profile(samples, span_id=np.array([one.span, 0], np.uint64), period=PERIOD)
        push(store, profile, one.start - 9 * SECOND, one.service)
    send(store, spans)
    send(store, logs)


def figures(requests):
    durations = sorted(one.duration for one in requests)
    ranks = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
    return {
        "count": len(requests),
        "errors": sum(one.error for one in requests),
        "total_duration": sum(durations),
        "samples": sum(one.samples for one in requests),
        "value": sum(one.samples for one in requests) * PERIOD,
        **{name: durations[math.ceil(len(durations) * p / 100) - 1] for name, p in ranks.items()},
    }


def check_answers(store, requests):
    groups = {}
    for one in requests:
        groups.setdefault((one.service, one.endpoint), []).append(one)
    expected = [{"service": s, "name": name, **figures(own)} for (s, name), own in groups.items()]
    expected.sort(key=lambda one: -one["total_duration"])
    for limit in (None, 2):
        found = endpoints(store, query(), limit, Cancel())
        assert found == {"endpoint_count": len(expected), "endpoints": expected[:limit]}

    # The range starts with a request, and so after the profile that has its samples.
    first = min(one.start for one in requests if one.samples and one.start > MIDNIGHT - HOUR // 2)
    for wanted in (
        Requests(),
        Requests(endpoint="GET /é", min_duration=5 * MS),
        Requests(min_duration=5 * MS, max_duration=300 * MS, rest=True),
    ):
        chosen = [
            one
            for one in requests
            if wanted.endpoint in (None, one.endpoint)
            and (wanted.min_duration <= one.duration < wanted.max_duration) != wanted.rest
            and one.start >= first
        ]
        chosen.sort(key=lambda one: (-one.duration, one.start))
        found = slowest(store, query(start=first, requests=wanted), 7, Cancel())
        assert found.items() >= figures(chosen).items()
        assert found["sampled"] == sum(one.samples > 0 for one in chosen)
        listed = [(int(one["trace_id"], 16), one["samples"]) for one in found["requests"]]
        assert listed == [(one.trace, one.samples) for one in chosen[:7]]
        bounds, counts = found["histogram"].values()
        assert sum(counts) == len(chosen)
        for low, high, count in zip(bounds, bounds[1:], counts, strict=False):
            assert count == sum(low <= one.duration < high for one in chosen)
        stacks = Counter()
        for one in chosen:
            stacks[f"main;{one.endpoint}"] += one.samples * PERIOD
        assert stored(store, start=first, requests=wanted) == +stacks

    for one in requests[::12]:
        found = trace(store, one.trace)
        spans = [(s["name"], s["service"], s["is_request"], s["samples"]) for s in found["spans"]]
        assert spans == [
            (one.endpoint, one.service, True, one.samples),
            ("SELECT", one.service, False, 0),
        ]
        assert [line["body"] for line in found["logs"]] == [one.endpoint]
        assert not trace(store, one.trace ^ 1 << 100)["spans"]


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    monkeypatch.setattr(trace_run, "_CHUNK_BYTES", 1000)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "store") as store:
        yield store


def test_answers_are_the_same_wherever_the_rows_are(tmp_path):
    path = tmp_path / "store"
    store = open_store(path)
    add(store, REQUESTS[:40])
    check_answers(store, REQUESTS[:40])
    store.flush()
    add(store, REQUESTS[40:80])
    store.flush()
    add(store, REQUESTS[80:])
    check_answers(store, REQUESTS)
    store.close(flush=False)
    rebuild_catalog(path)
    with open_store(path) as store:
        check_answers(store, REQUESTS)
        store.compact()
        with store.archive.view() as view:
            kinds = [info.kind for info in view.blocks(("anonymous", "shop"))]
            assert sorted(kinds) == ["profiles", "traces"]
        unpack_backup(io.BytesIO(b"".join(backup_stream(store, {}))), tmp_path / "copy")
    assert check(path).problems == check(tmp_path / "copy").problems == []
    with open_store(tmp_path / "copy") as store:
        check_answers(store, REQUESTS)
        assert not endpoints(store, query(tenant="other"), None, Cancel())["endpoints"]


def test_timelines_and_series_follow_the_requests(store):
    add(store, REQUESTS[:40])
    paying = query(start=MIDNIGHT - DAY, requests=Requests(endpoint="POST /pay"))
    expected = sum(one.samples for one in REQUESTS[:40] if one.endpoint == "POST /pay") * PERIOD
    assert timeline(store, paying, 2 * DAY)[0].values.tolist() == [expected]
    nothing = Requests(endpoint="GET /none")
    assert not stored(store, requests=nothing)
    assert not find_series(store, query(requests=nothing))


def test_a_retried_export_counts_once_across_flushes_and_restarts(tmp_path):
    spans = export([span(1, 2, MIDNIGHT), span(1, 3, MIDNIGHT - 1)])
    spans.MergeFrom(export([span(1, 4, MIDNIGHT)], "cart"))
    logs = export([log(1, 2, MIDNIGHT + 1)])
    for flush in (False, True, True):
        store = open_store(tmp_path)
        for _ in range(2):
            send(store, spans)
            receipt = send(store, logs)
        assert (receipt.logs, receipt.repeated_rows) == (0, 1)
        assert [len(trace(store, 1)[name]) for name in ("spans", "logs")] == [3, 1]
        store.close(flush=flush)
    with open_store(tmp_path) as store:
        assert send(store, spans, tenant="other").spans == 3


def test_equal_log_lines_with_no_fine_time_are_no_retries(tmp_path):
    store = open_store(tmp_path)
    for moment in (0, 0, MIDNIGHT, MIDNIGHT):
        send(store, export([log(1, 2, moment)]), now=MIDNIGHT + 5)
    store.close(flush=False)
    with open_store(tmp_path) as store:
        assert [line["time"] - MIDNIGHT for line in trace(store, 1)["logs"]] == [0, 0, 5, 5]


def test_deletion_takes_spans_and_logs_by_their_resource(store, tmp_path):
    add(store, REQUESTS[:30])
    secret = span(9, 9, MIDNIGHT, name="secret name", attributes={"card": "secret number"})
    send(store, export([secret], user="secret user"))
    send(store, export([log(9, 9, MIDNIGHT + 1, "secret line")], user="secret user"))
    for spared in ('{user="secret user"}', "{}"):  # a type means profiles alone
        assert not store.delete(query(spared), dry_run=True).spans
    assert not store.delete(query('{region!="north"}', type=None), dry_run=True).spans
    doomed = query('{user="secret user"}', type=None)
    for dry_run in (True, False):
        summary = store.delete(doomed, dry_run).summary()
        assert (summary["services"], summary["spans"], summary["logs"]) == (["shop"], 1, 1)
    check_answers(store, REQUESTS[:30])
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        is_table = path.suffix == ".parquet"
        assert "secret" not in str(
            pq.read_table(path).to_pydict() if is_table else path.read_bytes()
        )

    store.delete(query('{service_name="cart"}', type=None, end=MIDNIGHT))
    kept = [one for one in REQUESTS[:30] if one.service == "shop" or one.start >= MIDNIGHT]
    assert slowest(store, query(), 0, Cancel())["count"] == len(kept)
    with pytest.raises(InputError, match="cannot be selected"):
        store.delete(query(requests=Requests(endpoint="GET /")))


def test_retention_hides_refuses_and_removes(tmp_path):
    now = time.time_ns()
    with open_store(tmp_path, retention=DAY) as store:
        with pytest.raises(InputError, match="older than the retention"):
            send(store, export([span(1, 2, now - 3 * DAY)]))
        send(store, export([span(1, 2, now - 3 * DAY), span(1, 3, now)]))
        assert len(trace(store, 1)["spans"]) == 1
        store.compact()
    with open_store(tmp_path) as store:
        assert [one["start"] for one in trace(store, 1)["spans"]] == [now]


def test_a_trace_is_found_without_reading_the_other_chunks(store, monkeypatch):
    add(store, REQUESTS)
    store.flush()
    names, read = [], StoredFiles._read
    monkeypatch.setattr(StoredFiles, "_read", lambda *both: names.append(both[1]) or read(*both))
    assert len(trace(store, REQUESTS[0].trace)["spans"]) == 2
    assert sum(name.startswith("rows-") for name in names) == 1


def test_a_damaged_block_never_answers_short(tmp_path):
    with open_store(tmp_path) as store:
        send(store, export([span(1, 2, MIDNIGHT)]))
    (keys,) = tmp_path.glob("blocks/*/keys-0000.parquet")
    keys.unlink()
    assert "keys-0000.parquet is missing" in check(tmp_path).problems[0]
    with open_store(tmp_path) as store, pytest.raises(DamagedError):
        trace(store, 1)


def test_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_run, "_CHUNK_BYTES", 2 * MIB)
    with open_store(tmp_path, memory=64 * MIB) as store:
        for number in range(1, 31):
            send(store, export([span(1, number, MIDNIGHT, attributes={"x": "x" * MIB})]))
            assert store.writer.head_bytes <= store.options.head_bytes
        assert slowest(store, query(), 0, Cancel())["count"] == 30
        with pytest.raises(LimitError, match="too large for --memory"):
            trace(store, 1)


@pytest.mark.parametrize("first", ["nothing", "compact", "rebuild the catalog"])
def test_the_kept_store_gives_the_same_answers(tmp_path, first):
    """Never rewrite `formats/1-traces`. It has blocks of several chunks, and exports in the log."""
    path = shutil.copytree(Path(__file__).parent / "formats" / "1-traces", tmp_path / "store")
    findings = check(path)
    assert (findings.blocks, findings.log_records, findings.problems) == (2, 2, [])
    if first == "rebuild the catalog":
        rebuild_catalog(path)
    with open_store(path) as store:
        if first == "compact":
            store.compact()
        (found,) = endpoints(store, query(), None, Cancel())["endpoints"]
        assert (found["count"], found["errors"], found["p50"], found["samples"]) == (
            9,
            1,
            5 * MS,
            3,
        )
        assert stored(store, requests=Requests(min_duration=8 * MS)) == {"main;slow": 2 * PERIOD}
        for number in range(1, 10):
            whole = trace(store, number << 64 | 7)
            assert [one["attributes"] for one in whole["spans"]] == [{"n": number}]
            assert [one["body"] for one in whole["logs"]] == [f"line {number}"]
            assert whole["resources"][0]["attributes"] == {"service.name": "shop", "pod": "a"}
