"""What a snapshot holds of a descheduler."""

import json

import pytest
import yaml

from tests.autoscaling.deschedulers import DUPLICATES, installed, policy
from tests.check.scenarios import running
from tests.live.stand_in import status
from tests.manifests import named_nodes, stored

PROMETHEUS = [{"source": "Prometheus", "prometheus": {"url": "https://user:hunter2@prometheus.example"}}]
EVICTOR = {"labelSelector": {"matchLabels": {"app": "wombat"}}, "priorityThreshold": {"value": 1000000000}}
POLICY = policy(DUPLICATES, evictor=EVICTOR | {"noEvictionPolicy": "Mandatory"}, metricsProviders=PROMETHEUS)


@pytest.fixture
def descheduled(server):
    config_map, cron_job = installed(POLICY, "--otel-collector-endpoint=hunter3")
    config_map["data"] = {"policy.yaml": f"# hunter4\n{yaml.safe_dump(POLICY)}", "other": "hunter5"}
    cron_job["metadata"]["namespace"] = "default"
    owner, *pods = running("wombat", "a1 a1 a1 a1 a1")
    owner["metadata"]["namespace"] = "default"
    pods[0]["metadata"]["annotations"] = {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}
    pods[1]["metadata"]["annotations"] = pods[0]["metadata"]["annotations"]
    server.items.update(
        nodes=[stored(node) for node in named_nodes("a1 b1")],
        pods=[stored(pod) for pod in pods],
        replicasets=[owner],
        cronjobs=[stored(cron_job)],
        configmaps=[stored(config_map)],
    )
    return server


def evictions(result):
    return [entry["time"] for entry in result.json()["timeline"] if entry["kind"] == "stopped"]


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_a_snapshot_has_its_policy_and_no_more(podplan_cli, descheduled, options):
    text = podplan_cli("snapshot", "--live", *options).stdout
    assert "hunter" not in text
    assert ("wombat" in text) == (not options)
    assert not descheduled.asked("/configmaps")
    # Of the three pods that may be evicted, a node keeps two.
    assert len(evictions(podplan_cli("what-if", "-c", "-", "wait 5m", "-o", "json", stdin=text))) == 1


def test_a_manifest_changes_the_descheduler_of_a_snapshot(podplan_cli, descheduled, tmp_path):
    text = podplan_cli("snapshot", "--live").stdout
    (tmp_path / "dry.json").write_text(json.dumps(installed(POLICY, "--dry-run")[1]))
    assert not evictions(podplan_cli("what-if", "-c", "-", "-f", tmp_path / "dry.json", "-o", "json", stdin=text))


def test_a_live_cluster_that_refuses_the_policy_gets_a_warning(podplan_cli, descheduled):
    assert len(evictions(podplan_cli("what-if", "--live", "wait 5m", "-o", "json"))) == 1
    descheduled.interfere = lambda request: status(403) if "/configmaps/" in request.path else None
    assert "its policy is missing" in podplan_cli("what-if", "--live", "wait 5m").stderr
