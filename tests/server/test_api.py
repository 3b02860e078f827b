"""The table and the sandwich, and their OpenAPI description."""

import pytest

from emberline.model.profile import SampleType
from tests.server.harness import CPU, T0, pprof, series, serving
from tests.server.openapi import Description

TABLE, SANDWICH = "/api/v1/table", "/api/v1/sandwich"
SHOP = CPU + '{service_name="shop"}'
HEAP = "memory:inuse_space:bytes::"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as client:
        client.push({"main;parse;lex": 5, "main;parse;parse": 2, "": 1})
        client.push({"main;check;parse": 4, "main": 3}, T0 + 10)
        client.push({f"f{n};small": 1 for n in range(20_000)}, service_name="wide")
        types, none = (SampleType("inuse_space", "bytes"),), SampleType("", "")
        for at, pod, size in ((T0, "a", 100), (T0 + 10, "a", 300), (T0, "b", 50)):
            heap = pprof({"cache": size}, at, types=types, period_type=none)
            client.try_push(series(heap, __name__="memory", pod=pod))
        yield client


def rows(table):
    return [(row["name"], row["self"], row["total"]) for row in table["functions"]]


def totals(graph):
    paths = [""]
    for parent, name in zip(graph["parent"][1:], graph["name"][1:], strict=True):
        paths.append(f"{paths[parent]}/{graph['names'][name] if name >= 0 else '*'}")
    return dict(zip(paths, graph["total"], strict=True))


def test_the_table(client):
    table = client.json(TABLE, query=SHOP)
    assert (table["type"], table["unit"], table["total"]) == ("cpu", "nanoseconds", 15)
    assert rows(table) == [("parse", 6, 11), ("lex", 5, 5), ("main", 3, 14), ("check", 0, 4)]
    table = client.json(TABLE, query=SHOP, sort="total", limit=1)
    assert (rows(table), table["function_count"]) == ([("main", 3, 14)], 4)


def test_the_end_of_the_range_is_not_included(client):
    assert client.json(TABLE, query=SHOP, until=T0 + 10)["total"] == 8
    assert client.json(TABLE, query=SHOP, **{"from": T0 + 10})["total"] == 7


def test_the_sandwich(client):
    answer = client.json(SANDWICH, query=SHOP, function="parse")
    assert totals(answer["callers"]) == {"": 11, "/check": 4, "/main": 7, "/check/main": 4}
    assert totals(answer["callees"]) == {"": 11, "/lex": 5, "/parse": 2}
    assert (answer["total"], answer["callees"]["self"][0]) == (15, 4)
    assert totals(client.json(SANDWICH, query=SHOP, function="absent")["callers"]) == {"": 0}


def test_both_cover_what_a_flame_graph_leaves_out(client):
    wide = CPU + '{service_name="wide"}'
    assert rows(client.json(TABLE, query=wide, limit=1)) == [("small", 20_000, 20_000)]
    callers = totals(client.json(SANDWICH, query=wide, function="small", max_nodes=5)["callers"])
    assert (callers[""], callers["/*"]) == (20_000, 19_995)


def test_a_snapshot_is_averaged_unless_a_sum_is_asked_for(client):
    assert rows(client.json(TABLE, query=HEAP)) == [("cache", 250, 250)]
    assert client.json(TABLE, query=HEAP, aggregation="sum")["total"] == 450


def test_the_description_fits_the_answers_and_each_parameter_is_read(client):
    for path in (TABLE, SANDWICH):
        Description(client).check(path, {"query": SHOP, "function": "parse", "from": 1})
