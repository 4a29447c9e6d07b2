from types import SimpleNamespace

import pytest

from podplan.analysis.baseline import ScaledNode
from podplan.analysis.timeline import EntryReason, TimelineEntry
from podplan.report.text.what_if_timeline import routine_filter
from tests.manifests import apart, budget, node, workload
from tests.test_docs import ROOT

WEB = "-f", ROOT / "examples/tutorial/web.yaml"


@pytest.fixture
def what_if(podplan_cli):
    return lambda *arguments: podplan_cli("what-if", *arguments, "-o", "json").json()


def test_ready_replicas_over_time(what_if):
    [web] = what_if(*WEB, "wait 1m", "fail node worker", "--startup-time", "20s")["availability"]
    assert web["ready"] == [[0, 0], [20, 3], [62 + 50, 2], [62 + 50 + 300 + 20, 3]]
    assert (web["lowest"], web["lowest_seconds"]) == (2, 320)
    assert (web["lowest_since"], web["depth"], web["short"], web["down"]) == (None, 0.3333, False, False)


def test_a_workload_that_loses_every_pod_is_down(what_if):
    [web] = what_if(*WEB, "cordon worker worker2 worker3", "delete pods --all", "wait 1m")["availability"]
    assert (web["lowest_since"], web["depth"], web["down"]) == (2, 1, True)


def test_a_statefulsets_pod_on_a_failed_node_is_lost_while_it_terminates(what_if, saved):
    cluster = saved(node("a"), node("b"), workload("db", 2, "StatefulSet", affinity=apart("db")))
    result = what_if("-c", cluster, "fail node a")
    assert [lost["reason"] for lost in result["lost"]] == ["StillTerminating"]
    assert [(each["short"], each["down"]) for each in result["availability"]] == [(True, False)]


def test_a_dip_that_takes_no_time_is_kept(what_if):
    [web] = what_if(*WEB, "delete pods --all")["availability"]
    assert (web["lowest"], web["lowest_seconds"]) == (0, 0)


def test_each_pod_is_moved_lost_or_pending_and_only_one(what_if):
    solo = """run solo --image=x --overrides='{"spec":{"nodeName":"worker"}}'"""
    result = what_if(*WEB, solo, "drain worker --force")
    assert [(move["workload"], move["node"]) for move in result["moved"]] == [("Deployment/web", "worker")]
    assert [(lost["pod"], lost["reason"]) for lost in result["lost"]] == [("solo", "NoController")]
    stranded = what_if(*WEB, "cordon worker2 worker3", "drain worker")
    assert (stranded["moved"], stranded["lost"], stranded["faults"][0]["pods"]) == ([], [], 1)


def test_the_timeline_replays_to_the_end_state(what_if):
    steps = "rollout restart deploy/web", "fail node worker", "drain worker2", "scale deploy/web --replicas=50"
    result = what_if(*WEB, *steps, "--startup-time=7s", "--use-grace-periods")
    pods = {pod["name"]: (pod["node"], pod["state"]) for pod in result["start"]["pods"]}
    pods |= {entry["pod"]: (entry["node"], entry["state"]) for entry in result["timeline"] if entry["pod"]}
    assert {name: where for name, where in pods.items() if where[1] != "Gone"} == {
        pod["name"]: (pod["node"], pod["state"]) for pod in result["pods"]
    }


def test_a_deleted_workload_keeps_its_name(what_if):
    timeline = what_if(*WEB, "delete deploy web")["timeline"]
    assert {entry["workload"] for entry in timeline if entry["kind"] == "stopped"} == {"Deployment/web"}


def test_for_stops_the_clock(what_if):
    result = what_if(*WEB, "fail node worker", "--for", "2m")
    assert (result["seconds"], result["settled"], result["moved"]) == (121, False, [])


def test_choices_decide_ties(what_if):
    result = what_if("run a --image=x", "run b --image=x", "--choices", "worker3", "--choices", "worker")
    assert [pod["node"] for pod in result["pods"]] == ["worker3", "worker"]


def test_runs_find_what_depends_on_chance_and_each_seed_replays(what_if, podplan_cli):
    steps = "run solo --image=x", "drain worker"
    [chance] = what_if(*steps, "--runs", 12)["runs"]["chances"]
    assert chance["subject"] == "step 2: drain worker"
    for outcome in chance["outcomes"]:
        assert what_if(*steps, "--seed", outcome["seeds"][-1])["steps"][1]["ok"] == (outcome["text"] == "succeeds")
    run = podplan_cli("what-if", *steps, "--runs", 12)
    assert (run.exit_code, "depended on chance" in run.stdout) == (1, True)


def test_a_bad_step_runs_nothing_and_a_failed_one_stops_nothing(podplan_cli):
    refused = podplan_cli("what-if", "cordon worker", "drian worker")
    assert (refused.exit_code, refused.stdout, refused.stderr[:14]) == (2, "", "error: step 2:")
    failed = podplan_cli("what-if", "cordon nowhere", "cordon worker", "-o", "json")
    assert (failed.exit_code, [step["ok"] for step in failed.json()["steps"]]) == (1, [False, True])


