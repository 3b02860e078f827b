import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from emberline.formats.jfr_upload import read_jfr_upload
from emberline.formats.pprof_writer import write_pprof
from emberline.model.profile import SampleType
from emberline.server.pyroscope.naming import guess_name
from tests.profiles import make_profile, stacks_of
from tests.server.harness import CPU, T0, pprof, refusal

MS = 1_000_000


def test_folded_counts_become_time(client):
    response = client.ingest("shop.cpu{ region = north, __session_id__=1, }", b"a;b 3\r\na;c 2\r\n")
    assert (response.status_code, response.content) == (200, b"")
    assert client.stacks() == {"a;b": 30 * MS, "a;c": 20 * MS}
    [labels] = client.all_series()
    shown = {name: value for name, value in labels.items() if not name.startswith("__")}
    assert shown == {"service_name": "shop", "region": "north", "pyroscope_spy": "unknown"}
    assert "__session_id__" not in labels


def test_the_suffix_and_rate_choose_the_type(client):
    cases = [
        ("a", {"sampleRate": 1000}, "a", CPU, 3 * MS),
        ("b.itimer", {"sampleRate": "fast"}, "b", CPU, 30 * MS),
        ("my.app", {}, "my.app", CPU, 30 * MS),
        ("c.cpu", {"sampleRate": 0}, "c", "process_cpu:samples:count::", 3),
        ("d.wall", {}, "d", "wall:wall:nanoseconds:cpu:nanoseconds", 30 * MS),
        ("e.f.inuse_space", {"sampleRate": 0}, "e.f", "memory:inuse_space:bytes::", 3),
        ("g.lock_duration", {}, "g", "block:delay:nanoseconds::", 3),
    ]
    for name, parameters, service, kind, value in cases:
        assert client.ingest(name, b"main 3", **parameters).status_code == 200
        assert client.stacks(f'{kind}{{service_name="{service}"}}') == {"main": value}


def test_lines_fractions_and_gzip(client):
    client.ingest("shop", gzip.compress(b"a;b\na;b\nc 1\n"), format="lines")
    client.ingest("shop", b"d 0.25")
    assert client.stacks() == {"a;b": 20 * MS, "c 1": 10 * MS, "d": 2_500_000}


def test_equal_text_sent_twice_counts_twice(client):
    for _ in range(2):
        client.ingest("shop", b"a 1")
    assert client.stacks() == {"a": 20 * MS}


def test_a_service_in_the_braces_wins(client):
    client.ingest("shop.cpu{service_name=store}", b"a 1")
    [labels] = client.all_series()
    assert (labels["service_name"], labels["app_name"]) == ("store", "shop")


def test_a_profile_id_in_the_name_is_a_span_id(client):
    client.ingest("shop{profile_id=00000000000000ab}", b"a 1")
    client.ingest("shop", b"b 1")
    assert len(client.all_series()) == 1
    table = client.json("/api/v1/table", query=CPU, span_id="00000000000000ab")
    assert [row["name"] for row in table["functions"]] == ["a"]


@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_from_in_any_unit(client, digits):
    client.ingest("shop", b"a 1", **{"from": T0 * 10**digits})
    assert client.stacks(**{"from": T0, "until": T0 + 1}) == {"a": 10 * MS}


def test_pprof_raw_or_multipart_is_never_scaled(client):
    client.ingest("shop.cpu", gzip.compress(pprof({"raw": 1})), format="pprof", sampleRate=17)
    client.ingest("shop.cpu", files={"profile": ("p", gzip.compress(pprof({"part": 2})))})
    client.post("//pyroscope/ingest?name=shop.cpu&format=pprof", content=pprof({"alias": 3}))
    assert client.stacks(CPU + '{service_name="shop.cpu"}') == {"raw": 1, "part": 2, "alias": 3}


def test_pprof_keeps_its_own_time_if_it_has_one(client):
    client.ingest("shop", pprof({"own": 1}, T0 + 100), format="pprof")
    client.ingest("shop", pprof({"unknown": 1}, 5), format="pprof")
    assert client.stacks(**{"from": T0 + 99}) == {"own": 1}
    assert client.stacks(**{"from": T0, "until": T0 + 1}) == {"unknown": 1}


def test_only_the_config_tells_block_from_mutex(client):
    count = SampleType("contentions", "count")
    profile = pprof({"a": 1}, types=(count,), period_type=count)
    config = json.dumps({"contentions": {"units": "lock_samples", "display-name": "block_count"}})
    client.ingest("a", files={"profile": ("p", profile), "sample_type_config": ("c", config)})
    client.ingest("b", files={"profile": ("p", profile)})
    assert client.types('{service_name="a"}') == {"block:contentions:count:contentions:count"}
    assert client.types('{service_name="b"}') == {"mutex:contentions:count:contentions:count"}


@pytest.mark.parametrize(
    ("types", "name"),
    [
        ("samples cpu", "process_cpu"),
        ("samples wall cpu", "wall"),
        ("objects space", "memory"),
        ("alloc_objects inuse_space", "memory"),
        ("goroutine", "goroutines"),
        ("first exception", "exception"),
    ],
)
def test_a_pprof_is_named_by_its_sample_types(types, name):
    profile = make_profile({}, types=[SampleType(kind, "count") for kind in types.split()])
    assert guess_name(profile) == name


