"""The map in a report."""

import pytest
from playwright.sync_api import expect

from tests.manifests import HOSTNAME, ZONE, apart, budget, job, manifest, node, pod, pod_spec, workload
from tests.pages.browser import EXAMPLES, MARKUP, PAYMENTS, at_each_width, card, details, press, region, tray


def test_place_draws_pods_on_their_nodes_by_zone(report):
    gpu = node("gpu", labels={ZONE: "east"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    cluster = [node("a", labels={ZONE: "east"}), node("b", labels={ZONE: "west"}), gpu]
    page = report("place", cluster=cluster, manifests=[workload("web", 3, cpu="3")])
    expect(page.locator("h1")).to_have_text("1 pod Pending")
    expect(page.locator(".zone", has_text="east").locator(".name")).to_have_text(["a", "gpu"])
    for name in "ab":
        expect(card(page, name).locator(".pod.running")).to_have_count(1)
        expect(card(page, name).locator(".meter").first).to_have_text("cpu75%")
    expect(card(page, "gpu").locator(".taint")).to_have_text("gpu:NoSchedule")
    expect(tray(page).locator(".pod")).to_have_count(1)


def test_finished_pods_fill_nothing_and_pods_on_missing_nodes_are_shown(report):
    done = pod("done", cpu="2", nodeName="a") | {"status": {"phase": "Succeeded"}}
    cluster = [node("a"), done, pod("busy", cpu="1", nodeName="a"), pod("stray", nodeName="gone")]
    page = report("why", cluster=cluster, exit_code=0)
    expect(card(page, "a").locator(".meter").first).to_have_text("cpu25%")
    expect(page.get_by_role("region", name="On missing nodes").locator(".pod")).to_have_count(1)


def test_why_marks_the_nodes_that_refuse_and_gives_the_fix(report):
    page = report("why", "-f", PAYMENTS)
    expect(page.locator("h1")).to_have_text("3 pods Pending")
    expect(page.locator(".node.refuses")).to_have_count(4)
    expect(card(page, "control-plane").locator(".mark")).to_contain_text("is not tolerated")
    expect(card(page, "worker").locator(".mark")).to_contain_text("maxSkew 1")
    expect(page.locator(".entry .commands").first).to_contain_text("nodeTaintsPolicy")
    page.keyboard.press("Escape")
    expect(page.locator(".node.refuses")).to_have_count(0)


def test_why_of_a_running_pod_ranks_the_nodes(report):
    cluster = [node("roomy", cpu="16"), node("tight", cpu="2"), node("tiny", cpu="500m")]
    page = report("why", "web", cluster=cluster, manifests=[workload("web", cpu="1")], exit_code=0)
    expect(page.locator("table:has(th) td:first-child")).to_have_text(["roomy", "tight"])
    expect(page.locator(".node.best .name")).to_have_text("roomy")
    expect(page.locator(".node.refuses .name")).to_have_text("tiny")


def test_each_card_gives_its_own_figures(report):
    cluster = [node(f"n{cpu}", cpu=str(cpu)) for cpu in range(1, 9)]
    page = report("why", cluster=cluster, manifests=[workload("web", cpu="9")])
    own_figures = [f"cpu: asks 9, the node has {cpu} in all" for cpu in range(1, 9)]
    for _ in at_each_width(page):
        expect(page.locator(".node .mark:visible")).to_have_text(own_figures)


def test_what_is_folded_can_be_opened(report, each_width):
    cluster = [node(f"n{number}") for number in range(10, 26)]
    manifests = [workload("big", cpu="9"), *(workload(f"app{number}", cpu="0") for number in range(20))]
    page = report("why", cluster=cluster, manifests=manifests)
    expect(page.locator(".entry")).not_to_contain_text("n25")
    press(page, "and 13 more")
    expect(page.locator(".entry")).to_contain_text("n24, n25")
    expect(page.get_by_role("button", name="(fewer)")).to_be_focused()
    press(page, "Show 13 more workloads")
    expect(page.locator(".legend .chip")).to_have_count(21)


def test_a_long_timeline_keeps_its_start(report):
    steps = [f"scale deploy web --replicas={1 + number % 2}" for number in range(200)]
    page = report("what-if", *steps, cluster=[node("a")], manifests=[workload("web", 2)], exit_code=0)
    timeline = region(page, "Timeline")
    for _ in at_each_width(page):
        expect(timeline.locator(".event:visible").first).to_contain_text("started on a")
    timeline.locator(".more").click()
    expect(timeline.locator(".step")).to_have_count(200)


def test_markup_stays_text(report):
    odd = node("a", labels={"note": MARKUP, ZONE: MARKUP}, taints=[{"key": MARKUP, "effect": "NoSchedule"}])
    odd["metadata"]["annotations"] = {"note": MARKUP}
    page = report("why", cluster=[odd, pod("<b id=injected>", nodeSelector={"disk": MARKUP})])
    expect(page).to_have_title("podplan why: 1 pod Pending")
    expect(page.locator(".entry h3")).to_have_text("Pod/<b id=injected> is Pending")
    expect(page.locator(".entry")).to_contain_text(MARKUP)
    expect(page.locator(".zone h2")).to_contain_text(MARKUP)
    card(page, "a").locator(".name").click()
    expect(details(page).locator(".labels")).to_contain_text(f"note={MARKUP}")
    expect(page.locator("img, #injected")).to_have_count(0)


def test_secrets_and_environments_stay_out(report):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "hunter2"}}
    app = workload("web", cpu="99")
    app["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    app["metadata"]["annotations"] = {"key": "hunter2"}
    assert "hunter2" not in report("why", manifests=[secret, app]).content()


def test_a_large_cluster_folds_to_pools(report):
    def group(name, count, cpu):
        spec = {"count": count, "zones": ["east", "west"], "cpu": cpu, "memory": "8Gi"}
        return {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": name}, "spec": spec}

    cluster, manifests = [group("small", 480, 2), group("large", 20, 8)], [workload("web", 20, cpu="6")]
    page = report("place", cluster=cluster, manifests=manifests, exit_code=0)
    expect(page.locator(".pool")).to_have_count(4)
    expect(page.locator("button.square")).to_have_count(500)
    expect(page.locator(".node")).to_have_count(0)
    page.get_by_role("button", name="web 20/20").click()
    expect(page.locator(".square.holds")).to_have_count(20)
    page.locator(".fold", has_text="large").first.click()
    expect(page.locator(".node .pod")).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("small-333")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(details(page).locator("h2")).to_contain_text("small-333")


def test_dark_follows_the_system(report):
    page = report("place", "-f", PAYMENTS)

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert brightness("dark") < 64 < 192 < brightness("light")


def _failing_node(report):
    """One replica on each of two nodes. Its replacement cannot join the other, so it waits for the node's return."""
    web = workload("web", 2, affinity=apart("web", HOSTNAME))
    steps = ("fail node a", "wait 10m", "recover node a")
    return report("what-if", *steps, cluster=[node("a"), node("b")], manifests=[web], exit_code=0)


def test_the_scrubber_moves_pods_and_back(report):
    page = _failing_node(report)
    expect(card(page, "a").locator(".pod.running")).to_have_count(1)
    page.get_by_role("slider").press("Home")
    expect(page.locator(".map button.pod")).to_have_count(0)
    seen = []
    for _ in range(int(page.get_by_role("slider").get_attribute("max"))):
        page.keyboard.press("ArrowRight")
        on_a = card(page, "a").locator(".pod").evaluate_all("pods => pods.map(pod => pod.title.split(', ')[1])")
        seen.append((*on_a, *card(page, "a").locator(".badge").all_inner_texts(), tray(page).locator(".pod").count()))
    assert [state for n, state in enumerate(seen) if state not in seen[max(n - 1, 0) : n]] == [
        ("Running", 0),
        ("Running", "Silent", 0),
        ("NotReady", "NotReady", 0),
        ("Terminating", "NotReady", 1),
        ("Running", 0),
    ]


def test_the_plot_gives_the_dip_and_the_timeline_seeks(report):
    cluster, steps = (
        [node("a"), node("b")],
        ("scale deploy web --replicas=1", "wait 58s", "scale deploy web --replicas=4"),
    )
    page = report("what-if", *steps, cluster=cluster, manifests=[workload("web", 3)], exit_code=0)
    expect(page.locator(".replay")).to_contain_text("down to 1 for 1m")  # a step begins a second after the last
    region(page, "Timeline").locator(".step", has_text="--replicas=1").get_by_role("button").click()
    expect(page.locator(".map button.pod")).to_have_count(1)
    plot = page.get_by_role("img", name="Ready replicas of web")
    plot.click(position={"x": plot.bounding_box()["width"] - 1, "y": 10})
    expect(page.locator(".map button.pod")).to_have_count(4)


def test_the_plots_have_the_order_and_the_words_of_the_table(report):
    cluster = [node("a"), node("b"), workload("api", 2, affinity=apart("api")), workload("web", nodeName="a")]
    page = report("what-if", "fail node a", "--for", "2m", cluster=cluster, exit_code=0)
    dips = ["0 from +50s on", "1 from +50s on"]
    expect(region(page, "Workloads").locator("[data-heading=LOWEST]")).to_have_text(dips)
    expect(page.locator(".replay small span")).to_have_text([f"down to {dip}" for dip in dips])


@pytest.mark.parametrize(
    ("step", "headline"),
    [
        ("fail node -l hosts=web", "1 workload down to none ready, 1 pod moved"),
        ("delete deploy web", "No pod was moved, lost or left Pending"),
    ],
)
def test_an_outage_is_headlined_and_a_deletion_is_none(report, step, headline):
    cluster = [node("a", cpu="64", labels={"hosts": "web"}), node("b", cpu="2")]
    page = report("what-if", step, cluster=cluster, manifests=[workload("web", cpu="1")], exit_code=0)
    expect(page.locator("h1")).to_have_text(headline)


def test_a_blocked_drain_is_listed_and_runs_replay_the_first_seed(report):
    manifests = [workload("web"), budget("web", minAvailable=1)]
    page = report("what-if", "drain a", "--runs", "2", cluster=[node("a")], manifests=manifests)
    expect(page.locator("h1")).to_contain_text("1 step failed")
    expect(page.get_by_role("region", name="What happened")).to_contain_text("blocks the drain of a for ever")
    expect(card(page, "a").locator(".badge")).to_have_text("Cordoned")
    expect(card(page, "a").locator(".pod.running")).to_have_count(1)


def test_a_workload_is_short_of_its_replicas_and_not_of_its_pods(report):
    """A StatefulSet makes no second pod while its first waits."""
    page = report("place", cluster=[node("a")], manifests=[workload("db", 3, "StatefulSet", cpu="5")])
    expect(page.locator(".chip")).to_have_text("db0/3")


def test_a_finding_shows_the_state_that_it_leads_to(report):
    web = workload("web", 2, affinity=apart("web"))
    page = report("check", "--rules", "node-loss", cluster=[node("a"), node("b")], manifests=[web])
    finding = page.get_by_role("region", name="Findings")
    expect(finding).to_contain_text("node-loss")
    expect(finding).to_contain_text("podplan what-if")
    expect(page.locator(".node.bad.flagged")).to_have_count(1)
    expect(tray(page).locator(".pod")).to_have_count(1)
    press(page, "Show the cluster as it stands")
    expect(page.locator(".node.bad")).to_have_count(0)
    expect(page.locator(".map button.pod.running")).to_have_count(2)
    expect(tray(page).locator(".pod")).to_have_count(0)


def test_a_clean_check_says_what_it_checked(report):
    page = report("check", "--rules", "unschedulable", manifests=[workload("web")], exit_code=0)
    expect(page.locator("h1")).to_have_text("Checked 1 workload: no findings")
    expect(region(page, "Rules").locator("tbody td")).to_contain_text(["unschedulable", "ok"])


def gpu_node(name, count):
    """Return a node, and the slice that publishes its GPUs."""
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.example.com", "nodeName": name, "pool": pool}
    devices = [{"name": f"gpu-{number}"} for number in range(count)]
    return node(name), manifest("resource.k8s.io/v1", "ResourceSlice", name, spec=spec | {"devices": devices})


def test_devices_are_drawn_with_what_holds_them_at_each_moment(report, violations):
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 3}}]
    claim = {"spec": {"devices": {"requests": requests}}}
    template = manifest("resource.k8s.io/v1", "ResourceClaimTemplate", "three", spec=claim)
    train = workload("train", resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": "three"}])
    cluster = [*gpu_node("a", 4), manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={})]
    cluster.append(node("b", cpu="10m", **{"example.com/fpga": "2"}))
    page = report("what-if", "wait 1m", cluster=cluster, manifests=[template, train], exit_code=0)
    expect(card(page, "a").locator(".figures")).to_have_text("gpu.example.com3 of 4")
    expect(card(page, "b").locator(".figures")).to_have_text("example.com/fpga0 of 2")
    press(page, "a")
    expect(details(page).locator("dt")).to_have_text(["gpu-0", "gpu-1", "gpu-2"])
    assert violations(page) == []
    details(page).locator("dd button").first.click()
    expect(details(page)).to_contain_text("gpu.example.com/a/gpu-2")
    page.get_by_role("slider").press("Home")
    expect(card(page, "a").locator(".figures")).to_have_text("gpu.example.com0 of 4")


