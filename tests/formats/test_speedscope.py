import json

import pytest

from emberline.formats.speedscope import read_speedscope, read_speedscope_profiles
from emberline.formats.speedscope_writer import write_speedscope
from emberline.model.errors import InputError
from emberline.model.profile import SampleType
from tests.formats.checks import check_valid, samples_of
from tests.formats.examples import SPEEDSCOPE, evented, sampled, speedscope
from tests.profiles import make_profile, stacks_of


def test_fractions_of_seconds_in_two_profiles_are_kept():
    profile = read_speedscope(speedscope(sampled([0.25], name="x"), sampled([0.5], name="y")))
    assert check_valid(profile).types == (SampleType("weight", "nanoseconds"),)
    assert stacks_of(profile, lines=True) == {(("a", 3), ("b", 0)): 750_000_000}
    assert [sample["tags"]["profile_name"] for sample in samples_of(profile)] == ["x", "y"]


@pytest.mark.parametrize(
    ("weights", "scale", "values"),
    [([2**60 + 1], 0, [2**60 + 1]), ([1.0, 2], 0, [1, 2]), ([0.07, 0.1 + 0.2, 3], 2, [7, 30, 300])],
)
def test_other_weights_get_the_least_scale(weights, scale, values):
    profile = read_speedscope(speedscope(sampled(weights, "none")))
    assert (profile.types[0], profile.values[0].tolist()) == (("weight", "count", scale), values)


def test_profiles_in_other_units_are_not_added_together():
    profile = check_valid(read_speedscope(SPEEDSCOPE))
    assert stacks_of(profile, "weight") == {("a", "b"): 225}
    assert stacks_of(profile, "weight_nanoseconds") == {("a",): 3_500_000, ("a", "b"): 500_000}
    assert [
        (name, unit, part.types, check_valid(part).values.sum())
        for name, unit, part in read_speedscope_profiles(SPEEDSCOPE)
    ] == [
        ("heap", "bytes", (SampleType("weight", "bytes", 2),), 225),
        ("", "milliseconds", (SampleType("weight", "nanoseconds"),), 4_000_000),
    ]


def test_time_when_no_frame_is_open_is_nobodys():
    data = speedscope(evented(("O", 0, 5), ("C", 0, 6), ("O", 0, 10), ("C", 0, 12)))
    assert stacks_of(read_speedscope(data)) == {("a",): 3}


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        (sampled([1], samples=[[2]]), r"profiles\[0\].samples: no frame 2"),
        (sampled([1], samples=[[0], [1]]), "2 samples but 1 weights"),
        (sampled([1, "2"]), r'weights\[1\]: expected a number that fits in 64 bits, found "2"'),
        (sampled([1e11]), "more than 64 bits"),
        (evented(("O", 0, 2), ("C", 0, 1)), r"events\[1\]: its time is before"),
        (evented(("O", 0, 1), ("C", 1, 2)), r"events\[1\]: frame 1 is not the innermost"),
        (evented(("C", 0, 1)), r"events\[0\]: frame 0 is not the innermost"),
        (evented(("O", 0, 1)), "frame 0 is never closed"),
        ({}, 'type: expected "sampled" or "evented", found nothing'),
    ],
)
def test_bad_input_is_refused(profile, cause):
    with pytest.raises(InputError, match=cause):
        read_speedscope(speedscope(profile))


def test_the_writer_gives_what_the_schema_requires():
    profile = make_profile([([("a", 3), "</script>"], 2), ([("a", 3), "</script>"], 5)])
    assert json.loads(write_speedscope(profile)) == {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "emberline",
        "name": "cpu",
        "shared": {"frames": [{"name": "a", "line": 3}, {"name": "</script>"}]},
        "profiles": [
            sampled([7], "nanoseconds", name="cpu") | {"startValue": 0, "endValue": 7},
        ],
    }
