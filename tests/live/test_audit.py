"""`audit` on dumps with one thing planted in each."""

import json

import pytest

from tests.manifests import ZONE, apart, node, pod, spread

FULL = (
    "0/1 nodes are available: 1 Insufficient cpu. "
    "preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."
)
WEB = {"app": "web"}


@pytest.fixture
def audit(podplan_cli):
    def run(*objects):
        text, data = (
            podplan_cli("audit", "-c", "-", "-o", form, stdin=json.dumps(objects)) for form in ("text", "json")
        )
        found = data.json()
        assert text.exit_code == data.exit_code == bool(found["differences"])
        unwrapped = " ".join(text.stdout.split())
        assert all(entry["cause"] in unwrapped for entry in found["differences"])
        assert all(entry["message"] in unwrapped for entry in found["stranded"])
        return found

    return run


def waiting(message, **options):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod("waits", **{"cpu": "1"} | options) | {"status": {"conditions": [condition]}}


def cordoned(made):
    return made | {"spec": {"unschedulable": True}}


def stranded(found):
    return [name for entry in found["stranded"] for name in entry["pods"]]


def test_the_same_message_is_no_difference_and_no_message_is_not_compared(audit):
    found = audit(node("n", cpu="1"), pod("runs", cpu="1", nodeName="n"), waiting(FULL), pod("new", cpu="1"))
    assert (found["checked"], found["differences"]) == ({"pending": 1, "running": 1, "untried": 1}, [])


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([waiting(FULL)], "a stale message: the cluster changed"),
        ([waiting(FULL), node("added")], "it speaks of 1 nodes, and there are 2 now"),
        ([waiting(FULL, schedulerName="batch")], "KubeSchedulerConfiguration of batch"),
        ([waiting(FULL, resourceClaims=[{"name": "gpu"}])], "resource claims"),
        ([pod("p", cpu="1", nodeName="n", nodeSelector={"disk": "fast"})], "the node was relabelled"),
        ([pod("p", cpu="5", nodeName="n")], "allocatable resources shrank"),
        (
            [pod("p", cpu="1", nodeName="n", affinity=apart("web")), pod("q", cpu="1", nodeName="n", labels=WEB)],
            "label on a pod",
        ),
    ],
)
def test_a_difference_has_its_likely_cause(audit, objects, cause):
    causes = {difference["cause"] for difference in audit(node("n"), *objects)["differences"]}
    assert len(causes) == 1
    assert cause in causes.pop()


def test_a_cordon_is_no_difference_but_strands_what_fits_nowhere_else(audit):
    pods = [pod("small", cpu="1", nodeName="closed"), pod("large", cpu="3", nodeName="closed")]
    found = audit(cordoned(node("closed")), node("open", cpu="2"), *pods)
    assert (found["differences"], stranded(found)) == ([], ["large"])


def test_a_pod_does_not_stand_in_its_own_way(audit):
    nodes = [
        cordoned(node("a1", labels={ZONE: "a"})),
        node("a2", labels={ZONE: "a"}),
        node("b1", cpu="1", labels={ZONE: "b"}),
    ]
    pods = [pod(f"on-{name}", cpu="1", nodeName=name, labels=WEB, affinity=apart("web", ZONE)) for name in ("a1", "b1")]
    found = audit(*nodes, *pods)
    assert (found["differences"], found["stranded"]) == ([], [])


def test_skew_that_has_grown_strands_the_crowded_side(audit):
    nodes = [node("a", labels={ZONE: "a"}), cordoned(node("b", labels={ZONE: "b"}))]
    pods = [
        pod(name, cpu="1", nodeName="a", labels=WEB, topologySpreadConstraints=[spread("web", ZONE)]) for name in "pq"
    ]
    found = audit(*nodes, *pods)
    assert (found["differences"], stranded(found)) == ([], ["p", "q"])


def test_a_pod_that_could_preempt_comes_back(audit):
    pods = [pod("high", cpu="1", nodeName="closed", priority=9), pod("low", cpu="1", nodeName="open", priority=0)]
    assert not audit(cordoned(node("closed")), node("open", cpu="1"), *pods)["stranded"]


def test_a_pod_whose_priority_class_is_gone_cannot_come_back(audit):
    made = pod("p", cpu="1", nodeName="n", labels=WEB, priorityClassName="gone", priority=9)
    head = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    made["metadata"]["ownerReferences"] = [head | {"name": "web", "controller": True}]
    template = {"metadata": {"labels": WEB}, "spec": pod("p", cpu="1", priorityClassName="gone")["spec"]}
    owner = head | {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": WEB}, "template": template}}
    other = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "other"}, "value": 1}
    (entry,) = audit(node("n"), made, owner, other)["stranded"]
    assert "no PriorityClass with name gone" in entry["message"]