def test_a_device_shows_the_taints_of_its_slice_and_of_the_rules_of_the_moment(report, violations):
    given = "--feature-gates", "DRADeviceTaints=true", "-f", EXAMPLES / "tutorial/devices.yaml"
    page = report("what-if", *given, f"apply -f {EXAMPLES / 'tutorial/overheated.yaml'}")
    taints = card(page, "worker3").locator(".device-taint")
    expect(taints).to_have_text(["gpu-0 overheated:NoExecute", "gpu-1 team=research:NoSchedule"])
    assert violations(page) == []
    for key in ("Home", "ArrowRight"):
        page.get_by_role("slider").press(key)
    expect(taints).to_have_text(["gpu-1 team=research:NoSchedule"])


def test_a_gang_says_how_many_pods_it_needs(report):
    group = manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", "train", spec={"minMember": 3})
    train = job("train", pod_spec(cpu="3"), {"scheduling.x-k8s.io/pod-group": "train"}, parallelism=3)
    page = report("place", cluster=[node("a"), node("b")], manifests=[group, train])
    expect(tray(page).locator(".badge")).to_have_text("gang train needs 3")
    tray(page).locator(".in-gang").first.click()
    expect(details(page)).to_contain_text("needs 3 pods together, and 0 have a node")


def test_nodes_show_their_prices_and_come_and_go(report):
    spec = {"count": 2, "min": 1, "max": 3, "cpu": 4, "memory": "8Gi", "price": 0.25}
    cluster, manifests = [manifest("podplan.dev/v1", "NodeGroup", "pool", spec=spec)], [workload("web", 3, cpu="3")]
    steps = "wait 5m", "scale deploy web --replicas=1"
    page = report("what-if", *steps, cluster=cluster, manifests=manifests, exit_code=0)
    expect(page.locator(".node .price")).to_have_text(["0.25/h"])
    expect(region(page, "Nodes removed").locator("h2")).to_have_text("Nodes removed2")
    region(page, "Timeline").locator(".step", has_text="--replicas=1").get_by_role("button").click()
    expect(page.locator(".zone h2 .price")).to_have_text("0.75/h")
    expect(page.locator(".node .badge")).to_have_text(["New"])
    expect(region(page, "Nodes removed")).to_have_count(0)
