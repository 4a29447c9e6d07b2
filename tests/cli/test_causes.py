"""`why` names what is really in the way."""

import json

import pytest

from podplan import Cluster
from tests import manifests as m

GPU = "nvidia.com/gpu"


def dedicated(value):
    return [{"key": "dedicated", "value": value, "effect": "NoSchedule"}]


def gpu_workload(count):
    return m.workload("infer", containers=[{"name": "app", "image": "app:1", "resources": {"limits": {GPU: count}}}])


def runtime_class(**fields):
    return m.manifest("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", **fields)


def unscheduled(message, **spec):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return m.pod("db", **spec) | {"status": {"phase": "Pending", "conditions": [condition]}}


@pytest.fixture
def why(podplan_cli, saved):
    return lambda dump, *arguments: podplan_cli("why", "-c", saved(*dump), *arguments)


@pytest.mark.parametrize("kind", ["Pod", "Job", "CronJob"])
def test_a_typo_is_corrected_in_the_workload_and_never_put_on_a_node(kind):
    job = m.job("run", {"nodeSelector": {"pool": "bacth"}})
    objects = {
        "Pod": m.pod("run", nodeSelector={"pool": "bacth"}),
        "Job": job,
        "CronJob": m.cron_job("run", jobTemplate={"spec": job["spec"]}),
    }
    cluster = Cluster(m.listing(m.node("a", labels={"pool": "batch"}))).apply(objects[kind])
    (fix,) = cluster.why()[0].fixes
    assert fix.summary == "change pool=bacth to pool=batch"
    if kind == "CronJob":
        assert all(cluster.run(step).ok for step in fix.steps)
        assert [pod.node for pod in cluster.pods("run")] == ["a"]
    else:
        assert fix.steps == []
        assert "change its manifest" in fix.moves[-1]


def test_a_daemon_set_is_told_to_select_the_nodes_of_its_runtime_class():
    cluster = Cluster(m.listing(m.node("a"), m.node("b", labels={"isolation": "vm"})))
    cluster.apply(runtime_class(scheduling={"nodeSelector": {"isolation": "vm"}}))
    (found,) = cluster.apply(m.daemon_set("probe", {"runtimeClassName": "vm"})).why()
    assert "RuntimeClass vm adds the nodeSelector isolation=vm" in found.cause
    assert cluster.run(found.fixes[0].steps[0]).ok
    assert [pod.node for pod in cluster.pods("probe")] == ["b"]


def test_the_overhead_of_a_runtime_class_is_named():
    cluster = Cluster(m.listing(m.node("a"))).apply(runtime_class(overhead={"podFixed": {"cpu": "500m"}}))
    (found,) = cluster.apply(m.pod("big", cpu="4", runtimeClassName="vm")).why(fixes=False)
    assert "4500m cpu (500m of it is the overhead of RuntimeClass vm)" in found.cause


def test_a_taint_that_is_named_after_the_device_comes_first():
    for_gpus = [{"key": GPU, "value": "present", "effect": "NoSchedule"}]
    nodes = m.node("a", taints=dedicated("analytics"), **{GPU: "1"}), m.node("b", taints=for_gpus, **{GPU: "1"})
    (found,) = Cluster(m.listing(*nodes)).apply(gpu_workload(1)).why()
    assert found.cause.startswith("b has the untolerated taint")
    assert [fix.result for fix in found.fixes] == ["1 of 1 run, on b", "1 of 1 run, on a"]


def test_a_pool_without_the_device_is_neither_blamed_nor_tried():
    nodes = m.node("a", taints=dedicated("batch")), m.node("b", taints=dedicated("ml"), **{GPU: "4"}), m.node("c")
    (found,) = Cluster(m.listing(*nodes)).apply(gpu_workload(8)).why()
    assert "dedicated=ml" in found.cause
    assert "batch" not in str([found.cause, found.fixes, found.tried])


