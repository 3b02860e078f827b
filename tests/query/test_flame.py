from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emberline.model.errors import InputError
from emberline.model.profile import SampleType
from emberline.query.export import export
from emberline.query.files import select_profiles
from emberline.query.flame import diff_graph, flame_graph, inverted, sandwich
from emberline.query.table import function_table, matched_total
from tests.naive import REST, naive_flame, naive_table, nodes_of
from tests.profiles import make_profile, stacks_of

# Few names and small values, so that ties, recursion and shared prefixes are the rule.
names = st.sampled_from(["a", "ab", "b", "other", "é", ""])
stacks = st.lists(names, max_size=5).map(tuple)
samples = st.dictionaries(stacks, st.integers(1, 3) | st.integers(1, 10**12), max_size=30)
splits = st.lists(samples, min_size=1, max_size=4)
limits = st.none() | st.integers(1, 25)
paths = st.lists(names, max_size=2).map(tuple)
skips = st.sampled_from([0, 0, 1, 2])


def selection_of(*parts):
    """A selection with a tree for each part."""
    each = [select_profiles([make_profile(part)]) for part in parts]
    total = sum(one.total for one in each)
    return replace(each[0], parts=[one.parts[0] for one in each], total=total)


class LittleRoom:
    """So little that every tree is a group of its own."""

    most = 1 << 20

    def hold(self, size):
        assert size <= self.most
        return nullcontext()