def test_a_long_timeline_folds(podplan_cli):
    deployments = [f"create deployment app{number} --image=x --replicas=10" for number in range(20)]
    steps = "add node --like worker --count 30 --zone a", *deployments, "fail node -l topology.kubernetes.io/zone=a"
    after_the_failure = podplan_cli("what-if", *steps).stdout.partition("$ fail")[2].partition("WORKLOAD")[0]
    assert "evicted from 30 nodes" in after_the_failure
    assert after_the_failure.count("\n") < 20


def test_the_flags_that_choose_a_cluster_are_accepted_anywhere_in_a_step(what_if):
    result = what_if(
        *WEB,
        "kubectl --context prod --kubeconfig '/my files/config' cordon worker",
        "kubectl rollout --context=prod restart deploy/web --kubeconfig=config",
        "kubectl --kubeconfig config -n default patch deploy web --context prod -p '{spec: {replicas: 1}}'",
        "fail node worker3 --context prod",
    )
    assert [step["ok"] for step in result["steps"]] == [True] * 4
    assert result["workloads"][0]["wanted"] == 1


def test_set_env_rolls_the_pods_only_if_it_changes_something(what_if):
    result = what_if(*WEB, "set env deploy/web A=1", "set env deploy/web A=1", "set env deploy/web A-")
    updated = ["deployment.apps/web env updated"]
    assert [step["output"] for step in result["steps"]] == [updated, [], updated]
    assert sum(entry["kind"] == "stopped" for entry in result["timeline"]) == 6


def test_an_empty_script_is_refused(podplan_cli):
    run = podplan_cli("what-if", *WEB, "--script", "-", stdin="# nothing\n")
    assert (run.exit_code, run.stderr) == (2, "error: <stdin>: this script has no steps\n")


def test_each_entry_has_its_reason(what_if):
    steps = "add node new --like worker", "drain worker", "scale deploy/web --replicas=2", "delete pods --all"
    timeline = what_if(*WEB, *steps)["timeline"]
    assert [entry["reason"] for entry in timeline if entry["kind"] == "node"] == ["Added", "Cordoned"]
    stopped = [entry["reason"] for entry in timeline if entry["kind"] == "stopped"]
    assert stopped == ["Evicted", "ScaledDown", "Deleted", "Deleted"]


@pytest.mark.parametrize(
    ("step", "parts", "row"),
    [
        ("drain worker", ["evicted", "by the drain", ""], "evicted from worker by the drain"),
        ("drain worker --disable-eviction", ["deleted", "by the drain", ""], "deleted from worker by the drain"),
        ("delete pods --field-selector spec.nodeName=worker", ["deleted", "", ""], "deleted from worker\n"),
        (
            "taint node worker a:NoExecute",
            ["evicted", "", "does not tolerate a:NoExecute"],
            "evicted from worker: does not tolerate a:NoExecute",
        ),
    ],
)
def test_a_pods_entry_has_the_parts_that_its_row_is_made_of(what_if, podplan_cli, step, parts, row):
    [stopped] = [entry for entry in what_if(*WEB, step)["timeline"] if entry["kind"] == "stopped"]
    assert [stopped[part] for part in ("what", "how", "why")] == parts
    assert f"{stopped['pod']} {row}" in podplan_cli("what-if", *WEB, step).stdout


FORCED_UPGRADE = "replace nodes a --drain-timeout 1m --force-after-timeout"


@pytest.mark.parametrize(
    ("minimums", "broken"),
    [({"strict": 1}, ["default/strict"]), ({"lax": 0, "strict": 1}, ["default/strict"]), ({"lax": 0, "laxer": 0}, [])],
    ids=["one budget", "one of two", "two that allow it, though eviction refuses a pod with several"],
)
def test_a_forced_upgrade_exits_with_1_if_it_breaks_a_budget(podplan_cli, saved, minimums, broken):
    budgets = [budget(name, {"app": "web"}, minAvailable=least) for name, least in minimums.items()]
    arguments = "what-if", "-c", saved(node("a"), workload("web"), *budgets), FORCED_UPGRADE
    run = podplan_cli(*arguments, "-o", "json")
    [step] = run.json()["steps"]
    assert (step["ok"], len(step["forced"]), run.json()["broken_budgets"]) == (True, 1, broken)
    assert run.exit_code == (1 if broken else 0)
    assert ("found a problem" in podplan_cli(*arguments, "-o", "markdown").stdout) == bool(broken)


