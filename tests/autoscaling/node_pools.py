"""Small clusters under Karpenter, with the instance types of the recorded cases."""

from collections import Counter
from functools import cache
from pathlib import Path

from podplan.autoscaling import controller
from podplan.model.nodes import Node
from podplan.model.warnings import Warnings
from podplan.readers.instance_types import read_instance_types
from tests.manifests import ZONE, manifest, node
from tests.production import dumps

POOL, TYPE, CAPACITY = "karpenter.sh/nodepool", "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
FAMILY = "karpenter.kwok.sh/instance-family"
KWOK = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
SYSTEM = node("system", labels={ZONE: "zone-a"}, taints=[{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}])


@cache
def instance_types():
    return read_instance_types([Path(__file__).parents[1] / "cases/instance-types.json"], Warnings())


def requirement(key, *values, operator="In", **fields):
    return {"key": key, "operator": operator, "values": list(values), **fields}


def node_pool(*requirements, name="default", labels=None, claim=None, **spec):
    """Return a NodePool of on-demand amd64 nodes. `claim` holds more fields of its template's spec."""
    usual = {key: requirement(key, value) for key, value in ((CAPACITY, "on-demand"), ("kubernetes.io/arch", "amd64"))}
    listed = [*(one for key, one in usual.items() if all(key != own["key"] for own in requirements)), *requirements]
    template = {"metadata": {"labels": labels or {}}, "spec": {"nodeClassRef": KWOK, "requirements": listed}}
    template["spec"] |= claim or {}
    return manifest("karpenter.sh/v1", "NodePool", name, spec={"template": template} | spec)


def member(name, instance_type="c-4", zone="zone-a", capacity_type="on-demand", **metadata):
    """Return a node of the NodePool `default`, as Karpenter has initialized it."""
    found = next(one for one in instance_types() if one.name == instance_type)
    own = {POOL: "default", "karpenter.sh/initialized": "true", ZONE: zone, CAPACITY: capacity_type}
    made = node(name, f"{found.allocatable['cpu']}m", str(found.allocatable["memory"]), labels=found.labels | own)
    made["status"]["capacity"] = {"cpu": f"{found.capacity['cpu']}m", "memory": str(found.capacity["memory"])}
    made["metadata"] |= {"creationTimestamp": "2026-01-01T00:00:00Z"} | metadata
    return made


def play(dump, *actions, **assumptions):
    """Load a dump beside a system node, with prices, and run it to rest after the actions."""
    return dumps.play([SYSTEM, *dump], *actions, **{"instance_types": instance_types()} | assumptions)


def members(plane):
    return {one.name: one for one in plane.all(Node) if POOL in one.labels}


def fleet(plane):
    """Return the number of Karpenter's nodes of each instance type."""
    return Counter(one.labels.get(TYPE) for one in members(plane).values())


def kept(plane, name):
    return controller.kept(plane)[name]


def removed_after(plane, name):
    """Return the seconds from the start until a node was removed."""
    times = (
        event.time for event in plane.log if isinstance(event.old, Node) and not event.new and event.old.name == name
    )
    return (next(times) - plane.began).total_seconds()
