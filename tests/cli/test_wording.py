"""What people read: the help, the header, and timelines without noise."""

import re

import pytest

from podplan.model import kinds
from podplan.model.view import AssumptionName
from podplan.steps import runner
from tests.manifests import node, pod, workload

WEB = "-f", "examples/tutorial/web.yaml"
AGENT = "-f", "examples/tutorial/agent.yaml"


@pytest.mark.parametrize("command", ["place", "why", "what-if", "check", "capacity"])
def test_help_has_the_everyday_options_first(podplan_cli, command):
    main, rest = podplan_cli(command, "--help").stdout.split("A real cluster, in place of -c:")
    assert all(f"  {flag}" in main and f"  {flag}" not in rest for flag in ("-c,", "-f,", "-n,", "-o,"))
    assert all(f"  {flag} " in rest for flag in ("--context", "--grow", "--without", "--seed"))


def test_help_names_every_step_and_assumption_and_cuts_no_summary(podplan_cli):
    words = set(re.findall(r"[\w-]+", podplan_cli("what-if", "--help").stdout))
    assert {verb.split()[0] for verb in runner.VERBS} | set(AssumptionName) <= words
    assert "..." not in podplan_cli("--help").stdout.partition("Commands:")[2]


def test_the_command_for_a_whole_dump_lists_every_built_in_kind(podplan_cli, saved):
    short_names = {
        "pdb": "poddisruptionbudgets", "hpa": "horizontalpodautoscalers", "deploy": "deployments", "rs": "replicasets",
        "rc": "replicationcontrollers", "sts": "statefulsets", "ds": "daemonsets", "cj": "cronjobs", "ns": "namespaces",
        "sa": "serviceaccounts", "svc": "services", "quota": "resourcequotas", "limits": "limitranges",
        "pc": "priorityclasses", "pvc": "persistentvolumeclaims", "pv": "persistentvolumes", "sc": "storageclasses",
    }  # fmt: skip
    warning = podplan_cli("what-if", "-c", saved(node("a"), pod("p", nodeName="a")), "drain a --force").stderr
    listed = re.search(r"kubectl get (\S+)", warning)[1].split(",")
    assert {short_names.get(name, name) for name in listed} == {kind.plural for kind in kinds.BUILT_IN}


def test_a_mistyped_command_gets_the_nearest_one(podplan_cli):
    run = podplan_cli("whatif")
    assert (run.exit_code, "did you mean what-if?" in run.stderr) == (2, True)


def test_the_outcome_says_why_each_step_failed(podplan_cli):
    steps = "drain worker", "uncordon worker", "cordon worker9"
    outcome = podplan_cli("what-if", "-f", "examples/tutorial/batch.yaml", *steps).stdout.partition("steps failed.")[2]
    assert re.search(r"Step 1: batch-\S+ blocks the drain of worker for ever: budget batch", outcome)
    assert re.search(r'Step 3: .*"worker9" not found', outcome)


def test_the_header_says_what_its_brackets_are_for(podplan_cli):
    for form in ("text", "markdown"):
        assert "--without NAME" in podplan_cli("place", "-c", "examples/production/cluster", "-o", form).stdout
    assert "--without" not in podplan_cli("what-if", *WEB, "--startup-time", "5s").stdout


def test_a_single_replica_is_not_counted(podplan_cli, saved):
    assert "its only pod is Pending" in podplan_cli("why", "-f", saved(workload("big", cpu="9")), "--no-fixes").stdout


def test_unlike_pods_of_one_workload_are_counted_together(podplan_cli, saved):
    agent = workload("agent", kind="DaemonSet", cpu="9")
    agent["spec"].pop("replicas", None)
    assert (
        "3 of 3 pods are Pending; this is about agent-" in podplan_cli("why", "-f", saved(agent), "--no-fixes").stdout
    )


def test_waiting_pods_of_a_job_are_among_the_replicas_asked_for(podplan_cli, saved):
    template = {"spec": pod("one", cpu="3")["spec"] | {"restartPolicy": "Never"}}
    spec = {"parallelism": 5, "template": template}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "batch"}, "spec": spec}
    [found] = podplan_cli("capacity", "-f", saved(job), "--replicas", 6, "-o", "json").json()["workloads"]
    assert (found["fits"], [each["count"] for each in found["add"]]) == (3, [3])


