"""Profiles that other projects published, against values that other tools computed."""

import json
import os
from fractions import Fraction
from pathlib import Path

import pytest

from emberline.formats.detect import read_file
from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from tests.formats.checks import check_valid, self_values
from tests.profiles import stacks_of

CHECKOUT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("EMBERLINE_CORPUS", CHECKOUT.parent / "shared" / "corpus"))
if not (CORPUS / "expected.json").exists():
    pytest.skip(f"no corpus at {CORPUS}; EMBERLINE_CORPUS names it", allow_module_level=True)

FILES = json.loads((CORPUS / "expected.json").read_text())
NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file["file"])
def test_a_file_gives_its_expected_values(file):
    format_name, profile = read_file(CORPUS / file["file"])
    check_valid(profile)
    assert format_name == file["format"]
    for expected in file["sample_types"]:
        kind = profile.types[profile.type_index(expected["type"])]
        factor = Fraction(1, 10**kind.scale)
        if kind.unit != expected["unit"] and expected["unit"] != "none":
            factor *= Fraction(NANOSECONDS[kind.unit], NANOSECONDS[expected["unit"]])
        found = self_values(profile, kind.name)
        wanted = dict(expected["top_self"]) | {None: expected.get("no_stack", 0)}
        slack = 0
        if isinstance(expected["total"], float):
            slack = expected["total"] * 1e-9
        elif format_name == "jfr" and kind.unit == "nanoseconds":
            slack = self_values(profile, kind.name.partition(":")[0]).total()  # 1 ns an event
        assert abs(found.total() * factor - expected["total"]) <= slack, kind
        for name, value in wanted.items():
            assert abs(found[name] * factor - value) <= slack, (kind, name)

    again = read_pprof(write_pprof(profile))
    assert again.types == profile.types
    assert stacks_of(again, lines=True) == stacks_of(profile, lines=True)
