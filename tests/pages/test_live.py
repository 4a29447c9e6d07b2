"""The sandbox's page."""

import re

import pytest
from playwright.sync_api import expect

from podplan.sandbox import server
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import listing, node, pod, workload
from tests.pages.browser import (
    MARKUP,
    PAYMENTS,
    PRODUCTION,
    at_each_width,
    button,
    card,
    details,
    expect_in_view_at_each_width,
    is_uncovered,
    overflows_sideways,
    press,
    region,
    running,
    tray,
)

TWO_NODES = pytest.mark.podplan_cluster(listing(node("a"), node("b"), workload("web", 4)))


def type_step(page, line):
    page.get_by_role("textbox", name="Step").fill(line)
    page.keyboard.press("Enter")


def run_step(page, line):
    """Type a step that succeeds, and wait for its output, which moves whatever is under it."""
    type_step(page, line)
    expect(page.get_by_role("textbox", name="Step")).to_have_value("")


def show_fixes(page):
    tray(page).locator(".pod").first.click()
    press(page, "Try fixes")
    expect(button(page, "Try again")).to_be_visible()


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
    expect(page.locator(".event.step ~ .event", has_text="2 pods evicted from a")).to_be_visible()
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
    expect(details(page)).to_contain_text("Placed afresh, it goes to")
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    tab_to("Drain")
    page.keyboard.press("Enter")
    expect(running(page, "a")).to_have_count(4)
    expect(card(page, "b").locator(".badge")).to_have_text("Cordoned")
    expect(page.get_by_role("button", name="Drain")).to_be_focused()
    page.keyboard.press("Escape")
    expect(details(page)).to_have_count(0)


@pytest.mark.podplan_cluster(listing(node("a", labels={"note": MARKUP}), pod("odd", nodeSelector={"disk": MARKUP})))
def test_markup_stays_text(page):
    press(page, "default/odd, Pending")
    expect(card(page, "a").locator(".mark")).to_contain_text(MARKUP)
    press(page, "a")
    expect(details(page).locator(".labels")).to_contain_text(f"note={MARKUP}")
    step = "cordon '</script><img src>'"
    page.get_by_role("textbox", name="Step").fill(step)
    press(page, "Run")
    expect(page.locator(".event.step")).to_contain_text(step)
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


def test_a_tab_that_outlives_its_sandbox_claims_nothing(tab, tmp_path):
    plane = open_cluster([listing(node("a"), workload("web", cpu="9"))], Settings(now=server.present()))
    with server.in_background(server.start_session(plane, speed=0), tmp_path / "kubeconfig") as sandbox:
        tab.goto(sandbox.page_url)
        show_fixes(tab)
        expect(details(tab)).to_contain_text("tried: 1 of 1 run")
    notice = tab.get_by_role("alert").get_by_text("The sandbox does not answer")
    expect_in_view_at_each_width(notice)
    tab.set_viewport_size({"width": 390, "height": 400})
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert is_uncovered(notice)
    expect(details(tab)).not_to_contain_text(re.compile("Cause|tried"))
    expect(button(tab, "Apply")).to_have_count(0)


@pytest.mark.podplan_cluster(listing(node("a"), workload("web", cpu="9")))
def test_a_failed_request_is_not_kept_as_the_answer(page):
    page.route("**/why?*", lambda route: route.abort())
    page.route("**/fixes?*", lambda route: route.abort(), times=1)
    tray(page).locator(".pod").click()
    expect_in_view_at_each_width(details(page).get_by_text("No explanation yet"))
    page.unroute("**/why?*")
    press(page, "Try fixes")
    expect(details(page)).to_contain_text("The sandbox did not answer.")
    press(page, "Try again")
    expect(button(page, "Apply")).to_be_visible()


def test_fixes_outlast_a_write_and_one_that_no_longer_works_is_not_applied(each_width, page, podplan_sandbox):
    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    show_fixes(page)
    podplan_sandbox.step("cordon worker worker2 worker3")
    expect(details(page)).to_contain_text("The cluster has changed since")
    expect(details(page)).to_contain_text("3 node(s) were unschedulable")  # the new cause moves the button
    expect(details(page)).to_contain_text("nodeTaintsPolicy: Honor")
    press(page, "Apply")
    expect(details(page)).to_contain_text("That fix no longer works, and was not applied.")
    assert "Honor" not in "".join(podplan_sandbox.step("get deploy payments -o yaml").output)


def test_a_fix_that_still_works_after_a_write_is_applied(page, podplan_sandbox):
    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    show_fixes(page)
    expect(page.locator(".node.refuses")).to_have_count(4)
    expect(card(page, "control-plane").locator(".mark")).to_contain_text("is not tolerated")
    podplan_sandbox.step("label node worker disk=ssd")
    expect(details(page)).to_contain_text("The cluster has changed since")
    press(page, "Apply")
    expect_in_view_at_each_width(details(page).get_by_text("Fix applied. It worked: 6 of 6 ready."))
    expect(details(page)).to_be_focused()


@pytest.mark.podplan_cluster(listing(workload("web")))
def test_a_search_that_finds_no_fix_says_so(page):
    show_fixes(page)
    expect_in_view_at_each_width(details(page).get_by_text("No fix was found."))