def test_frames_of_scripts_are_named_with_their_files(client):
    profile = make_profile({"app.py;/lib/json.py;main;loads;native": 1}, time=T0 * 10**9)
    frames = profile.frames.copy()
    frames["file"][2:4] = frames["function"][:2]
    body = write_pprof(replace(profile, frames=frames))
    for spy, expected in {
        "pyspy": "app.py main;loads;native",
        "rbspy": "app.py main;/lib/json.py loads;native",
        "gospy": "main;loads;native",
    }.items():
        client.ingest(spy, body, format="pprof", spyName=spy)
        [stack] = client.stacks(f'process_cpu:cpu:nanoseconds::{{pyroscope_spy="{spy}"}}')
        assert stack == "app.py;/lib/json.py;" + expected


def test_bad_requests_name_their_cause_and_store_nothing(client):
    good = ("p", pprof({"a": 1}))
    cut_short = {"content-type": "multipart/form-data; boundary=b"}
    cases = [
        (400, "name is required", client.ingest("", b"a 1")),
        (400, "must end with }", client.ingest("shop{a=b", b"a 1")),
        (400, 'expected label=value, found "a"', client.ingest("shop{a}", b"a 1")),
        (400, "given twice", client.ingest("shop{a=1,a=2}", b"a 1")),
        (400, 'from: "soon" is not a time', client.ingest("shop", b"a 1", **{"from": "soon"})),
        (400, "is not a time", client.ingest("shop", b"a 1", until="never")),
        (400, "before 1970 or after", client.ingest("shop", b"a 1", **{"from": "now+999y"})),
        (422, "line 2: expected a count", client.ingest("shop", b"a 1\nb 12ms")),
        (422, "more than 64 bits", client.ingest("shop", b"a 9000000000000000000")),
        (422, "not a valid pprof profile", client.ingest("shop", b"a 1", format="pprof")),
        (422, "not a valid jfr profile", client.ingest("shop", b"a 1", format="jfr")),
        (422, "not a valid speedscope", client.ingest("shop", b"{}", format="speedscope")),
        (422, 'no part called "profile"', client.ingest("shop", files={"other": good})),
        (422, "two parts", client.ingest("shop", files=[("profile", good)] * 2)),
        (422, "prev_profile", client.ingest("a", files={"profile": good, "prev_profile": good})),
        (422, "JSON", client.ingest("a", files={"profile": good, "sample_type_config": good})),
        (422, "malformed", client.post("/ingest?name=a", content=b"--b\r\n", headers=cut_short)),
        (415, "trie and tree", client.ingest("shop", b"a 1", format="trie")),
    ]
    for status, cause, response in cases:
        assert refusal(response)[0] == status, cause
        assert cause in refusal(response)[1]
    assert client.all_series() == []


def speedscope(*profiles):
    sampled = [
        {"type": "sampled", "name": name, "unit": unit, "samples": [[0]], "weights": [weight]}
        for name, unit, weight in profiles
    ]
    return json.dumps({"shared": {"frames": [{"name": "a"}]}, "profiles": sampled})


def test_speedscope_loses_no_fraction(client):
    client.ingest(
        "two", speedscope(("x", "seconds", 0.25), ("y", "seconds", 0.5)), format="speedscope"
    )
    wall = "wall:wall:nanoseconds:cpu:nanoseconds"
    assert client.stacks(wall + '{service_name="two"}') == {"a": 750 * MS}
    assert client.stacks(wall + '{profile_name="x"}') == {"a": 250 * MS}
    client.ingest("one", speedscope(("x", "none", 3)), format="speedscope", sampleRate=1000)
    assert client.stacks(CPU + '{service_name="one"}') == {"a": 3 * MS}
    client.ingest("one", speedscope(("x", "bytes", 64)), format="speedscope")
    assert client.stacks("memory:samples:bytes::") == {"a": 64}
    response = client.ingest("one.cpu", speedscope(("x", "bytes", 64)), format="speedscope")
    assert "is in bytes" in refusal(response)[1]


def test_a_recording_of_the_java_agent_is_stored_with_its_labels(client):
    fixtures = Path(__file__).parents[1] / "fixtures"
    parts = {"jfr": "java-agent.jfr.gz", "labels": "java-agent.labels"}
    files = {part: (fixtures / name).read_bytes() for part, name in parts.items()}
    asked = {"name": "shop", "format": "jfr", "from": T0}
    assert client.post("/ingest", params=asked, files=files).status_code == 200
    (_, sent), *_ = read_jfr_upload(files["jfr"], files["labels"]).profiles
    assert client.stacks() == {";".join(stack): value for stack, value in stacks_of(sent).items()}
    tags = {tag for tags in sent.tag_sets for tag in tags}
    assert tags and tags <= {pair for labels in client.all_series() for pair in labels.items()}


@pytest.mark.parametrize(
    "ending", [b"", gzip.compress(b""), b"\0" * 8], ids=["plain", "member", "padding"]
)
def test_a_large_body_is_stored_whole_whatever_size_its_gzip_ends_with(client, ending):
    body = gzip.compress(b"main;work 1\n" * 60_000, 0) + ending
    assert client.ingest("shop", body).status_code == 200
    assert client.stacks() == {"main;work": 600_000 * MS}
