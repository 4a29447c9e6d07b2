from collections import Counter

import pytest

from podplan import InputError
from podplan.analysis.pools import pool_verdicts
from podplan.analysis.why import explain
from podplan.autoscaling import controller
from podplan.autoscaling.base import ADDED_NODES
from podplan.autoscaling.pools import pools_of
from podplan.autoscaling.registry import autoscalers
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.storage import CSINode
from podplan.model.view import AssumptionName
from tests.manifests import ZONE, node, pod, priority_class, spread, stateful_set, storage_class, tolerate, workload
from tests.production.dumps import POOL, autoscaler, owned_by, play, pods_of, pool_node, running

GENERAL = [pool_node("general", "a1"), pool_node("general", "b1", "b")]
SCALED = [*GENERAL, autoscaler(on="a1")]
GPU_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}


def added(plane):
    return Counter((pool, plane.get(Node, "", name).zone) for name, pool in ADDED_NODES(plane).items())


def waiting(plane):
    return sum(not each.node for each in plane.all(Pod))


def gpu_workload(replicas=1):
    found = workload("train", replicas, tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])
    found["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1}
    return found


def node_pool(name, requirements=(), taints=(), **spec):
    template = {
        "metadata": {"labels": {"team": name}},
        "spec": {"requirements": list(requirements), "taints": list(taints)},
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": template} | spec,
    }


def test_just_enough_nodes_come_after_the_delay_and_keep_the_zones_even():
    plane = play(SCALED, workload("web", 8, cpu="2"), grow_seconds=90)
    assert (added(plane), waiting(plane)) == ({("general", "a"): 1, ("general", "b"): 1}, 0)
    starts = {(each.status.started_at - plane.began).total_seconds() for each in pods_of(plane, "web")}
    assert starts == {1, 91}


@pytest.mark.parametrize(
    ("dump", "assumptions"), [(GENERAL, {}), (SCALED, {"without": frozenset({AssumptionName.GROWTH})})]
)
def test_nothing_grows_without_an_autoscaler(dump, assumptions):
    assert waiting(play(dump, workload("web", 8, cpu="2"), **assumptions)) == 4


@pytest.mark.parametrize(
    ("dump", "assumptions"),
    [(GENERAL, {"grow": (("general", 3),)}), ([*GENERAL, autoscaler("--nodes=1:3:eks-general-1a2b", on="a1")], {})],
)
def test_a_pool_stops_at_its_maximum(dump, assumptions):
    plane = play(dump, workload("web", 8, cpu="2"), **assumptions)
    assert (added(plane).total(), waiting(plane)) == (1, 2)
    [verdict] = pool_verdicts(plane, next(each for each in plane.all(Pod) if not each.node))
    assert (verdict.takes, verdict.hindrance) == (True, "the pool is at its maximum of 3")


def test_a_new_nodes_daemons_take_their_room_first():
    daemon = workload("logs", None, "DaemonSet", cpu="1")
    plane = play(SCALED, daemon, workload("fits", 3, cpu="3"), workload("too-big", cpu="3500m"))
    assert (added(plane).total(), len(pods_of(plane, "logs"))) == (1, 3)
    [stuck] = pods_of(plane, "too-big")
    assert pool_verdicts(plane, stuck)[0].reasons == ["cpu: asks 3500m, 3 of 4 is free"]


def test_the_node_comes_in_the_zone_that_helps():
    dump = [*SCALED, pod("hog", cpu="4", nodeName="b1")]
    assert added(play(dump, workload("web", 2, cpu="1", topologySpreadConstraints=[spread("web")]))) == {
        ("general", "b"): 1
    }


def test_no_node_comes_in_a_failed_zone():
    plane = play([*SCALED, *running("web", ["a1", "b1"], cpu="3")], "fail node b1")
    assert (added(plane), waiting(plane)) == ({("general", "a"): 1}, 0)


def test_a_node_group_grows_from_empty_and_only_for_pods_that_need_it():
    spec = {"count": 0, "max": 2, "cpu": 8, "memory": "32Gi", "resources": {"nvidia.com/gpu": 1}, "taints": [GPU_TAINT]}
    group = {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": "gpu"}, "spec": spec}
    plane = play([node("n"), group], gpu_workload(3), workload("big", cpu="6"))
    assert added(plane) == {("gpu", ""): 2}
    assert [len([p for p in pods_of(plane, name) if p.node]) for name in ("train", "big")] == [2, 0]


def test_pools_can_be_named_by_any_label():
    plane = play(
        [node("n", labels={"tier": "web"})], workload("web", 2, cpu="3"), pool_label="tier", grow=(("web", None),)
    )
    assert added(plane) == {("web", ""): 1}
    with pytest.raises(InputError, match="no pool nope; its pools are general"):
        play(GENERAL, grow=(("nope", None),))


ARM_OR_AMD = {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"]}
ON_DEMAND = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}


@pytest.mark.parametrize(
    ("spec", "runs"),
    [
        ({"cpu": "20"}, True),
        ({"nodeSelector": {"kubernetes.io/arch": "arm64", "team": "batch", ZONE: "b"}}, True),
        ({"nodeSelector": {"node.kubernetes.io/instance-type": "m7i.large"}}, True),
        ({"nodeSelector": {"karpenter.sh/capacity-type": "spot"}}, False),
        ({"nodeSelector": {"undefined": "label"}}, False),
        ({"nodeSelector": {ZONE: "elsewhere"}}, False),
        ({"cpu": "40"}, False),
    ],
)
def test_an_empty_node_pool_makes_what_its_requirements_and_limits_allow(spec, runs):
    dump = [*GENERAL, node_pool("batch", [ARM_OR_AMD, ON_DEMAND], limits={"cpu": 32})]
    assert waiting(play(dump, workload("job", **spec))) == (not runs)


def test_only_a_node_pool_that_allows_gpu_types_has_them():
    plain = node_pool("plain", [{"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m"]}])
    assert waiting(play([*GENERAL, plain], gpu_workload())) == 1
    plane = play([*GENERAL, plain, node_pool("gpu", taints=[GPU_TAINT])], gpu_workload())
    assert added(plane) == {("gpu", "a"): 1}


def test_why_has_the_autoscalers_last_word_and_it_is_believed():
    def event(name, time, reason):
        about = {"involvedObject": {"kind": "Pod", "name": "p"}, "source": {"component": "cluster-autoscaler"}}
        said = {"reason": reason, "message": "text", "lastTimestamp": f"2026-01-01T00:0{time}:00Z"}
        return {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "namespace": "default"}} | about | said

    hogs = [pod(f"hog-{name}", cpu="4", nodeName=name) for name in ("a1", "b1")]
    stuck = pod("p", nodeSelector={POOL: "general"})
    plane = play([*GENERAL, *hogs, stuck, event("new", 5, "NotTriggerScaleUp"), event("old", 1, "TriggeredScaleUp")])
    assert waiting(plane) == 1
    assert explain(plane, plane.get(Pod, "default", "p")).autoscaler == "cluster-autoscaler: NotTriggerScaleUp: text"


