"""What a second process admits ahead is what the first would have admitted."""

import os

import pytest

from podplan.cluster import second_core
from podplan.cluster.rendering import render
from podplan.model.errors import InputError
from tests.cluster import objects as o
from tests.cluster.story import Story
from tests.manifests import listing, node, pod, priority_class, workload

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),  # pytest's workers have threads
]


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr("podplan.cluster.manifests.WORTH_A_PROCESS", 1)
    monkeypatch.setattr("podplan.cluster.manifests.BATCH", 2)
    monkeypatch.setattr(second_core, "_is_free", lambda: True)


def named(manifest, **metadata):
    return manifest | {"metadata": metadata}


LIMITS = {
    "apiVersion": "v1",
    "kind": "LimitRange",
    "metadata": {"name": "sizes"},
    "spec": {"limits": [{"type": "Container", "default": {"memory": "1Gi"}, "min": {"cpu": "50m"}}]},
}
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
}


def outcome(manifests):
    plane = Story([listing(node("one"), node("two"))], *manifests, version="1.35").plane
    objects = [render(plane, obj) for obj in plane.store.everything()]
    return objects, plane.warnings.folded(), plane.notes.get("refusals"), [event.message for event in plane.events]


@pytest.mark.parametrize("run", RUNS)
def test_the_cluster_is_the_same_either_way(run, request):
    alone = outcome(RUNS[run])
    request.getfixturevalue("forking")
    assert outcome(RUNS[run]) == alone


def test_plain_pods_are_not_admitted_again(forking, monkeypatch):
    monkeypatch.setattr("podplan.cluster.manifests.apply", None)
    assert Story([node("one")], pod("a"), pod("b")).states() == {"Ready": 2}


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
