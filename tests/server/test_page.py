"""The page's routes, without a browser. tests/ui has its journeys."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from emberline.cli import main
from emberline.model.errors import LimitError
from emberline.model.limits import Limits
from emberline.model.profile import SampleType
from emberline.model.times import SECOND
from emberline.query.files import select_profiles
from emberline.query.lines import line_table
from emberline.server.failures import HttpError
from emberline.server.page.shelf import OpenedFile, Shelf
from emberline.server.page.sources import ui_files
from tests.profiles import make_profile
from tests.server.harness import ALL_TIME, CPU, T0, pprof, refusal, series, serving


def test_the_page_and_its_files_come_with_a_strict_policy(client):
    page = client.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    for address in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        response = client.get(address)
        assert response.status_code == 200
        again = client.get(address, headers={"if-none-match": response.headers["etag"]})
        assert again.status_code == 304
    for name in ("nothing.js", "types.d.ts", "%2e%2e/ui/main.js", "%2e%2e/app.py"):
        assert client.get(f"/ui/{name}").status_code == 404
    assert "flame/canvas.js" in ui_files()


@pytest.mark.parametrize("span", [100, 3600, 12 * 3600, 30 * 86400])
def test_a_steady_load_is_flat_whatever_the_step(client, span):
    times = range(T0 + 7, T0 + 907, 15)
    client.try_push(series(*(pprof({"a": 45}, at, duration=15 * SECOND) for at in times)))
    range_ = {"from": T0 + 40, "until": T0 + 40 + span}
    [line] = client.json("/internal/timeline", query=CPU, **range_)["lines"]
    points = np.trim_zeros(np.array(line["points"]))
    assert len(points) and [line["mean"], *points] == pytest.approx([3] * (len(points) + 1))


def test_small_lines_are_summed_and_nothing_is_lost(client):
    for pod in range(1, 12):
        client.push({"a": 10 * pod}, pod=f"p{pod:02}")
    answer = client.json("/internal/timeline", query=CPU, by="pod")
    means = {line["value"]: line["mean"] for line in answer["lines"]}
    assert means == pytest.approx({**{f"p{pod:02}": pod for pod in range(4, 12)}, None: 6})


def test_snapshots_are_amounts_and_not_rates(client):
    kinds = {"types": [SampleType("inuse_space", "bytes")], "period_type": SampleType("", "")}
    for pod, value in (("a", 100), ("b", 50)):
        profiles = [pprof({"f": value}, T0 + at, **kinds) for at in range(0, 600, 20)]
        client.try_push(series(*profiles, __name__="memory", pod=pod))
    [service] = client.json("/internal/services")
    query = service["types"][0]
    for span in (600, 43200):
        range_ = {"from": T0, "until": T0 + span}
        answer = client.json("/internal/timeline", query=query, **range_)
        assert not answer["is_rate"]
        assert {answer["lines"][0]["mean"], *answer["lines"][0]["points"]} - {0} == {150}
    assert client.json("/internal/table", query=query)["own"] == [[150]]


def test_lines_agree_with_a_naive_count():
    rng = random.Random(7)
    frames = [(name, line) for name in "abc" for line in range(3)]
    samples = [(rng.choices(frames, k=rng.randrange(7)), rng.randrange(1, 99)) for _ in range(500)]
    own, total = Counter(), Counter()
    for stack, value in samples:
        own.update(dict.fromkeys(stack[-1:], value))
        total.update(dict.fromkeys(stack, value))
    expected = {(name, "", line): (own[name, line], total[name, line]) for name, line in frames}
    selection = select_profiles([make_profile(samples)])
    assert line_table(selection) == expected
    assert line_table(selection, "b") == {at: sums for at, sums in expected.items() if at[0] == "b"}
    assert line_table(selection, "missing") == {}


def test_a_long_question_may_be_posted(client):
    client.push({"a;b;c": 2, "a;d": 1})
    answer = client.post("/internal/graph", data={"query": CPU, "path": ["a", "b"], **ALL_TIME})
    assert (answer.json()["names"], answer.json()["total"]) == (["c"], [[2, 2]])


def test_what_cannot_be_answered_is_refused_with_its_cause(tmp_path):
    with serving(tmp_path, limits=Limits(max_flame_nodes=3)) as client:
        client.push({"a;b;c;d": 1})

        def refused(route, **parameters):
            return refusal(client.get(route, params={"query": CPU, **ALL_TIME, **parameters}))

        assert "--max-flame-nodes" in refused("/internal/export", format="html")[1]
        assert "not a comparison" in refused("/internal/export", base_query=CPU)[1]
        assert "cannot compare" in refused("/internal/table", base_query="m:a:bytes:b:c")[1]
        assert refused("/internal/match", regex="(")[0] == 400
        assert refused("/internal/range", until="1") == (400, "the time range is empty")


def test_opened_files_are_kept_apart_and_the_least_recent_give_way():
    one, two, three = (OpenedFile(name, name, "pprof", make_profile({"a": 1})) for name in "123")
    shelf = Shelf(2 * one.nbytes)
    shelf.add("red", one)
    shelf.add("red", two)
    assert shelf.select("red", ["2", "1"], None).total == 2
    shelf.add("red", three)
    assert shelf.get("red", "1") is one
    for tenant, ids in (("blue", ["1"]), ("red", ["2", "1"])):
        with pytest.raises(HttpError, match="no longer open"):
            shelf.select(tenant, ids, None)
    with pytest.raises(LimitError, match="emberline view"):
        Shelf(100).add("red", one)


def test_view_names_a_file_that_it_cannot_read():
    result = CliRunner().invoke(main, ["view", "--no-browser", "missing.pprof"])
    assert (result.exit_code, "missing.pprof: No such file" in result.output) == (2, True)
