import pytest

from emberline.formats.detect import read_profile
from emberline.formats.perf import read_perf
from emberline.model.errors import InputError
from tests.formats.checks import FIXTURES, check_valid, samples_of

HEADER = "app 12 [003] 45.678: cycles:"


@pytest.mark.parametrize(
    ("header", "command", "values"),
    [
        (HEADER, "app", {"cycles": 1}),
        (
            "Worker 2 7/8 45.678:  900 cycles:ppp: ",
            "Worker 2",
            {"cycles:ppp": 1, "cycles:ppp:period": 900},
        ),
        ("      :-1    -1/-1 [000] 1.5: cpu-clock:", ":-1", {"cpu-clock": 1}),
        ("java 12/13 cpu-clock:", "java", {"cpu-clock": 1}),
        ("java 12/13 45.678: ", "java", {"samples": 1}),
        (
            "sh 1 [0] 4.5: sched:sched_switch: prev_comm=sh prev_prio=120",
            "sh",
            {"sched:sched_switch": 1},
        ),
    ],
)
def test_headers(header, command, values):
    found, profile = read_profile(f"# ====\n{header}\n\t  4f0 main+0x1 (/bin/app)".encode())
    (sample,) = samples_of(check_valid(profile))
    assert (found, sample["tags"], sample["frames"][0][0]) == ("perf", {"command": command}, "main")
    assert dict(zip((kind.name for kind in profile.types), sample["values"], strict=True)) == values


@pytest.mark.parametrize(
    ("text", "name", "module"),
    [
        ("ns::f(int, char (*)[3])+0x1f (/lib/a.so)", "ns::f", "/lib/a.so"),
        (
            "(anonymous namespace)::g(int) (/lib/a.so (deleted))",
            "(anonymous namespace)::g",
            "/lib/a.so",
        ),
        ("net/http.(*conn).serve (/opt (x86)/app)", "net/http.(*conn).serve", "/opt (x86)/app"),
        ("Lorg/a/B;.run (/tmp/perf-1.map)", "org/a/B:.run", "/tmp/perf-1.map"),
        ("LazyCompile:*f /srv/a.js:3 (/tmp/p.map)", "LazyCompile:*f /srv/a.js:3", "/tmp/p.map"),
        ("[unknown] (/usr/lib/libc.so.6)", "[libc.so.6]", "/usr/lib/libc.so.6"),
        ("[unknown] ([kernel.kallsyms])", "[kernel.kallsyms]", "[kernel.kallsyms]"),
        ("[unknown] ([unknown])", "[unknown]", ""),
        ("main", "main", ""),
    ],
)
def test_frames(text, name, module):
    (sample,) = samples_of(read_perf(f"{HEADER}\n\tffffffff8104f45a {text}\n".encode()))
    assert sample["frames"] == [(name, "", module, 0, 0, 0xFFFFFFFF8104F45A, 0)]


def test_source_lines_and_inlining_are_kept():
    frames = samples_of(read_perf((FIXTURES / "perf-source-lines.txt").read_bytes()))[0]["frames"]
    assert [(name, file, line) for name, file, _, line, *_ in frames[1:]] == [
        ("main", "kiln.c", 9),
        ("fire", "kiln.c", 7),
        ("spin", "kiln.c", 3),
    ]
    (sample,) = samples_of(read_perf(f"{HEADER}\n\t4f g (inlined)\n\t4f f (/a)\n".encode()))
    assert [(frame[0], frame[-1]) for frame in sample["frames"]] == [("f", 0), ("g", 1)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Warning: 3 lost chunks", "expected a sample's header or a frame, found \"Warning: 3"),
        ("\tmain (/bin/app)", "expected a sample's header or a frame"),
        ("app 12 45.678: PERF_RECORD_COMM exec: app:12/12", "not a sample"),
    ],
)
def test_no_line_is_skipped(line, cause):
    with pytest.raises(InputError, match=f"line 3: {cause}"):
        read_perf(f"{HEADER}\n\t4f f (/a)\n{line}\n".encode())
