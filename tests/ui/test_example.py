"""What `make run` starts, as a newcomer meets it."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server.harness import CPU, Client

RUN = Path(__file__).parents[2] / "examples" / "run.py"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Its server, once that has seen the slow function."""
    data = tmp_path_factory.mktemp("example")
    command = [sys.executable, RUN, "--data", data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            with Client(re.search(r"http://\S+", run.stdout.readline()).group()) as client:
                deadline = time.monotonic() + 90
                while not (names(client, "1.0") and "validate_coupon" in names(client, "1.1")):
                    assert time.monotonic() < deadline
                    time.sleep(0.5)
                yield client
        finally:
            run.terminate()
        assert run.wait(30) == 0


def names(client, version):
    query = f'{CPU}{{service_name="shop", version="{version}"}}'
    answer = client.json("/pyroscope/render", query=query, **{"from": "now-5m"})
    return set(answer["flamebearer"]["names"]) - {"total"}


def test_the_hot_function_shows_in_render_and_on_the_command_line(example):
    assert "validate_coupon" not in names(example, "1.0")
    query = ["query", f'{CPU}{{service_name="shop"}}', "--server", example.url]
    assert "validate_coupon" in subprocess.check_output(
        [sys.executable, "-m", "emberline", *query], text=True
    )


def test_a_newcomer_finds_the_slow_function_and_its_version(user, example):
    user.visit(example.url)
    page = user.page
    page.get_by_role("link", name="Compare version 1.0 → 1.1").click()
    grew = page.get_by_role("region", name="Grew the most").get_by_role("button")
    expect(grew.first).to_contain_text("validate_couponnew")

    user.back()
    user.click("Flame graph", "link")
    user.click("validate_coupon", "cell")
    by_version = page.get_by_role("region", name="By version").get_by_role("button")
    expect(by_version).to_have_text([re.compile(r"^1\.000%$"), re.compile(r"^1\.1.*100%$")])
    assert "shop.py:" in user.table("Lines")[0][0]


def test_from_slow_against_normal_to_one_request_with_its_spans_logs_and_flame_graph(user, example):
    # Spans come before their profile, so look at a time that the profiles already cover.
    deadline = time.monotonic() + 90
    while True:
        until = str(int(time.time()) - 5)
        found = example.json("/api/v1/requests", endpoint="POST /checkout", until=until)
        if found["count"] >= 80:
            break
        assert time.monotonic() < deadline
        time.sleep(0.5)

    page = user.page
    user.visit(example.url, until=until)
    user.click("Slow requests", "link")
    user.click("POST /checkout", "link")
    more = page.get_by_role("region", name="More in slow requests").get_by_role("button")
    expect(more.first).to_contain_text("validate_coupon")
    expect(page.locator(".evidence .slow")).to_contain_text(re.compile(r"· [1-9][\d,]+ samples"))

    # On a busy machine, the sampler may miss a request.
    row, slow = next((row, one) for row, one in enumerate(found["requests"]) if one["samples"] > 4)
    page.get_by_role("table", name="Slowest requests").get_by_role("link").nth(row).click()
    spans = page.get_by_role("list", name="Spans").get_by_role("button")
    expect(spans).to_contain_text(["POST /checkout", "load cart", "apply coupon", "charge card"])
    expect(page.get_by_role("list", name="Logs")).to_contain_text(re.compile(r"coupon SAVE\d+"))
    user.wait()
    expect(spans.first).to_contain_text(f"{slow['samples']} samples")
    assert user.total() == [f"{slow['value']:,} nanoseconds"]
    assert user.table()[0][0] == "validate_coupon"
