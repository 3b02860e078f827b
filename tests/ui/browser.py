"""Chromium, and a user at the page."""

import contextlib
import os
import shutil
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect, sync_playwright

ROW = 20


@contextlib.contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "these tests need Chromium: install it, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


class User:
    def __init__(self, page, faults):
        self.faults = faults
        self.page = page

    def visit(self, url, **state):
        self.page.goto(f"{url}#{urlencode(state, doseq=True)}")
        self.wait()

    def wait(self):
        """Until nothing loads, and what came is drawn."""
        self.page.evaluate(
            """async () => {
              const frame = () => new Promise(requestAnimationFrame);
              for (let calm = 0; calm < 3; await frame()) {
                calm = document.querySelector("[aria-busy]") ? 0 : calm + 1;
              }
            }"""
        )

    def state(self):
        found = parse_qs(urlsplit(self.page.evaluate("location.href")).fragment)
        return {name: values[0] if len(values) == 1 else values for name, values in found.items()}

    def click(self, name, role="button", exact=True):
        self.page.get_by_role(role, name=name, exact=exact).click()
        self.wait()

    def menu(self, text):
        self.page.locator("summary", has_text=text).first.click()

    def choose(self, field, label):
        self.page.get_by_role("combobox", name=field, exact=True).select_option(label=label)
        self.wait()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def back(self):
        self.page.go_back()
        self.wait()

    def search(self, text):
        """What the page says is matched."""
        self.page.get_by_label("Search functions").fill(text)
        self.page.wait_for_function(
            "text => new URLSearchParams(location.hash.slice(1)).get('search') === text", arg=text
        )
        self.wait()
        return self.page.locator(".matched").inner_text()

    def table(self, name="Functions"):
        """Each row's name, then its cells' exact values."""
        rows = self.page.get_by_role("table", name=name).locator(".row:not(.head)")
        return rows.evaluate_all("rows => rows.map(row => [...row.children].map(c => c.title))")

    def graph(self, name="Flame graph"):
        return self.page.get_by_role("application", name=name)

    def total(self):
        """The exact value of the graph's root, on each side."""
        return self.page.locator(".summary b:visible").evaluate_all("b => b.map(one => one.title)")

    def point(self, across, row, graph="Flame graph"):
        """The tooltip's words, at a share of the width in a row counted from the top."""
        box = self.graph(graph).locator("canvas").bounding_box()
        x = box["x"] + min(across * box["width"], box["width"] - 2)
        self.page.mouse.move(x, box["y"] + (row + 0.5) * ROW)
        return self.tooltip()

    def tooltip(self):
        tooltip = self.page.get_by_role("tooltip")
        expect(tooltip).to_be_visible()
        return " ".join(tooltip.inner_text().split())

    def zoom(self, across, row, graph="Flame graph"):
        self.point(across, row, graph)
        self.page.mouse.down()
        self.page.mouse.up()
        self.wait()

    def colour(self, across, row):
        return (
            self.graph()
            .locator("canvas")
            .evaluate(
                """(canvas, [across, y]) => [...canvas.getContext("2d")
                 .getImageData(across * canvas.width, y, 1, 1).data].slice(0, 3)""",
                [across, row * ROW + 1],
            )
        )

    def drag(self, plot, start, end):
        box = plot.bounding_box()
        y = box["y"] + box["height"] / 2
        self.page.mouse.move(box["x"] + start * box["width"], y)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], y, steps=3)
        self.page.mouse.up()
        self.wait()

    def drop(self, name, data):
        transfer = self.page.evaluate_handle(
            """([name, bytes]) => {
              const transfer = new DataTransfer();
              transfer.items.add(new File([new Uint8Array(bytes)], name));
              return transfer;
            }""",
            [name, list(data)],
        )
        self.page.dispatch_event("main", "drop", {"dataTransfer": transfer})

    def export(self, label):
        self.menu("Export")
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=label).click()
        return download.value.path().read_bytes()