def cramped(*parts, divisor=1):
    selection = replace(selection_of(*parts), divisor=divisor)
    large = [replace(part, nbytes=LittleRoom.most // 2) for part in selection.parts]
    return replace(selection, parts=large, room=LittleRoom())


def summed(parts):
    return sum(map(Counter, parts), Counter())


@given(splits, limits, paths, skips)
def test_a_flame_graph_of_many_trees_is_exact(parts, limit, path, skip):
    graph = flame_graph(selection_of(*parts), limit, path, skip)
    assert nodes_of(graph) == naive_flame([summed(parts)], limit, path, skip)


@given(splits, splits, limits, paths, skips)
def test_a_diff_ranks_by_its_larger_side(base, new, limit, path, skip):
    graph = diff_graph(selection_of(*base), selection_of(*new), limit, path, skip)
    assert nodes_of(graph) == naive_flame([summed(base), summed(new)], limit, path, skip)


@given(st.lists(samples, min_size=2, max_size=4), splits, limits, paths, skips, st.integers(1, 3))
def test_trees_that_exceed_the_memory_give_the_same_graphs(base, new, limit, path, skip, divisor):
    roomy = replace(selection_of(*base), divisor=divisor)
    tight = cramped(*base, divisor=divisor)
    for ask in (flame_graph, inverted):
        assert nodes_of(ask(tight, limit, path, skip)) == nodes_of(ask(roomy, limit, path, skip))
    assert nodes_of(sandwich(tight, "a", limit).callers) == nodes_of(
        sandwich(roomy, "a", limit).callers
    )
    expected = diff_graph(roomy, selection_of(*new), limit, path, skip)
    found = diff_graph(tight, cramped(*new), limit, path, skip)
    assert nodes_of(found) == nodes_of(expected)
    assert found.weight.tolist() == expected.weight.tolist()


def test_a_stack_that_is_small_in_every_group_and_large_in_sum_is_found():
    parts = [{(f"local{number}",): 10, ("everywhere",): 3} for number in range(4)]
    assert nodes_of(flame_graph(cramped(*parts), 1))[("everywhere",)] == ((12, 12),)


@pytest.mark.parametrize("path", [(), ("main",)])
def test_a_guide_too_large_for_the_memory_is_taken_in_pieces(path):
    parts = [
        {("main", f"local{part}-{number}"): 100 + number for number in range(200)}
        | {("main", "everywhere", f"leaf{part % 2}"): 90}
        for part in range(9)
    ]
    graph = flame_graph(cramped(*parts), 40, path)
    assert nodes_of(graph) == naive_flame([summed(parts)], 40, path)


@given(st.dictionaries(stacks, st.integers(-3, 3).filter(bool), max_size=30), limits)
def test_signed_values_rank_by_absolute_sums(signed, limit):
    assert nodes_of(flame_graph(selection_of(signed), limit)) == naive_flame([signed], limit)


@given(splits, limits, paths, skips)
def test_an_inverted_graph_covers_the_whole_selection(parts, limit, path, skip):
    backwards = {stack[::-1]: value for stack, value in summed(parts).items()}
    graph = inverted(selection_of(*parts), limit, path, skip)
    assert nodes_of(graph) == naive_flame([backwards], limit, path, skip)


@given(splits, names, limits)
def test_a_sandwich_counts_each_sample_once(parts, name, limit):
    callers, callees = Counter(), Counter()
    for stack, value in summed(parts).items():
        if name in stack:
            callers[stack[: stack.index(name)][::-1]] += value
            callees[stack[stack.index(name) + 1 :]] += value
    found = sandwich(selection_of(*parts), name, limit)
    assert nodes_of(found.callers) == naive_flame([callers], limit)
    assert nodes_of(found.callees) == naive_flame([callees], limit)


@given(splits)
def test_tables_and_searches_count_recursion_once(parts):
    table = function_table(selection_of(*parts))
    sums = zip(table.own.tolist(), table.total.tolist(), strict=True)
    assert dict(zip(table.names.tolist(), sums, strict=True)) == naive_table(summed(parts))
    assert table.own.tolist() == sorted(table.own.tolist(), reverse=True)
    expected = sum(value for stack, value in summed(parts).items() if {"a", "ab"} & set(stack))
    assert matched_total(selection_of(*parts), "^a") == expected


frames = st.tuples(names, st.integers(0, 3))
with_lines = st.dictionaries(
    st.lists(frames, max_size=4).map(tuple), st.integers(1, 9), max_size=20
)


@given(st.lists(with_lines, min_size=1, max_size=4), paths)
def test_an_export_keeps_lines(parts, path):
    expected = {
        stack: value
        for stack, value in summed(parts).items()
        if tuple(name for name, _ in stack[: len(path)]) == path
    }
    profile = export(selection_of(*parts), path)
    assert stacks_of(profile, lines=True) == expected
    assert len(profile) == len(expected)


def test_a_function_with_hundreds_of_lines_keeps_them_all():
    first = {(("main", 1), ("f", line), ("g", 0)): line for line in range(1, 400)}
    second = {(("main", 2), ("f", line), ("g", 0)): 1 for line in range(500, 200, -1)}
    assert stacks_of(export(selection_of(first, second)), lines=True) == first | second


@given(splits, paths, limits)
def test_a_path_can_be_put_back_above_its_graph(parts, path, limit):
    chosen = {stack: value for stack, value in summed(parts).items() if stack[: len(path)] == path}
    graph = flame_graph(selection_of(*parts), limit, path).under(path)
    assert nodes_of(graph) == naive_flame([chosen], limit and limit + len(path))


@pytest.mark.parametrize("trees", [1, 3])
def test_a_wide_node_is_truncated_by_value_then_name(trees):
    wide = {("main", f"f{number:04}"): 1 + (number % 100 == 0) for number in range(3000)}
    items = list(wide.items())
    selection = selection_of(*(dict(items[part::trees]) for part in range(trees)))
    for limit, skip in [(1, 0), (20, 0), (400, 0), (400, 50), (2999, 0)]:
        graph = flame_graph(selection, limit, ("main",), skip)
        assert nodes_of(graph) == naive_flame([wide], limit, ("main",), skip)


def test_a_function_called_other_is_not_the_remainder():
    graph = flame_graph(selection_of({("other",): 5, ("other", "x"): 4, ("a",): 1, ("b",): 2}), 2)
    assert nodes_of(graph) == {
        (): ((12, 0),),
        ("other",): ((9, 5),),
        (REST,): ((3, 3),),
        ("other", "x"): ((4, 4),),
    }
    names, levels = graph.pyroscope_levels()
    assert names == ["total", "other", "x", "other"]
    assert levels[1].tolist() == [0, 9, 5, 1, 0, 3, 3, 3]


def test_levels_are_as_pyroscope_sends_them():
    names, levels = flame_graph(
        selection_of({"a": 1, "a;b": 3, "a;c": 2, "d": 4})
    ).pyroscope_levels()
    assert names == ["total", "a", "d", "b", "c"]
    assert [level.tolist() for level in levels] == [
        [0, 10, 0, 0],
        [0, 6, 1, 1, 0, 4, 4, 2],
        [1, 3, 3, 3, 0, 2, 2, 4],
    ]
    diff = diff_graph(selection_of({"a;b": 3}), selection_of({"a;b": 1, "a;c": 2}))
    assert diff.pyroscope_levels()[1][2].tolist() == [0, 3, 3, 0, 1, 1, 2, 0, 0, 0, 0, 2, 2, 3]


def test_units_of_time_are_respected_when_files_merge():
    coarse = make_profile({"a": 2}, [SampleType("cpu", "microseconds")])
    selection = select_profiles([coarse, make_profile({"a": 5})])
    assert (selection.type.unit, selection.total) == ("nanoseconds", 2005)
    with pytest.raises(InputError, match="different units: bytes, microseconds"):
        select_profiles([coarse, make_profile({"a": 5}, [SampleType("cpu", "bytes")])])


def test_a_sum_past_64_bits_is_refused():
    with pytest.raises(InputError, match="64 bits"):
        select_profiles([make_profile({"a": 2**62, "b": -(2**62)})])