def test_a_maximum_belongs_to_the_pool_whose_name_fits_its_group_best():
    flags = "--nodes=1:3:eks-general-1a2b", "--nodes=1:50:eks-general-spot-3c4d"
    plane = play([*GENERAL, pool_node("general-spot", "s1"), autoscaler(*flags, on="a1")])
    assert {pool.name: pool.max_size for pool in pools_of(plane)} == {"general": 3, "general-spot": 50}


def test_a_maximum_of_nought_is_a_maximum():
    plane = play([*GENERAL, autoscaler("--nodes=0:0:eks-general-1a2b", on="a1")], workload("web", 8, cpu="2"))
    assert (added(plane).total(), waiting(plane)) == (0, 4)


def test_a_new_node_has_its_pools_volume_limit():
    def csi_node(name):
        drivers = [{"name": "disk.csi", "nodeID": name, "allocatable": {"count": 1}}]
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name},
            "spec": {"drivers": drivers},
        }

    disks = storage_class("disks", "disk.csi")
    database = stateful_set("db", 5, storage_class="disks", podManagementPolicy="Parallel")
    plane = play([*SCALED, csi_node("a1"), csi_node("b1"), disks], database)
    assert len({each.node for each in pods_of(plane, "db") if each.node}) == 5
    assert len(ADDED_NODES(plane)) == 3
    assert all(plane.store.owner(plane.get(CSINode, "", name)).name == name for name in ADDED_NODES(plane))


def test_a_new_node_runs_its_pools_static_pods_and_they_take_room():
    proxy = pod("proxy-a1", cpu="1", nodeName="a1")
    proxy["metadata"] |= {"annotations": {"kubernetes.io/config.mirror": "x"}, "ownerReferences": owned_by(GENERAL[0])}
    plane = play([GENERAL[0], autoscaler(on="a1"), proxy], workload("web", 2, cpu="2"), workload("big", cpu="3500m"))
    assert list(ADDED_NODES(plane)) == ["general-new-1"]
    assert plane.get(Pod, "default", "proxy-general-new-1").status.ready
    assert [each.node for each in pods_of(plane, "big")] == [""]


@pytest.mark.parametrize(
    ("dump", "expected"),
    [
        (SCALED, ("cluster-autoscaler", "TriggeredScaleUp")),
        ([*GENERAL, node_pool("batch")], ("karpenter", "Nominated")),
        ([node(name, labels={"karpenter.sh/nodepool": "batch"}) for name in "xy"], ("karpenter", "Nominated")),
    ],
)
def test_each_autoscaler_records_its_own_event(dump, expected):
    plane = play(dump, workload("web", 3, cpu="3"))
    events = [(event.source, event.reason) for event in plane.events]
    assert [event for event in events if event[0] in ("cluster-autoscaler", "karpenter")] == [expected]


def test_a_decision_changes_nothing_until_it_is_executed():
    plane = play(SCALED, workload("web", 3, cpu="3"), clock_runs=False)
    version = plane.version
    [(deciding, pools)] = autoscalers(plane).items()
    decision = deciding.scale_up(plane, pools, controller.unschedulable_pods(plane))
    assert (decision.add[0].pool, plane.version, plane.store.count(Node)) == ("general", version, 2)
    controller.execute(plane, deciding, decision)
    assert plane.store.count(Node) == 3


def test_a_pod_that_is_evicted_as_a_node_arrives_has_not_waited_for_that_node():
    urgent = running("urgent", ["other"], cpu="3", priorityClassName="high", tolerations=[tolerate("k", 89)])
    dump = [pool_node("general", "a1"), autoscaler(on="a1"), node("other"), priority_class("high", 100), *urgent]
    dump += running("batch", ["a1"], cpu="3")
    plane = play(dump, "cordon other", workload("web", 1, cpu="3"), "taint node other k:NoExecute", grow_seconds=90)
    # The taint comes a second after web. urgent preempts batch, which then waits for a node of its own.
    assert [each.node for each in pods_of(plane, "urgent")] == ["a1"]
    first, second = (plane.get(Node, "", name).metadata.creation_timestamp for name in ADDED_NODES(plane))
    assert (second - first).total_seconds() >= 90
