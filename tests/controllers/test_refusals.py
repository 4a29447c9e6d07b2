import pytest

from podplan.model.pods import Pod
from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 b1")
FULL = "exceeded quota: few, requested: pods=1, used: pods=3, limited: pods=3"


def crowded():
    return Story(NODES, o.quota("few", {"pods": "3"}), o.pod("other"), o.deployment("web", 3))


def test_a_refusal_shows_on_the_deployment():
    story = crowded()
    assert (story.states("web"), story.refusals()[0].endswith(FULL)) == ({"Ready": 2}, True)
    assert story.conditions("deploy", "web")["ReplicaFailure"] == ("True", "FailedCreate")
    assert story.get("quota", "few")["status"]["used"] == {"pods": "3"}


@pytest.mark.parametrize(
    ("step", "ready"),
    [
        ("delete pod other", 3),
        ("""patch pod other --subresource=status -p '{"status":{"phase":"Succeeded"}}'""", 3),
        ("""patch quota few -p '{"spec":{"hard":{"pods":"4"}}}'""", 3),
        ("delete quota few", 3),
        ("scale deploy/web --replicas=2", 2),
    ],
)
def test_a_refusal_ends_with_its_cause(step, ready):
    story = crowded().do(step)
    assert (story.states("web"), story.refusals()) == ({"Ready": ready}, [])
    assert "ReplicaFailure" not in story.conditions("deploy", "web")


def test_a_bare_pod_s_refusal_is_forgotten_once_it_is_created():
    story = Story(NODES, o.quota("none", {"pods": "0"}), o.pod("lone"))
    assert len(story.refusals()) == 1
    assert (story.do("delete quota none").pods(), story.apply(o.pod("lone")).refusals()) == ([], [])


def test_a_pod_stuck_on_a_dead_node_holds_its_quota_for_some_minutes():
    story = Story(NODES, o.quota("few", {"pods": "2"}), o.deployment("web", 2)).do("fail node a1")
    assert story.wait(400).states() == {"Ready": 1, "Terminating": 1}
    assert story.wait().states() == {"Ready": 2, "Terminating": 1}
    assert story.do("recover node a1").get("quota", "few")["status"]["used"] == {"pods": "2"}


def test_a_limit_range_gives_what_a_quota_needs_to_new_pods_alone():
    story = Story(NODES, o.pod("early", cpu=None), o.quota("cpu", {"cpu": "1"}), o.deployment("web", 3, {"cpu": None}))
    assert story.refusals()[0].endswith("failed quota: cpu: must specify cpu for: app")
    story.apply(o.limit_range("defaults", defaultRequest={"cpu": "400m"}))
    assert [pod.spec.containers[0].resources.requests for pod in story.pods()] == [{}, *[{"cpu": "400m"}] * 2]


def test_pods_come_once_their_priority_class_does():
    story = Story(NODES, o.deployment("web", 2, {"priorityClassName": "high"}))
    assert story.refusals()[0].endswith("no PriorityClass with name high was found")
    assert [pod.priority for pod in story.apply(o.priority_class("high", 7)).pods()] == [7, 7]


def test_forks_share_an_admission_only_while_their_policies_are_the_same():
    story = Story(NODES, o.workload("web", 0, cpu=None))
    plain, limited = story.plane.fork(), story.plane.fork()
    story.plane = plain
    story.do("scale deployment web --replicas=1")
    story.plane = limited
    story.apply(o.limit_range("defaults", defaultRequest={"cpu": "250m"})).do("scale deployment web --replicas=1")
    requests = [plane.scheduler.shape(pod).requests for plane in (plain, limited) for pod in plane.all(Pod)]
    assert requests == [{}, {"cpu": 250}]


def test_a_fork_gets_the_warning_of_an_admission_that_another_made():
    story = Story([*NODES, o.pod("other", nodeName="a1")], o.workload("web", 0, priorityClassName="unseen"))
    forks = story.plane.fork(), story.plane.fork()
    for fork in forks:
        story.plane = fork
        story.do("scale deployment web --replicas=1")
        assert ("unseen",) in [warning.examples for warning in story.plane.warnings.grouped()]
