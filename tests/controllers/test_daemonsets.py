import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 a2 a3 b1")
UPDATE = "set image daemonset/agent app=app:2"


@pytest.mark.parametrize(
    ("limits", "extremes", "made"),
    [
        ({}, (4, 3), [0, 10, 20, 30]),
        ({"maxUnavailable": "30%"}, (4, 2), [0, 0, 10, 10]),
        ({"maxUnavailable": 0, "maxSurge": 1}, (5, 4), [0, 10, 20, 30]),
        ({"maxUnavailable": 0, "maxSurge": "60%"}, (7, 4), [0, 0, 0, 10]),
    ],
)
def test_an_update_goes_at_the_pace_of_its_limits(limits, extremes, made):
    agent = o.daemon_set("agent", minReadySeconds=4, updateStrategy=o.rolling(**limits))
    story = Story(NODES, agent, startup_seconds=6).wait().mark().do(UPDATE).wait()
    assert (story.extremes(4, 4), story.times("+"), story.images()) == (extremes, made, {"app:2": 4})
    assert story.get("ds", "agent")["status"]["updatedNumberScheduled"] == 4


def test_without_surge_a_terminating_pod_blocks_its_replacement():
    story = Story(NODES[:1], o.daemon_set("agent"), use_grace_periods=True).mark().do(UPDATE).wait()
    assert story.times("+") == [30]


def test_a_dead_node_uses_up_the_update_s_allowance():
    story = Story(NODES, o.daemon_set("agent")).do("fail node a1", "wait 10m")
    assert story.states() == {"Ready": 3, "Unready": 1}, "it tolerates the dead node for ever"
    assert story.do(UPDATE).wait().images() == {"app:1": 3}
    assert story.do("recover node a1").images() == {"app:2": 4}


def test_an_update_stops_when_its_pods_are_refused():
    story = Story(NODES, o.daemon_set("agent"), o.limit_range("small", max={"cpu": "1"}))
    story.do("set resources daemonset/agent --limits=cpu=2").wait()
    assert story.states() == {"Ready": 3}
    assert "maximum cpu usage per Container is 1, but limit is 2" in story.refusals()[0]
    assert (story.do("delete limitrange small").states(), story.refusals()) == ({"Ready": 4}, [])


def test_on_delete_updates_only_what_is_deleted():
    story = Story(NODES, o.daemon_set("agent", updateStrategy={"type": "OnDelete"})).do(UPDATE)
    assert story.do(f"delete pod {story.pods()[0].name}").images() == {"app:1": 3, "app:2": 1}


def test_it_follows_nodes_labels_and_taints():
    story = Story(
        [o.node("a1", labels={o.ZONE: "a", "logs": "on"}), o.node("a2", labels={o.ZONE: "a"})],
        o.daemon_set("agent", {"nodeSelector": {"logs": "on"}}),
    )
    for step, nodes in [
        ("cordon a2", "a1"),
        ("label node a2 logs=on", "a1 a2"),
        ("taint node a1 x:NoSchedule", "a1 a2"),
        ("add node a3 --like a1", "a1 a2"),
        ("taint node a1 x:NoExecute", "a2"),
        ("taint node a3 x-", "a2 a3"),
        ("label node a2 logs-", "a3"),
    ]:
        assert (story.do(step).nodes(), len(story.pods())) == (nodes, len(nodes.split())), step


@pytest.mark.parametrize(("host_network", "nodes"), [(True, "a1"), (False, "")])
def test_only_host_network_pods_go_where_there_is_no_network(host_network, nodes):
    story = Story(NODES[:1]).do("fail node a1 --condition NetworkUnavailable")
    assert story.apply(o.daemon_set("agent", {"hostNetwork": host_network})).nodes() == nodes


def test_a_revision_in_use_is_kept_and_counts_against_the_limit():
    """As 1.34.3 does."""
    story = Story(NODES, o.daemon_set("agent", updateStrategy={"type": "OnDelete"}, revisionHistoryLimit=1))
    story.do(UPDATE, "set image daemonset/agent app=app:3")
    assert sorted(revision["revision"] for revision in story.all("controllerrevisions")) == [1, 3]
