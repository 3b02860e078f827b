"""`convert` and `flame`."""

import gzip
import os
import pty
import sys
from xml.etree import ElementTree

import pytest

from emberline.cli.terminal import Progress
from emberline.formats.detect import read_file
from emberline.model.profile import SampleType
from tests.profiles import CPU

FOLDED = "main;draw 3\nmain;parse 2\nmain;parse;read 5\n"


@pytest.mark.parametrize(
    ("name", "format_name"),
    [("b.pb.gz", "pprof"), ("b.folded.gz", "folded"), ("b.speedscope.json", "speedscope")],
)
def test_the_name_tells_the_format(emberline, file, name, format_name):
    assert emberline("convert", file("a.folded", FOLDED), "-o", name) == ""
    assert read_file(name)[0] == format_name
    assert emberline("convert", name, "--format", "folded") == FOLDED


def test_one_file_keeps_every_type(emberline, file, tmp_path):
    name = file("a", {"a": (1, 10)}, types=(SampleType("samples", "count"), CPU))
    emberline("convert", name, "-o", "b.pprof")
    assert emberline.json("info", "b.pprof") == emberline.json("info", name)
    assert gzip.decompress((tmp_path / "b.pprof").read_bytes())
    assert emberline("convert", name, name, name, "--type", "cpu", "--format", "folded") == "a 30\n"


def test_flame_draws_what_is_in_focus(emberline):
    svg = emberline("flame", "-", "--focus", "parse", "--max-nodes", "2", "-o", "-", input=FOLDED)
    assert [title.text for title in ElementTree.fromstring(svg).findall(".//{*}title")] == [
        "total: 7 (100.0%)",
        "main: 7 (100.0%)",
        "parse: 7 (100.0%)",
        "(smaller frames): 5 (71.4%)",
    ]


def test_a_failure_leaves_the_output_as_it_was(emberline, file, tmp_path):
    good, bad = file("a.folded", FOLDED), file("b.folded", "a\n")
    assert "b.folded:1" in emberline.error("convert", bad, "-o", good)
    assert (tmp_path / good).read_text() == FOLDED
    assert "ends in .pprof" in emberline.error("convert", good, "-o", "a.png")
    assert "must end in .svg" in emberline.error("flame", good, "-o", "a.png")
    assert "no/a.svg: No such file" in emberline.error("flame", good, "-o", "no/a.svg")


def test_progress_shows_on_a_terminal_and_is_cleared(monkeypatch):
    screen, line = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(line, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with Progress("reading a.pprof"):
            assert shown.read(100).endswith(b" s  reading a.pprof")
        assert shown.read(1000).endswith(b"\r\x1b[K")
