import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 b1")
DEAD = ["unreachable:NoExecute", "unreachable:NoSchedule"]


def tainted(story):
    return sum(bool(set(story.taints(name)) & {DEAD[0], "not-ready:NoExecute"}) for name in story.names("nodes"))


@pytest.mark.parametrize(
    ("tolerations", "steps", "gone"),
    [
        ([], [], [0]),
        ([o.tolerate("x")], [], []),
        ([o.tolerate("x", 0)], [], [0]),
        ([o.tolerate("x", 60), o.tolerate("x")], [], [60]),
        ([o.tolerate("x", 60), o.tolerate("y", 5)], ["taint node a1 y:NoExecute"], [60]),
        ([o.tolerate("x", 60)], ["taint node a1 y:NoExecute"], [1]),
        ([o.tolerate("x", 60)], ["taint node a1 x-"], []),
        ([o.tolerate("x", 60)], ["taint node a1 x-", "taint node a1 x:NoExecute"], [62]),
        ([o.tolerate("x", 60), o.tolerate("y")], ["taint node a1 y:NoExecute", "taint node a1 x-"], []),
        ([o.tolerate("x", 20)], ["delete node a1"], [20]),
    ],
)
def test_when_a_taint_evicts(tolerations, steps, gone):
    story = Story(NODES, o.pod("lone", on="a1", tolerations=tolerations))
    assert story.mark().do("taint node a1 x:NoExecute", *steps).wait().times("-") == gone


@pytest.mark.parametrize(("version", "grace"), [("1.34", 50), ("1.31", 40)])
def test_a_silent_node_loses_its_pods_after_the_grace_and_the_default_toleration(version, grace):
    story = Story(NODES, o.deployment("web", 2), version=version).mark().do("fail node a1").wait(grace - 1)
    assert (story.states(), story.taints("a1")) == ({"Ready": 2}, [])
    assert (story.wait(1).states(), story.taints("a1")) == ({"Ready": 1, "Unready": 1}, DEAD)
    assert (story.wait().times("+"), story.states()) == ([grace + 300], {"Ready": 2, "Terminating": 1})
    assert (story.do("recover node a1").states(), story.taints("a1")) == ({"Ready": 2}, [])


def test_a_node_that_is_back_in_time_keeps_its_pods():
    story = Story(NODES, o.deployment("web", 2))
    before = story.uids()
    story.do("fail node a1", "wait 5m", "recover node a1").wait()
    assert (story.uids(), story.states()) == (before, {"Ready": 2})


def test_a_pod_bound_to_a_silent_node_waits_for_it():
    story = Story(NODES).do("fail node a1").apply(o.pod("lone", on="a1"))
    assert (story.states(), story.pods()[0].node) == ({"Pending": 1}, "a1")
    assert story.do("recover node a1").states() == {"Ready": 1}


def test_silence_makes_pressure_unknown_and_not_ready_swaps_at_once():
    story = Story(NODES).do("fail node a1 --condition DiskPressure", "fail node a1 --condition NotReady")
    assert story.taints("a1") == ["disk-pressure:NoSchedule", "not-ready:NoExecute", "not-ready:NoSchedule"]
    assert story.do("fail node a1").wait(50).taints("a1") == DEAD


@pytest.mark.parametrize(
    ("size", "failed", "after_25s", "after_250s"),
    [
        (10, 5, 3, 5),  # one in ten seconds
        (10, 6, 0, 0),  # most of a small zone
        (3, 2, 2, 2),  # but never just two
        (60, 40, 1, 3),  # most of a large zone: one in a hundred seconds
        (4, 4, 3, 4),  # a whole zone
    ],
)
def test_a_zone_s_nodes_are_tainted_at_its_rate(size, failed, after_25s, after_250s):
    names = [f"a{number}" for number in range(size)]
    story = Story(o.named_nodes(" ".join([*names, "b1"]))).do(f"fail node {' '.join(names[:failed])}").wait(50)
    assert (tainted(story.wait(25)), tainted(story.wait(225))) == (after_25s, after_250s)


def test_with_no_ready_node_anywhere_evictions_are_called_off():
    story = Story(NODES, o.deployment("web", 2)).do("fail node a1", "wait 1m", "fail node b1")
    assert (tainted(story), tainted(story.wait()), story.states()) == (1, 0, {"Unready": 2})
    assert story.do("recover node b1").taints("a1") == DEAD


