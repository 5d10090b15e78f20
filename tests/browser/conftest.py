"""A real Chromium, pointed at a live shop."""

import os
import shutil

import pytest
from django.test import Client
from playwright.sync_api import sync_playwright

from tests.shop import GOOD

# Left alone, Chromium calls Google's servers as it starts.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE = {"width": 375, "height": 740}


@pytest.fixture(scope="session")
def chromium_path():
    if path := shutil.which("chromium") or shutil.which("chromium-browser"):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail("CI must run the browser tests, and chromium is not on PATH.")
    pytest.skip("Browser tests need chromium on PATH.")


@pytest.fixture(scope="module")
def browser(chromium_path):
    # Playwright keeps an event loop on this thread, which Django takes for async code.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=chromium_path, args=QUIET)
            yield chromium
            chromium.close()


@pytest.fixture
def site(shop, live_server, settings):
    """The live shop's address, which emails and the provider now send people to."""
    settings.SITE_URL = live_server.url
    shop.configure(site_url=live_server.url)
    return live_server.url


@pytest.fixture
def open_page(browser, site):
    """Opens a page in a new profile, on a phone unless Playwright's options say otherwise."""
    contexts = []

    def open_page(**options):
        contexts.append(browser.new_context(**{"base_url": site, "viewport": PHONE} | options))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(open_page):
    """With JavaScript off, since no page may need it."""
    return open_page(java_script_enabled=False)


@pytest.fixture
def pay_on_stripe():
    def pay(page, number=GOOD):
        page.get_by_label("Card number").fill(number)
        page.get_by_role("button", name="Pay").click()

    return pay


@pytest.fixture
def sign_in(shop, site):
    """Signs a page's profile in as a subscription's customer, with no code."""

    def sign_in(page, subscription):
        cookies = shop.sign_in(Client(), subscription).cookies.values()
        page.context.add_cookies([{"name": c.key, "value": c.value, "url": site} for c in cookies])

    return sign_in