def test_a_volume_on_a_node_that_left_can_be_given_up():
    cluster = Cluster(m.listing(m.node("n1"), m.node("n2")))
    cluster.apply(m.storage_class("local"), m.volume("old", "local", "n2"), m.stateful_set("db", 1, None, "local"))
    cluster.apply(m.volume("spare", "local", "n1")).delete("node/n2")
    cluster.wait("5m")
    (found,) = cluster.why()
    assert "tied to kubernetes.io/hostname=n2, and no node" in found.cause
    assert (found.fixes[0].result, found.fixes[0].impact) == ("1 of 1 run, on n1", "disruption")


def test_a_victim_that_never_ends_is_named(why):
    stuck = {"deletionTimestamp": "2026-01-01T00:00:30Z", "finalizers": ["example.com/hold"]}
    victim = m.pod("victim", metadata=stuck, cpu="3", nodeName="a", priority=1)
    victim["status"] = {
        "phase": "Running",
        "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}],
    }
    urgent = m.pod("urgent", cpu="3", priority=100) | {"status": {"phase": "Pending", "nominatedNodeName": "a"}}
    cause = why([m.node("a"), victim, urgent], "urgent", "-o", "json").json()["pods"][0]["cause"]
    assert "default/victim is still terminating, held by the finalizer example.com/hold" in cause


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("node(s) did not have enough free storage", "no CSIStorageCapacity objects"),
        ("node(s) exceed max volume count", "no CSINode objects"),
        ("cannot align container", "a scheduler plugin that podplan does not have"),
        ("Insufficient cpu", None),
    ],
)
def test_a_reason_that_the_dump_cannot_show_is_the_answer(why, reason, cause):
    message = f"0/2 nodes are available: 1 node(s) had untolerated taint {{a: b}}, 1 {reason}. preemption: none."
    (found,) = why([m.node("a"), unscheduled(message)], "-o", "json").json()["pods"]
    assert found["best"] == ([] if cause else ["a"])
    assert cause in found["cause"] if cause else found["cause"] is None


def test_a_pod_on_a_node_says_what_it_waits_for(why):
    waiting = {"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    pod = m.pod("web", nodeName="a") | {"status": {"phase": "Pending", "containerStatuses": [waiting]}}
    assert "container app is waiting: ImagePullBackOff" in why([m.node("a"), pod], "web").stdout
    cluster = Cluster(m.listing(m.node("a"))).apply(m.storage_class("local"), m.claim("data", "local"))
    assert "PVC is not bound" in cluster.apply(m.pod("db", nodeName="a", claim="data")).why()[0].cause


@pytest.mark.parametrize(
    ("workload", "reason"),
    [
        (m.job("idle", suspend=True), "it is suspended"),
        (m.deployment("idle", 0), "it is scaled to 0 replicas"),
        (m.daemon_set("idle", {"on": "elsewhere"}), "no node matches"),
    ],
)
def test_a_workload_with_no_pods_is_explained(why, workload, reason):
    assert f"idle has no pods: {reason}" in why([m.node("a"), workload], "idle").stdout


def test_a_node_says_what_fills_it_and_what_it_would_take(podplan_cli, saved):
    objects = [m.workload("large", 2, cpu="2500m"), m.workload("small", 1, cpu="500m"), m.pod("other", on="b")]
    arguments = "-c", saved(m.node("a")), "-f", "-", "-o", "json"
    found = podplan_cli("why", "node/a", *arguments, stdin=json.dumps(m.listing(*objects))).json()
    assert [(one["workload"], one["requested"]["cpu"]) for one in found["workloads"]] == [
        ("Deployment/large", 2500),
        ("Deployment/small", 500),
    ]
    assert {one["workload"]: (one["pending"], one["reasons"]) for one in found["next_pods"]} == {
        "Deployment/large": (True, ["Insufficient cpu"]),
        "Deployment/small": (False, []),
        "Pod/other": (True, ["node(s) didn't match Pod's node affinity/selector"]),
    }
    missing = podplan_cli("why", "node", "aa", "-c", saved(m.node("a")))
    assert (missing.exit_code, "there is no node aa; did you mean a?" in missing.stderr) == (2, True)
