"""The production-like example: a sound change passes, each planted fault is found, and a pool can be upgraded."""

from collections import Counter

import pytest

from tests.manifests import ZONE

CLUSTER = ("-c", "examples/production/cluster")
POOL = "eks.amazonaws.com/nodegroup"


def change(name):
    return "-f", f"examples/production/changes/{name}.yaml"


def test_a_sound_change_has_only_a_note(podplan_cli):
    run = podplan_cli("check", *CLUSTER, *change("sound"), "-o", "json")
    assert run.exit_code == 0
    # Each pod asks for 1600m with its sidecar. No node has that free, and a new one has room for two.
    assert [(f["severity"], f["message"]) for f in run.json()["findings"]] == [
        ("note", "needs 3 more nodes of pool general")
    ]


@pytest.mark.parametrize(
    ("name", "rule", "workload"),
    [
        ("strict-budget", "drain-blocked", "Deployment/reviews"),
        ("wrong-selector", "unschedulable", "Deployment/reviews"),
        ("pool-at-maximum", "unschedulable", "Deployment/encoder"),
        ("preempts", "unschedulable", "Deployment/worker"),
    ],
)
def test_a_planted_fault_is_found(podplan_cli, name, rule, workload):
    run = podplan_cli("check", *CLUSTER, *change(name), "--rules", rule, "--no-fixes", "--budget", 200, "-o", "json")
    assert run.exit_code == 1
    assert [(found["rule"], found["workload"]) for found in run.json()["findings"]] == [(rule, workload)]


@pytest.mark.parametrize(("options", "severity"), [([], "note"), (["--grow", "general=32"], "warning")])
def test_scale_out_needs_room_up_to_the_autoscalers_maximum(podplan_cli, options, severity):
    run = podplan_cli("check", *CLUSTER, "--rules", "scale-out", "--no-fixes", "-o", "json", *options)
    assert [(f["workload"], f["severity"]) for f in run.json()["findings"]] == [("Deployment/api", severity)]


def upgrade(podplan_cli, flags, *options):
    step = f"replace nodes -l {POOL}=general {flags}"
    return podplan_cli("what-if", *CLUSTER, step, "-o", "json", *options).json()


@pytest.mark.parametrize("flags", ["--surge 3", "--surge 2 --unavailable 3"])
def test_an_upgrade_replaces_every_node_in_its_zone(podplan_cli, flags):
    result = upgrade(podplan_cli, flags, "--without", "scale-down")
    twins = [node for node in result["nodes"] if node["name"].endswith("-new1")]
    assert result["steps"][0]["ok"]
    assert Counter(node["labels"][ZONE] for node in twins) == {"eu-west-1a": 10, "eu-west-1b": 10, "eu-west-1c": 10}
    assert all("new" in node["name"] for node in result["nodes"] if node["labels"][POOL] == "general")
    assert all(
        workload["ready"] == workload["wanted"]
        for workload in result["workloads"]
        if "recomm" not in workload["workload"]
    )


def test_a_budget_blocks_a_wave_or_is_forced(podplan_cli):
    [blocked] = upgrade(podplan_cli, "--drain-timeout 15m", *change("strict-budget"))["steps"]
    assert not blocked["ok"]
    assert "is blocked by shop/reviews-" in blocked["output"][0]
    assert blocked["output"][0].endswith("budget reviews needs 3 healthy and has 3")
    [forced] = upgrade(podplan_cli, "--surge 5 --drain-timeout 15m --force-after-timeout", *change("strict-budget"))[
        "steps"
    ]
    assert forced["ok"]
    assert sum("forced shop/reviews-" in line for line in forced["output"]) >= 3
    assert forced["output"][-1].startswith("replaced 30 of 30 nodes in ")


@pytest.mark.parametrize("flags", ["--surge 0", "--unavailable=-1", "--force-after-timeout"])
def test_a_pace_that_makes_no_sense_is_refused(podplan_cli, flags):
    assert podplan_cli("what-if", f"replace nodes worker {flags}").exit_code == 2


@pytest.mark.parametrize(
    ("flags", "said"), [("", "is blocked by default/"), ("--force-after-timeout", "forced default/")]
)
def test_the_text_names_the_wave_and_its_budget(podplan_cli, flags, said):
    budget = "create pdb web --selector app=web --min-available 4"
    run = podplan_cli("what-if", "-f", "examples/web.yaml", budget, f"replace nodes worker --drain-timeout 1m {flags}")
    assert f"wave 1 of 1 {said}" in run.stdout
    assert "of 1 nodes in 3m0s" in run.stdout
