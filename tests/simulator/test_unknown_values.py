"""A dump is not validated, so a value that podplan does not know must at least be named."""

import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1")


def expressions(operator):
    return {"matchExpressions": [{"key": "tier", "operator": operator, "values": ["1"]}]}


def requiring(operator):
    required = {"nodeSelectorTerms": [expressions(operator)]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def spreading(**fields):
    constraint = {"maxSkew": 1, "topologyKey": o.ZONE, "whenUnsatisfiable": "DoNotSchedule"} | fields
    return o.pod("web", topologySpreadConstraints=[constraint])


def selecting(document, operator):
    return document | {"spec": document["spec"] | {"selector": expressions(operator)}}


def volume(operator):
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [expressions(operator)]}}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": spec}


def tainted(effect):
    return o.node("b1", labels={o.ZONE: "b"}) | {"spec": {"taints": [{"key": "tier", "effect": effect}]}}


def unknown(*documents):
    folded = Story([*NODES, *documents]).plane.warnings.grouped()
    return [
        (w.message.partition(" is not modelled, so")[0], *w.examples) for w in folded if "may be wrong" in w.message
    ]


POD = "Pod default/web"


@pytest.mark.parametrize(
    ("document", "value", "subject"),
    [
        (o.pod("web", tolerations=[{"key": "sla", "operator": "Ge", "value": "9"}]), "toleration operator 'Ge'", POD),
        (o.pod("web", nodeName="a1", tolerations=[{"operator": "exists"}]), "toleration operator 'exists'", POD),
        (o.pod("web", tolerations=[{"operator": "Exists", "effect": "Never"}]), "toleration effect 'Never'", POD),
        (o.pod("web", affinity=requiring("in")), "selector operator 'in'", POD),
        (spreading(labelSelector=expressions("Is")), "selector operator 'Is'", POD),
        (spreading(whenUnsatisfiable="Wait"), "whenUnsatisfiable 'Wait'", POD),
        (spreading(nodeAffinityPolicy="Honour"), "nodeAffinityPolicy 'Honour'", POD),
        (spreading(nodeTaintsPolicy="Honour"), "nodeTaintsPolicy 'Honour'", POD),
        (tainted("Noschedule"), "taint effect 'Noschedule'", "Node b1"),
        (selecting(o.budget("web"), "Is"), "selector operator 'Is'", "PodDisruptionBudget default/web"),
        (selecting(o.replica_set("web", 0), "Is"), "selector operator 'Is'", "ReplicaSet default/web"),
        (volume("Is"), "selector operator 'Is'", "PersistentVolume disk"),
    ],
)
def test_an_unknown_value_is_named_with_its_object(document, value, subject):
    assert unknown(document) == [(f"the {value}", subject)]


def test_known_values_pass():
    tolerations = [{"operator": "Exists"}, {"key": "tier", "value": "1", "effect": "NoExecute"}]
    pods = o.pod("db", tolerations=tolerations, affinity=requiring("Gt")), spreading(nodeTaintsPolicy="Honor")
    assert unknown(*pods, tainted("PreferNoSchedule"), volume("In"), selecting(o.budget("web"), "NotIn")) == []
