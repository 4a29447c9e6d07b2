"""Small dumps with what production has: pools, autoscalers, injected sidecars and recorded times."""

from copy import deepcopy

from podplan.analysis import change
from podplan.cluster.owners import pods_by_workload
from podplan.model.view import Assumptions
from podplan.readers.manifests import read_manifests
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from tests.manifests import ZONE, listing, node, pod, workload

POOL = "eks.amazonaws.com/nodegroup"
SIDECAR = {"name": "proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "500m"}}}


def pool_node(pool, name, zone="a", **fields):
    return node(name, labels={POOL: pool, ZONE: zone}, **fields)


def autoscaler(*flags, on):
    found = pod("cluster-autoscaler", cpu="0", nodeName=on)
    found["metadata"]["namespace"] = "kube-system"
    found["spec"]["containers"][0] |= {"image": "autoscaling/cluster-autoscaler:v1.34.0", "args": list(flags)}
    return found


def owned_by(owner):
    head = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return [head | {"controller": True}]


def running(name, nodes, *, admit=lambda spec: None, ready_after=0, parent=None, **spec):
    """A workload, its ReplicaSet and its pods, one on each of the nodes, as `admit` left them."""
    owner = workload(name, len(nodes), **spec) | (parent or {})
    member = workload(f"{name}-abc", len(nodes), "ReplicaSet") | {"spec": deepcopy(owner["spec"])}
    member["metadata"]["ownerReferences"] = owned_by(owner)
    labels = member["spec"]["template"]["metadata"]["labels"] = {"app": name, "pod-template-hash": "abc"}
    pods = [pod(f"{name}-abc-{number}", labels, nodeName=where, **deepcopy(spec)) for number, where in enumerate(nodes)]
    times = {"PodScheduled": "2026-01-01T00:00:00Z", "Ready": f"2026-01-01T00:00:{ready_after:02}Z"}
    for each in pods:
        admit(each["spec"])
        each["metadata"]["ownerReferences"] = owned_by(member)
        conditions = [{"type": kind, "status": "True", "lastTransitionTime": time} for kind, time in times.items()]
        each["status"] = {"phase": "Running", "conditions": conditions}
    return [owner, member, *pods]


def play(dump, *actions, **assumptions):
    """Loads a dump, applies each object and runs each step, and lets time run out."""
    plane = open_cluster([listing(*dump)], Settings(assumptions=Assumptions(**assumptions)))
    start_cluster(plane)
    for action in actions:
        if isinstance(action, str):
            assert runner.run(plane, runner.parse(action)).ok, action
        else:
            change.apply(plane, read_manifests([action], plane.warnings), None)
    clock.run_until(plane, None)
    return plane


def pods_of(plane, name):
    groups = pods_by_workload(plane.store).items()
    return [each for ref, pods in groups if ref.name == name for each in pods if each.active]
