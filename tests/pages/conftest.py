"""The browser, and the ways to open a page in it."""

import importlib
import io
import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages.browser import HEIGHT, WIDTHS, saved

expect.set_options(timeout=30_000)


def _library(name):
    """A laptop may lack a library; CI may not."""
    if os.environ.get("CI"):
        return importlib.import_module(name)
    return pytest.importorskip(name, reason=f"no {name}: install requirements-dev.txt")


@pytest.fixture(scope="package")
def browser(chromium):
    """It ends with this package, since Playwright's event loop would keep other tests from running their own."""
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--process-per-site"])
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def window(browser):
    """One for all tests, since opening a window costs more than most of them."""
    return browser.new_page()


@contextmanager
def _listening(page, event, listener):
    page.on(event, listener)
    yield
    page.remove_listener(event, listener)


@pytest.fixture
def tab(window):
    """A blank page that fails its test if it throws or logs an error, as it does when its policy is broken."""
    errors = []

    def on_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource: net::"):
            errors.append(message.text)

    window.set_viewport_size({"width": WIDTHS[-1], "height": HEIGHT})
    window.emulate_media(color_scheme="light")
    with _listening(window, "console", on_message), _listening(window, "pageerror", lambda e: errors.append(str(e))):
        yield window
        window.unroute_all(behavior="ignoreErrors")
        window.goto("about:blank")
    assert errors == []


@pytest.fixture(params=WIDTHS)
def each_width(request, tab):
    """Runs a test on a phone, a tablet and a desktop."""
    tab.set_viewport_size({"width": request.param, "height": HEIGHT})
    return request.param


@pytest.fixture
def report(tab, podplan_cli, tmp_path):
    """Runs a command and opens its report, which may ask for nothing but itself."""
    path, asked = tmp_path / "report.html", set()

    def open_report(command, *arguments, cluster=(), manifests=(), exit_code=1):
        if cluster:
            arguments += ("-c", saved(tmp_path / "cluster.json", cluster))
        if manifests:
            arguments += ("-f", saved(tmp_path / "app.json", manifests))
        run = podplan_cli(command, "-o", "html", *arguments)
        assert run.exit_code == exit_code, run.stderr
        path.write_text(run.stdout, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    with _listening(tab, "request", lambda request: asked.add(request.url)):
        yield open_report
    assert asked == {path.as_uri()}


@pytest.fixture
def page(podplan_sandbox, tab):
    """The live page. It may ask nothing of any other address."""
    asked = []
    with _listening(tab, "request", lambda request: asked.append(request.url)):
        tab.goto(podplan_sandbox.page_url)
        expect(tab.locator(".map")).to_be_visible()
        yield tab
    tab.goto("about:blank")  # before the sandbox ends
    assert [url for url in asked if not url.startswith(podplan_sandbox.page_url)] == []


@pytest.fixture(scope="package")
def printed():
    """Returns the text of a page's PDF."""
    pypdf = _library("pypdf")
    return lambda page: "\n".join(sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(page.pdf())).pages)


@pytest.fixture(scope="package")
def violations():
    """Returns what axe-core finds on a page, in the light theme and in the dark."""
    axe = _library("axe_playwright_python.sync_playwright").Axe()

    def scan(page, part="html"):
        if not page.evaluate("'axe' in window"):
            page.evaluate(axe.axe_script)
        found = []
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            options = {"resultTypes": ["violations"]}
            for rule in page.evaluate("(given) => axe.run(...given).then((all) => all.violations)", [part, options]):
                found += [(theme, rule["id"], node["target"], node["failureSummary"]) for node in rule["nodes"]]
        return found

    return scan
