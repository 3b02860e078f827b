"""The first minutes: an empty server, a token, a proxy."""

import contextlib
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from playwright.sync_api import expect

from emberline.server.access import Scope, Tokens, open_access
from tests.server.harness import serving
from tests.ui.shop import EXPLORE, RANGE, fill_shop, seconds


def test_an_empty_server_shows_how_to_send_and_notices_the_first_profile(user, client):
    user.visit(client.url)
    recipe = user.page.locator("pre")
    for language in ("Go", "Java", "Node.js", "Ruby", "Python", "curl"):
        user.click(language)
        expect(recipe).to_contain_text(client.url)
    subprocess.run(recipe.inner_text() + " --noproxy '*' -fsS", shell=True, check=True)
    expect(user.page.get_by_role("link", name="my-service")).to_be_visible()


def test_the_overview_leads_to_old_data_and_lists_each_service(user, shop):
    user.visit(shop.url)
    user.click("Show that hour")
    cards = user.page.locator("article:visible")
    expect(cards.locator("header")).to_have_text(["mail0.0667 cores", "shop2 cores"])
    user.page.get_by_label("Find a service").fill("SH")
    expect(cards).to_have_count(1)
    user.click("shop", "link")
    assert user.total() == seconds(1200)


def test_signing_in_and_out(user, tmp_path):
    with serving(tmp_path) as client, contextlib.closing(open_access(tmp_path)) as access:
        fill_shop(client)
        reader = Tokens(access).create("reader", [Scope.READ])
        writer = Tokens(access).create("writer", [Scope.WRITE])
        user.visit(client.url, **EXPLORE)
        for token, refusal in (("emb_0", "unknown or was revoked"), (writer, "the read scope")):
            user.page.get_by_label("Token").fill(token)
            user.click("Sign in")
            expect(user.page.get_by_role("alert")).to_contain_text(refusal)
        user.page.get_by_label("Token").fill(reader)
        user.click("Sign in")
        assert user.total() == seconds(1200)
        assert user.export("Folded stacks").startswith(b"main;audit ")
        user.page.reload()
        user.wait()
        assert user.total() == seconds(1200)
        assert reader not in user.page.url
        user.page.get_by_role("button", name="Sign out").click()
        expect(user.page.get_by_label("Token")).to_be_visible()


def test_a_server_with_tenants_asks_for_one(user, tmp_path):
    with serving(tmp_path, multi_tenant=True) as client:
        client.headers["x-scope-orgid"] = "red"
        fill_shop(client)
        user.visit(client.url, **EXPLORE)
        user.page.get_by_label("Tenant").fill("red")
        user.click("Sign in")
        assert user.total() == seconds(1200)


def test_behind_a_path_prefix(user, shop):
    outside = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/tools/profiles/"):
                outside.append(self.path)
            answer = httpx.get(shop.url + self.path.removeprefix("/tools/profiles"), **direct)
            self.send_response(answer.status_code)
            self.send_header("content-type", answer.headers["content-type"])
            self.end_headers()
            self.wfile.write(answer.content)

    direct = {"trust_env": False, "verify": False}
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            user.visit(f"http://127.0.0.1:{proxy.server_port}/tools/profiles/", **RANGE)
            user.click("shop", "link")
            assert user.total() == seconds(1200)
        finally:
            proxy.shutdown()
    assert outside == []


def test_themes_and_a_narrow_window(user, shop):
    page = user.page
    page.emulate_media(color_scheme="dark")
    user.visit(shop.url, **EXPLORE)
    dark = user.colour(0.9, 1)
    user.click("Switch between light and dark")
    assert sum(user.colour(0.9, 1)) > sum(dark)
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")

    page.set_viewport_size({"width": 380, "height": 800})
    for view in ("Services", "Requests", "Compare", "Explore"):
        user.click(view, "link")
        assert page.evaluate("document.documentElement.scrollWidth") == 380, view
    assert user.graph().locator("canvas").bounding_box()["width"] > 300
