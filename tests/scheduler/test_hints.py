"""Queueing hints save attempts and change nothing else: a run makes the same writes with them and without."""

import random
from collections import Counter

import pytest

from podplan import Cluster
from podplan.model.pods import Pod
from podplan.scheduler import engine
from podplan.scheduler.engine import Messages
from podplan.scheduler.hints import RETRY_ON_ANY_CHANGE
from podplan.scheduler.queue import SchedulingQueue
from podplan.steps import runner
from tests import manifests as m
from tests.manifests import HOSTNAME, ZONE
from tests.plugins import NeedsCompany, OneOfEachSize

APPS = "uvwxyz"
PRIORITIES = {"low": -10, "normal": 10, "high": 100}


def random_workload(dice, name):
    other, key = dice.choice([name, name, *APPS]), dice.choice([ZONE, HOSTNAME])
    rules = [
        {},
        {"affinity": m.apart(other, key)},
        {"affinity": m.beside(other, key)},
        {"topologySpreadConstraints": [m.spread(other, key)]},
        {"topologySpreadConstraints": [m.spread(other, key, nodeTaintsPolicy="Honor")]},
        {"port": 80},
        {"claim": dice.choice(["shared", "single", "late"])},
        {"nodeSelector": {ZONE: dice.choice("abc")}},
        {"tolerations": [m.tolerate("reserved")]},
    ]
    spec = {"cpu": dice.choice(["300m", "700m", "1", "2"]), **dice.choice(rules), **dice.choice(rules)}
    spec["priorityClassName"] = dice.choice([*PRIORITIES, "patient"])
    if dice.random() < 0.2:
        return m.workload(name, dice.randint(1, 4), "StatefulSet", m.claim_templates(), **spec)
    return m.workload(name, dice.randint(1, 6), **spec)


def random_step(dice, nodes):
    node, app = dice.choice(nodes), dice.choice(APPS)
    return dice.choice(
        [
            f"fail node {node}",
            f"fail node -l {ZONE}={dice.choice('abc')}",
            f"taint node {node} reserved=yes:{dice.choice(['NoSchedule', 'NoExecute'])} --overwrite",
            f"taint node {node} reserved-",
            f"label node {node} {ZONE}={dice.choice('abc')} --overwrite",
            f"drain {node} --ignore-daemonsets --force --timeout=60s",
            f"uncordon {node}",
            f"delete node {node}",
            f"add node --like {node}",
            f"delete pod -l app={app}",
            f"delete pod -l app={app} --wait=false",
            f"label pod -l app={app} app={dice.choice(APPS)} --overwrite",
            f"scale deployment {app} --replicas={dice.randrange(8)}",
            f"scale deployment {app} --replicas={dice.randrange(3)}",
            f"rollout restart deployment {app}",
        ]
    )


def progress(pod):
    return pod and (pod.key, pod.node, pod.status.nominated_node, pod.terminating, pod.status.waiting_reason)


def story(seed, messages=Messages.CURRENT):
    """Return each binding, nomination, first failure and deletion of a random run."""
    dice = random.Random(seed)
    nodes = m.zoned("abc", dice.randint(1, 2), cpu=dice.choice(["2", "3", "4"]))
    names = [node["metadata"]["name"] for node in nodes]
    drivers = {"drivers": [{"name": "disks.example.com", "nodeID": "id", "allocatable": {"count": 1}}]}
    cluster = Cluster(
        *nodes,
        *(m.manifest("storage.k8s.io/v1", "CSINode", name, spec=drivers) for name in names),
        *(m.priority_class(name, value) for name, value in PRIORITIES.items()),
        m.priority_class("patient", 50, preemptionPolicy="Never"),
        m.storage_class("fast", "disks.example.com"),
        m.claim("shared", "fast"),
        m.claim("single", "fast", accessModes=["ReadWriteOncePod"]),
        plugins=dice.choice([[], [], [], [], [NeedsCompany], [OneOfEachSize]]),
        seed=seed,
    )
    cluster._plane.scheduler.messages = messages
    seen = []

    def record():
        for event in cluster._plane.log:
            if isinstance(event.new or event.old, Pod) and progress(event.old) != progress(event.new):
                seen.append((event.time, progress(event.old), progress(event.new)))
        cluster._plane.log = []

    for name in APPS:
        cluster.apply(random_workload(dice, name))
        record()
    for number in range(6):
        for step in (random_step(dice, names), f"sleep {dice.choice([1, 20, 400])}"):
            runner.run(cluster._plane, runner.parse(step))
            record()
        if number == 3:
            cluster.apply(m.claim("late", "fast"))
    return seen


@pytest.mark.parametrize("seed", range(24))
def test_hints_change_no_answer(seed, monkeypatch):
    # Otherwise the attempts that bring messages up to date would make up for a wrong hint.
    monkeypatch.setattr(SchedulingQueue, "retry_outdated", lambda *_: None)
    with_hints = story(seed)
    monkeypatch.setattr(engine, "queueing_hint", lambda *_, **__: RETRY_ON_ANY_CHANGE)
    assert story(seed) == with_hints


