"""The rules for faults that no Pending pod shows."""

import pytest

from podplan import Cluster
from tests.check.scenarios import checked
from tests.manifests import job, manifest, node, nodes, workload

TAINT = {"key": "gpu", "effect": "NoSchedule"}


def daemons(**selector):
    return workload("agent", None, "DaemonSet", nodeSelector=selector)


def group(count=0, **spec):
    return manifest("podplan.dev/v1", "NodeGroup", "gpu", spec={"count": count, "cpu": 16, "memory": "8Gi", **spec})


def node_pool(requirements=(), taints=(), **labels):
    template = {"metadata": {"labels": labels}, "spec": {"requirements": list(requirements), "taints": list(taints)}}
    template["spec"]["nodeClassRef"] = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    return manifest("karpenter.sh/v1", "NodePool", "apps", spec={"template": template})


def suspended(**spec):
    return job("train", spec, suspend=True)


NO_PODS = {
    "a typo": (nodes(2), daemons(role="edg"), ["warning"]),
    "a taint": ([*nodes(2), node("e", labels={"role": "edge"}, taints=[TAINT])], daemons(role="edge"), ["warning"]),
    "an empty pool": ([*nodes(2), group(max=3, labels={"role": "edge"})], daemons(role="edge"), []),
    "a NodePool with no node": ([*nodes(2), node_pool(role="edge")], daemons(role="edge"), []),
    "another OS": (nodes(2), daemons(**{"kubernetes.io/os": "windows"}), ["note"]),
    "a misspelt OS": (nodes(2), daemons(**{"kubernetes.io/os": "linx"}), ["warning"]),
    "as it was": ([*nodes(2), daemons(role="edg")], daemons(role="edg"), []),
    "a Job too large": (nodes(2), suspended(cpu="9"), ["warning"]),
    "a Job that is refused": (nodes(2), suspended(priorityClassName="gone"), ["warning"]),
    "a Job that waits its turn": ([*nodes(1), workload("web", cpu="3")], suspended(cpu="3"), []),
    "a Job for a new node": ([*nodes(1), group(max=3)], suspended(cpu="9"), []),
}


@pytest.mark.parametrize(("cluster", "change", "severities"), NO_PODS.values(), ids=NO_PODS)
def test_no_pods(cluster, change, severities):
    assert [one.severity for one in checked(cluster, [change], "no-pods", fixes=True).findings] == severities


POOL_CHANGES = {
    "another value": (node_pool(team="retail"), [], ["Deployment/web"]),
    "the label removed": (node_pool(), [], ["Deployment/web"]),
    "a new taint": (node_pool(taints=[TAINT], team="shop"), [], ["Deployment/web"]),
    "one more label": (node_pool(team="shop", tier="a"), [], []),
    "the label as a requirement": (node_pool([{"key": "team", "operator": "In", "values": ["shop"]}]), [], []),
    "a node outside the pool": (node_pool(team="retail"), [node("own", labels={"team": "shop"})], []),
}


@pytest.mark.parametrize(("change", "more", "stranded"), POOL_CHANGES.values(), ids=POOL_CHANGES)
def test_no_new_node(change, more, stranded):
    members = [node(f"k{n}", labels={"karpenter.sh/nodepool": "apps", "team": "shop"}) for n in range(3)]
    cluster = [*members, *more, node_pool(team="shop"), workload("web", 2, nodeSelector={"team": "shop"})]
    assert [one.workload for one in checked(cluster, [change], "no-new-node", fixes=True).findings] == stranded


@pytest.mark.parametrize(
    ("name", "misspelt"), [("default-schedular", True), ("volcano", False), ("default-scheduler", False)]
)
def test_a_misspelt_scheduler_name_is_a_finding_and_another_scheduler_is_not(name, misspelt):
    result = checked(nodes(2), [workload("web", schedulerName=name)], "no-pods")
    assert ["did you mean default-scheduler?" in finding.message for finding in result.findings] == (
        [True] if misspelt else []
    )


def test_the_built_in_nodes_have_an_architecture():
    assert not Cluster().apply(workload("web", nodeSelector={"kubernetes.io/arch": "amd64"})).pods(state="Pending")
