from xml.etree import ElementTree

import pytest

from emberline.query.files import select_profiles
from emberline.query.flame import diff_graph, flame_graph
from emberline.query.svg import write_svg
from tests.profiles import CPU, make_profile


def selection(samples):
    return select_profiles([make_profile(samples)])


def frames(graph):
    """{tooltip: the rectangle's attributes}"""
    groups = ElementTree.fromstring(write_svg(graph, CPU, "<b>")).findall("{*}g")
    return {group.findtext("{*}title"): group.find("{*}rect").attrib for group in groups}


def edges(frame):
    return float(frame["x"]), float(frame["x"]) + float(frame["width"])


def test_frames_are_as_wide_as_their_values():
    found = frames(flame_graph(selection({"a;b": 1, "a;c": 2, "d": 1})))
    assert {tooltip: edges(frame) for tooltip, frame in found.items()} == {
        "total: 4 ns (100.0%)": (10, 1189.5),
        "a: 3 ns (75.0%)": (10, 894.5),
        "d: 1 ns (25.0%)": (895, 1189.5),
        "b: 1 ns (25.0%)": (10, 304.5),
        "c: 2 ns (50.0%)": (305, 894.5),
    }


def test_names_stay_text():
    found = frames(flame_graph(selection([(["</title><script>&\x00\ufffe"], 1)])))
    assert r"</title><script>&\x00\ufffe: 1 ns (100.0%)" in found


def test_a_function_called_other_is_not_the_remainder():
    found = frames(flame_graph(selection({"other": 8, "a": 1, "b": 1}), 1))
    assert list(found)[1:] == ["other: 8 ns (80.0%)", "(smaller frames): 2 ns (20.0%)"]


def test_in_a_diff_growth_is_red():
    found = frames(diff_graph(selection({"a": 1, "b": 3}), selection({"a": 3, "b": 1})))
    assert found["a: 1 ns (25.0%) → 3 ns (75.0%)"]["fill"] == "#e89898"
    assert found["b: 3 ns (75.0%) → 1 ns (25.0%)"]["fill"] == "#98c0e8"


@pytest.mark.parametrize("samples", [{}, {"a;b": 5, "a;c": -5, "d": -2}])
def test_empty_and_signed_graphs_stay_in_the_picture(samples):
    one = selection(samples)
    for graph in (flame_graph(one), diff_graph(one, selection({"d": 9, "e": 1}))):
        found = frames(graph)
        assert len(found) == len(graph)
        assert all(10 <= left < right <= 1190 for left, right in map(edges, found.values()))
