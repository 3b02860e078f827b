import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emberline.model.profile import SampleType
from emberline.query.files import select_profiles
from emberline.query.table import function_table
from emberline.query.tally import tally
from tests.profiles import CPU, make_profile

FOLDED = "main;parse;read 5\nmain;parse 2\nmain;draw;draw 3\n"
COUNT = SampleType("samples", "count")


def test_info_lists_every_type(emberline, file):
    name = file("a.pprof", {"a": (1, 10), "a;b": (2, 20)}, types=(COUNT, CPU), default_type=1)
    assert emberline.json("info", name) == {
        "format": "pprof",
        "types": [
            {"type": "samples", "unit": "count", "total": 3},
            {"type": "cpu", "unit": "nanoseconds", "total": 30},
        ],
    }
    assert "30 ns  nanoseconds  cpu (default)" in emberline("info", name)
    assert emberline.json("top", name)["total"] == 30
    assert emberline.json("top", name, "--type", "samples")["total"] == 3


def test_top_as_json(emberline):
    assert emberline.json("top", "-", "--limit", "2", input=FOLDED) == {
        "type": "samples",
        "unit": "count",
        "total": 10,
        "functions": [
            {"name": "read", "self": 5, "total": 5},
            {"name": "draw", "self": 3, "total": 3},
        ],
    }


def test_top_as_a_table(emberline, file):
    result = emberline.run(
        "top", file("a.pprof", {"main;work": 1_500_000_000, "main": 500_000_000})
    )
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "cpu: 2.00 s in all",
        "",
        "     SELF  SELF%   TOTAL  TOTAL%  FUNCTION",
        "   1.50 s  75.0%  1.50 s   75.0%  work",
        "500.00 ms  25.0%  2.00 s  100.0%  main",
    ]


def test_files_add_up_in_the_finest_unit(emberline, file):
    coarse = file("a.pprof", {"a": 2, "": 1}, types=(SampleType("cpu", "microseconds"),))
    fine = file("b.pprof", {"a": 5, "b": -2})
    assert emberline.json("top", coarse, fine)["total"] == 3003
    assert emberline.rows("top", coarse, fine) == {"a": (2005, 2005), "b": (-2, -2)}


def test_fractions_and_large_values_stay_exact(emberline, file):
    assert '"total":0.3,' in emberline("top", file("a.folded", "a 0.1\nb 0.2\n"), "--json")
    large = file("b.pprof", {"a": 2**62 + 1})
    assert emberline.json("top", large)["total"] == 2**62 + 1
    assert "64 bits" in emberline.error("top", large, large)
    assert emberline.json("info", file("c.pprof", {"a": 2**63 - 1, "b": 2}))["types"][0] == {
        "type": "cpu",
        "unit": "nanoseconds",
        "total": 2**63 + 1,
    }


def test_focus_and_ignore(emberline, file):
    name = file("a.folded", FOLDED)
    assert emberline.json("top", name, "--focus", "pars")["total"] == 7
    assert emberline.rows("top", name, "--focus", "pars", "--ignore", "^read$") == {
        "parse": (2, 2),
        "main": (0, 2),
    }
    assert emberline("top", name, "--focus", "nothing") == "samples: 0 in all\n"


def test_by_line_and_by_file(emberline, file):
    frames = [
        {"name": "main", "file": "app.py", "line": 3},
        {"name": "work", "file": "app.py", "line": 9},
        {"name": "work", "file": "app.py", "line": 10},
        {"name": "memcpy"},
    ]
    samples = {"samples": [[0, 1], [0, 2], [0, 2, 3]], "weights": [1, 2, 4]}
    profile = {"type": "sampled", "unit": "none", "name": "x", **samples}
    name = file("a.json", json.dumps({"shared": {"frames": frames}, "profiles": [profile]}))
    assert emberline.rows("top", name, "--by", "line") == {
        "memcpy": (4, 4),
        "work app.py:10": (2, 6),
        "work app.py:9": (1, 1),
        "main app.py:3": (0, 7),
    }
    assert emberline.rows("top", name, "--by", "file") == {"[unknown]": (4, 4), "app.py": (3, 7)}
    assert emberline.rows("top", name, "--by", "file", "--ignore", "memcpy") == {"app.py": (3, 3)}


def test_a_name_cannot_act_on_the_terminal(emberline, file):
    name = "\x1b]0;title\x07\n\x9b2J\u202e"
    path = file("a.pprof", [([name], 1)], types=(SampleType("\x1b[2J", "count"),))
    assert r"\x1b]0;title\x07\n\x9b2J\u202e" in emberline("top", path)
    assert r"\x1b[2J" in emberline("info", path)
    assert r"\x1b[2J" in emberline.error("top", path, "--type", "cpu")
    assert list(emberline.rows("top", path)) == [name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.pprof"], "missing.pprof: No such file"),
        (["a.folded", "bad.folded"], "bad.folded:2: "),
        (["a.folded", "a.pprof"], 'a.pprof: no sample type "samples"; there are: cpu'),
        (["a.folded", "--focus", "("], "not a valid regular expression"),
        (["a.folded", "--from", "now-1h"], "a time range is for a query"),
        (["a.folded", "{}"], "either files or one query"),
    ],
)
def test_mistakes_name_their_cause(emberline, file, arguments, message):
    file("a.folded", FOLDED), file("bad.folded", "a 1\nb 2ms\n"), file("a.pprof", {"a": 1})
    assert message in emberline.error("top", *arguments)


def test_top_on_a_file_loads_no_heavy_library(emberline, file):
    script = "import sys, emberline.cli as c; c.main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "top", file("a.pprof", {"a": 1})]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"pyarrow", "starlette", "http.client", "sqlite3", "google.protobuf"}


SAMPLES = st.lists(st.tuples(st.lists(st.sampled_from("abcde"), max_size=5), st.integers(-3, 9)))


@given(st.lists(SAMPLES, min_size=1, max_size=3))
def test_one_pass_gives_what_the_tree_gives(files):
    profiles = [make_profile(samples) for samples in files]
    selection = select_profiles(profiles)
    expected, (kind, total, found) = function_table(selection), tally(profiles)
    assert (kind, total) == (selection.type, selection.total)
    assert found.names.tolist() == expected.names.tolist()
    assert found.own.tolist() == expected.own.tolist()
    assert found.total.tolist() == expected.total.tolist()
