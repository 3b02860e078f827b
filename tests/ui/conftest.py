from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.server.harness import serving
from tests.ui.browser import User, chromium
from tests.ui.shop import fill_shop

_PATIENCE = 20_000
expect.set_options(timeout=_PATIENCE)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def user(browser):
    """Any script error, breach of the content policy or request to another host fails the test."""
    faults = []

    def on_console(message):
        # Chromium logs every refusal, and tests ask for some.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    with browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="UTC") as context:
        context.set_default_timeout(_PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", on_console)
        page.on("request", on_request)
        yield User(page, faults)
    assert faults == []


@pytest.fixture
def client(tmp_path):
    with serving(tmp_path / "data") as client:
        yield client


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A server that tests only read."""
    with serving(tmp_path_factory.mktemp("shop")) as client:
        fill_shop(client)
        yield client
