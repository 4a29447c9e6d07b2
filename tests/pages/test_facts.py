"""A report, on the screen and on paper, has the facts of the same command's JSON and all of its text."""

import re
import unicodedata

import pytest
from playwright.sync_api import expect

from podplan.report.text.page import WITHOUT_HINT
from tests.manifests import ZONE, apart, budget, node, workload
from tests.pages.browser import EXAMPLES, PRODUCTION, at_each_width, is_uncovered, overflows_sideways, region, saved

UPGRADE = "replace nodes -l eks.amazonaws.com/nodegroup=general --surge 3 --drain-timeout 15m --force-after-timeout"
STRICT_BUDGET = EXAMPLES / "production/changes/strict-budget.yaml"


def title(one):
    return one["workload"] if one["namespace"] == "default" else f"{one['workload']} in {one['namespace']}"


def fault_facts(result):
    for fault in result["faults"]:
        yield title(fault)
        if fault["status"] == "new" and fault["kind"] == "pending":
            yield from fault["messages"]


def place_facts(result):
    yield from fault_facts(result)
    yield from (one["name"] for one in result["nodes"])


def why_facts(result):
    for pod in result["pods"]:
        yield from (title(pod), pod["cause"], pod["message"], pod["autoscaler"], *pod["notes"])
        for fix in pod["fixes"]:
            yield from (fix["summary"], fix["result"], *fix["moves"], *fix["steps"])
        for pool in pod["pools"]:
            yield from (f"a new node of {pool['name']}", *pool["reasons"])
        for group in pod["refusing"]:
            yield from (", ".join(group["nodes"]), *group["details"])


def node_facts(result):
    yield f"Node/{result['node']['name']}"
    yield from map(title, result["workloads"])


def what_if_facts(result):
    yield from fault_facts(result)
    for step in result["steps"]:
        yield from (step["command"], *step["output"])
        for pod in step["forced"] + step["blockers"]:
            yield from (pod["pod"], pod["reason"])
    yield from (entry["pod"] for entry in result["timeline"])
    yield from (lost["pod"] for lost in result["lost"])
    wanted = {title(each): each["wanted"] for each in result["workloads"]}
    for each in result["availability"]:
        if each["lowest_seconds"] is not None:  # its row: the name, the pods ready at the end, and the fewest
            yield f"{title(each)} {each['ready'][-1][1]}/{wanted[title(each)]} {each['lowest']}"
    yield "nothing more is due" if result["settled"] else "more is due later"


def check_facts(result):
    for finding in result["findings"]:
        yield from (title(finding), finding["rule"], finding["message"])
    failed = {one["rule"] for one in result["findings"]}
    undecided = {one["rule"] for one in result["verdicts"] if one["verdict"] == "not found within the budget"}
    for checked in result["checked"]:
        yield checked["summary"] if checked["rule"] in failed | undecided else f"{checked['rule']} ok"
    yield from (skipped["reason"] for skipped in result["skipped"])


def cost_facts(result):
    yield f"{result['hourly']:,.2f} an hour"
    for saving in result["savings"]:
        yield from (saving["summary"], saving["risk"], *saving["steps"])
    for blocked in result["blocked"]:
        yield from (blocked["node"], blocked["message"], blocked["remedy"])
    yield from (rejected["because"] for rejected in result["rejected"])
    yield from (f"{pool['pool']} {pool['nodes']}" for pool in result["pools"])
    yield from (f"{each['namespace']} {each['pods']}" for each in result["namespaces"])


def priced_cluster(_):
    return "-c", EXAMPLES / "cost/cluster.yaml", "--instance-types", EXAMPLES / "cost/prices.csv", "--trials", "1"


def twenty_faults(folder):
    return "-f", saved(folder / "twenty.json", [workload(f"app{n}", cpu=str(10 + n)) for n in range(20)])


def blocked_upgrade(folder):
    cluster = saved(folder / "nodes.json", [node(name, labels={ZONE: name}) for name in "abc"])
    web = workload("web", 3, affinity=apart("web"))
    manifests = saved(folder / "web.json", [web, budget("web", minAvailable=3)])
    return "-c", cluster, "-f", manifests, "replace nodes --all --drain-timeout 5m"


def fragile_workloads(folder):
    cluster = saved(folder / "nodes.json", [node(name, labels={ZONE: name}) for name in "ab"])
    manifests = [workload("web", 2, affinity=apart("web")), workload("big", cpu="9"), budget("web", minAvailable=2)]
    return "-c", cluster, "-f", saved(folder / "app.json", manifests), "--jobs", "1"


def production(*arguments):
    return lambda _: ("-c", PRODUCTION, *arguments)


REPORTS = {
    "twenty faults": ("place", twenty_faults, place_facts),
    "a Pending pod": ("why", production(), why_facts),
    "a node": ("why", production("node/general-1"), node_facts),
    "a blocked upgrade": ("what-if", blocked_upgrade, what_if_facts),
    "a forced upgrade": ("what-if", production("-f", STRICT_BUDGET, UPGRADE), what_if_facts),
    "a lost zone": ("what-if", production("fail zone eu-west-1a", "--for", "15m"), what_if_facts),
    "findings": ("check", fragile_workloads, check_facts),
    "a bill": ("cost", priced_cluster, cost_facts),
}