@pytest.mark.parametrize("seed", range(24))
def test_going_without_messages_changes_no_answer(seed):
    assert story(seed, Messages.NONE) == story(seed, Messages.FIRST) == story(seed)


def test_preemption_sees_that_a_budget_has_been_used_up():
    """`guarded` has the lower priority, and so is the victim for as long as its budget allows."""
    cluster = Cluster(*m.named_nodes("a b c", cpu="1"), *(m.priority_class(*each) for each in PRIORITIES.items()))
    cluster.apply(*(m.pod(f"guarded-{on}", {"app": "guarded"}, cpu="1", on=on, priorityClassName="low") for on in "ab"))
    cluster.apply(m.pod("plain", cpu="1", on="c", priorityClassName="normal"), m.budget("guarded", minAvailable=1))
    cluster.apply(m.pod("first", cpu="1", priorityClassName="high"))
    cluster.apply(m.pod("second", cpu="1", priorityClassName="high"))
    assert sorted(pod.name.partition("-")[0] for pod in cluster.pods(state="Running")) == ["first", "guarded", "second"]


def test_a_pod_preempts_once_a_pod_that_it_cannot_evict_has_gone():
    cluster = Cluster(m.node("n", cpu="2"), *(m.priority_class(name, value) for name, value in PRIORITIES.items()))
    cluster.apply(m.pod("low", cpu="1", priorityClassName="low"), m.pod("high", cpu="1", priorityClassName="high"))
    cluster.apply(m.pod("waiting", cpu="2", priorityClassName="normal"))
    assert [pod.name for pod in cluster.pods(state="Pending")] == ["waiting"]
    cluster.run("delete pod high --wait=false")
    # The victim's grace period must start when `high` goes, and not with the last look at the waiting pods.
    cluster.run("sleep 300")
    assert [(pod.name, pod.node) for pod in cluster.pods()] == [("waiting", "n")]


def test_a_pod_is_not_retried_for_changes_that_cannot_help_it(monkeypatch):
    cluster = Cluster(*m.zoned("ab", 10, cpu="2"))
    cluster.apply(m.workload("small", 20, cpu="1"), m.pod("large", cpu="3"))
    cluster.apply(m.pod("lonely", affinity=m.beside("absent")))
    attempts, best_nodes = Counter(), engine.Scheduler.best_nodes

    def counted(scheduler, pod):
        attempts[pod.name] += 1
        return best_nodes(scheduler, pod)

    cluster.run(f"fail node -l {ZONE}=a")
    monkeypatch.setattr(engine.Scheduler, "best_nodes", counted)
    cluster.run("sleep 3600")
    assert [pod.node[0] for pod in cluster.pods("small", state="Running")] == ["b"] * 20
    # Ten nodes are tainted and emptied in turn. The one attempt brings the message up to date at the end.
    assert attempts["large"] == attempts["lonely"] == 1


def test_a_pod_is_retried_for_room_on_a_node_that_has_moved_up_a_row(monkeypatch):
    monkeypatch.setattr(SchedulingQueue, "retry_outdated", lambda *_: None)
    cluster = Cluster(m.node("gone", cpu="1"), m.node("wanted", cpu="1", labels={"pool": "x"}), m.node("last", cpu="1"))
    cluster.apply(m.pod("old", cpu="1", on="wanted"), m.pod("waiting", cpu="1", nodeSelector={"pool": "x"}))
    cluster.run("delete node gone")
    cluster.run("delete pod old")
    assert [(pod.name, pod.node) for pod in cluster.pods()] == [("waiting", "wanted")]


@pytest.mark.parametrize(
    ("rule", "on_removed_node"),
    [
        ({"topologySpreadConstraints": [m.spread("web", HOSTNAME)]}, False),
        ({"affinity": m.apart("web", ZONE)}, True),
    ],
    ids=["the emptiest domain goes", "a pod that repels it goes"],
)
def test_a_pod_is_retried_when_a_node_is_removed(rule, on_removed_node, monkeypatch):
    monkeypatch.setattr(SchedulingQueue, "retry_outdated", lambda *_: None)
    cluster = Cluster(m.node("small", cpu="1", labels={ZONE: "a"}), m.node("large", cpu="4", labels={ZONE: "a"}))
    cluster.apply(m.pod("first", {"app": "web"}, on="small" if on_removed_node else "large"))
    cluster.apply(m.pod("second", {"app": "web"}, cpu="2", **rule))
    assert [pod.name for pod in cluster.pods(state="Pending")] == ["second"]
    cluster.run("delete node small")
    assert [pod.node for pod in cluster.pods() if pod.name == "second"] == ["large"]
