"""Dumps that lack volumes, classes or defaults."""

import pytest

from podplan import Cluster
from podplan.analysis.summary import summarize_cluster
from tests.manifests import ZONE, apart, listing, node, pod, spread, workload
from tests.production.dumps import owned_by, play, pods_of, running

NODES = [node(name, labels={ZONE: name[0]}) for name in ("a1", "a2", "b1", "b2")]
MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
IN_USE = listing(*NODES, pod("bystander", nodeName="a1"))


def database(mode, **claim):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}} | claim
    return workload("db", 1, "StatefulSet", {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]})


@pytest.mark.parametrize("claim", [{}, {"storageClassName": "gp3"}])
def test_a_new_claim_of_an_unknown_class_holds_its_pod_in_the_zone_where_it_landed(claim):
    cluster = Cluster(IN_USE)
    found = cluster.check(database("ReadWriteOnce", **claim), rules=["zone-loss", "node-loss"], fixes=False)
    assert [(finding.rule, finding.workload) for finding in found.findings] == [("zone-loss", "StatefulSet/db")]
    assert any("StorageClass is not in the dump" in warning.message for warning in found.warnings)


def test_a_new_claim_that_many_may_write_is_held_nowhere():
    assert Cluster(IN_USE).check(database("ReadWriteMany"), rules=["zone-loss"]).findings == []


@pytest.mark.parametrize(("nodes", "elsewhere"), [(["a1", "a2"], False), (["b1", "a1"], True)])
def test_a_claim_that_is_used_in_two_zones_is_held_in_neither(nodes, elsewhere):
    plane = play([*NODES, *running("web", nodes, volumes=MOUNT)], "drain a1 a2")
    assert [bool(each.node) for each in pods_of(plane, "web")] == [elsewhere] * 2


def test_why_promises_no_node_to_a_pod_that_waits_for_a_volume_which_the_dump_lacks():
    said = "0/4 nodes are available: 4 node(s) had volume node affinity conflict."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said}
    waiting = pod("db", volumes=MOUNT) | {"status": {"phase": "Pending", "conditions": [condition]}}
    (found,) = Cluster(listing(*NODES, waiting)).why("db")
    assert (found.best, found.recorded_message) == ([], said)
    assert "kubectl get pvc,pv,sc" in found.cause


@pytest.mark.parametrize("dated", ["Deployment", "ReplicaSet"])
def test_a_deployment_finds_its_set_whichever_of_them_has_a_date(dated):
    objects = running("web", ["a1"])
    next(obj for obj in objects if obj["kind"] == dated)["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    assert [each.name for each in pods_of(play([*NODES, *objects]), "web")] == ["web-abc-0"]


@pytest.mark.parametrize("ready_after", [0, 20])
def test_a_fix_is_given_the_time_that_the_dumps_pods_took_to_start(ready_after):
    """A lost zone stays a domain at 0 pods, until its nodes' taints are honoured."""
    web = running("web", ["a1", "b1"], ready_after=ready_after, topologySpreadConstraints=[spread("web")])
    (finding,) = Cluster(listing(*NODES, *web)).check(rules=["zone-loss"]).findings
    assert "nodeTaintsPolicy" in finding.fix.summary


def test_the_toleration_of_devices_is_stated_only_where_a_pod_asks_for_one():
    cloud = [node("n", labels={"eks.amazonaws.com/nodegroup": "general"})]
    trainer = workload("train")
    trainer["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1"}
    assert summarize_cluster(play(cloud, workload("web"))).assumptions == []
    assert "as on EKS" in summarize_cluster(play(cloud, trainer)).assumptions[0]


def test_a_drain_that_matches_no_node_succeeds_with_a_warning():
    cluster = Cluster(*NODES)
    assert cluster.run(f"drain -l {ZONE}=z").ok
    assert cluster.warnings == [f"a step's selector matches no node ({ZONE}=z)"]


@pytest.mark.parametrize("ready_after", [0, 20])
def test_no_change_to_a_template_frees_a_pod_from_the_zone_of_its_volume(ready_after):
    three_zones = [*NODES, node("c1", labels={ZONE: "c"})]
    pods = running("db", ["a1", "b1", "c1"], ready_after=ready_after, affinity=apart("db"))[2:]
    for number, each in enumerate(pods):
        each["metadata"] |= {"name": f"db-{number}", "labels": {"app": "db"}, "ownerReferences": owned_by(database(""))}
        each["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-db-{number}"}}]
    (finding,) = Cluster(listing(*three_zones, *pods)).check(rules=["zone-loss"]).findings
    assert finding.fix is None
