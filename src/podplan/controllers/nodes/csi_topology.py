"""Gives the nodes of a NodeGroup the zone labels that the cluster's CSI drivers put on every real node."""

from collections.abc import Mapping

from podplan.apiserver import writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.nodes import ZONE, Node
from podplan.readers.node_groups import GROUP_LABEL


def _zone_keys(plane: ControlPlane) -> list[str]:
    """Return the labels such as `topology.ebs.csi.aws.com/zone`, whose value on each node of the dump is its zone."""
    is_zone: dict[str, bool] = {}
    for node in plane.loaded.all(Node):
        if GROUP_LABEL not in node.labels:
            for key, value in node.labels.items():
                if key != ZONE and key.startswith("topology."):
                    is_zone[key] = is_zone.get(key, True) and value == node.zone
    return [key for key, holds in is_zone.items() if holds]


def missing_labels(plane: ControlPlane, labels: Mapping[str, str]) -> dict[str, str]:
    """Return the drivers' labels that a node with these labels lacks."""
    if ZONE not in labels:
        return {}
    keys = plane.cached("CSI zone labels", lambda: _zone_keys(plane))
    return {key: labels[ZONE] for key in keys if key not in labels}


def label(plane: ControlPlane, name: str) -> None:
    node = plane.get(Node, "", name)
    if node and (missing := missing_labels(plane, node.labels)):
        writes.patch(plane, node, {"metadata": {"labels": missing}})


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if new and GROUP_LABEL in new.labels and missing_labels(plane, new.labels):
        plane.workqueue.add(label, new.name)


def start(plane: ControlPlane) -> None:
    for node in plane.all(Node):
        on_node(plane, None, node)


CONTROLLER = Controller([Watch(Node, on_node, [ObjectField.EXISTENCE])], start=start)