def test_a_forced_upgrade_counts_the_budgets_on_a_node_with_a_do_not_disrupt_pod(what_if, saved):
    batch = workload("batch")
    batch["spec"]["template"]["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    budgets = [budget(name, minAvailable=1) for name in ("batch", "web")]
    cluster = saved(node("a", labels={"karpenter.sh/nodepool": "default"}), batch, workload("web"), *budgets)
    assert what_if("-c", cluster, FORCED_UPGRADE)["broken_budgets"] == ["default/batch", "default/web"]


UPGRADE = "replace nodes --all"


def with_a_blocked_node(saved):
    pinned = workload("db", nodeSelector={"kubernetes.io/hostname": "c"})
    return saved(*map(node, "abcd"), pinned, budget("db", minAvailable=1))


@pytest.mark.parametrize(("flags", "added"), [("--surge 3", 3), ("--surge 0 --unavailable 3", 2), ("--surge 2", 4)])
def test_a_blocked_upgrade_counts_the_nodes_that_it_replaced(what_if, saved, flags, added):
    result = what_if("-c", with_a_blocked_node(saved), f"{UPGRADE} {flags}")
    assert [entry["node"] for entry in result["timeline"] if entry["text"] == "replaced"] == ["a", "b"]
    assert result["steps"][0]["output"][-1].startswith("replaced 2 of 4 nodes")
    assert len(result["nodes"]) == 4 - 2 + added


def test_a_drain_can_use_the_replacement_of_an_earlier_node_of_its_wave(what_if, saved):
    cluster = saved(node("a"), node("b"), workload("db", 2, affinity=apart("db")), budget("db", minAvailable=1))
    [step] = what_if("-c", cluster, f"{UPGRADE} --surge 0 --unavailable 2")["steps"]
    assert (step["ok"], step["output"][-1].startswith("replaced 2 of 2 nodes")) == (True, True)


def test_a_dip_after_a_scale_up_is_kept(what_if, saved):
    cluster = saved(*map(node, "abc"), workload("web", 3))
    [web] = what_if("-c", cluster, "scale deploy/web --replicas=6", "fail node a")["availability"]
    assert (web["lowest"], web["lowest_seconds"], web["depth"]) == (4, 300, 0.3333)


def test_a_scale_down_that_stays_above_the_start_is_no_dip(what_if, saved):
    steps = [f"scale deploy/web --replicas={count}" for count in (6, 4, 8)]
    [web] = what_if("-c", saved(node("a"), workload("web", 3)), *steps)["availability"]
    assert (web["lowest"], web["lowest_seconds"]) == (3, None)


def test_scale_downs_do_not_crowd_out_a_disrupted_workload(podplan_cli, saved):
    idle = [workload(f"idle-{number}") for number in range(16)]
    scale = f"scale deploy {' '.join(each['metadata']['name'] for each in idle)} --replicas=0"
    cluster = saved(node("a"), node("b"), *idle, workload("web", 2), workload("stuck", 2, cpu="9"))
    table = podplan_cli(
        "what-if", "-c", cluster, scale, "scale deploy/stuck --replicas=1", "delete pod -l app=web"
    ).stdout.partition("WORKLOAD")[2]
    assert table.splitlines()[1].startswith("Deployment/web ")


def test_a_missed_deadline_says_whether_the_pods_were_pending_already(what_if, saved):
    cluster = saved(node("a"), workload("old", cpu="9"))
    timeline = what_if("-c", cluster, "cordon a", "create deployment new --image=x", "wait 1h")["timeline"]
    said = {entry["workload"]: "Pending already" in entry["text"] for entry in timeline if entry["kind"] == "workload"}
    assert said == {"Deployment/old": True, "Deployment/new": False}


def test_the_outcome_names_the_workloads_that_the_headline_counts(podplan_cli, saved):
    cluster = saved(node("a"), workload("one"))
    steps = "add node b --like a", "wait 1m", "drain a", "--startup-time=20s"
    report = podplan_cli("what-if", "-c", cluster, *steps, "-o", "markdown").stdout
    assert "Deployment/one (0 for 20s)" in report.partition("### Outcome")[2].partition("###")[0]
    cluster = saved(node("a"), node("b"), workload("db", 2, affinity=apart("db")))
    cut_short = podplan_cli("what-if", "-c", cluster, "fail node a", "--for", "2m")
    assert "Left short of ready pods: Deployment/db (1/2)" in cut_short.stdout


def test_a_replacement_of_several_nodes_is_shown_whole():
    """Karpenter replaces a and b with new. Without the steps it would have removed b, and later c, and added a node."""

    def entry(seconds, name, reason, anyway=False):
        return TimelineEntry(seconds, "", "node", reason, node=name, reason=EntryReason(reason), anyway=anyway)

    timeline = [entry(10, name, "Tainted") for name in "ab"]
    timeline += [entry(130, "new", "Added", True), entry(130, "a", "Deleted"), entry(130, "b", "Deleted", True)]
    timeline += [entry(200, "c", "Tainted"), entry(320, "later", "Added", True), entry(320, "c", "Deleted", True)]
    removed = [ScaledNode(name, "pool", anyway=name != "a") for name in "abc"]
    is_routine = routine_filter(SimpleNamespace(timeline=timeline, nodes_removed=removed, seconds=400))
    assert [each.node for each in timeline if not is_routine(each)] == ["new", "a", "b"]
