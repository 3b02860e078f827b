"""From a slow endpoint to its request and its flame graph, on the command line."""

import time
from pathlib import Path

import numpy as np
import pytest

from emberline.model.times import SECOND
from tests.server.harness import pprof, series, serving
from tests.traces import MS, export, log, span

SHOP = '{service_name="shop"}'
SLOW = ("--endpoint", "GET /cart", "--min-duration", "50ms")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    start = int(time.time() - 60)
    at = start * SECOND
    with serving(tmp_path_factory.mktemp("data")) as client:
        spans = [span(n, n, at, 10 * MS, "GET /cart") for n in range(1, 20)]
        spans += [span(20, 20, at, 90 * MS, "GET /cart", error=True), span(21, 21, at, MS, "GET /")]
        spans += [span(20, 30, at + MS, 2 * MS, "SELECT\x1b[2J", parent=20)]
        spans += [span(22, 1, at, name="a", parent=2), span(22, 2, at, name="b", parent=1)]
        client.export(export(spans))
        client.export(export([log(20, 30, at + 2 * MS, "cache miss", severity_number=13)]))
        samples = [("cart", 10 * MS), ("cart;reprice", 80 * MS), ("cart", 10 * MS)]
        ids = np.array([20, 20, 19], np.uint64)
        client.try_push(series(pprof(samples, start, span_id=ids, period=10 * MS)))
        yield client.url


@pytest.fixture(autouse=True)
def at_the_server(emberline, url, monkeypatch):
    monkeypatch.setenv("EMBERLINE_SERVER", url)


def cells(text):
    return [[cell.strip() for cell in line.split("  ") if cell] for line in text.splitlines()]


def test_endpoints_and_requests(emberline):
    assert cells(emberline("endpoints", "shop", "--limit", "1")) == [
        ["REQUESTS", "ERRORS", "P50", "P95", "P99", "MAX", "SAMPLES", "CPU", "SERVICE", "ENDPOINT"],
        ["20", "1", *["10.00 ms"] * 2, *["90.00 ms"] * 2, "10", "100.00 ms", "shop", "GET /cart"],
        ["and 1 more; see --limit"],
    ]
    assert emberline("endpoints", "none") == "No requests in this time.\n"
    (slowest,) = emberline.json("requests", *SLOW, "--type", "cpu")["requests"]
    assert (slowest["trace_id"], slowest["samples"]) == (f"{20:032x}", 9)
    assert f"{20:032x}  shop     GET /cart (error)" in emberline("requests", "shop", "-n", "1")
    assert "not a duration" in emberline.error("requests", "--min-duration", "50")
    assert "expected a service's name" in emberline.error("requests", SHOP)


def test_one_trace(emberline):
    assert cells(emberline("trace", f"{20:032x}", "-o", "slow.svg"))[3:] == [
        ["0", "90.00 ms", "9", "90.00 ms", "shop", "GET /cart (error: failed)"],
        ["1.00 ms", "2.00 ms", "shop", "SELECT\\x1b[2J"],
        ["2.00 ms", "shop", "[WARN] cache miss"],
    ]
    assert "reprice" in Path("slow.svg").read_text()
    assert sorted(row[-1] for row in cells(emberline("trace", f"{22:032x}"))[3:]) == ["a", "b"]
    assert "has no samples" in emberline.error("trace", f"{1:032x}", "-o", "none.svg")
    assert "there is no span or log record" in emberline.error("trace", "e" * 32)


def test_slow_requests_alone_and_against_the_rest(emberline, file):
    assert emberline.rows("query", "shop", *SLOW)["reprice"] == (80 * MS, 80 * MS)
    result = emberline.run("diff", SHOP, *SLOW)
    assert result.stderr == "the rest: 1 sample in 1 of 19 requests\n9 samples in 1 of 1 request\n"
    assert ["+88.9%", "+88.9%", "reprice"] in [row[-3:] for row in cells(result.stdout)]
    emberline("flame", SHOP, "--max-duration", "50ms", "-o", "fast.svg")
    assert "cart" in Path("fast.svg").read_text()
    assert "reprice" not in Path("fast.svg").read_text()
    assert "give NEW" in emberline.error("diff", SHOP, "--endpoint", "GET /cart")
    assert "a file has none" in emberline.error("top", file("a.folded", "a 1\n"), *SLOW)
