"""What Grafana, Drilldown and profilecli ask, through the Go client generated from the API."""

import base64
import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.server.harness import CPU, T0, pprof, series, stacks_in

CALL = Path(__file__).parents[2] / "build/clients/go/call"
MS0 = T0 * 1000
SPAN, TRACE = "00000000000000ab", "000000000000000100000000000000cd"
PROFILE_ID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
RANGE = {"start": MS0 - 15_000, "end": MS0 + 60_000}
SHOP = {"profileTypeID": CPU, "labelSelector": '{service_name="shop",}', **RANGE}
ALL = {"main;parse": 3, "main;render": 2**60, "main;pay": 4}


@pytest.fixture(scope="module", params=["proto", "json"])
def call(server, request):
    def call(method, **fields):
        command = [CALL, server.url, server.token, request.param, method, json.dumps(fields)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    ids = {
        "span_id": np.array([0xAB, 0], np.uint64),
        "trace_id": np.array([[1, 0xCD], [0, 0]], np.uint64),
    }
    first = pprof({(("main", 1), ("parse", 7)): 3, "main;render": 2**60}, **ids)
    second = gzip.compress(pprof({"main;pay": 4}, T0 + 30))
    pushed = [
        series(base64.b64encode(first).decode(), sample_id="first", pod="one"),
        series(base64.b64encode(second).decode(), sample_id=PROFILE_ID, pod="two"),
    ]
    assert call("Push", series=pushed) == {}  # with the second codec, a retry
    return call


def test_the_data_sources_health_check(call):
    assert call("ProfileTypes", start=1000, end=4000) == {}


def test_the_query_editor(call):
    assert call("ProfileTypes", **RANGE)["profileTypes"] == [
        {
            "ID": CPU,
            "name": "process_cpu",
            "sampleType": "cpu",
            "sampleUnit": "nanoseconds",
            "periodType": "cpu",
            "periodUnit": "nanoseconds",
        }
    ]
    assert {"pod", "service_name"} <= set(call("LabelNames", matchers=["{}"], **RANGE)["names"])
    assert call("LabelValues", name="pod", matchers=["{}"], **RANGE) == {"names": ["one", "two"]}


def test_flame_graphs_under_each_selector(call):
    def stacks(method="SelectMergeStacktraces", **more):
        return stacks_in(call(method, **SHOP, maxNodes=16384, **more)["flamegraph"])

    assert stacks() == ALL
    assert stacks(profileIdSelector=[PROFILE_ID]) == {"main;pay": 4}
    assert stacks(traceIdSelector=[TRACE]) == {"main;parse": 3}
    assert stacks(spanSelector=[SPAN]) == {"main;parse": 3}
    assert stacks("SelectMergeSpanProfile", spanSelector=[SPAN]) == {"main;parse": 3}
    site = {"callSite": [{"name": "main"}, {"name": "pay"}]}
    assert stacks(stackTraceSelector=site) == {"main;pay": 4}


def test_timelines_with_exemplars(call):
    [line] = call("SelectSeries", **SHOP, step=15, groupBy=["pod"], limit=1)["series"]
    assert line == {
        "labels": [{"name": "pod", "value": "one"}],
        "points": [{"value": pytest.approx(2**60, rel=1e-15), "timestamp": str(MS0)}],
    }
    [line] = call("SelectSeries", **SHOP, step=15, exemplarType="EXEMPLAR_TYPE_INDIVIDUAL")[
        "series"
    ]
    assert line["points"][1]["exemplars"][0]["profileId"] == PROFILE_ID
    [line] = call("SelectSeries", **SHOP, step=15, exemplarType="EXEMPLAR_TYPE_SPAN")["series"]
    [exemplar] = line["points"][0]["exemplars"]
    assert (exemplar["spanId"], exemplar["traceId"], exemplar["value"]) == (SPAN, TRACE, "3")


def test_drilldown_starts(call):
    assert call("GetProfileStats")["oldestProfileTime"] == str(MS0)
    assert call("GetFeatureFlags") == {}
    assert call("AnalyzeQuery", query=CPU + "{}", **RANGE) == {}
    [found] = call("Series", labelNames=["service_name", "__profile_type__"], **RANGE)["labelsSet"]
    assert [pair["value"] for pair in found["labels"]] == [CPU, "shop"]
    setting = call("Set", setting={"name": "pluginSettings", "value": "{}"})["setting"]
    assert int(setting["modifiedAt"]) > MS0
    assert call("Get") == {"settings": [setting]}
    assert call("Delete", name="pluginSettings") == call("Get") == {}


def test_diff(call):
    left, right = ({**SHOP, "labelSelector": f'{{pod="{pod}"}}'} for pod in ("one", "two"))
    graph = call("Diff", left=left, right=right)["flamegraph"]
    assert stacks_in(graph, 0, 2) | stacks_in(graph, 1, 2) == ALL
    assert (graph["leftTicks"], graph["rightTicks"]) == (str(2**60 + 3), "4")


def test_pprof_tree_and_dot(call):
    site = {"callSite": [{"name": "main"}, {"name": "parse"}]}
    profile = call("SelectMergeProfile", **SHOP, stackTraceSelector=site, maxNodes=16384)
    [sample] = profile["sample"]
    lines = {one["id"]: one["line"][0]["line"] for one in profile["location"]}
    assert ([lines[one] for one in sample["locationId"]], sample["value"]) == (["7", "1"], ["3"])

    def formatted(name):
        request = {**SHOP, "stackTraceSelector": site, "format": f"PROFILE_FORMAT_{name}"}
        return call("SelectMergeStacktraces", **request)

    assert formatted("PPROF") == {"pprof": {"profile": profile}}
    assert base64.b64decode(formatted("TREE")["tree"]) == b"\0\0\1\4main\0\1\5parse\3\0"
    assert formatted("DOT")["dot"].startswith("digraph")


def test_errors_have_their_codes(call):
    assert call("SelectHeatmap", **SHOP, step=15) == {"error": "unimplemented"}
    pgo = {"goPgo": {"keepLocations": 5}}
    assert call("SelectMergeProfile", **SHOP, stackTraceSelector=pgo) == {"error": "unimplemented"}
    assert call("SelectSeries", **SHOP, step=0.0001) == {"error": "invalid_argument"}
