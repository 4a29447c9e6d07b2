"""The rule `eviction-loop`. Its first cases are states in which the real descheduler was recorded."""

from pathlib import Path

import pytest
import yaml

from podplan import Cluster
from tests.autoscaling.deschedulers import HIGH, LOW, PREFERRED, TAINTS, installed, policy, preferring
from tests.check.scenarios import checked, found, running, written
from tests.manifests import HOSTNAME, manifest, named_nodes, workload

SCENARIOS = Path(__file__).parents[1] / "cases/scenarios"
RULE = "eviction-loop"
WEB = running("web", "a1", affinity=preferring(HOSTNAME, "b1"))
FULL_B1 = [*named_nodes("a1 b1"), *running("filler", "b1", cpu="4")]


def before_first_pass(name, monkeypatch):
    """Return a scenario's findings just before its first pass, with its policy installed."""
    monkeypatch.chdir(SCENARIOS / f"descheduler-{name}")
    cluster = Cluster("cluster.yaml")
    for line in Path("steps.txt").read_text().partition("deschedule --policy policy.yaml")[0].splitlines():
        if not line.startswith(("#", "deschedule")):
            cluster.run(line)
    return cluster.check(*installed(yaml.safe_load(Path("policy.yaml").read_text())), rules=[RULE]).findings


def test_the_recorded_loop_is_found(monkeypatch):
    (finding,) = before_first_pass("affinity-preferred-loop", monkeypatch)
    assert finding.workload == "Deployment/web"
    for words in ("RemovePodsViolatingNodeAffinity evicts web-", "for ever", "cheap refuses its replacement", "cpu"):
        assert words in finding.message
    assert "nodeAffinityType" in finding.fix.summary


def test_the_recorded_stranded_pods_are_found(monkeypatch):
    findings = before_first_pass("node-fit", monkeypatch)
    assert {finding.workload for finding in findings} == {"Deployment/local", "Deployment/pair", "Deployment/port"}
    assert all("1 pod stays Pending" in finding.message and finding.fix for finding in findings)


def test_a_policy_that_evens_out_a_spread_is_sound(monkeypatch):
    assert not before_first_pass("spread-zone-outage", monkeypatch)


@pytest.mark.parametrize("schedule", ["0 3 * * 0", None])
def test_the_fix_ends_the_loop(podplan_cli, tmp_path, schedule):
    options = [*written(tmp_path, [*FULL_B1, *WEB, *installed(PREFERRED, schedule=schedule)], []), "-o", "json"]
    (finding,) = podplan_cli("check", "--rules", RULE, *options).json()["findings"]
    assert [fault["kind"] for fault in podplan_cli("what-if", *options, *finding["steps"]).json()["faults"]] == ["loop"]
    fixed = podplan_cli("what-if", *options, *finding["fix"]["steps"]).json()
    assert all(step["ok"] for step in fixed["steps"])
    assert not [fault for fault in fixed["faults"] if fault["status"] != "cured"]


def test_a_policy_can_be_checked_before_it_is_installed(podplan_cli, tmp_path):
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(PREFERRED))
    options = [*written(tmp_path, [*FULL_B1, *WEB], []), "--rules", RULE, "--policy", tmp_path / "policy.yaml"]
    result = podplan_cli("check", *options)
    assert result.exit_code == 1
    assert "evicts web-0 from a1" in result.stdout
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy("RemoveAll")))
    result = podplan_cli("check", *options)
    assert result.exit_code == 2
    assert "policy.yaml:" in result.stderr


def test_emptied_nodes_are_filled_again_under_default_scoring():
    cluster = [*named_nodes("a1 b1"), *running("web", "a1"), *running("db", "b1", cpu="2")]
    (finding,) = checked([*cluster, *installed(policy(HIGH, {"thresholds": {"cpu": 20}}))], rules=RULE).findings
    assert finding.message.endswith("the scheduler scores another node above b1")


def test_a_loop_against_the_autoscaler():
    """The autoscaler packs two nodes at 37% into one at 75%. The descheduler would undo that, but has only a1."""
    pool = manifest(
        "podplan.dev/v1", "NodeGroup", "pool", spec={"count": 2, "min": 1, "max": 2, "cpu": 4, "memory": "8Gi"}
    )
    low = policy(LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}})
    cluster = [pool, *named_nodes("a1", cpu="1"), *running("web", "pool-1 pool-2", cpu="1500m"), *installed(low)]
    (finding,) = checked(cluster, rules=RULE, fixes=True).findings
    assert finding.message.startswith("LowNodeUtilization evicts web-")
    assert finding.message.endswith("only because an autoscaler also removes nodes")
    assert finding.fix.summary == "set nodeFit: true in DefaultEvictor"


def test_a_neighbours_loop_is_not_laid_to_the_manifests():
    result = checked([*FULL_B1, *WEB, *installed(PREFERRED)], [workload("api", 2)], rules=RULE)
    assert not result.findings
    assert [finding.workload for finding in result.already_there] == ["ReplicaSet/web"]


def test_manifests_that_fill_the_preferred_node_or_change_the_policy_are_the_cause():
    cluster = [*named_nodes("a1 b1"), *WEB, *installed(PREFERRED)]
    filler = workload("filler", cpu="4", on="b1")
    assert found(checked(cluster, [filler], rules=RULE)) == {(RULE, "ReplicaSet/web")}
    cluster = [*FULL_B1, *WEB, *installed(policy(TAINTS))]
    assert found(checked(cluster, installed(PREFERRED)[:1], rules=RULE)) == {(RULE, "ReplicaSet/web")}


def test_a_missing_policy_is_not_called_sound():
    result = checked([*FULL_B1, *WEB, *installed(PREFERRED)[1:]], rules=RULE)
    assert not result.checked
    assert "its policy is missing" in result.skipped[0].reason


def test_a_policy_that_may_hold_a_password_is_not_printed():
    providers = [{"source": "Prometheus", "prometheus": {"url": "https://user:hunter2@prometheus.example"}}]
    cluster = [*FULL_B1, *WEB, *installed(PREFERRED | {"metricsProviders": providers})]
    (finding,) = checked(cluster, rules=RULE, fixes=True).findings
    assert finding.fix.summary
    assert "hunter2" not in repr(finding)
