"""Helm, the official Python client and kr8s."""

import re
import subprocess
import sys
from pathlib import Path

import kr8s
import pytest
from kubernetes import client, config, watch

from tests.manifests import pod, workload
from tests.sandbox.wire import DEPLOYMENTS, PODS


def test_helm_installs_upgrades_and_uninstalls(shell, wire):
    shell("helm create shop")
    assert "STATUS: deployed" in shell("helm install shop ./shop --wait --timeout 60s --set ingress.enabled=true")
    assert [item["status"]["phase"] for item in wire.get(PODS)["items"]] == ["Running"]

    pinned = r"--set replicaCount=3 --set 'nodeSelector.kubernetes\.io/hostname=worker2'"
    assert "REVISION: 2" in shell(f"helm upgrade shop ./shop --wait --timeout 60s {pinned}")
    assert [item["spec"]["nodeName"] for item in wire.get(PODS)["items"]] == ["worker2"] * 3
    assert wire.names("/apis/networking.k8s.io/v1/ingresses") == []

    assert "Rollback was a success" in shell("helm rollback shop 1 --wait --timeout 60s")
    assert "nodeSelector" not in wire.get(f"{DEPLOYMENTS}/shop")["spec"]["template"]["spec"]

    assert shell("helm uninstall shop --wait --timeout 60s") == 'release "shop" uninstalled'
    assert wire.names(PODS) == wire.names(DEPLOYMENTS) == wire.names("/api/v1/secrets") == []


def test_official_client_creates_lists_watches_and_evicts(podplan_sandbox):
    api = config.new_client_from_config(str(podplan_sandbox.kubeconfig))
    core, apps, policy = client.CoreV1Api(api), client.AppsV1Api(api), client.PolicyV1Api(api)
    apps.create_namespaced_deployment("default", workload("web", 2, cpu=None))
    budget = {"metadata": {"name": "web"}, "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}}
    policy.create_namespaced_pod_disruption_budget("default", budget)

    pods = core.list_namespaced_pod("default", label_selector="app=web")
    assert [each.status.phase for each in pods.items] == ["Running"] * 2
    assert len({each.spec.node_name for each in pods.items}) == 2
    victim = pods.items[0].metadata.name
    eviction = client.V1Eviction(metadata=client.V1ObjectMeta(name=victim))
    with pytest.raises(client.ApiException) as refused:
        core.create_namespaced_pod_eviction(victim, "default", eviction)
    assert refused.value.status == 429

    policy.patch_namespaced_pod_disruption_budget("web", "default", {"spec": {"minAvailable": 1}})
    core.create_namespaced_pod_eviction(victim, "default", eviction)
    since = pods.metadata.resource_version
    stream = watch.Watch().stream(core.list_namespaced_pod, "default", resource_version=since, timeout_seconds=1)
    seen = [(event["type"], event["object"].metadata.name == victim) for event in stream]
    assert [event for event in seen if event[0] != "MODIFIED"] in (
        [("DELETED", True), ("ADDED", False)],
        [("ADDED", False), ("DELETED", True)],
    )


def test_official_client_finds_every_required_field(podplan_sandbox, wire):
    """Its models raise on a reply that lacks one."""
    wire.must("POST", DEPLOYMENTS, workload("web", 1, cpu=None))
    api = config.new_client_from_config(str(podplan_sandbox.kubeconfig))
    core, apps = client.CoreV1Api(api), client.AppsV1Api(api)
    assert client.VersionApi(api).get_code().minor == "34"
    assert {node.status.node_info.kubelet_version for node in core.list_node().items} == {"v1.34.3"}
    assert "Scheduled" in {event.reason for event in core.list_namespaced_event("default").items}
    assert apps.list_namespaced_replica_set("default").items[0].status.replicas == 1
    assert apps.patch_namespaced_deployment_scale("web", "default", {"spec": {"replicas": 2}}).spec.replicas == 2
    assert core.delete_namespaced_service("kubernetes", "default").spec.cluster_ip == "10.96.0.1"


def test_kr8s_lists_and_patches(podplan_sandbox, wire):
    wire.must("POST", PODS, pod("picky", {"app": "picky"}, cpu=None, nodeSelector={"disk": "ssd"}))
    api = kr8s.api(kubeconfig=str(podplan_sandbox.kubeconfig))
    nodes = {node.name: node for node in api.get("nodes")}
    assert list(nodes) == ["control-plane", "worker", "worker2", "worker3"]
    nodes["worker3"].patch({"metadata": {"labels": {"disk": "ssd"}}})
    assert [(each.name, each.spec.nodeName) for each in api.get("pods", namespace="default")] == [("picky", "worker3")]


def test_the_plugin_imports_nothing_until_it_is_used():
    script = "import sys, pytest; old = set(sys.modules); import podplan.pytest_plugin; print(*set(sys.modules) - old)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert sorted(imported.split()) == ["podplan", "podplan.pytest_plugin"]


def test_the_manuals_example_passes(tmp_path):
    root = Path(__file__).parents[2]
    [example] = re.findall(r"(?s)```python\n(.*?)```", (root / "docs/sandbox.md").read_text("utf-8"))
    (tmp_path / "test_example.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "-p", "no:cacheprovider", tmp_path]
    assert "1 passed" in subprocess.run(command, cwd=root, capture_output=True, text=True, check=False).stdout
