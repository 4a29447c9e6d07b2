"""A sandbox that is saved and loaded again goes on as if it had not been."""

import json
from datetime import timedelta

import pytest

from podplan.cluster.inventory import Inventory
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Assumptions
from podplan.sandbox import saving
from podplan.sandbox.session import Session
from podplan.simulator import clock
from podplan.simulator.load import loader
from podplan.simulator.phases import start_cluster
from tests.autoscaling.node_pools import member, node_pool
from tests.live.snapshots import running, web
from tests.manifests import node, pod
from tests.production import dumps

SLOW = Assumptions(startup_seconds=30, use_grace_periods=True)
TOLERATION = {"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 100}
TOLERANT = json.dumps({"spec": {"tolerations": [TOLERATION]}})
CREATE = "create deployment web --image=app:1 --replicas=4"


def start(objects, **settings):
    plane = loader.open_cluster([{"apiVersion": "v1", "kind": "List", "items": objects}], loader.Settings(**settings))
    start_cluster(plane)
    return plane


def saved(plane):
    return json.loads(b"".join(saving.lines_of(plane)))["items"]


def play(plane, *lines):
    for line in lines:
        result = Session(plane, speed=0).step(line)
        assert result.ok, result


def state(plane):
    nodes = {each.name: (each.readiness, sorted(map(str, each.spec.taints))) for each in plane.all(Node)}
    pods = sorted((each.node, each.state, each.status.ready) for each in plane.all(Pod))
    return plane.now, nodes, pods


@pytest.mark.parametrize(
    "lines",
    [
        (CREATE, "wait 10s"),
        (CREATE, "wait 1m", "fail node a", "wait 20s"),
        (CREATE, "wait 1m", "fail node a", "wait 3m"),
        (CREATE, "wait 1m", "delete node a"),
        (CREATE, "wait 1m", "scale deploy/web --replicas=1", "wait 10s"),
        (f"run p --image=app:1 --overrides='{TOLERANT}'", "wait 1m", "taint nodes a b k:NoExecute", "wait 1m"),
    ],
    ids=["starting", "failure-unnoticed", "failure-noticed", "node-deleted", "stopping", "taint-timer"],
)
def test_what_was_under_way_goes_on(lines):
    original = start([node("a"), node("b")], assumptions=SLOW)
    play(original, *lines)
    reloaded, at_first = start(saved(original), assumptions=SLOW), state(original)
    assert reloaded.warnings.grouped() == []
    for seconds in (0, 25, 20, 40, 600):
        for plane in (original, reloaded):
            clock.run_until(plane, plane.after(seconds))
        assert state(reloaded) == state(original)
    assert state(original)[1:] != at_first[1:]


def test_a_saved_sandbox_keeps_a_failed_node():
    plane = start([node("a"), node("b")])
    play(plane, "fail node a")
    reloaded = start(saved(plane))
    play(reloaded, "wait 10m")
    assert [each.ready for each in reloaded.all(Node)] == [False, True]


def test_a_deletion_that_fell_due_while_saved_is_finished():
    plane = start([node("a")], assumptions=SLOW)
    play(plane, CREATE, "scale deploy/web --replicas=0")
    assert plane.store.count(Pod) == 4
    assert start(saved(plane), assumptions=SLOW, now=plane.now + timedelta(days=1)).store.count(Pod) == 0


def test_a_saved_snapshot_still_says_that_pods_were_forbidden(podplan_cli):
    inventory = Inventory(kinds=("Node",), forbidden={"Pod": "every node looks empty"}).document()
    dump = json.dumps(saved(start([inventory, node("a")])))
    assert podplan_cli("why", "-c", "-", stdin=dump).exit_code == 2
    assert "would not list Pod: every node looks empty" in podplan_cli("place", "-c", "-", stdin=dump).stderr


def test_the_version_is_kept_even_if_a_kubelet_reports_another():
    machine = node("a")
    machine["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.1"}
    assert str(start(saved(start([machine], kube_version="1.32"))).behaviours.version) == "1.32"


def test_what_a_partial_dump_showed_outlasts_its_pods():
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    user = pod("user", cpu="1", nodeName="a", priorityClassName="gold", priority=7, volumes=[claim])
    [crashing] = [obj for obj in running(web()) if obj["kind"] == "Pod"]
    crashing["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    plane = start([node("a", labels={"topology.kubernetes.io/zone": "east"}), user, crashing])
    play(plane, "delete pod user", "scale deploy/web --replicas=0")
    reloaded = start(saved(start(saved(plane))))
    assert reloaded.recorded_priority("gold")[0] == 7
    assert reloaded.recorded_zone("default", "data") == "east"
    assert reloaded.dump_info.unknown_kinds == plane.dump_info.unknown_kinds
    play(reloaded, "scale deploy/web --replicas=1", "wait 1m")
    assert [each.status.ready for each in reloaded.all(Pod)] == [False]


def test_a_pool_whose_nodes_were_all_deleted_still_grows():
    plane = start([node("a", labels={"karpenter.sh/nodepool": "general"}), node("b", cpu="0")])
    play(plane, "delete node a")
    reloaded = start(saved(start(saved(plane))), assumptions=Assumptions(clock_runs=True))
    play(reloaded, "run p --image=app:1 --overrides='" + json.dumps(pod("p", cpu="1")) + "'", "wait 10m")
    assert [each.state for each in reloaded.all(Pod)] == ["Running"]


def test_only_the_pods_that_were_ready_recover_with_their_node():
    [crashing] = [obj for obj in running(web()) if obj["kind"] == "Pod"]
    crashing["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    plane = start([node("a"), node("b"), crashing, pod("sound", cpu="1", nodeName="a")])
    play(plane, "fail node a", "wait 2m")
    reloaded = start(saved(plane))
    play(reloaded, "recover node a")
    assert [each.name for each in reloaded.all(Pod) if each.status.ready] == ["sound"]


def test_a_custom_owners_rollout_goes_on():
    rollout = web() | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    rollout["spec"]["replicas"] = 3
    plane = start(running(rollout), assumptions=SLOW)
    patch = json.dumps([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}])
    play(plane, f"patch rollout web --type=json -p '{patch}'", "wait 10s")
    assert {each.spec.containers[0].image for each in plane.all(Pod)} == {"app:1", "app:2"}
    reloaded = start(saved(plane), assumptions=SLOW)
    play(reloaded, "wait 10m")
    assert [each.spec.containers[0].image for each in reloaded.all(Pod)] == ["app:2"] * 3


def test_a_saved_sandbox_keeps_its_feature_gates():
    gates = {"DRADeviceTaints": True, "PodLevelResources": False}
    dump = saved(start([], feature_gates=gates))
    assert dict(start(dump).behaviours.feature_gates) == gates
    assert start(dump, feature_gates={"PodLevelResources": True}).behaviours.pod_level_resources


def test_an_autoscaler_starts_afresh_on_a_node_that_it_was_removing():
    objects = [node_pool(), member("k", "c-16"), *dumps.running("web", ["k"])]
    plane = start(objects, assumptions=Assumptions(grow_seconds=300))
    play(plane, "wait 60s")
    assert [taint.key for taint in plane.get(Node, "", "k").spec.taints] == ["karpenter.sh/disrupted"]
    resumed = start(saved(plane))
    assert not resumed.get(Node, "", "k").spec.taints
    play(resumed, "wait 1h")
    assert resumed.get(Node, "", "k") is None
