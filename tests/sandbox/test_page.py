"""The sandbox's page, driven in Chromium, and the routes behind it."""

import gc
import json
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FunctionType, ModuleType
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from podplan.analysis import why
from podplan.analysis.change import NO_CHANGE
from podplan.model.base import Object
from podplan.readers.manifests import read_manifests
from podplan.sandbox import server, watch_cache
from podplan.simulator.load.loader import Settings, open_cluster
from tests.browser import MARKUP, browser, card, details, tab, tray  # noqa: F401
from tests.manifests import listing, node, pod, workload
from tests.sandbox.wire import DEPLOYMENTS, PODS

PAYMENTS = Path(__file__).parents[2] / "examples/payments.yaml"
TWO_NODES = pytest.mark.podplan_cluster(listing(node("a"), node("b"), workload("web", 4)))


@pytest.fixture
def page(podplan_sandbox, tab):  # noqa: F811
    """It may ask nothing of any other address."""
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(podplan_sandbox.page_url)
    expect(tab.locator(".map")).to_be_visible()
    yield tab
    assert [url for url in asked if not url.startswith(podplan_sandbox.page_url)] == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def running(page, name):
    return card(page, name).locator(".pod.running")


def ask(sandbox, path, query=(), body=None, kind="application/json"):
    request = Request(f"{sandbox.page_url}{path}?{urlencode(query)}", body, {"Content-Type": kind})
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)
    except HTTPError as error:
        with error:
            return error.code


def pods_in(update):
    return [row for batch in update["frame"]["batches"] for row in batch["pods"]]


@TWO_NODES
def test_a_taint_from_the_page_moves_the_pods(page):
    expect(running(page, "a")).to_have_count(2)
    press(page, "a")
    page.get_by_label("Taint's key and value").fill("repair=disk")
    page.get_by_label("Effect").select_option("NoExecute")
    press(page, "Taint")
    expect(running(page, "b")).to_have_count(4)
    expect(card(page, "a").locator(".pod")).to_have_count(0)
    expect(card(page, "a").locator(".taint")).to_have_text("repair=disk:NoExecute")
    expect(page.get_by_role("status")).to_contain_text("kubectl taint node a repair=disk:NoExecute")
    expect(page.locator(".entry.step ~ .entry", has_text="2 pods evicted from a")).to_be_visible()
    press(page, "Remove repair=disk:NoExecute")
    expect(card(page, "a").locator(".taint")).to_have_count(0)


@TWO_NODES
def test_failure_follows_the_clock(page):
    press(page, "a")
    press(page, "Fail")
    expect(card(page, "a").locator(".badge")).to_have_text("Silent")
    press(page, "+1m")
    expect(page.locator(".clock")).to_have_text("1m")
    expect(card(page, "a").locator(".pod.notready")).to_have_count(2)
    press(page, "+5m")
    expect(card(page, "a").locator(".pod.terminating")).to_have_count(2)
    expect(running(page, "b")).to_have_count(4)
    press(page, "Recover")
    expect(card(page, "a").locator(".pod, .badge")).to_have_count(0)


def test_the_clock_moves_when_nothing_else_does(page, podplan_sandbox):
    podplan_sandbox.step("wait 90s")
    expect(page.locator(".clock")).to_have_text("1m30s")


