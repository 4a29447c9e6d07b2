"""Take docs/images/page.png: the live page after a zone has failed. Run it from the root; it looks best in Inter."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from podplan.readers.manifests import read_manifests
from podplan.sandbox import server
from podplan.simulator.load.loader import Settings, open_cluster

EXAMPLE = Path("examples/shop")  # relative, since the page shows it


def take(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 636}, device_scale_factor=1.5)
        page.goto(url)
        for line in ("fail zone zone-b", "wait 6m"):
            page.get_by_role("textbox", name="Step").fill(line)
            page.keyboard.press("Enter")
            page.locator(".step", has_text=line).wait_for()
        page.locator(".tray .pod").first.click()
        page.get_by_role("button", name="Try fixes").click()
        page.get_by_role("button", name="Apply").first.wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path="docs/images/page.png")


if __name__ == "__main__":
    plane = open_cluster([EXAMPLE / "nodes.yaml"], Settings(now=server.present()))
    session = server.start_session(plane, 0, read_manifests([EXAMPLE / "app.yaml"], plane.warnings))
    with tempfile.TemporaryDirectory() as folder, server.in_background(session, Path(folder, "config")) as sandbox:
        take(sandbox.page_url)
