import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.model.columns import Strings, offsets_of
from emberline.model.profile import FRAME, NUMBER, NumberSets, Profile, SampleType, Stacks
from tests.formats.checks import check_valid, samples_of
from tests.formats.examples import PPROF, SPAN_ID, TRACE_ID
from tests.profiles import make_profile, stacks_of

INT32 = st.integers(-(2**31), 2**31 - 1)
INT64 = st.integers(-(2**63), 2**63 - 1)
UINT64 = st.sampled_from([0, 0x10]) | st.integers(0, 2**64 - 1)
WORD = st.sampled_from(["0x10", "0x0", "0x010", "span_id", "é" * 70]) | st.text(min_size=1)
TYPE = st.builds(
    SampleType, WORD | st.just(""), st.sampled_from(["", "count", "bytes"]), st.integers(0, 18)
)


@st.composite
def profiles(draw):
    def some(items, least=0, most=4):
        return draw(st.lists(items, min_size=least, max_size=most))

    def index(items, first=0):
        return st.integers(first, len(items) - 1)

    def column(items, dtype):
        return np.array(some(items, count, count), dtype) if draw(st.booleans()) else None

    def offsets(runs):
        return offsets_of(np.array([len(run) for run in runs], np.int64))

    strings = ["", *some(WORD, 1)]
    text, line = index(strings), st.just(0) | INT32
    frames = some(st.tuples(UINT64, index(strings, 1), text, text, line, line, st.integers(0, 1)))
    frames.append((0, 0, 0, 0, 0, 0, 0))
    stacks = some(st.lists(index(frames), max_size=6), 1)
    tag_sets = [(), *(tuple(sorted(tags.items())) for tags in some(st.dictionaries(WORD, WORD)))]
    numbers = [[], *some(st.lists(st.tuples(st.just(0) | INT64, text, text), max_size=3))]
    types = draw(st.lists(TYPE, min_size=1, max_size=3, unique_by=lambda kind: kind.name))
    count = draw(st.integers(0, 4))
    trace_id = column(st.tuples(UINT64, UINT64), np.uint64)
    values = some(INT64, count * len(types), count * len(types))
    return Profile(
        types=tuple(types),
        default_type=draw(index(types)),
        strings=Strings.of(strings),
        frames=np.array(frames, FRAME),
        stacks=Stacks(np.array([f for stack in stacks for f in stack], np.int32), offsets(stacks)),
        stack=np.array(some(index(stacks), count, count), np.int32),
        values=np.array(values, np.int64).reshape(len(types), count),
        tag_set=column(index(tag_sets), np.int32),
        number_set=column(index(numbers), np.int32),
        span_id=column(UINT64, np.uint64),
        trace_id=None if trace_id is None else trace_id.reshape(count, 2),
        tag_sets=tuple(tag_sets),
        number_sets=NumberSets(
            np.array([number for run in numbers for number in run], NUMBER), offsets(numbers)
        ),
        time=draw(INT64),
        duration=draw(INT64),
        period=draw(INT64),
        period_type=draw(TYPE),
    )


@settings(max_examples=150)
@given(profiles())
def test_any_profile_reads_back_the_same(profile):
    again = check_valid(read_pprof(write_pprof(check_valid(profile))))
    assert samples_of(again) == samples_of(profile)
    for field in ("types", "default_type", "time", "duration", "period", "period_type"):
        assert getattr(again, field) == getattr(profile, field)


def test_stacks_whose_lengths_take_several_bytes_read_back():
    depths = (126, 127, 128, 8_000, 20_000)
    profile = make_profile([([f"f{index}" for index in range(depth)], depth) for depth in depths])
    assert stacks_of(read_pprof(write_pprof(profile))) == stacks_of(profile)


def test_what_no_sample_uses_is_left_out():
    profile = make_profile({"kept": 1, "dropped": 2}).where(np.array([True, False]))
    written = write_pprof(profile)
    assert b"kept" in written
    assert b"dropped" not in written


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_go_tool_pprof_reads_lines_inlining_and_labels(tmp_path):
    path = tmp_path / "written.pprof"
    path.write_bytes(write_pprof(read_pprof(PPROF)))
    command = ["go", "tool", "pprof", "-symbolize=none", "-lines", "-traces", str(path)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = [" ".join(line.split()) for line in report.splitlines()]
    start = lines.index("glaze: ash")
    assert lines[start + 1 : start + 3] == [f"span_id: {SPAN_ID}", f"trace_id: {TRACE_ID}"]
    assert lines[start + 4 : start + 6] == ["inner :12 (inline)", "outer kiln.go:5"]
