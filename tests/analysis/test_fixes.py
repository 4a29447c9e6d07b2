"""Each case's first fix, reasoned from the case, and then run to see that it leaves nothing Pending."""

import json
import shlex

import pytest

from podplan.model.pods import Pod
from podplan.simulator import clock
from tests.analysis.pending_cases import CASES, dump_of, run, stuck
from tests.reference.control_plane import RefCluster, read_objects

# By case: a phrase of the cause, and the first fix.
EXPECTED = {
    "bare-pod-label": ("no node has the label disk=ssd", "label worker disk=ssd"),
    "bare-pod-taint": ("infra has the untolerated taint", "tolerate infra:NoSchedule"),
    "cordoned-and-tainted": ("gpu is cordoned; also, gpu has", "uncordon gpu, and tolerate gpu:NoSchedule"),
    "cordoned-domain": ("worker3 is cordoned", "uncordon worker3"),
    # A priority would work too, but preempts a neighbour. The same holds for priority-without-a-class.
    "daemonset-priority": ("at most 200m is free", "request cpu 200m"),  # 2 - 1800m
    "daemonset-request": ("at most 500m is free", "request cpu 500m"),  # 4 - 3500m
    "dedicated-pool": ("at most 500m is free", "tolerate dedicated=batch:NoSchedule and select dedicated=batch"),
    "gpu-taint": ("gpu has the untolerated taint", "tolerate gpu=true:NoSchedule"),
    "host-port-rollout": ("host port 80/TCP", "set maxUnavailable: 1 (no pod may be up for a moment)"),
    "left-cordoned": ("fast is cordoned", "uncordon fast"),
    "min-domains": ("minDomains is 4", "set minDomains: 3"),
    "missing-label": ("no node has the label tier=search", "label worker, worker2 tier=search"),
    "misspelt-and-tainted": ("A100", "change accelerator=A100 to accelerator=a100, and tolerate gpu:NoSchedule"),
    "misspelt-companion": ("one has app=redis", "change app=reddis to app=redis"),
    "misspelt-key": ("fast has disk=ssd", "change disktype=ssd to disk=ssd"),
    "misspelt-label": ("fast has disk=ssd", "change disk=sdd to disk=ssd"),
    "misspelt-topology-key": ("no node has", "change topology.kubernetes.io/zones to topology.kubernetes.io/zone"),
    "no-zone-labels": ("no node has the label topology", "set whenUnsatisfiable: ScheduleAnyway"),
    # Two are down already, so a third must be allowed to go.
    "old-pods-still-repel": ("anti-affinity", "make its anti-affinity a preference, and set maxUnavailable: 3"),
    # Some node must hold two. One replica is down already, so a second must be allowed to go.
    "one-replica-too-many": ("at most 1 is free", "request cpu 2, and set maxUnavailable: 2"),
    "priority-without-a-class": ("at most 1 is free", "make disk=ssd a preference"),
    "request-too-large": ("the largest node that it may use has 4", "request cpu 4"),
    "small-zone": ("zone c has no room for more than 1", "set maxSkew: 2"),  # 3/3/1
    "statefulset-already-mended": ("db-0 is from an earlier template", "delete the stuck pod db-0"),
    "statefulset-anti-affinity": (
        "anti-affinity",
        "make its anti-affinity a preference, and delete the stuck pod db-3, and delete the old pod db-2",
    ),
    "statefulset-misspelt": ("disk=sdd", "change disk=sdd to disk=ssd, and delete the stuck pod db-0"),
    "statefulset-tainted-domain": ("counts as a domain", "set nodeTaintsPolicy: Honor, and delete the stuck pod db-3"),
    "surge-has-no-node": ("the rollout waits", "set maxUnavailable: 1"),
    "tainted-domain": ("control-plane counts as a domain", "set nodeTaintsPolicy: Honor"),
    "two-resources-short": ("the largest node", "request cpu 4 and memory 16Gi"),
    "two-spread-faults": (
        "minDomains is 4",
        "set nodeTaintsPolicy: Honor, and set minDomains: 3 for topology.kubernetes.io/zone",
    ),
    "two-spreads-one-key": ("control-plane counts as a domain", "set nodeTaintsPolicy: Honor"),
}


def explained(podplan_cli, dump):
    return podplan_cli("why", "-c", "-", "-o", "json", stdin=json.dumps(dump)).json()["pods"][0]


def replicas_in(name):
    objects = read_objects(CASES[name])
    nodes = sum(obj["kind"] == "Node" for obj in objects)
    each = {"Pod": 1, "DaemonSet": nodes}
    return sum(each.get(obj["kind"]) or obj.get("spec", {}).get("replicas", 0) for obj in objects)


def phases_after(plane, steps):
    fork = plane.fork()
    run(fork, steps)
    clock.run_until(fork, None)
    return [pod.status.phase for pod in fork.all(Pod)]


@pytest.mark.parametrize("name", CASES)
def test_the_first_fix_is_the_least_invasive_and_every_fix_works(name, podplan_cli):
    found = explained(podplan_cli, dump_of(stuck(name)))
    cause, summary = EXPECTED[name]
    assert cause in found["cause"]
    assert found["fixes"][0]["summary"] == summary
    other_ties = stuck(name, seed=7)
    for fix in found["fixes"]:
        if fix["steps"]:
            assert phases_after(other_ties, fix["steps"]) == ["Running"] * replicas_in(name), fix["summary"]


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("daemonset-priority", "set priorityClassName: node-agent"),
        ("priority-without-a-class", "give it a new PriorityClass of 1000"),
    ],
)
def test_a_fix_that_preempts_follows_the_harmless_ones(name, summary, podplan_cli):
    last = [fix for fix in explained(podplan_cli, dump_of(stuck(name)))["fixes"] if fix["steps"]][-1]
    assert (last["summary"], last["moves"][0]) == (summary, "preempts 1 pod of Deployment/filler")


# With nodes and pods alone, a Deployment's replicas in mid-rollout and a StatefulSet's template cannot be known.
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"statefulset-already-mended", "daemonset-priority"}))
def test_steps_from_a_dump_of_nodes_and_pods_suit_the_real_owner(name, podplan_cli):
    plane = stuck(name)
    steps = explained(podplan_cli, dump_of(plane, "Node", "Pod"))["fixes"][0]["steps"]
    assert steps
    assert phases_after(plane, steps) == ["Running"] * replicas_in(name)


@pytest.mark.real
def test_a_patch_and_its_follow_up_work_on_the_real_control_plane(podplan_cli):
    with RefCluster() as cluster:
        objects = read_objects(CASES["statefulset-tainted-domain"])
        cluster.load(obj for obj in objects if obj["kind"] == "Node")
        cluster.load(obj for obj in objects if obj["kind"] != "Node")
        dump = json.loads(cluster.kubectl("get", "nodes,pods,statefulsets", "-A", "-o", "json").stdout)
        for step in explained(podplan_cli, dump)["fixes"][0]["steps"]:
            done = cluster.kubectl(*shlex.split(step)[1:])
            assert done.returncode == 0, done.stderr
        done = cluster.kubectl("rollout", "status", "statefulset/db", "--timeout=90s")
        assert done.returncode == 0, done.stderr
        assert [pod["status"]["phase"] for pod in cluster.items("/api/v1/pods")] == ["Running"] * 5
