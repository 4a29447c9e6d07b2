"""Gives a node's template another instance type, as `replace nodes --instance-type` does."""

from podplan.autoscaling.catalog import TYPE_LABEL_PREFIXES, catalog_of
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model import aws
from podplan.model.instance_types import INSTANCE_TYPE, InstanceType
from podplan.model.nodes import ARCH
from podplan.model.quantities import amount, readable

NEW_TYPES = ControllerState[str, InstanceType]("the instance types that steps have given node groups")
"""By the pool's name."""

_BETA_LABELS = {"beta.kubernetes.io/instance-type": INSTANCE_TYPE, "beta.kubernetes.io/arch": ARCH}


def type_named(plane: ControlPlane, name: str) -> InstanceType | None:
    """Return the type that the catalog has under this name or, failing that, that the name itself describes."""
    return catalog_of(plane).get(name) or aws.from_name(name)


def with_type(template: NodeTemplate, new: InstanceType) -> NodeTemplate:
    """Return the template with another type's size and labels. Its disk, and a pod limit of its own, are kept."""
    old_labels, status = template.labels, template.node["status"]
    labels = {key: value for key, value in old_labels.items() if not key.startswith(TYPE_LABEL_PREFIXES)}
    is_described = len(labels) < len(old_labels)  # only Karpenter puts such labels on a node
    labels |= {key: value for key, value in new.labels.items() if is_described or key in (INSTANCE_TYPE, ARCH)}
    labels |= {beta: labels[key] for beta, key in _BETA_LABELS.items() if beta in labels and key in labels}

    old = status.get("allocatable") or status.get("capacity") or {}
    usual = aws.from_name(old_labels.get(INSTANCE_TYPE, ""))
    has_usual_pods = usual is not None and amount("pods", old.get("pods", 0)) == usual.capacity["pods"]
    kept = ("ephemeral-storage",) if has_usual_pods else ("ephemeral-storage", "pods")
    sizes = {}
    for field, amounts in (("capacity", new.capacity), ("allocatable", new.allocatable)):
        own = {name: quantity for name, quantity in (status.get(field) or old).items() if name in kept}
        of_type = {name: readable(name, size) if name == "cpu" else str(size) for name, size in amounts.items()}
        sizes[field] = of_type | own
    metadata = template.node["metadata"] | {"labels": labels}
    return template._replace(node=template.node | {"metadata": metadata, "status": status | sizes})
