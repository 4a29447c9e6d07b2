"""Ways to find things on a page."""

import json
from pathlib import Path

from playwright.sync_api import expect

EXAMPLES = Path(__file__).parents[2] / "examples"
PAYMENTS, PRODUCTION = EXAMPLES / "payments.yaml", EXAMPLES / "production/cluster"
WIDTHS, HEIGHT = (390, 860, 1280), 800
MARKUP = """</script><!--<script><img src=x onerror="document.title='run'"><b id=injected>&amp;"""


def region(tab, name):
    return tab.get_by_role("region", name=name, exact=True)


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def press(tab, name):
    button(tab, name).first.click()


def card(tab, node):
    return tab.get_by_role("article", name=node, exact=True)


def details(tab):
    return region(tab, "Details")


def tray(tab):
    return region(tab, "Pending")


def running(tab, node):
    return card(tab, node).locator(".pod.running")


def overflows_sideways(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")


def at_each_width(tab):
    """Resize the page to each width in turn. It is cheaper than a test for each, where no action depends on it."""
    for width in WIDTHS:
        tab.set_viewport_size({"width": width, "height": HEIGHT})
        assert not overflows_sideways(tab)
        yield width


def expect_in_view_at_each_width(locator):
    for _ in at_each_width(locator.page):
        expect(locator).to_be_in_viewport()


def is_uncovered(locator):
    """Return True if the middle of an element is on the screen, with nothing over it."""
    return locator.evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def saved(path, objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path
