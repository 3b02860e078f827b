import pytest
from hypothesis import given
from hypothesis import strategies as st

from emberline.formats.folded import read_folded
from emberline.formats.folded_writer import write_folded
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.profile import SampleType
from tests.formats.checks import check_valid
from tests.profiles import make_profile, stacks_of


@pytest.mark.parametrize(
    ("text", "stacks"),
    [
        (b"a;b 3\r\na;c 2\r\n", {("a", "b"): 3, ("a", "c"): 2}),
        (b"Thread 1;f (x.py:2) 3 4", {("Thread 1", "f (x.py:2) 3"): 4}),
        (b"  a ; b \t 3  \na;b\t+1", {("a", "b"): 4}),
        (b"# took 12\n\n  #note\n#<Class:Foo>;new 2", {("#<Class:Foo>", "new"): 2}),
        (b" 4\n5\n", {(): 9}),
        (b"a;;b; -2", {("a", "", "b", ""): -2}),
        (b"a 9223372036854775807\nb -9223372036854775808", {("a",): 2**63 - 1, ("b",): -(2**63)}),
        (b"a 2.000\n", {("a",): 2}),
        (b"", {}),
    ],
)
def test_lines(text, stacks):
    assert stacks_of(check_valid(read_folded(text))) == stacks


def test_fractions_share_a_scale_and_are_written_back():
    profile = read_folded(b"a 3\nb 0.5\nc .125\nd 1.\n")
    assert profile.types == (SampleType("samples", "count", 3),)
    assert profile.values.tolist() == [[3000, 500, 125, 1000]]
    assert write_folded(profile) == b"a 3.000\nb 0.500\nc 0.125\nd 1.000\n"


def test_without_counts_each_line_counts_one():
    assert stacks_of(read_folded(b"a;b 3\na;b 3\n\nc", counts=False)) == {
        ("a", "b 3"): 2,
        ("c",): 1,
    }


@pytest.mark.parametrize("count", ["12ms", "1,000", "1e3", "-", ".", "1.2.3", "0x10", "a;b"])
def test_a_line_without_a_count_is_refused(count):
    with pytest.raises(InputError) as raised:
        read_folded(f"a 1\r\n\r\nb {count}\r\n".encode())
    assert str(raised.value) == f'line 3: expected a count after the last space, found "{count}"'


@pytest.mark.parametrize("text", [b"a 1\nb 9223372036854775808", b"a 922337203685477581\nb 0.5"])
def test_a_count_that_would_wrap_is_refused(text):
    with pytest.raises(InputError, match="line 2: counts need more than 64 bits"):
        read_folded(text)


@pytest.mark.parametrize(
    ("limit", "needed"),
    [("max_samples", 2000), ("max_stack_depth", 10), ("max_inflated_bytes", 4 * 20_000)],
)
def test_a_limit_is_exact(limit, needed):
    text = b"a;b;c;d;e;f;g;h;i;j 1\n" * 2000
    assert len(read_folded(text, Limits(**{limit: needed}))) == 2000
    with pytest.raises(LimitError, match=limit.replace("_", "-")):
        read_folded(text, Limits(**{limit: needed - 1}))


def test_the_writer_sums_sorts_and_keeps_names_on_their_line():
    samples = [([("b", 1)], 1), ([("b", 2)], 2), (["a;\n1"], 4), (["#c"], 5), ([], 6), ("z", 0)]
    assert write_folded(make_profile(samples)) == b" 6\n\\#c 5\na: 1 4\nb 3\n"


def test_the_writer_refuses_a_sum_that_would_wrap():
    with pytest.raises(InputError, match="more than 64 bits"):
        write_folded(make_profile([("a", 2**62), ("a", 2**62)]))


@given(st.lists(st.tuples(st.lists(st.text(), max_size=3), st.integers(1, 99)), max_size=5))
def test_no_name_changes_a_stacks_depth_or_value(samples):
    def by_depth(profile):
        stacks = stacks_of(profile)
        return [sum(n for stack, n in stacks.items() if len(stack) == depth) for depth in range(4)]

    profile = make_profile(samples)
    assert by_depth(read_folded(write_folded(profile))) == by_depth(profile)
