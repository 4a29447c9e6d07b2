"""Ways to find things on a page."""

import json
from pathlib import Path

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


def is_uncovered(locator):
    """Return True if the middle of an element is on the screen, with nothing over it."""
    return locator.evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def saved(path, objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path
