import pytest

from tests.server.harness import CPU, T0, refusal, serving, stacks_in

RENDER = "/pyroscope/render"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as client:
        for second in range(100):
            client.push({"main;work": 2, "main": 1}, T0 + second, pod=("a", "b", "")[second % 3])
        client.push({f"main;function{n}": n + 1 for n in range(500)}, T0 - 1000, wide="yes")
        client.push({"a;b;a;b": 2, "a;other": 1}, T0 - 2000, recursive="yes")
        yield client


def test_the_whole_answer(client):
    answer = client.json(RENDER, query=CPU + "{}", **{"from": T0 + 10, "until": T0 + 39})
    assert stacks_in(answer["flamebearer"]) == {"main": 30, "main;work": 60}
    assert (answer["flamebearer"]["numTicks"], answer["flamebearer"]["maxSelf"]) == (90, 60)
    assert answer["metadata"] == {
        "format": "single",
        "spyName": "",
        "sampleRate": 10**9,
        "units": "samples",
        "name": "cpu",
    }
    assert answer["timeline"] == {
        "startTime": T0 + 10,
        "durationDelta": 15,
        "samples": [45, 45],
        "watermarks": None,
    }
    assert (answer["version"], answer["groups"], answer["heatmap"]) == (1, None, None)


def test_the_timeline_sums_to_the_total_over_a_ragged_range(client):
    answer = client.json(RENDER, query=CPU, groupBy="pod", **{"from": T0 + 3, "until": T0 + 71})
    total = answer["flamebearer"]["numTicks"]
    assert sum(answer["timeline"]["samples"]) == total == 69 * 3
    assert answer["timeline"]["startTime"] % 15 == 0
    groups = {value: sum(line["samples"]) for value, line in answer["groups"].items()}
    assert groups == {"a": 69, "b": 69, "*": 69}


def test_an_average(client):
    found = client.stacks(CPU + '{pod="a"}', aggregation="avg")
    assert found == {"main": 1, "main;work": 2}


@pytest.mark.parametrize("name", ["maxNodes", "max-nodes"])
def test_the_node_limit(client, name):
    found = client.stacks(CPU + '{wide="yes"}', **{name: 10})
    assert len(found) <= 10
    assert found["main;function499"] == 500
    assert sum(found.values()) == 500 * 501 // 2


def test_a_long_answer_is_gzipped_if_the_client_allows(client):
    request = {"query": CPU + '{wide="yes"}', "from": 1, "until": T0}
    gzipped = client.get(RENDER, params=request)
    plain = client.get(RENDER, params=request, headers={"accept-encoding": "identity"})
    assert gzipped.headers["content-encoding"] == "gzip"
    assert "content-encoding" not in plain.headers
    assert gzipped.content == plain.content


def test_dot_counts_recursion_once(client):
    request = {"query": CPU + '{recursive="yes"}', "from": 1, "format": "dot"}
    dot = client.get(RENDER, params=request).text
    assert "a\\nself 0 (0.00%)\\ntotal 3 (100.00%)" in dot
    assert "b\\nself 2 (66.67%)\\ntotal 2 (66.67%)" in dot
    assert dot.count('[label="2"]') == 2


def diff(client, left, right):
    sides = {"leftQuery": CPU + left, "rightQuery": CPU + right}
    times = {"leftFrom": T0, "leftUntil": T0 + 5, "rightFrom": T0 * 1000, "rightUntil": T0 + 5}
    return client.json("/pyroscope/render-diff", **sides, **times)


def test_diff(client):
    answer = diff(client, '{pod="a"}', '{pod!="a"}')
    assert stacks_in(answer["flamebearer"], 0, 2) == {"main": 2, "main;work": 4}
    assert stacks_in(answer["flamebearer"], 1, 2) == {"main": 4, "main;work": 8}
    assert (answer["leftTicks"], answer["rightTicks"], answer["timeline"]) == (6, 12, None)
    assert (answer["metadata"]["format"], answer["flamebearer"]["numTicks"]) == ("double", 18)


def test_diff_with_an_empty_side(client):
    answer = diff(client, '{pod="none"}', '{pod="a"}')
    assert stacks_in(answer["flamebearer"], 0, 2) == {}
    assert answer["rightTicks"] == 6
    assert "leftTicks" not in answer


def test_label_values(client):
    assert client.get("/pyroscope/label-values?label=pod").json() == ["a", "b"]
    assert client.json("/pyroscope/label-values", label="pod", query='{pod!="a"}') == ["b"]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({}, "query is required"),
        ({"query": "{}"}, "expected a profile type"),
        ({"query": "shop.cpu{}"}, "not a profile type"),
        ({"query": CPU, "from": "yesterday"}, 'from: "yesterday" is not a time'),
        ({"query": CPU, "from": "now", "until": "now-1h"}, "starts after it ends"),
        ({"query": CPU, "maxNodes": "many"}, "maxNodes: expected a whole number"),
        ({"query": CPU, "aggregation": "max"}, "expected sum or avg"),
        ({"query": [CPU, CPU + "{}"]}, "given twice"),
    ],
)
def test_refusals(client, parameters, cause):
    status, message = refusal(client.get(RENDER, params=parameters))
    assert status == 400
    assert cause in message
