import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 b1")
TAINT = "taint node a1 x:NoExecute"


def restless(seconds, **spec):
    return {"on": "a1", "tolerations": [o.tolerate("x", seconds)], **spec}


@pytest.mark.parametrize("seconds", [0, 30])
@pytest.mark.parametrize(
    "workload",
    [o.daemon_set, lambda name, pod: o.deployment(name, 3, pod), lambda name, pod: o.stateful_set(name, 2, pod)],
)
def test_a_pod_that_comes_back_to_its_taint_loops_until_the_taint_goes(workload, seconds):
    story = Story(NODES, workload("web", restless(seconds)))
    healthy = story.states()
    assert len(story.do(TAINT).wait().loops()) == 1
    assert (story.do("taint node a1 x-").wait().loops(), story.states()) == ([], healthy)


def test_a_long_wait_does_not_run_every_lap():
    story = Story(NODES, o.replica_set("web", 1, restless(1))).mark().do(TAINT).wait(10**7)
    assert (story.loops(), len(story.times("+")) < 100) == (["web"], True)


def test_the_clock_runs_on_for_what_is_not_in_the_loop():
    story = Story(NODES, o.replica_set("web", 1, restless(10)), o.pod("patient", **restless(3600)))
    assert (story.do(TAINT).wait().pods("patient"), story.loops()) == ([], ["web"])


def test_a_blocked_drain_ends_though_a_loop_goes_on():
    story = Story(NODES, o.replica_set("web", 1, restless(3)), o.deployment("db", 1, {"on": "b1"}))
    assert not story.apply(o.budget("db", minAvailable=1)).do(TAINT).attempt("drain b1").ok


def test_pods_for_a_node_that_does_not_exist_are_collected_for_ever():
    story = Story(NODES, o.replica_set("web", 2, {"nodeName": "missing"})).wait()
    assert story.loops() == ["web"]
    assert story.do("delete rs web").wait().loops() == []


def test_pods_that_the_kubelet_rejects_loop_until_there_is_room():
    story = Story(NODES, o.pod("large", cpu="3", on="a1"))
    story.apply(o.replica_set("web", 1, {"cpu": "2", "nodeName": "a1"}))
    assert (story.loops(), story.nodes("web")) == (["web"], "")
    assert (story.do("delete pod large").loops(), story.nodes("web")) == ([], "a1")


def test_many_evictions_are_no_loop():
    story = Story(NODES, o.deployment("web", 60, {"cpu": "10m"}))
    for name in ["a1", "b1"] * 3:
        story.do(f"taint node {name} x:NoExecute", f"taint node {name} x-")
    assert (story.loops(), story.states()) == ([], {"Ready": 60})
