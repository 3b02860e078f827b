"""querier.v1, in JSON as Drilldown sends it. tests/clients has the generated Go client."""

import base64

import numpy as np
import pytest

from emberline.formats.pprof import read_pprof
from emberline.model.profile import SampleType
from emberline.server.pyroscope.connect import encode, parse
from tests.profiles import stacks_of
from tests.server.harness import CPU, PROTO, T0, pprof, refusal, series, serving, stacks_in

MS0 = T0 * 1000
RANGE = {"start": MS0 - 1000, "end": MS0 + 100_000}
SHOP = {"profileTypeID": CPU, "labelSelector": '{service_name="shop",}', **RANGE}
TRACED = {**SHOP, "labelSelector": '{service_name="traced"}'}
EXAMPLE = {"a": 1, "a;b": 3, "a;c": 2, "d": 4}
SPAN, TRACE = "00000000000000ab", "000000000000000100000000000000cd"
HEAP = "memory:inuse_space:bytes::"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as client:
        client.push({"a": 1, "a;b": 3}, pod="one", **{"k8s.node": "n"})
        client.push({"a;c": 2}, T0 + 10, pod="two")
        client.push({"d": 4}, T0 + 25, pod="one", **{"k8s.node": "n"})
        ids = {
            "span_id": np.array([0xAB, 0xEF, 0], np.uint64),
            "trace_id": np.array([[1, 0xCD], [1, 0xCD], [0, 0]], np.uint64),
        }
        traced = pprof({"main;span": 1, "main;trace": 2, "main;neither": 4}, **ids)
        client.try_push(series(traced, service_name="traced"))
        for at, size in ((T0 + 1, 100), (T0 + 2, 300)):
            types = (SampleType("inuse_space", "bytes"),)
            heap = pprof({"a": size}, at, types=types, period_type=SampleType("", ""))
            client.try_push(series(heap, __name__="memory", service_name="cache"))
        yield client


def stacks(client, **request):
    return stacks_in(client.rpc("SelectMergeStacktraces", **request)["flamegraph"])


def lines(client, **request):
    """{label values: {seconds after T0: value}}"""
    return {
        tuple(pair["value"] for pair in line.get("labels", [])): {
            (int(point["timestamp"]) - MS0) // 1000: point["value"] for point in line["points"]
        }
        for line in client.rpc("SelectSeries", **request).get("series", [])
    }


def test_levels_are_pyroscopes_to_the_number(client):
    graph = client.rpc("SelectMergeStacktraces", **SHOP)["flamegraph"]
    levels = [level["values"] for level in graph["levels"]]
    for level in levels:
        level[3::4] = [graph["names"][int(index)] for index in level[3::4]]
    assert [" ".join(level) for level in levels] == [
        "0 10 0 total",
        "0 6 1 a 0 4 4 d",
        "1 3 3 b 0 2 2 c",
    ]
    assert (graph["total"], graph["maxSelf"]) == ("10", "4")


def test_proto_and_either_spelling_of_json(client):
    request = {"profile_typeID": CPU, "label_selector": SHOP["labelSelector"], **RANGE}
    assert stacks(client, **request | {"start": str(MS0), "new": 1}) == EXAMPLE
    response = client.post(
        "/querier.v1.QuerierService/SelectMergeStacktraces",
        content=encode("StacksRequest", **request),
        headers=PROTO,
    )
    assert response.headers["content-type"] == "application/proto"
    graph = parse("StacksResponse", response.content, "application/proto").flamegraph
    levels = [list(level.values) for level in graph.levels]
    assert stacks_in({"names": graph.names, "levels": levels}) == EXAMPLE


def test_no_data(client):
    graph = client.rpc("SelectMergeStacktraces", **SHOP | {"start": 1, "end": 2})["flamegraph"]
    assert graph == {"names": ["total"], "levels": [{"values": ["0", "0", "0", "0"]}]}


def test_both_ends_of_a_range_are_included_and_its_length_is_free(client):
    assert stacks(client, **SHOP | {"start": MS0 + 10_000, "end": MS0 + 10_000}) == {"a;c": 2}
    assert stacks(client, **SHOP | {"start": 1, "end": 2**63 - 1}) == EXAMPLE


