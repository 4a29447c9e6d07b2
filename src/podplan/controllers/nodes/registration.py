"""Node registration: the objects that a new node's kubelet creates."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from podplan.apiserver import writes
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, timestamp, to_json
from podplan.cluster.store import Store
from podplan.model.base import Labels
from podplan.model.devices import ResourceSlice
from podplan.model.documents import Json, without_nulls
from podplan.model.errors import ApiError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.quantities import Amounts, amounts
from podplan.model.storage import CSINode
from podplan.model.taints import DELETION_CANDIDATE, TO_BE_DELETED, Taint

_STATE_TAINTS = (
    "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/",
    # The node is on its way out.
    TO_BE_DELETED, DELETION_CANDIDATE, "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination", "NodeWithImpairedVolumes",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    # The node is still starting.
    "startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "node.cilium.io/agent-not-ready", "ebs.csi.aws.com/agent-not-ready", "efs.csi.aws.com/agent-not-ready",
)  # fmt: skip
_MAX_PREFIX_LENGTH = 52


class NodeTemplate(NamedTuple):
    """The documents of a node that does not exist yet."""

    name_prefix: str
    """A node that is given no name is called this, followed by a number."""
    node: Json
    csi_node: Json | None = None
    static_pods: tuple[Json, ...] = ()
    """Their names lack the node's name, which the kubelet appends."""
    slices: tuple[Json, ...] = ()
    """The node's ResourceSlices. They and their pools are named after the new node when it is registered."""

    @property
    def labels(self) -> Labels:
        labels: Labels = self.node["metadata"]["labels"]
        return labels

    @property
    def allocatable(self) -> Amounts:
        return amounts(self.node["status"].get("allocatable") or self.node["status"].get("capacity") or {})

    @property
    def capacity(self) -> Amounts:
        return amounts(self.node["status"].get("capacity") or {}) or self.allocatable

    def with_labels(self, labels: Mapping[str, str]) -> "NodeTemplate":
        metadata = self.node["metadata"] | {"labels": self.labels | dict(labels)}
        return self._replace(node=self.node | {"metadata": metadata})


def permanent_taints(node: Node) -> tuple[Taint, ...]:
    """Return the taints that a new node like this one would have: not those that report this one's state."""
    return tuple(taint for taint in node.spec.taints if not taint.key.startswith(_STATE_TAINTS))


def template_from(plane: ControlPlane, node: Node, store: Store | None = None) -> NodeTemplate:
    """Return the template of a healthy, empty node like this one. `store` holds it, and is by default the plane's."""
    store = store or plane.store
    status = without_nulls(render(plane, node)).get("status", {})
    document = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"labels": {key: value for key, value in node.labels.items() if key != HOSTNAME}},
        "spec": {"taints": [to_json(Taint(key=t.key, value=t.value, effect=t.effect)) for t in permanent_taints(node)]},
        "status": {field: status[field] for field in ("capacity", "allocatable", "nodeInfo") if status.get(field)},
    }
    csi_node = None
    if found := store.get(CSINode, "", node.name):
        csi_node = render(plane, found) | {"metadata": {"annotations": found.metadata.annotations}}
    static_pods = []
    for pod in store.pods_on(node.name):
        if pod.static and pod.active:
            static_pods.append(render(plane, pod))
            static_pods[-1]["metadata"]["name"] = pod.name.removesuffix(f"-{node.name}")
    slices = tuple(
        _slice_template(plane, each) for each in store.all(ResourceSlice) if each.spec.node_name == node.name
    )
    return NodeTemplate(f"{node.name[:_MAX_PREFIX_LENGTH]}-new", document, csi_node, tuple(static_pods), slices)


def _slice_template(plane: ControlPlane, resource_slice: ResourceSlice) -> Json:
    """Return a slice without its node's name."""
    document: Json = without_nulls(render(plane, resource_slice))
    spec, node = document["spec"], resource_slice.spec.node_name
    spec["pool"] = spec.get("pool", {}) | {"name": resource_slice.spec.pool.name.removeprefix(node).lstrip("-./")}
    return document | {"metadata": {}, "spec": spec | {"nodeName": ""}}


def free_names(plane: ControlPlane, template: NodeTemplate) -> Iterator[str]:
    """Yield the names that a new node could have, lowest number first."""
    names = (f"{template.name_prefix}{number}" for number in count(1))
    return (name for name in names if not plane.store.get(Node, "", name))


def register_node(plane: ControlPlane, template: NodeTemplate, name: str = "", *, validate: bool = False) -> Node:
    """Create a Ready node, its CSINode, its ResourceSlices and the mirrors of its static pods. No controller runs.

    Pass `validate` if a user gave the name or any label. An ApiError is then raised if the node is invalid.
    """
    name = name or next(free_names(plane, template))
    labels = {HOSTNAME: name[-63:]} | template.labels
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": timestamp(plane.now)}
    status = template.node["status"] | {"conditions": [ready]}
    metadata = template.node["metadata"] | {"name": name, "labels": labels}
    document = template.node | {"metadata": metadata, "status": status}
    node = writes.create(plane, document, strict=False, verbatim=not validate)
    assert isinstance(node, Node)
    if template.csi_node:
        _create_owned(plane, node, template.csi_node, name)
    for number, document in enumerate(template.slices):
        pool = document["spec"]["pool"] | {"name": f"{name}-{document['spec']['pool']['name']}".removesuffix("-")}
        spec = document["spec"] | {"nodeName": name, "pool": pool}
        _create_owned(plane, node, document | {"spec": spec}, f"{name}-{spec.get('driver')}-{number}")
    for pod in template.static_pods:
        bound = pod | {"spec": pod["spec"] | {"nodeName": name}}
        _create_owned(plane, node, bound, f"{pod['metadata']['name']}-{name}")
    return node


def _create_owned(plane: ControlPlane, node: Node, document: Json, name: str) -> None:
    metadata = document["metadata"] | {"name": name, "ownerReferences": [to_json(reference_to(node))]}
    with suppress(ApiError):  # the node runs even if the name is taken or a quota is full
        writes.create(plane, document | {"metadata": metadata}, verbatim=True)
