"""What a second process works out ahead is what the first would have come to."""

import os

import pytest

from podplan.cluster import clock, foresight, second_core
from podplan.cluster.rendering import render
from podplan.model.errors import InputError
from podplan.scheduler.engine import Scheduler
from tests.cluster import objects as o
from tests.cluster.story import Story
from tests.manifests import ZONE, apart, listing, node, pod, priority_class, spread, workload

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),  # pytest's workers have threads
]


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr("podplan.cluster.manifests.WORTH_A_PROCESS", 1)
    monkeypatch.setattr("podplan.cluster.manifests.BATCH", 2)
    monkeypatch.setattr(foresight, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(foresight, "BATCH", 2)
    monkeypatch.setattr(clock, "FORESIGHT_AFTER", 0)
    monkeypatch.setattr(second_core, "_is_free", lambda: True)


def named(manifest, **metadata):
    return manifest | {"metadata": metadata}


LIMITS = {
    "apiVersion": "v1",
    "kind": "LimitRange",
    "metadata": {"name": "sizes"},
    "spec": {"limits": [{"type": "Container", "default": {"memory": "1Gi"}, "min": {"cpu": "50m"}}]},
}
TERM = {"matchExpressions": [{"key": "size", "operator": "Gt", "values": ["large"]}]}
UNPARSABLE = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": TERM}]}}
CLAIMED = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
STEPS = ("rollout restart deploy", "drain one --force", "uncordon one")
RUNS = {
    "plain": [pod("a"), pod("b", cpu="0.5"), pod("c", cpu="100")],
    "policies between": [
        pod("a"),
        LIMITS,
        pod("b"),
        pod("c", cpu="10m"),
        priority_class("top", 9, globalDefault=True),
        pod("d"),
    ],
    "a quota runs out": [o.quota("few", {"pods": "2"}), pod("a"), pod("b"), pod("c"), pod("d")],
    "one is applied twice": [pod("a"), pod("b"), pod("a", labels={"again": "yes"}), pod("c")],
    "generated names": [pod("a"), named(pod(""), generateName="job-"), pod("b")],
    "a new namespace": [pod("a"), named(pod(""), name="b", namespace="shop"), pod("c")],
    "from a dump": [named(pod(""), name="a", uid="old", resourceVersion="7") | {"status": {"phase": "Running"}}],
    "adopted": [workload("web", 2, "ReplicaSet"), pod("a", labels={"app": "web"}), pod("b")],
    "a warning": [pod("a"), pod("b", newField=1), pod("c")],
    "ties": [workload("web", 9), workload("api", 5, topologySpreadConstraints=[spread("api")])],
    "some fit nowhere": [workload("db", 4, affinity=apart("db")), workload("web", 5)],
    "a warning from the scheduler": [workload("web", 3), workload("odd", 2, affinity=UNPARSABLE), workload("api", 3)],
    "one after another": [
        priority_class("top", 9),
        workload("db", 3, "StatefulSet", priorityClassName="top"),
        workload("web", 6),
    ],
    "a claim": [workload("web", 3), pod("db", volumes=[CLAIMED]), workload("api", 3)],
}


def outcome(manifests, version="1.35"):
    nodes = [node(name, labels={ZONE: zone}) for name, zone in (("one", "a"), ("two", "a"), ("three", "b"))]
    story = Story([listing(*nodes)], *manifests, version=version)
    plane = (story.do(*STEPS) if any(manifest["kind"] == "Deployment" for manifest in manifests) else story).plane
    objects = [render(plane, obj) for obj in plane.store.everything()]
    return objects, plane.warnings.folded(), plane.notes.get("refusals"), [event.message for event in plane.events]


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("version", ["1.34", "1.35"])
def test_the_cluster_is_the_same_either_way(run, version, request):
    if (run, version) == ("a warning", "1.34"):
        version = "1.36"  # up to 1.34, an unknown field is an error
    alone = outcome(RUNS[run], version)
    request.getfixturevalue("forking")
    assert outcome(RUNS[run], version) == alone


def test_plain_pods_are_not_admitted_again(forking, monkeypatch):
    monkeypatch.setattr("podplan.cluster.manifests.apply", None)
    assert Story([node("one")], pod("a"), pod("b")).states() == {"Ready": 2}


def test_plain_pods_are_not_scheduled_again(forking, monkeypatch):
    here, best_nodes = os.getpid(), Scheduler.best_nodes
    monkeypatch.setattr(Scheduler, "best_nodes", lambda *args: None if os.getpid() == here else best_nodes(*args))
    assert Story([node("one"), node("two")], workload("web", 7)).states() == {"Ready": 7}


def test_a_pod_that_waited_for_an_unseen_volume_still_waits(forking):
    message = "0/1 nodes are available: 1 node(s) had volume node affinity conflict."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    waiting = pod("db", volumes=[CLAIMED]) | {"status": {"phase": "Pending", "conditions": [condition]}}
    assert Story([listing(node("one"), pod("web"), waiting)]).states() == {"Ready": 1, "Pending": 1}


def test_a_warning_does_not_depend_on_which_plans_are_remembered():
    others = [pod(f"other-{n}", labels={"n": str(n)}, cpu="1m") for n in range(150)]
    first, last = pod("first", affinity=UNPARSABLE), pod("last", cpu="200m", affinity=UNPARSABLE)
    for between in ([], others):
        plane = Story([listing(node("one"), node("two"))], first, *between, last).plane
        assert [warning.examples for warning in plane.warnings.folded()] == [("default/first",)]


def test_a_bad_pod_ends_the_run_and_its_process(forking, monkeypatch):
    children = []
    fork = os.fork
    monkeypatch.setattr(os, "fork", lambda: children.append(fork()) or children[-1])
    with pytest.raises(InputError, match="restartPolicy"):
        outcome([pod("a"), pod("b", restartPolicy="Sometimes"), *(pod(f"p{n}") for n in range(300))])
    with pytest.raises(ChildProcessError):
        os.waitpid(children[0], os.WNOHANG)


def test_results_are_missing_from_where_the_copy_fails(forking):
    assert list(second_core.ahead(lambda n: b"%d" % (6 // n), [1, 2, 0, 3])) == [b"6", b"3", b"", b""]


def test_all_are_missing_if_no_process_can_be_had(forking, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert list(second_core.ahead(bytes, [1, 2])) == [b"", b""]
