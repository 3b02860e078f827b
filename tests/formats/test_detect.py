import gzip
import io
import sys

import pytest

from emberline.formats.detect import read_file, read_profile
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from tests.formats import examples
from tests.formats.checks import FIXTURES, message, samples_of
from tests.profiles import stacks_of

RECORDINGS = sorted(path for path in FIXTURES.glob("*.*") if path.suffix not in (".sh", ".labels"))
TEXTS = {
    "folded": "# a comment\nbrûler;spin € 3\nbrûler 2\n",
    "perf": (FIXTURES / "perf.txt").read_text().replace("fire", "brûler"),
    "speedscope": examples.SPEEDSCOPE.decode().replace(", ", ",\n").replace("a.py", "é.py"),
    "cpuprofile": examples.CPUPROFILE.decode().replace(", ", ",\n").replace("spin", "brûler"),
    "otlp": examples.OTLP_JSON.decode().replace(", ", ",\n").replace("outer", "brûler"),
}
WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \n") + "\n\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "tabs as spaces": lambda text: text.expandtabs().encode(),
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("format_name", TEXTS)
def test_text_however_saved_gives_the_clean_files_result(format_name, way):
    found, profile = read_profile(WAYS_TO_SAVE[way](TEXTS[format_name]))
    assert found == format_name
    assert samples_of(profile) == samples_of(read_profile(TEXTS[format_name].encode())[1])


@pytest.mark.parametrize(
    "line", ["{main};f 1", "[unknown];f 1", "Thread 12 main: run;f 1", "app 12 3.5: x;f 1", "a:b 1"]
)
def test_folded_stacks_that_look_like_something_else(line):
    found, profile = read_profile(line.encode())
    assert (found, stacks_of(profile)) == ("folded", {tuple(line[:-2].split(";")): 1})


def test_pprof_may_start_with_its_samples_and_otlp_with_its_dictionary():
    assert read_profile(message(examples.pprof_sample([2], 1)) + examples.PPROF)[0] == "pprof"
    resources = 2 + examples.OTLP[1]
    assert read_profile(examples.OTLP[resources:] + examples.OTLP[:resources])[0] == "otlp"


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", "x: there is no profile in it"),
        (b"a 1\nb 12ms\n", 'x:2: expected a count after the last space, found "12ms"'),
        (b"a \x1b[31m\n", 'x:1: expected a count after the last space, found "\\x1b[31m"'),
        (b"a 1\nb 2\n\0\0\0\0", "x:3: expected text, found a zero byte"),
        ("a 1\nb 2".encode("utf-16")[:-1], "x:2: not valid UTF-16-LE"),
        (b'{"nodes": [\n1,,]}', "x:2: not JSON at column 3"),
        (b'{"a": ' + b"[" * 10**6, "x: the JSON is nested too deeply"),
        (b'// saved 2024\n{"nodes": []}', "x:1: this comes before what looks like JSON"),
        (b'{"traceEvents": []}', "x: this JSON is not a speedscope, .cpuprofile or OTLP profile"),
        (b"PERFILE2h\0\0\0", "x: this is perf's binary data"),
        (b"\x7fELF\2\1\1\0", "x: not a valid pprof profile: at byte 0"),
        (examples.PPROF[:40], "x: not a valid pprof profile: at byte"),
        (gzip.compress(b"a 1")[:-1], "x: at byte 22: the gzip data is cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_says_where_and_why(data, error):
    with pytest.raises(InputError) as raised:
        read_profile(data, name="x")
    assert str(raised.value).startswith(error)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_every_format_keeps_the_limits(path):
    for limit in ("max_samples", "max_stack_depth", "max_inflated_bytes"):
        with pytest.raises(LimitError, match=f"{path.name}: .*{limit.replace('_', '-')}"):
            read_file(path, Limits(**{limit: 0}))


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"a 1"))))
    assert stacks_of(read_file("-")[1]) == {("a",): 1}


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read_file(tmp_path / "absent")
