"""Endpoints, slow against normal, and one request, on made-up data whose every number is known."""

import numpy as np
import pytest
from playwright.sync_api import expect

from emberline.model.times import SECOND
from tests.server.harness import CPU, pprof, series, serving
from tests.traces import MS, export, log, span
from tests.ui.shop import RANGE, START, seconds

T = (START + 10) * SECOND + 1
MARKUP = "<img src=x onerror=alert(1)>"
REQUESTS = {"view": "requests", "service": "shop", "type": CPU, **RANGE}
PAY = {**REQUESTS, "endpoint": "POST /pay"}


def push(client, service, samples):
    """Each is a span id, a stack and milliseconds."""
    ids = np.array([span_id for span_id, _, _ in samples], np.uint64)
    stacks = [(stack, ms * MS) for _, stack, ms in samples]
    profile = pprof(stacks, START + 5, span_id=ids, period=10 * MS)
    assert client.try_push(series(profile, service_name=service)).status_code == 200


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Requests 1 to 38 take 11 to 48 ms, and the first 30 have a sample. 39 and 40 are slow."""
    with serving(tmp_path_factory.mktemp("traced")) as client:
        took = {n: 10 + n for n in range(1, 39)} | {39: 400, 40: 800}
        spans = [span(n, n, T + n, ms * MS, "POST /pay", error=n == 39) for n, ms in took.items()]
        spans += [span(100 + n, 100 + n, T, MS, MARKUP) for n in range(50)]
        event = {"time_unix_nano": T + 40 + 300 * MS, "name": "retry"}
        attributes = {"rows": 2**63 - 1, MARKUP: [MARKUP]}
        spans += [
            span(40, 41, T + 40 + 200 * MS, 400 * MS, "call bank", 40, attributes=attributes),
            span(40, 42, T + 40 + 250 * MS, 10 * MS, "its parent is lost", 999, events=[event]),
        ]
        client.export(export(spans))
        bank = span(40, 43, T + 40 + 300 * MS, 200 * MS, "charge", 41, error=True, flags=0x300)
        client.export(export([bank], "bank"))
        lines = [
            log(40, 41, T + 40 + 500 * MS, MARKUP, severity_number=17, attributes={"try": 2}),
            log(40, 40, T + 40 + MS, {"cart": 7}, severity_number=9),
            log(39, 39, T, "of another request"),
        ]
        client.export(export(lines))
        normal = [(n, "main;sign", 10) for n in range(1, 31)]
        slow = [(39, "main;audit", 300), (40, "main;audit", 600), (40, "main;sign", 100)]
        push(client, "shop", [*normal, *slow, (0, "main;idle", 5000)])
        push(client, "bank", [(43, "ledger", 50)])
        yield client


def rows(user, name):
    found = user.page.get_by_role("table", name=name).locator("tbody tr")
    return found.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def evidence(user):
    return user.page.locator(".evidence > span").all_text_contents()


def test_endpoints_have_counts_errors_and_percentiles_and_sort(user, traced):
    user.visit(traced.url, view="requests", **RANGE)
    pay, charge, other = rows(user, "Endpoints")
    assert pay[:4] == ["POST /pay", "shop", "40", "1 (2.5%)"]
    assert pay[4:] == ["30 ms", "46 ms", "48 ms", "800 ms", "800 ms", "2.32 s", "130"]
    assert (charge[:2], other[:3]) == (["charge", "bank"], [MARKUP, "shop", "50"])
    user.choose("Service", "shop")
    user.click("Requests")
    assert [row[0] for row in rows(user, "Endpoints")] == [MARKUP, "POST /pay"]


def test_slow_against_normal_and_where_slow_begins(user, traced):
    user.visit(traced.url, **PAY)
    more = user.page.get_by_role("region", name="More in slow requests").get_by_role("button")
    expect(more).to_have_text(["+90 ptauditnew0% → 90%"])
    assert user.total() == seconds(0.3, 1)
    assert evidence(user) == [
        "37 normal requestsunder 48 ms · 30 samples from 30 of them",
        "3 slow requests48 ms or more · 100 samples from 2 of them",
    ]
    user.click("p99")
    assert user.total() == seconds(0.6, 0.7)
    user.page.get_by_role("group", name="Durations").get_by_role("button").first.click()
    user.wait()
    assert user.total() == seconds(0, 1.3)
    assert evidence(user)[0].endswith("0 samples from 0 of themfew samples")
    user.back()
    for choice, total in (("Slow", 0.7), ("Normal", 0.6), ("All", 1.3)):
        user.click(choice)
        assert user.total() == seconds(total)
    assert user.export("Folded stacks") == b"main;audit 900000000\nmain;sign 400000000\n"


def test_an_answer_that_comes_after_its_endpoint_was_left_is_not_kept(user, traced):
    held = []
    user.visit(traced.url, **REQUESTS)
    user.page.route("**/api/v1/requests?*", lambda route: held.append(route), times=1)
    with user.page.expect_request("**/api/v1/requests?*"):
        user.page.get_by_role("link", name="POST /pay").click()
    user.back()
    held[0].continue_()
    user.wait()
    user.click("POST /pay", "link")
    assert evidence(user)[0].startswith("37 normal requests")


def test_one_request_shows_its_spans_its_logs_and_its_own_samples(user, traced):
    page = user.page
    user.visit(traced.url, **PAY)
    assert [row[0::2] for row in rows(user, "Slowest requests")[:2]] == [
        ["800 ms", "ok"],
        ["400 ms", "error"],
    ]
    user.click("800 ms", "link")
    spans = page.get_by_role("list", name="Spans").get_by_role("button")
    expect(spans).to_have_text(
        [
            "POST /payshop · 70 samples800 ms",
            "call bankshop400 ms",
            "charge errorbank · 5 samples200 ms",
            "its parent is lostshop10 ms",
        ]
    )
    assert spans.nth(1).locator("i").evaluate("i => [i.style.left, i.style.width]") == [
        "25%",
        "50%",
    ]
    lines = page.get_by_role("list", name="Logs").locator("summary")
    expect(lines).to_have_text(['1 msINFO{"cart":7}POST /pay', f"500 msERROR{MARKUP}call bank"])
    assert user.total() == seconds(0.7)

    spans.nth(1).click()
    expect(page.locator(".details")).to_contain_text(f'rows{2**63 - 1}{MARKUP}["{MARKUP}"]')
    spans.nth(2).click()
    user.wait()
    assert (user.table()[0][0], user.total()) == ("ledger", seconds(0.05))
    expect(page.locator(".request-heading")).to_contain_text("5 samplesfew samples")
    user.back()
    assert user.total() == seconds(0.7)

    page.set_viewport_size({"width": 380, "height": 800})
    for _ in range(2):
        user.wait()
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        user.visit(traced.url, **PAY)


def test_no_samples_no_such_trace_and_no_requests(user, traced):
    page = user.page
    user.visit(traced.url, **REQUESTS)
    for trace, said in (
        (f"{38:032X}", "This request has no samples"),
        (f"{7777:032x}", "That did not work"),
        ("../ready", "That did not work"),
    ):
        page.get_by_label("Trace id").fill(trace)
        user.press("Enter")
        expect(page.get_by_text(said)).to_be_visible()
    user.visit(traced.url, **{**PAY, "endpoint": "GET /gone"})
    expect(page.get_by_text("No requests to this endpoint")).to_be_visible()
    user.visit(traced.url, view="requests")
    expect(page.locator("pre")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={traced.url}")
