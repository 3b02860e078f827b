import pytest

from emberline.formats.cpuprofile import read_cpuprofile
from emberline.model.errors import InputError
from tests.formats.checks import check_valid
from tests.formats.examples import CPUPROFILE, cpuprofile
from tests.profiles import stacks_of

OUTER, INNER = ("(anonymous)",), ("(anonymous)", "spin")


def test_a_sample_lasts_until_the_next():
    profile = check_valid(read_cpuprofile(CPUPROFILE))
    assert stacks_of(profile, "samples") == {(): 1, OUTER: 1, INNER: 2}
    assert stacks_of(profile, lines=True) == {
        (("(anonymous)", 1),): 2,
        (("(anonymous)", 1), ("spin", 2)): 5,
    }
    assert (profile.types[1].unit, profile.duration) == ("microseconds", 100_000)


def test_fractions_become_nanoseconds():
    profile = read_cpuprofile(cpuprofile(timeDeltas=[0, 0.25, 1, 0.5]))
    assert (profile.types[1].unit, stacks_of(profile)) == ("nanoseconds", {OUTER: 1000, INNER: 750})


def test_without_samples_the_hit_counts_serve():
    assert stacks_of(read_cpuprofile(cpuprofile(samples=None))) == {OUTER: 1, INNER: 2}


def test_half_a_surrogate_pair_in_a_name_is_replaced():
    profile = check_valid(read_cpuprofile(CPUPROFILE.replace(b"spin", rb"spin\ud83d")))
    assert ("(anonymous)", "spin?") in stacks_of(profile)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (cpuprofile(samples=[3, 9, 3, 3]), "samples: no node has the id 9"),
        (cpuprofile(timeDeltas=[1]), "4 samples but 1 timeDeltas"),
        (CPUPROFILE.replace(b'"parent": 2', b'"parent": 3'), "its own ancestor"),
        (CPUPROFILE.replace(b"[2]", b"[2, 2]"), "the child of two nodes"),
        (CPUPROFILE.replace(b'"id": 3', b'"id": 2'), "the same id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_cpuprofile(data)
