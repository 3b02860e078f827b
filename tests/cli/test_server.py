"""Commands against a real server."""

import socket
from contextlib import closing
from pathlib import Path

import pytest

from emberline.model.profile import SampleType
from emberline.model.times import SECOND
from emberline.server.access import Scope, Tokens, open_access
from tests.profiles import CPU
from tests.server.harness import T0, serving

FIXTURES = Path(__file__).parents[1] / "fixtures"
SHOP = '{service_name="shop"}'
COUNT, IN_USE = SampleType("samples", "count"), SampleType("inuse_space", "bytes")


@pytest.fixture
def server(tmp_path, emberline, monkeypatch):
    with serving(tmp_path / "data") as client:
        monkeypatch.setenv("EMBERLINE_SERVER", client.url)
        yield client


def test_what_is_pushed_is_what_is_queried(emberline, file, server):
    samples = {"main;work": (3, 30), "main": (1, 10)}
    name = file("a.pprof", samples, types=(COUNT, CPU), default_type=1, period_type=CPU)
    assert "stored for shop" in emberline("push", name, "--service", "shop", "--label", "k8s.pod=a")
    emberline("push", name, "--service", "mail")
    expected = emberline.json("top", name)
    assert emberline.json("query", "shop") == emberline.json("top", SHOP) == expected
    assert emberline.json("query", '{k8s.pod="a"}') == expected
    assert emberline.json("query")["total"] == 80
    assert emberline.json("query", "shop", "--type", "samples")["total"] == 4
    assert emberline.json("top", f"samples{SHOP}")["total"] == 4
    assert emberline.rows("query", "--limit", "1") == {"work": (60, 60)}
    assert emberline.json("info", "{}") == {
        "format": "server",
        "types": [
            {
                "type": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
                "unit": "nanoseconds",
                "total": 80,
            },
            {"type": "process_cpu:samples:count:cpu:nanoseconds", "unit": "count", "total": 8},
        ],
        "labels": {"k8s.pod": ["a"], "service_name": ["mail", "shop"]},
    }
    assert 'no profile type "heap"; there are: ' in emberline.error("query", "--type", "heap")


def test_text_is_pushed_as_the_counts_that_it_holds(emberline, server):
    emberline("push", "-", "--service", "shop", input="a;b 3\n")
    assert emberline.rows("query") == {"b": (3, 3), "a": (0, 3)}


def test_an_event_adds_up_over_recordings_that_hold_different_others(emberline, server):
    paths = [FIXTURES / name for name in ("jdk.jfr.gz", "async-profiler.jfr.gz")]
    emberline("push", *paths, "--service", "shop", "--time", "now-1m")
    event = ("--type", "jdk.ExecutionSample")
    assert emberline.rows("query", *event) == emberline.rows("top", *paths, *event)


def test_a_file_keeps_its_own_time(emberline, file, server):
    name = file("a.pprof", {"a": 1}, time=T0 * SECOND)
    assert "2023-11-14T22:13:20Z" in emberline("push", name, "--service", "shop")
    assert f"no profile matches {SHOP} from " in emberline.error("query", "shop")
    assert emberline.json("query", "--from", "2023-11-14", "--until", "2023-11-15")["total"] == 1
    assert "no profile" in emberline.error("query", "--from", "1970-01-01", "--until", T0)
    emberline("push", name, "--service", "shop", "--time", "now-5m")
    assert emberline.json("query")["total"] == 1


def test_views_of_a_query(emberline, server):
    server.push([([("a", 1), ("b", 2)], 3), ([("a", 4)], 5)])
    found = emberline.rows("query", "--from", T0, "--by", "line", "--focus", "b")
    assert found == {"b:2": (3, 3), "a:1": (0, 3)}


def test_a_snapshot_is_averaged(emberline, file, server):
    for size in (100, 300):
        emberline("push", file("a.pprof", {"a": size}, types=(IN_USE,)), "--service", "shop")
    assert emberline.rows("query") == {"a": (200, 200)}
    assert emberline.rows("query", "--focus", "a") == {"a": (200, 200)}


def test_an_exported_average_keeps_its_total(emberline, file, server):
    for samples in ({"a": 1, "b": 1}, {"c": 1, "d": 1}):
        emberline("push", file("a.pprof", samples, types=(IN_USE,)), "--service", "shop")
    emberline("convert", SHOP, "-o", "mean.pprof")
    assert emberline.json("top", "mean.pprof")["total"] == emberline.json("query")["total"] == 2


def test_push_says_what_was_not_stored(emberline, file, server):
    signed, fractions = file("a.pprof", {"a": 5, "b": -2}), file("b.folded", "a 0.5\n")
    result = emberline.run("push", signed, fractions, "--service", "shop")
    assert result.exit_code == 2
    assert result.stdout.startswith("a.pprof: stored")
    assert "negative value: 1 here" in result.stderr
    assert "b.folded: " in result.stderr
    assert "NAME=VALUE" in emberline.error("push", signed, "--service", "a", "--label", "b")


def test_tokens_and_tenants(emberline, file, tmp_path, monkeypatch):
    with closing(open_access(tmp_path / "data")) as database:
        token = Tokens(database).create("all", [Scope.READ, Scope.WRITE], None)
    with serving(tmp_path / "data", multi_tenant=True) as client:
        monkeypatch.setenv("EMBERLINE_SERVER", client.url + "/")
        assert "needs a token" in emberline.error("query")
        assert "see --token and --tenant" in emberline.error("query", "--token", token)
        name = file("a.folded", "a 1\n")
        emberline("push", name, "--service", "shop", "--token", token, "--tenant", "red")
        url = client.url.replace("//", f"//user:{token}@")
        assert emberline.json("query", "--server", url, "--tenant", "red")["total"] == 1
        assert "no profile" in emberline.error("query", "--token", token, "--tenant", "blue")


def test_a_wrong_address_is_one_clear_message(emberline):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://user:secret@127.0.0.1:{unused.getsockname()[1]}"
        message = emberline.error("query", "--server", url)
    assert "no server answers at http://127.0.0.1:" in message
    assert "secret" not in message
    assert "must be a URL" in emberline.error("query", "--server", "ftp://127.0.0.1")