def test_every_command_that_writes_html_has_a_case(podplan_cli):
    commands = re.findall(r"^  ([a-z][a-z-]+)  ", podplan_cli("--help").stdout, re.MULTILINE)
    with_html = {command for command in commands if "html" in podplan_cli(command, "--help").stdout}
    assert with_html == {command for command, _, _ in REPORTS.values()}


def squeezed(text):
    """Return the text without what depends on its layout: spaces, line breaks, ligatures and backquotes."""
    return re.sub(r"[\s`]", "", unicodedata.normalize("NFKC", text))


def missing_from(text, facts):
    whole = squeezed(text)
    return [fact for fact in facts if squeezed(fact) not in whole]


def phrases_of(terminal_text):
    """Return each cell and line of the terminal's text, but for the header, which a page words in its own way."""
    _, _, body = terminal_text.partition("\n\n")
    return [phrase.removesuffix(".") for phrase in re.split(r"\n|  +", body) if phrase]


def unfold_everything(page):
    """Press every button that unfolds text. Each press draws the page again, so they are pressed in one task."""
    page.evaluate("""() => {
        const next = () => document.querySelector(":is(.answer, .evidence) [aria-expanded=false]");
        while (next()) next().click();
    }""")


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_and_its_pdf_have_every_fact(report, printed, podplan_cli, tmp_path, name):
    command, arguments_in, facts_of = REPORTS[name]
    arguments = arguments_in(tmp_path)
    as_json, as_text = podplan_cli(command, *arguments, "-o", "json"), podplan_cli(command, *arguments, "--all")
    result = as_json.json()
    facts = [*filter(None, facts_of(result)), *result["cluster"]["assumptions"], *phrases_of(as_text.stdout)]
    if result["cluster"]["optional"]:
        facts.append(WITHOUT_HINT)
    page = report(command, *arguments, exit_code=as_json.exit_code)
    assert missing_from(printed(page), facts) == []
    unfold_everything(page)
    assert missing_from(page.locator("main").inner_text().replace("(fewer)", ""), facts) == []


def test_a_forced_upgrade_names_the_budget_that_it_broke_on_its_first_screen(report):
    page = report("what-if", "-c", PRODUCTION, "-f", STRICT_BUDGET, UPGRADE)
    for _ in at_each_width(page):
        expect(page.locator("h1.bad")).to_contain_text("1 disruption budget broken")
        broken = page.get_by_role("heading", name="3 pods deleted by force, which broke the disruption budget reviews")
        expect(broken).to_be_in_viewport()
        expect(region(page, "What happened").get_by_text("replaced 30 of 30 nodes")).to_be_visible()


def test_a_run_that_is_cut_short_does_not_pass_for_harmless(report):
    page = report("what-if", "-c", PRODUCTION, "fail zone eu-west-1a", "--for", "3m", exit_code=0)
    for _ in at_each_width(page):
        expect(page.locator("h1")).to_have_text("10 workloads left short of ready pods at +3m; more is due later")
        expect(region(page, "Workloads").locator("tbody tr:visible")).to_have_count(10)


def test_the_answer_comes_before_the_map_and_the_details_open_in_view(report, each_width):
    nodes = [node(f"n{number}") for number in range(30)]
    page = report("place", cluster=nodes, manifests=[workload("web", 30), workload("big", cpu="9")])
    expect(page.get_by_role("heading", name="Deployment/big: 1 pod Pending")).to_be_in_viewport()
    for target in (page.locator(".node .name").last, page.locator(".tray .pod")):
        target.click()
        expect(region(page, "Details").locator("h2")).to_be_in_viewport(ratio=1)
        assert is_uncovered(target)
    expect(region(page, "Details")).to_contain_text("each pod asks for 9 cpu")
    assert not overflows_sideways(page)


@pytest.mark.parametrize(
    ("width", "command"),
    [(390, ["what-if", "fail node a"]), (860, ["why"]), (1280, ["check", "--rules", "node-loss,unschedulable"])],
)
def test_axe_finds_nothing_in_a_report(report, violations, width, command):
    cluster = [node("a"), node("b"), node("c", taints=[{"key": "gpu", "effect": "NoSchedule"}])]
    manifests = [workload("web", 2, affinity=apart("web")), workload("big", cpu="9")]
    page = report(*command, cluster=cluster, manifests=manifests)
    page.set_viewport_size({"width": width, "height": 800})
    page.locator(".tray .pod").first.click()
    assert violations(page) == []


def test_every_workload_colour_can_be_read(report, violations):
    manifests = [workload(f"app{number}", 2, affinity=apart(f"app{number}")) for number in range(10)]
    page = report("why", "--no-fixes", cluster=[node("a")], manifests=manifests)
    assert violations(page, ".picture") == []
    page.keyboard.press("Escape")
    expect(page.locator(".pod.faded")).to_have_count(0)
    assert violations(page, ".picture") == []
