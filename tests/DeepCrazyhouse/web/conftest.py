import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from browsing import CHROMIUM
from serving import serving


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed, which scripts/install_browser.sh does where it can")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def address_and_folder(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "games"
    with serving(games=folder) as (url, _):
        yield url, folder


@pytest.fixture
def folder(address_and_folder):
    """The server's folder of games, which is empty at first."""
    shutil.rmtree(address_and_folder[1], ignore_errors=True)
    return address_and_folder[1]


@pytest.fixture
def url(address_and_folder, folder):
    return address_and_folder[0]


@pytest.fixture
def open_page(browser):
    """Each page is in a browser of its own. Any error in its scripts fails the test."""
    errors = []
    contexts = []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.goto(url)
        expect(page.locator("#status")).to_have_text("Your move")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