def test_small_nodes_fold_and_the_total_holds(client):
    found = stacks(client, **SHOP, maxNodes=3)
    assert sum(found.values()) == 10
    assert found["d"] == 4
    assert "a;other" in found


def test_selectors_filter(client):
    assert stacks(client, **TRACED, spanSelector=[SPAN]) == {"main;span": 1}
    assert stacks(client, **TRACED, traceIdSelector=[TRACE]) == {"main;span": 1, "main;trace": 2}
    graph = client.rpc("SelectMergeSpanProfile", **TRACED, spanSelector=[SPAN])["flamegraph"]
    assert stacks_in(graph) == {"main;span": 1}
    under = {"callSite": [{"name": "a"}, {"name": "b"}]}
    assert stacks(client, **SHOP, stackTraceSelector=under) == {"a;b": 3}
    assert stacks(client, **SHOP, stackTraceSelector={"callSite": [{"name": "b"}]}) == {}


def test_an_exemplar_leads_to_its_profile(client):
    answer = client.rpc("SelectSeries", **SHOP, step=20, exemplarType="EXEMPLAR_TYPE_INDIVIDUAL")
    [exemplar] = answer["series"][0]["points"][0]["exemplars"]
    assert (exemplar["value"], exemplar["timestamp"]) == ("4", str(MS0))
    assert {"name": "pod", "value": "one"} in exemplar["labels"]
    assert stacks(client, **SHOP, profileIdSelector=[exemplar["profileId"]]) == {"a": 1, "a;b": 3}


def test_the_tree_format(client):
    answer = client.rpc("SelectMergeStacktraces", **SHOP, format="PROFILE_FORMAT_TREE")
    expected = b"\0\0\2" + b"\1a\1\2" + b"\1b\3\0" + b"\1c\2\0" + b"\1d\4\0"
    assert base64.b64decode(answer["tree"]) == expected


def test_the_dot_format(client):
    dot = client.rpc("SelectMergeStacktraces", **SHOP, format="PROFILE_FORMAT_DOT")["dot"]
    assert '[label="a\\nself 1 (10.00%)\\ntotal 6 (60.00%)"]' in dot
    assert dot.count(" -> ") == 2


def test_pprof_by_either_call(client):
    request = {"profile_typeID": CPU, "label_selector": SHOP["labelSelector"], **RANGE}
    under = {"call_site": [{"name": "a"}]}
    response = client.post(
        "/querier.v1.QuerierService/SelectMergeProfile",
        content=encode("ProfileRequest", **request, stack_trace_selector=under),
        headers=PROTO,
    )
    profile = read_pprof(response.content)
    assert profile.types == (SampleType("cpu", "nanoseconds"),)
    assert stacks_of(profile) == {("a",): 1, ("a", "b"): 3, ("a", "c"): 2}
    as_json = client.rpc("SelectMergeProfile", **SHOP)
    assert sorted(sample["value"] for sample in as_json["sample"]) == [["1"], ["2"], ["3"], ["4"]]
    answer = client.rpc("SelectMergeStacktraces", **SHOP, format="PROFILE_FORMAT_PPROF")
    assert answer == {"pprof": {"profile": as_json}}


def test_a_format_that_is_unknown_here_gives_a_flame_graph(client):
    assert stacks(client, **SHOP, format="PROFILE_FORMAT_FUNCTIONS") == EXAMPLE


def test_diff(client):
    left, right = ({**SHOP, "labelSelector": f'{{pod="{pod}"}}'} for pod in ("one", "two"))
    graph = client.rpc("Diff", left=left, right=right)["flamegraph"]
    assert stacks_in(graph, 0, 2) == {"a": 1, "a;b": 3, "d": 4}
    assert stacks_in(graph, 1, 2) == {"a;c": 2}
    assert (graph["total"], graph["leftTicks"], graph["rightTicks"]) == ("10", "8", "2")
    under = {"stackTraceSelector": {"callSite": [{"name": "a"}]}}
    graph = client.rpc("Diff", left=left | under, right=right | under)["flamegraph"]
    assert stacks_in(graph, 0, 2) == {"a": 1, "a;b": 3}