def test_figures_do_not_crowd_out_a_cause(podplan_cli, saved):
    sizes = [{"cpu": str(n)} for n in (1, 2, 3, 4)] + [{"cpu": "8", "memory": f"{n}Gi"} for n in (1, 2, 3, 4)]
    nodes = [node(f"n{number}", **size) for number, size in enumerate(sizes)] + [node("last", cpu="1", memory="1Gi")]
    big = pod("big")
    big["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "5", "memory": "5Gi"}}
    [found] = podplan_cli("why", "-c", saved(*nodes, big), "--no-fixes", "-o", "json").json()["pods"]
    assert [len(group["nodes"]) for group in found["refusing"]] == [4, 4, 1]


def test_daemons_come_and_go_with_their_nodes_unremarked(podplan_cli):
    run = "what-if", *AGENT, "delete node worker", "add node extra --like worker2"
    result = podplan_cli(*run, "-o", "json").json()
    assert result["moved"] == result["lost"] == []
    assert "failed" not in {entry["kind"] for entry in result["timeline"]}
    assert "agent-" not in podplan_cli(*run).stdout
    assert "deleted from worker: its node is gone" in podplan_cli(*run, "--all").stdout


def test_other_pods_of_a_deleted_node_are_moved(podplan_cli):
    [move] = podplan_cli("what-if", *WEB, "delete node worker", "-o", "json").json()["moved"]
    assert move["cause"] == "deleted: its node is gone"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollout_moves_no_pod(podplan_cli, saved, kind):
    web = workload("web", 3, kind)
    if kind == "DaemonSet":
        web["spec"].pop("replicas", None)
    result = podplan_cli("what-if", "-f", saved(web), f"rollout restart {kind}/web", "-o", "json").json()
    assert sum(entry["kind"] == "stopped" for entry in result["timeline"]) == 3
    assert result["moved"] == result["lost"] == []


def test_a_runbook_may_set_its_shells_options(podplan_cli, tmp_path):
    (tmp_path / "night.sh").write_text("#!/bin/bash\nset -euo pipefail\nset -x\nprintf go\nkubectl cordon worker\n")
    steps = podplan_cli("what-if", "--script", tmp_path / "night.sh", "-o", "json").json()["steps"]
    assert [step["ok"] for step in steps] == [True] * 4
    assert podplan_cli("what-if", "set -n shop").exit_code == 2


def test_capacity_of_many_workloads_is_brief(podplan_cli, saved):
    many = "capacity", "-f", saved(*(workload(name, cpu="2") for name in "abcd"))
    assert "is not tolerated" not in podplan_cli(*many).stdout
    assert "is not tolerated" in podplan_cli(*many, "--all").stdout


def test_why_takes_a_kind_and_a_name_as_kubectl_does(podplan_cli):
    assert podplan_cli("why", "deploy", "web", *WEB).stdout == podplan_cli("why", "deploy/web", *WEB).stdout != ""
    assert "name one pod or workload" in podplan_cli("why", "pod/a", "pod/b", *WEB).stderr


def test_a_step_without_quotes_is_told_of_them(podplan_cli):
    assert "put each step in quotes" in podplan_cli("what-if", "drain", "worker", "--ignore-daemonsets").stderr
    assert "quotes" not in podplan_cli("what-if", "drain worker", "--sede", "1").stderr


def test_a_quantity_with_a_b_is_shown_the_units(podplan_cli, saved):
    assert "like 256Mi" in podplan_cli("place", "-f", saved(pod("p", cpu="256MB"))).stderr


def test_why_starts_with_the_causes_of_several_workloads(podplan_cli, saved):
    big = [workload(name, cpu=cpu) for name, cpu in (("a", "7"), ("b", "8"), ("c", "9"))]
    header, *rows = podplan_cli("why", "-f", saved(*big), "--no-fixes").stdout.splitlines()[2:6]
    assert header.split() == ["PENDING", "CAUSE"]
    assert [row.split()[0] for row in rows] == ["Deployment/a", "Deployment/b", "Deployment/c"]
    assert "CAUSE" not in podplan_cli("why", "-f", saved(*big[:2]), "--no-fixes").stdout
