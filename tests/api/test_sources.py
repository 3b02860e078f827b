"""Files, a store and a server, asked the same questions."""

import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import emberline
from emberline.formats.pprof_writer import write_pprof
from emberline.model.profile import SampleType
from tests.profiles import make_profile
from tests.server.harness import CPU, T0, pprof, series, serving

OLD = [([("main", 1), ("parse", 5)], 1000), ([("main", 2), ("other", 7)], 9000)]
NEW = [([("main", 1), ("parse", 6)], 3000), ([("main", 2), ("other", 7)], 9000)]


def fill(client):
    for at, (version, samples) in enumerate((("old", OLD), ("new", NEW))):
        response = client.try_push(series(pprof(samples, T0 + at, period=1), version=version))
        assert response.status_code == 200


@pytest.fixture(scope="module", params=["files", "store", "server"])
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    if request.param == "files":
        for version, samples in (("old", OLD), ("new", NEW)):
            tags = {"tag_sets": ((), (("service_name", "shop"), ("version", version)))}
            tag_set = make_profile(samples).stack * 0 + 1
            (folder / version).write_bytes(pprof(samples, period=1, tag_set=tag_set, **tags))
        yield emberline.read(folder / "old", folder / "new")
        return
    with serving(folder) as client:
        fill(client)
        if request.param == "server":
            yield emberline.connect(client.url)
            return
    with emberline.open_store(folder) as store:
        yield store


def test_what_there_is(source):
    assert source.types().to_pylist() in (
        [{"type": "cpu", "unit": "nanoseconds"}],
        [{"type": CPU, "unit": "nanoseconds"}],
    )
    assert source.labels() == {"service_name": ["shop"], "version": ["new", "old"]}
    assert source.labels('{version="new"}')["version"] == ["new"]
    with pytest.raises(emberline.EmberlineError, match='type "heap"'):
        source.select(type="heap")


def test_tables(source):
    cpu = source.select("shop", type="cpu")
    assert (cpu.type, cpu.unit, cpu.total) == ("cpu", "nanoseconds", 22_000)
    assert repr(cpu) == "<Selection of cpu: 22.00 µs>"
    assert cpu.top().to_pydict() == {
        "name": ["other", "parse", "main"],
        "self": [18_000, 4000, 0],
        "total": [18_000, 4000, 22_000],
    }
    lines = source.select(focus="parse").top(2, by="line")
    assert lines["name"].to_pylist() == ["parse:6", "parse:5"]
    assert source.select(ignore="main").top().num_rows == 0


@pytest.mark.parametrize("max_nodes", [1, 2, 3, 100])
def test_flame_graphs(source, tmp_path, max_nodes):
    (tmp_path / "a.pprof").write_bytes(pprof(OLD + NEW))
    expected = emberline.read(tmp_path / "a.pprof").select().flame_graph(max_nodes)
    graph = source.select().flame_graph(max_nodes)
    assert graph._repr_svg_() == graph._repr_html_() == expected.svg
    graph.save(tmp_path / "a.svg")
    assert "main: 22.00 µs" in (tmp_path / "a.svg").read_text()


def test_diffs(source):
    old, new = (source.select(f'{{version="{version}"}}') for version in ("old", "new"))
    assert old.diff(new).regressions(above=5).to_pylist() == [
        {"name": "parse"}
        | {"base_self": 1000, "new_self": 3000, "self_change": 15}
        | {"base_total": 1000, "new_total": 3000, "total_change": 15}
    ]
    assert old.diff(new, absolute=True).table()["self_change"].to_pylist() == [20, 0, 0]
    assert "10.00 µs → 12.00 µs" in old.diff(new).flame_graph().svg


def test_saving(source, tmp_path):
    source.select().save(tmp_path / "a.folded")
    assert (tmp_path / "a.folded").read_text() == "main;other 18000\nmain;parse 4000\n"


def test_a_range_filters_or_is_refused(source, request):
    second = {"start": datetime.fromtimestamp(T0 + 1, UTC), "end": "now"}
    if request.node.callspec.id == "files":
        with pytest.raises(emberline.EmberlineError, match="read whole"):
            source.select(**second)
        return
    assert source.select(**second).total == 12_000
    first = source.select(end=second["start"])
    assert first.total == first.top(by="line")["total"][0].as_py() + 1000 == 10_000
    assert "total: 10.00 µs" in first.flame_graph().svg


def test_a_store_has_one_user_at_a_time(tmp_path):
    with pytest.raises(emberline.EmberlineError, match="not an Emberline store"):
        emberline.open_store(tmp_path)
    with serving(tmp_path) as client:
        fill(client)
        with pytest.raises(emberline.EmberlineError, match="in use"):
            emberline.open_store(tmp_path)
    with emberline.open_store(tmp_path, tenant="other") as store:
        assert store.types().num_rows == 0
    with emberline.open_store(tmp_path) as store:
        cpu = store.select()
    with pytest.raises(emberline.EmberlineError, match="closed"):
        cpu.top()


def test_fractions_are_exact_decimals(tmp_path):
    profile = make_profile({"a": 1, "b": -12}, types=(SampleType("energy", "joules", 1),))
    (tmp_path / "a").write_bytes(write_pprof(profile))
    energy = emberline.read(tmp_path / "a").select()
    assert energy.total == Decimal("-1.1")
    assert energy.top()["self"].to_pylist() == [Decimal("0.1"), Decimal("-1.2")]


def test_importing_is_light():
    script = "import sys, emberline; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert all(getattr(emberline, name).__name__ == name for name in emberline.__all__)
    assert not hasattr(emberline, "Profile")