def test_a_point_sums_the_step_that_ends_at_it(client):
    request = {**SHOP, "start": MS0, "end": MS0 + 40_000, "step": 10}
    assert lines(client, **request) == {(): {0: 4, 10: 2, 30: 4}}
    assert lines(client, **request, groupBy=["pod"]) == {("one",): {0: 4, 30: 4}, ("two",): {10: 2}}
    assert lines(client, **request, groupBy=["pod"], limit=1) == {("one",): {0: 4, 30: 4}}
    under = {"callSite": [{"name": "a"}]}
    assert lines(client, **request, stackTraceSelector=under) == {(): {0: 4, 10: 2, 30: 0}}


def test_snapshots_add_up_unless_an_average_is_asked_for(client):
    request = {"profileTypeID": HEAP, "start": MS0, "end": MS0 + 10_000, "step": 10}
    assert lines(client, **request) == {(): {10: 400}}
    average = "TIME_SERIES_AGGREGATION_TYPE_AVERAGE"
    assert lines(client, **request, aggregation=average) == {(): {10: 200}}
    assert stacks(client, **request) == {"a": 400}


def test_types_labels_and_series(client):
    found = client.rpc("ProfileTypes", **RANGE)["profileTypes"]
    assert [kind["ID"] for kind in found] == [HEAP, CPU]
    assert found[1]["sampleUnit"] == found[1]["periodUnit"] == "nanoseconds"
    assert client.rpc("ProfileTypes", start=1000, end=4000) == {}
    matchers = ['{pod=~"o.e|two"}', '{pod!="two"}']
    assert client.rpc("LabelValues", name="pod", matchers=matchers, **RANGE) == {"names": ["one"]}
    assert client.rpc("LabelValues", name="pod", start=MS0 + 5000, end=MS0 + 15_000) == {
        "names": ["two"]
    }
    found = client.rpc("Series", labelNames=["service_name", "__profile_type__"], **RANGE)
    values = [[pair["value"] for pair in labels["labels"]] for labels in found["labelsSet"]]
    assert values == [[HEAP, "cache"], [CPU, "shop"], [CPU, "traced"]]


def test_dotted_names_are_shown_to_clients_that_can_quote_them(client):
    assert "k8s.node" not in client.rpc("LabelNames", **RANGE)["names"]
    accept = {"accept": "*/*; allow-utf8-labelnames=true"}
    response = client.post("/querier.v1.QuerierService/LabelNames", json=RANGE, headers=accept)
    assert {"k8s.node", "pod", "__profile_type__"} <= set(response.json()["names"])


def test_what_drilldown_asks_before_it_starts(client):
    assert client.rpc("GetProfileStats") == {
        "dataIngested": True,
        "oldestProfileTime": str(MS0),
        "newestProfileTime": str(MS0 + 25_000),
    }
    assert client.rpc("AnalyzeQuery", query=CPU + "{}", **RANGE) == {}
    flags = client.post("/capabilities.v1.FeatureFlagsService/GetFeatureFlags", json={})
    assert flags.json() == {}
    assert client.get("/api/v1/status/buildinfo").json()["data"]["version"]


def test_settings_outlive_the_server(tmp_path):
    def call(client, method, **fields):
        return client.post(f"/settings.v1.SettingsService/{method}", json=fields)

    with serving(tmp_path) as client:
        assert client.rpc("GetProfileStats") == {}
        assert call(client, "Get").json() == {}
        setting = call(client, "Set", setting={"name": "pluginSettings", "value": "{}"}).json()
        assert call(client, "Set", setting={"name": "a", "value": "x" * 70_000}).status_code == 400
    with serving(tmp_path) as client:
        assert call(client, "Get").json() == {"settings": [setting["setting"]]}
        call(client, "Delete", name="pluginSettings")
        assert call(client, "Get").json() == {}


STACKS = "SelectMergeStacktraces"