def test_a_deleted_node_s_pods_are_collected_within_a_minute():
    story = Story(NODES, o.deployment("web", 2), o.daemon_set("agent")).mark().do("delete node a1").wait()
    assert all(40 <= second <= 60 for second in story.times("-"))
    assert (story.nodes("web"), story.nodes("agent")) == ("b1 b1", "b1")


@pytest.mark.parametrize(("first", "states"), [("wait 1s", {}), ("fail node a1", {"Terminating": 1})])
def test_a_deleted_node_s_kubelet_ends_pods_if_it_lives(first, states):
    story = Story(NODES, o.pod("lone", on="a1")).do(first, "delete node a1", "delete pod lone --wait=false")
    assert story.states() == states


def test_out_of_service_frees_a_dead_node_s_pods():
    story = Story(NODES, o.pod("lone", on="a1")).do("fail node a1", "wait 1m")
    story.mark().do("taint node a1 node.kubernetes.io/out-of-service:NoExecute").wait()
    assert [0 < second <= 20 for second in story.times("-")] == [True]


@pytest.mark.parametrize(
    ("step", "spec", "reason", "words"),
    [
        ("cordon a1", {}, None, None),
        ("taint node a1 x:NoSchedule", {}, None, None),
        ("wait 1s", {"cpu": "4"}, "OutOfcpu", "resource: cpu, requested: 4000, used: 100, capacity: 4000"),
        ("wait 1s", {"on": "b1"}, "NodeAffinity", "Predicate NodeAffinity failed"),
        ("wait 1s", {"port": 80}, "NodePorts", "Predicate NodePorts failed: node(s) didn't have free ports"),
        ("fail node a1 --condition DiskPressure", {}, "Evicted", "[DiskPressure]"),
        ("fail node a1 --condition DiskPressure", {"priorityClassName": "system-node-critical"}, None, None),
        ("fail node a1 --condition MemoryPressure", {}, None, None),
        ("fail node a1 --condition MemoryPressure", {"cpu": None}, "Evicted", "[MemoryPressure]"),
    ],
)
def test_the_kubelet_judges_a_pod_that_names_its_node(step, spec, reason, words):
    story = Story(NODES, o.pod("first", on="a1", port=80)).do(step).apply(o.pod("named", nodeName="a1", **spec))
    status = story.get("pod", "named")["status"]
    assert (status["phase"], status.get("reason")) == ("Failed" if reason else "Running", reason)
    assert words is None or words in status["message"]


def test_a_pod_s_containers_show_as_ready_once_it_is():
    def ready():
        return [container["ready"] for container in story.get("pod", "lone")["status"]["containerStatuses"]]

    story = Story(NODES, o.pod("lone", on="a1"), startup_seconds=10).do("label pod lone seen=early")
    assert ready() == [False]
    story.wait()
    assert ready() == [True]


def test_a_terminating_pod_holds_its_room_for_its_grace_period():
    story = Story(
        NODES[:1], o.deployment("web", 1, {"cpu": "3", "terminationGracePeriodSeconds": 45}), use_grace_periods=True
    )
    assert story.do("delete pods --all --wait=false").wait(44).states() == {"Terminating": 1, "Pending": 1}
    assert story.wait(1).states() == {"Ready": 1}


def test_a_pod_fails_at_its_deadline():
    story = Story(NODES, o.pod("lone", activeDeadlineSeconds=30))
    assert (story.wait(29).states(), story.wait(1).states()) == ({"Ready": 1}, {"Failed": 1})


@pytest.mark.parametrize("step", ["drain a1", "taint node a1 x:NoExecute", "delete pod proxy-a1"])
def test_a_static_pod_stays(step):
    mirror = o.pod("proxy-a1", metadata={"annotations": {"kubernetes.io/config.mirror": "x"}}, nodeName="a1")
    assert Story([*NODES, mirror]).do(step).wait().nodes() == "a1"


def test_a_kubelet_rejects_a_pod_of_another_operating_system():
    pods = [o.pod(name, os={"name": name}) for name in ("linux", "windows")]
    story = Story([o.node("n1", labels={"kubernetes.io/os": "linux"})], *pods)
    assert [pod.status.failure_reason for pod in story.pods()] == ["", "PodOSNotSupported"]


def test_readiness_gates_are_warned_of():
    gated = o.pod("web", readinessGates=[{"conditionType": "example.com/registered"}])
    assert Story([o.node("n1")], gated).warned("readiness gates")
