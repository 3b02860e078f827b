"""Real profilers' output. Each total is what tests/fixtures/record.sh or `jfr print` found."""

import gzip

import pytest

from emberline.formats.detect import read_file, read_profile
from emberline.formats.folded_writer import write_folded
from emberline.formats.pprof_writer import write_pprof
from emberline.formats.speedscope_writer import write_speedscope
from tests.formats.checks import FIXTURES, check_valid, samples_of, self_values
from tests.profiles import stacks_of

PERF = {"cpu-clock:u": 15, "cpu-clock:u:period": 15 * 10_101_010}

# For each file: its format, the end of the heaviest stack of its default type, and some totals.
EXPECTED = {
    "go-cpu.pprof.gz": ("pprof", "main.fire;main.spin", {"samples": 51, "cpu": 510_000_000}),
    "go-heap.pprof.gz": ("pprof", "main.main.func1;main.fire", {"inuse_space": 35_168_202}),
    "jdk.jfr.gz": (
        "jfr",
        "Kiln.fire;Kiln.spin",
        {
            "jdk.ExecutionSample": 59,
            "jdk.CPUTimeSample:samplingPeriod": 560_000_000,
            "jdk.ObjectAllocationSample:weight": 33_178_640,
            "jdk.JavaMonitorEnter:duration": 237_574_769,
            "jdk.ThreadPark:duration": 314_682_694,
        },
    ),
    "async-profiler.jfr.gz": (
        "jfr",
        "Kiln.fire;Kiln.spin",
        {
            "jdk.ExecutionSample": 58,
            "profiler.WallClockSample": 121,
            "profiler.WallClockSample:samples": 622,
            "jdk.ObjectAllocationInNewTLAB:tlabSize": 21_233_984,
            "profiler.LiveObject:allocationSize": 8_388_736,
            "profiler.Malloc:size": 2_966_029,
        },
    ),
    "java-agent.jfr.gz": ("jfr", "Kiln.fire;Kiln.spin", {"jdk.JavaMonitorEnter": 19}),
    "jfr-converter.otlp": ("otlp", "Kiln.fire;Kiln.spin", {"cpu": 58}),
    "node.cpuprofile.gz": ("cpuprofile", "fire;(anonymous);spin", {"samples": 441}),
    "py-spy.folded": ("folded", "spin (kiln.py:4)", {"samples": 27}),
    "py-spy.speedscope.json": (
        "speedscope",
        "brûler.<locals>.<listcomp>;spin",
        {"weight": 300_000_000},
    ),
    "perf.txt": ("perf", "main;fire;spin", PERF),
    "perf-source-lines.txt": ("perf", "main;fire;spin", PERF),
    "perf-flat.txt": ("perf", "spin", PERF),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_recording_is_detected_and_read(name):
    format_name, hottest, totals = EXPECTED[name]
    found, profile = read_file(FIXTURES / name)
    assert found == format_name
    stacks = stacks_of(check_valid(profile))
    assert ";".join(max(stacks, key=stacks.get)).endswith(hottest)
    assert {kind: self_values(profile, kind).total() for kind in totals} == totals


@pytest.mark.parametrize("name", EXPECTED)
def test_gzip_makes_no_difference(name):
    data = (FIXTURES / name).read_bytes()
    other = gzip.decompress(data) if name.endswith(".gz") else gzip.compress(data)
    assert samples_of(read_profile(other)[1]) == samples_of(read_profile(data)[1])


@pytest.mark.parametrize("name", EXPECTED)
def test_each_writer_keeps_the_stacks(name):
    _, profile = read_file(FIXTURES / name)
    writers = {"pprof": write_pprof, "folded": write_folded, "speedscope": write_speedscope}
    for format_name, write in writers.items():
        found, again = read_profile(write(profile))
        assert found == format_name
        if profile.types[profile.default_type].unit == "microseconds" and found == "speedscope":
            assert stacks_of(again) == {s: value * 1000 for s, value in stacks_of(profile).items()}
        else:
            assert stacks_of(again) == stacks_of(profile)