@TWO_NODES
def test_the_keyboard_alone_drains_a_node(page):
    def tab_to(name):
        wanted = page.get_by_role("button", name=name, exact=True)
        for _ in range(8):
            page.keyboard.press("Tab")
            if wanted.evaluate("button => button === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {name}")

    tab_to("a")
    page.keyboard.press("ArrowDown")
    expect(running(page, "a").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(details(page)).to_contain_text("Fits on 2 nodes")
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    tab_to("Drain")
    page.keyboard.press("Enter")
    expect(running(page, "a")).to_have_count(4)
    expect(card(page, "b").locator(".badge")).to_have_text("Cordoned")
    expect(page.get_by_role("button", name="Drain")).to_be_focused()
    page.keyboard.press("Escape")
    expect(details(page)).to_have_count(0)


def test_a_pending_pod_is_explained_and_its_fix_applied(page, podplan_sandbox):
    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    expect(tray(page).locator(".pod")).to_have_count(3)
    tray(page).locator(".pod").first.click()
    expect(page.locator(".node.refuses")).to_have_count(4)
    expect(card(page, "control-plane").locator(".mark")).to_contain_text("is not tolerated")
    press(page, "Try fixes")
    page.get_by_role("button", name="Apply").first.click()
    expect(page.locator(".map button.pod.running")).to_have_count(6)
    expect(tray(page).locator(".pod")).to_have_count(0)


@pytest.mark.podplan_cluster(listing(node("a", labels={"note": MARKUP}), pod("odd", nodeSelector={"disk": MARKUP})))
def test_markup_stays_text(page):
    press(page, "default/odd, Pending")
    expect(card(page, "a").locator(".mark")).to_contain_text(MARKUP)
    press(page, "a")
    expect(details(page).locator(".labels")).to_contain_text(f"note={MARKUP}")
    step = "cordon '</script><img src>'"
    page.get_by_role("textbox", name="Step").fill(step)
    press(page, "Run")
    expect(page.locator(".entry.step")).to_contain_text(step)
    page.get_by_label("Taint's key and value").fill("<img src=x> it's")
    press(page, "Taint")
    expect(page.locator(".ran .bad")).to_contain_text("<img src=x> it's")
    expect(page.locator("img, #injected")).to_have_count(0)


@TWO_NODES
def test_what_is_being_typed_outlasts_an_update(page, podplan_sandbox):
    press(page, "a")
    page.get_by_label("Taint's key and value").fill("half")
    podplan_sandbox.step("taint node a other:NoExecute")
    expect(running(page, "b")).to_have_count(4)
    page.keyboard.type("way")
    expect(page.get_by_label("Taint's key and value")).to_have_value("halfway")


@pytest.mark.podplan_cluster(listing(node("a"), node("b"), workload("web", 50, cpu="1m")))
def test_only_what_has_changed_is_sent_again(podplan_sandbox, monkeypatch):
    first = ask(podplan_sandbox, "update")
    assert (first["whole"], len(pods_in(first))) == (True, 50)
    podplan_sandbox.step("scale deploy web --replicas=51")
    second = ask(podplan_sandbox, "update", first["cursor"])
    assert (second["whole"], len(pods_in(second)), second["frame"]["nodes"], len(second["lines"])) == (False, 1, [], 1)

    monkeypatch.setattr(watch_cache, "MAX_CHANGES", 1)
    for replicas in (53, 55):
        podplan_sandbox.step(f"scale deploy web --replicas={replicas}")
    late = ask(podplan_sandbox, "update", second["cursor"])
    assert (late["whole"], len(pods_in(late))) == (True, 55)


def test_bad_requests_change_nothing(podplan_sandbox):
    def step(line, **options):
        return ask(podplan_sandbox, "step", body=json.dumps({"line": line}).encode(), **options)

    before = ask(podplan_sandbox, "update")["cursor"]["version"]
    assert step("cordon worker", kind="text/plain") == 415
    assert step(7) == 400
    assert not step("cordn worker")["ok"]
    assert not step(f"apply -f {PAYMENTS}")["ok"]  # the page has no right to the owner's files
    assert ask(podplan_sandbox, "update", {"version": "new"}) == 400
    assert ask(podplan_sandbox, "why", {"pod": "default/none"}) is None
    assert ask(podplan_sandbox, "update")["cursor"]["version"] == before


def test_the_timeline_does_not_repeat_a_password_to_other_pages(podplan_sandbox):
    podplan_sandbox.step("create deployment web --image=web")
    assert ask(podplan_sandbox, "step", body=b'{"line": "set env deploy/web PASSWORD=hunter2"}')["ok"]
    update = json.dumps(ask(podplan_sandbox, "update"))
    assert "set env" in update
    assert "hunter2" not in update


def test_the_api_answers_while_fixes_are_tried(podplan_sandbox, wire, monkeypatch):
    started, may_end, real_why = threading.Event(), threading.Event(), why.why

    def held_why(*args, **options):
        started.set()
        assert may_end.wait(120)
        return real_why(*args, **options)

    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    query = {"pod": "default/" + wire.names(f"{PODS}?fieldSelector=status.phase=Pending")[0], "fixes": ""}
    undisturbed = ask(podplan_sandbox, "why", query)
    assert undisturbed["explanation"]["fixes"]
    monkeypatch.setattr(why, "why", held_why)
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(ask, podplan_sandbox, "why", query)
        try:
            assert started.wait(60)
            wire.must("DELETE", f"{DEPLOYMENTS}/payments")
            assert wire.names(PODS) == []
        finally:
            may_end.set()
        assert search.result() == undisturbed


def sizes_of_containers(root):
    """Each dict, list and set that `root` leads to, with its size. Code and frozen API objects are not followed."""
    seen, found = {id(root)}, [root]
    for value in found:
        for inner in gc.get_referents(value):
            if id(inner) not in seen and not isinstance(inner, type | ModuleType | FunctionType | Object):
                seen.add(id(inner))
                found.append(inner)
    return [(value, len(value)) for value in found if isinstance(value, dict | list | set | deque)]


@pytest.mark.parametrize("searched", ["fork", "live"])
def test_an_isolated_fork_shares_no_cache_with_the_live_cluster(searched):
    """A cache that both used would be written from two threads."""
    plane = open_cluster([PAYMENTS.parent / "production/cluster"], Settings())
    server.start_session(plane, 0, read_manifests([PAYMENTS], plane.warnings))
    fork = plane.isolated_fork()
    busy, idle = (fork, plane) if searched == "fork" else (plane, fork)
    before = sizes_of_containers(idle)
    answer = why.why(busy, NO_CHANGE, None, None, every_node=False)
    assert any(case.explanation.fixes for case in answer.cases)
    assert [value for value, size in before if len(value) != size] == []
