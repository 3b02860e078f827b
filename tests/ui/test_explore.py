"""Choosing what to look at: filters, times, the timeline, and comparisons."""

import time

from playwright.sync_api import expect

from tests.server.harness import CPU
from tests.ui.shop import COMPARE, EXPLORE, RANGE, START, seconds


def apply_filter(user, text, label="Filter by label"):
    user.page.get_by_role("combobox", name=label).fill(text)
    user.press("Enter")


def test_explore_fills_in_a_service_and_type_and_back_undoes_each_step(user, shop):
    user.visit(shop.url, view="explore", **RANGE)
    assert (user.state()["service"], user.state()["type"]) == ("mail", CPU)
    user.choose("Service", "shop")
    user.choose("Service", "All services")
    assert user.total() == seconds(1240)
    user.back()
    assert user.total() == seconds(1200)
    user.back()
    assert user.total() == seconds(40)


def test_filters_complete_names_and_values(user, shop):
    user.visit(shop.url, **EXPLORE)
    options = user.page.get_by_role("listbox").get_by_role("option")
    user.page.get_by_role("combobox", name="Filter by label").fill("reg")
    expect(options).to_have_text(["region2 values"])
    user.press("ArrowDown", "Enter")
    expect(options).to_have_text(["eu", "us"])
    options.last.click()
    user.wait()
    assert (user.state()["filter"], user.total()) == ('region="us"', seconds(900))
    user.page.keyboard.type(", version=")
    expect(options).to_have_text(["1.10"])


def test_every_matcher_applies(user, client):
    for value, (a, b, c) in enumerate(["13x", "03x", "12x", "13y"]):
        client.push({"f": 10**value}, START, a=a, b=b, c=c + "z")
    user.visit(client.url, **EXPLORE)
    apply_filter(user, '{a="1",b!="2",c=~"x.*"}')
    assert user.total() == ["1 nanoseconds"]


def test_errors_and_empty_selections_say_so_and_show_nothing_stale(user, shop):
    user.visit(shop.url, **EXPLORE)
    apply_filter(user, "region=eu")
    expect(user.page.get_by_role("alert")).to_contain_text('expected name="value"')
    expect(user.graph()).to_be_hidden()
    assert user.total() == []
    apply_filter(user, 'region="moon"')
    expect(user.page.get_by_text("No samples here")).to_be_visible()
    user.page.route("**/internal/graph*", lambda route: route.abort())
    apply_filter(user, 'region="eu"')
    expect(user.page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    user.page.unroute("**/internal/graph*")
    user.click("Try again")
    assert user.total() == seconds(300)


def test_a_steady_load_has_one_rate_at_every_step(user, shop):
    for span in (600, 3600, 12 * 3600):
        user.visit(shop.url, **{**EXPLORE, "until": START + span})
        expect(user.page.locator(".legend")).to_have_text("average2 cores")
        plot = user.page.locator(".plot")
        plot.hover(position={"x": plot.bounding_box()["width"] * 200 / span, "y": 30})
        assert "total 2 cores" in user.tooltip()


def test_splitting_dragging_and_picking_times(user, shop):
    user.visit(shop.url, **EXPLORE)
    user.choose("Split by", "region")
    expect(user.page.locator(".legend > *")).to_have_text(["eu0.5 cores", "us1.5 cores"])
    user.click("eu 0.5 cores")
    user.drag(user.page.locator(".plot"), 0.24, 0.49)
    assert user.total() == seconds(75)

    user.menu("2023-11-14 22:22:2")
    user.page.get_by_label("Until").fill("yesterday")
    user.click("Apply")
    expect(user.page.get_by_role("alert")).to_contain_text('"yesterday" is not a time')
    user.page.get_by_label("From").fill("2023-11-14 22:20")
    user.page.get_by_label("Until").fill("2023-11-14 22:21")
    user.click("Apply")
    user.page.wait_for_url("**/*22%3A21%3A00Z*")
    user.wait()
    assert user.total() == seconds(30)
    user.menu("2023-11-14")
    user.click("Last hour")
    assert user.state()["from"] == "now-1h"


def test_live_refresh_keeps_the_zoom(user, client):
    client.push({"main;a": 1, "other": 5}, time.time() - 5)
    user.visit(client.url, view="explore", path="main")
    user.click("Live")
    client.push({"main;a": 2}, time.time() - 1)
    expect(user.page.locator(".summary b:visible")).to_have_attribute("title", "3 nanoseconds")


def test_comparing_label_sets(user, shop):
    user.visit(shop.url, **EXPLORE)
    user.click("Compare", "link")
    assert user.state()["new_filter"] == 'version="1.10"'
    assert user.total() == seconds(300, 900)
    grew = user.page.get_by_role("region", name="Grew the most").get_by_role("button")
    expect(grew).to_have_text(["+66.7 ptauditnew0% → 66.7%"])
    assert user.table()[0][0] == "audit"
    assert "Total 0 · 0% 10 min · 66.7% +66.7 pt" in user.point(0.3, 2)
    (red, _, blue), (other_red, _, other_blue) = user.colour(0.3, 2), user.colour(0.8, 2)
    assert red > 2 * blue and other_blue > 1.5 * other_red

    user.click("Absolute")
    expect(grew).to_have_text(["+10 minauditnew0 → 10 min"])
    expect(user.page.get_by_role("region", name="Shrank")).to_contain_text("Nothing")
    user.click("Swap sides")
    expect(user.page.get_by_role("region", name="Shrank")).to_contain_text("auditgone")
    user.click("escape", "cell")
    assert user.total() == seconds(180, 180, 180, 180)


def test_comparing_times_a_side_with_itself_and_an_empty_side(user, shop):
    user.visit(shop.url, **COMPARE)
    assert set(user.page.locator(".change").all_inner_texts()) == {"0"}
    user.drag(user.page.locator(".plot").first, 0.24, 0.49)
    user.drag(user.page.locator(".plot").last, 0.49, 0.99)
    assert user.total() == seconds(300, 600)
    user.click("with a day earlier")
    assert user.total() == seconds(0, 1200)
    assert "+50 pt" in user.page.locator(".change").first.inner_text()
    assert "NaN" not in user.page.locator("main").inner_text() + user.point(0.3, 2)
