"""Chromium, for the tests of pages. A test module imports both fixtures."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = """</script><!--<script><img src=x onerror="document.title='run'"><b id=injected>&amp;"""

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """A page that fails its test if it throws or logs an error, as it does when its policy is broken."""
    page = browser.new_page(viewport={"width": 1360, "height": 860})
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    logged = errors.copy()
    page.close()
    assert logged == []


def card(tab, node):
    return tab.get_by_role("article", name=node, exact=True)


def details(tab):
    return tab.get_by_role("region", name="Details")


def tray(tab):
    return tab.get_by_role("region", name="Pending")


def saved(path, objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path