@pytest.mark.podplan_cluster(PRODUCTION)
def test_a_fix_that_needs_a_node_says_that_one_is_coming(page):
    earlier = tray(page).locator(".pod").get_attribute("aria-label")
    show_fixes(page)
    press(page, "Apply")
    expect(details(page)).to_contain_text("Fix applied. So far 0 of 1 ready")
    expect_in_view_at_each_width(details(page).get_by_text("The autoscaler is adding 1 node of general"))
    expect(region(page, "Nodes coming")).to_contain_text("at +2m")
    details(page).get_by_role("button", name=earlier).click()
    expect(details(page)).to_contain_text("it is of an earlier revision")
    expect(details(page)).not_to_contain_text(re.compile("3670m|Try"))
    press(page, "Skip ahead")
    expect(page.locator(".node:has(.badge.good)").get_by_role("button", name="shop/recommender")).to_have_count(1)
    expect(region(page, "Nodes coming")).to_have_count(0)


TAINTS = [{"key": key, "effect": "NoSchedule"} for key in ("one", "two")]


@pytest.mark.podplan_cluster(listing(node("a", taints=TAINTS), node("b")))
def test_a_double_click_acts_once_and_the_focus_stays_in_the_details(each_width, page):
    def click_twice(name, done):
        """The second click comes once the first has changed the page, and goes to the same place."""
        button(page, name).hover()
        page.mouse.down()
        page.mouse.up()
        expect(done).to_be_visible()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert details(page).evaluate("panel => panel.contains(document.activeElement)")

    press(page, "a")
    click_twice("Remove one:NoSchedule", details(page).locator(".taint-list li:only-child"))
    click_twice("Cordon", button(page, "Uncordon"))
    click_twice("Fail", button(page, "Recover"))
    press(page, "+10s")
    expect(region(page, "Timeline").locator(".step p")).to_have_text(
        ["$ kubectl taint node a one:NoSchedule-", "$ kubectl cordon a", "$ fail node a", "$ wait 10s"]
    )
    press(page, "Close")
    expect(card(page, "a").locator(".name")).to_be_focused()


@TWO_NODES
def test_a_node_under_pressure_shows_it_and_can_recover(each_width, page):
    run_step(page, "fail node a --condition DiskPressure")
    expect(card(page, "a").locator(".badge.bad")).to_have_text("DiskPressure")
    card(page, "a").locator(".name").click()
    press(page, "Recover")
    expect(card(page, "a").locator(".badge")).to_have_count(0)
    expect(details(page).locator(".badge")).to_have_text("Ready")


@pytest.mark.podplan_cluster(listing(*(node(f"n{number}") for number in range(10, 50)), workload("web", 40)))
def test_the_details_the_result_and_the_clock_stay_in_view(each_width, page):
    press(page, "n49")
    assert is_uncovered(button(page, "n49"))
    expect(button(page, "Cordon")).to_be_in_viewport(ratio=1)
    press(page, "Cordon")
    result = page.locator(".output", has_text="node/n49 cordoned")
    expect(result.last).to_be_visible()
    assert any(is_uncovered(each) for each in result.all())
    assert is_uncovered(page.locator(".clock"))
    assert not overflows_sideways(page)


@TWO_NODES
def test_the_step_box_prints_and_keeps_a_mistyped_line(each_width, page):
    box, output = page.get_by_role("textbox", name="Step"), page.get_by_role("status")
    for line, printed in (("get pods -o wide", "NOMINATED NODE"), ("kubectl describe node a", "Allocatable:")):
        run_step(page, line)
        expect(output).to_contain_text(printed)
    for line, error in (("cordn a", "cordon"), ("get pod none", "not found")):
        type_step(page, line)
        expect(output.locator(".bad")).to_contain_text(error)
        expect(box).to_have_value(line)
        expect(box).to_be_focused()
    run_step(page, "taint nodes a repair=disk:NoSchedule")
    expect(card(page, "a").locator(".taint")).to_have_count(1)
    press(page, "a")
    page.get_by_label("Taint's key and value").fill("team=blue:NoExecute")
    press(page, "Taint")
    expect(card(page, "a").locator(".taint")).to_contain_text(["team=blue:NoExecute"])
    expect(card(page, "a").locator(".taint")).to_have_count(2)


def test_an_empty_page_offers_a_first_workload(each_width, page):
    press(page, "Create a first workload")
    expect(page.locator(".map button.pod.running")).to_have_count(3)
    expect(page.locator("main")).to_be_focused()


def test_axe_finds_nothing_on_an_empty_page(page, violations):
    assert violations(page) == []


@pytest.mark.parametrize(
    ("lesson", "outcome"),
    [
        ("Evict with a taint", "evicted from worker: does not tolerate repair=disk:NoExecute"),
        ("Lose a node", "not ready on worker"),
        ("Keep replicas apart", "3 node(s) didn't match pod anti-affinity rules"),
        ("Spread over nodes", "3 pods Pending"),
        ("Block a drain", "would violate the pod's disruption budget"),
    ],
)
def test_each_example_shows_its_lesson(page, lesson, outcome):
    press(page, lesson)
    expect(page.locator("main")).to_contain_text(outcome)


def test_axe_finds_nothing_on_a_busy_page(page, podplan_sandbox, violations):
    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    for line in ("cordon worker2", "fail node worker3", "wait 6m"):
        podplan_sandbox.step(line)
    expect(card(page, "worker3").locator(".pod.terminating")).to_have_count(1)
    type_step(page, "get pod none")
    expect(page.get_by_role("status")).to_contain_text("not found")
    show_fixes(page)
    for _ in at_each_width(page):
        assert violations(page) == []
    press(page, "Close")
    card(page, "worker3").locator(".name").click()
    assert violations(page, ".inspector") == []
