"""Far more nodes tie at the cut than are shown: the answer is exact, and memory stays small."""

import numpy as np
import pytest

from benchmarks import workloads
from benchmarks.harness import peak_megabytes
from emberline.query.files import select_profiles
from emberline.query.flame import flame_graph, inverted
from emberline.tree.resolve import Side, View, resolve
from tests.naive import naive_flame, nodes_of
from tests.profiles import make_profile


def crowd(late_value):
    """The first parents by name are the lightest, so their children are the last to be met."""
    samples = {("main", f"p{parent:03}"): 1000 * (parent + 1) for parent in range(150)}
    for parent in range(150):
        value = late_value if parent == 7 else 100
        samples |= {("main", f"p{parent:03}", f"c{child:03}"): value for child in range(150)}
    return samples


@pytest.mark.parametrize("late_value", [100, 101])
def test_ties_go_by_path_whatever_the_order_in_which_they_are_met(late_value):
    samples = crowd(late_value)
    selection = select_profiles([make_profile(samples)])
    for limit, path, skip in [(200, (), 0), (500, ("main",), 0), (400, ("main",), 2)]:
        graph = flame_graph(selection, limit, path, skip)
        assert nodes_of(graph) == naive_flame([samples], limit, path, skip)


def test_ties_towards_callers():
    samples = crowd(100)
    backwards = select_profiles([make_profile({s[::-1]: value for s, value in samples.items()})])
    assert nodes_of(inverted(backwards, 400)) == naive_flame([samples], 400)


@pytest.mark.parametrize(("parents", "children"), [(500, 500), (1, 250_000)])
def test_ties_take_less_memory_than_a_query_reserves(parents, children):
    weighted = select_profiles([workloads.equal_children(parents, children)]).parts[0].weigh()
    graphs = []
    peak = peak_megabytes(lambda: graphs.append(resolve([Side([weighted])], View(1000))))
    assert np.count_nonzero(graphs[0].name >= 0) == 1000
    assert peak * 1e6 < weighted.tree.nbytes + weighted.values.nbytes + 400 * 1000