@pytest.mark.parametrize(
    ("method", "fields", "status", "cause"),
    [
        (STACKS, {"profileTypeID": "cpu"}, 400, "not a profile type"),
        (STACKS, {"labelSelector": "{a=b}"}, 400, 'expected name="value"'),
        (STACKS, {"labelSelector": '{a=~"("}'}, 400, "not a valid regular expression"),
        (STACKS, {"start": 0}, 400, "start and end"),
        (STACKS, {"start": MS0 + 1, "end": MS0}, 400, "starts after it ends"),
        (STACKS, {"maxNodes": -1}, 400, "negative"),
        (STACKS, {"maxNodes": 2**21}, 400, "--max-flame-nodes"),
        (STACKS, {"format": 9}, 501, "format"),
        (STACKS, {"spanSelector": ["xyz"]}, 400, "not a span id"),
        (STACKS, {"traceIdSelector": [SPAN]}, 400, "not a trace id"),
        (STACKS, {"profileIdSelector": ["1"]}, 400, "not a profile id"),
        (STACKS, {"stackTraceSelector": {"goPgo": {}}}, 501, "go_pgo"),
        (STACKS, {"async": {"type": "ASYNC_QUERY_TYPE_FORCE"}}, 501, "asynchronous"),
        ("SelectMergeSpanProfile", {}, 400, "span_selector"),
        ("SelectSeries", {"step": 0.0001}, 400, "step"),
        ("SelectSeries", {"step": "NaN"}, 400, "step"),
        ("Diff", {"left": SHOP, "right": SHOP | {"profileTypeID": HEAP}}, 400, "same profile type"),
        ("LabelValues", {}, 400, "name"),
        ("SelectHeatmap", {}, 501, "not implemented"),
    ],
)
def test_refusals(client, method, fields, status, cause):
    response = client.try_rpc(method, **SHOP | fields)
    assert refusal(response)[0] == status
    assert cause in refusal(response)[1]
    assert response.json()["code"] == {400: "invalid_argument", 501: "unimplemented"}[status]


def test_other_services_are_unimplemented(client):
    for path in ("vcs.v1.VCSService/GithubApp", "debuginfo.v1alpha1.DebuginfoService/Upload"):
        assert client.post(f"/{path}", json={}).json()["code"] == "unimplemented"
    assert client.get("/nowhere/at/all").json()["code"] == "not_found"


def test_a_span_exemplar_is_the_heaviest_span(client):
    answer = client.rpc("SelectSeries", **TRACED, step=50, exemplarType="EXEMPLAR_TYPE_SPAN")
    [point] = answer["series"][0]["points"]
    [exemplar] = point["exemplars"]
    assert (point["value"], exemplar["value"]) == (7, "2")
    assert (exemplar["spanId"], exemplar["traceId"]) == ("00000000000000ef", TRACE)
    answer = client.rpc("SelectSeries", **SHOP, step=50, exemplarType="EXEMPLAR_TYPE_SPAN")
    assert "exemplars" not in answer["series"][0]["points"][0]


@pytest.mark.parametrize("nodes", [1, 2, 7, 40, 1000])
def test_a_pprof_with_a_node_limit_has_the_flame_graphs_stacks_and_keeps_lines(tmp_path, nodes):
    random = np.random.default_rng(nodes)
    samples = [
        ([(f"f{name}", 1 + int(name) % 2 * line) for name in random.integers(4, size=depth)], line)
        for line in (1, 2, 3)
        for depth in random.integers(6, size=40)
    ]
    request = {"profile_typeID": CPU, "max_nodes": nodes, **RANGE}
    with serving(tmp_path) as client:
        client.push(samples)
        expected = stacks(client, **request)
        response = client.post(
            "/querier.v1.QuerierService/SelectMergeProfile",
            content=encode("ProfileRequest", **request),
            headers=PROTO,
        )
    profile = read_pprof(response.content)
    assert {";".join(stack): value for stack, value in stacks_of(profile).items()} == expected
    for stack in stacks_of(profile, lines=True):
        assert all(line or name == "other" for name, line in stack)
