"""The graph, the table and the sandwich. A server and an exported file must answer alike."""

import pytest

from emberline.query.files import select_profiles
from emberline.server.page.standalone import write_html
from tests.profiles import make_profile
from tests.server.harness import pprof, series
from tests.ui.browser import ROW
from tests.ui.shop import EXPLORE, NEW, START, seconds

HOSTILE = ['<img src=x onerror="document.title=1">', "</script><script>1()</script>", "__proto__"]


@pytest.fixture(params=["served", "exported"])
def show(request, user, tmp_path):
    """Opens samples in the page."""

    def served(samples, **labels):
        client = request.getfixturevalue("client")
        assert client.try_push(series(pprof(samples, START), **labels)).status_code == 200
        user.visit(client.url, **EXPLORE)

    def exported(samples, **labels):
        path = tmp_path / "profile.html"
        path.write_text(write_html([select_profiles([make_profile(samples)])], str(labels)))
        user.page.context.set_offline(True)
        user.visit(path.as_uri())

    return served if request.param == "served" else exported


def test_zoom_tooltips_inversion_and_back(user, show):
    show(NEW)
    assert user.point(0.8, 2).startswith(
        "render Total 6 s 26.7% 6,000,000,000 nanoseconds Self 3 s"
    )
    user.zoom(0.8, 2)
    assert (user.state()["path"], user.total()) == (["main", "render"], seconds(6))
    assert user.point(0.2, 3).startswith("escape Total 3 s 13.3%")
    user.page.reload()
    user.wait()
    assert user.total() == seconds(6)
    user.click("Inverted")
    assert user.point(0.8, 1).startswith("escape Total 4.5 s")
    assert user.point(0.85, 2).startswith("parse Total 1.5 s")
    user.back()
    user.back()
    assert user.total() == seconds(22.5)


def test_the_keyboard(user, show):
    show(NEW)
    user.graph().focus()
    user.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert user.tooltip().startswith("render")
    user.press("Enter")
    assert user.total() == seconds(6)
    user.press("Backspace")
    assert user.state()["path"] == "main"
    user.press("Escape", "i", "ArrowDown", "ArrowRight", "f")
    assert user.state()["function"] == "escape"
    user.press("/", "a")
    assert user.page.get_by_label("Search functions").input_value() == "a"


def test_colours_follow_the_package_and_a_right_click_opens_a_function(user, show):
    show({"net/http.Get": 4, "net/http.(*Client).Do": 3, "java/util/List.add": 2, "os.Open": 1})
    colours = [tuple(user.colour(across, 1)) for across in (0.2, 0.55, 0.8, 0.95)]
    assert colours[0] == colours[1] and len(set(colours)) > 1
    user.point(0.8, 1)
    user.page.mouse.down(button="right")
    user.page.mouse.up(button="right")
    assert user.state()["function"] == "java/util/List.add"


def test_the_table_sorts_and_opens_a_sandwich_with_lines(user, show):
    show([*NEW, ([("main", 2), ("parse", 20), ("parse", 20), ("parse", 21)], 10**9)])
    assert user.table() == [
        ["audit", *seconds(15, 15)],
        ["escape", *seconds(4.5, 4.5)],
        ["render", *seconds(3, 6)],
        ["parse", *seconds(1, 2.5)],
        ["main", *seconds(0, 23.5)],
    ]
    user.click("Total", exact=False)
    assert [row[0] for row in user.table()] == ["main", "audit", "render", "escape", "parse"]
    user.click("Total", exact=False)
    assert user.table()[0][0] == "parse"

    user.click("parse", "cell")
    assert user.table("Lines") == [[":20", *seconds(0, 2.5)], [":21", *seconds(1, 1)]]
    assert user.point(0.3, 1, "Callees").startswith("escape Total 1.5 s")
    user.click("escape", "cell")
    assert user.point(0.9, 1, "Callers").startswith("parse Total 1.5 s")
    user.zoom(0.9, 1, "Callers")
    assert user.total() == seconds(1.5, 4.5)


def test_the_smallest_stack_is_reached_and_counted_by_a_search(user, show):
    # More frames than one answer holds, most far narrower than a pixel.
    samples = {f"main;f{n:05};{'call;' * 9}leaf": 10**9 // n**2 for n in range(1, 1101)}
    show({**samples, "main;tiny;needle": 1})
    assert user.search("NEEDLE") == "<0.0001% (1 ns) matched"
    user.search("/^(leaf|f0)/")
    matched = user.page.locator(".matched b").get_attribute("title")
    assert matched == f"{sum(samples.values()):,} nanoseconds"
    assert user.search("/(/") == "Not a valid regular expression"

    user.graph().focus()
    user.press("ArrowDown", "Enter")
    row, values = 2, sorted([*samples.values(), 1], reverse=True)
    for _ in range(20):
        if not (tooltip := user.point(1, row)).startswith("Frames too small"):
            break
        user.zoom(1, row)
        rest = f"{sum(values[int(user.state()['skip']) :]):,} nanoseconds"
        assert user.total() == [rest] and rest in tooltip
        row = 3
    user.zoom(0.5, 4)
    assert (user.state()["path"], user.total()) == (["main", "tiny", "needle"], ["1 nanoseconds"])


def test_values_past_53_bits_keep_every_digit(user, show):
    show({"a;b": 2**62 + 1, "a;c": 2})
    assert user.total() == ["4,611,686,018,427,387,907 nanoseconds"]
    assert user.table()[0][:2] == ["b", "4,611,686,018,427,387,905 nanoseconds"]


def test_names_and_labels_stay_text(user, show):
    show([(HOSTILE, 5)], version=HOSTILE[0] + "</title>")
    for row, name in enumerate(HOSTILE, 1):
        assert user.point(0.5, row).startswith(name)
    user.click(HOSTILE[1], "cell")
    assert user.page.locator(".function h2").inner_text() == HOSTILE[1]
    assert user.page.locator("img").count() == 0
    refusal = user.page.evaluate(
        "() => { try { document.body.innerHTML = 'x' } catch { return 1 } }"
    )
    assert refusal == 1
    user.faults.clear()  # that breach of the policy


def test_a_deep_path_zooms(user, show):
    path = [f"a.long.package.name.Class.method{level}" for level in range(400)]
    show([(path, 3), (path[:-1], 4)])
    user.graph().evaluate("graph => graph.scrollTo(0, graph.scrollHeight)")
    user.wait()
    user.zoom(0.02, user.graph().evaluate("graph => graph.clientHeight") // ROW - 1)
    assert (user.state()["path"], user.total()) == (path, ["3 nanoseconds"])


def test_a_long_trunk_is_scrolled_past(user, show):
    trunk = "".join(f"frame{n};" for n in range(60))
    show({f"{trunk}left;{'deep;' * 40}leaf": 2, f"{trunk}right": 1})
    assert user.point(0.9, 3).startswith("right ")
    user.click("↑ 58 rows")
    assert user.point(0.9, 0).startswith("all ")
