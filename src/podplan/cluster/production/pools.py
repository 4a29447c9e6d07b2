"""Node pools: which there are, what a new node of each would look like, and which may grow."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import autoscaler_events, karpenter
from podplan.cluster.production.karpenter import NodePool
from podplan.cluster.rendering import plain, render
from podplan.intake import node_groups
from podplan.model.documents import Json, without_nulls
from podplan.model.errors import InputError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.view import Guess

LABELS = (
    karpenter.POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    node_groups.GROUP_LABEL,
)

_TRANSIENT_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/")
_AUTOSCALER_TAINTS = ("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler")
_CLUSTER_AUTOSCALER = "cluster-autoscaler"
_NODES_FLAG = re.compile(r"--nodes=[0-9]+:([0-9]{1,6}):([^\s\"]+)")


class Pool(NamedTuple):
    name: str
    label: str
    models: Mapping[str, Json]
    """By zone, the document of a new node, still without a name."""
    grows: bool = False
    most: int | None = None
    provisioner: NodePool | None = None


def model_of(plane: ControlPlane, node: Node) -> Json:
    """A node like this one as it was when new: no cordon, and no taint that tells of its state."""
    lasting = (t for t in node.spec.taints if not t.key.startswith((*_TRANSIENT_TAINTS, *_AUTOSCALER_TAINTS)))
    status = without_nulls(render(plane, node)).get("status", {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"labels": dict(node.labels)},
        "spec": {"taints": [{k: v for k, v in plain(taint).items() if k != "timeAdded"} for taint in lasting]},
        "status": {field: status[field] for field in ("capacity", "allocatable", "nodeInfo") if status.get(field)},
    }


def named(model: Json, name: str) -> Json:
    return model | {"metadata": {"name": name, "labels": model["metadata"]["labels"] | {HOSTNAME: name[-63:]}}}


def members(plane: ControlPlane, pool: Pool) -> list[Node]:
    return [node for node in plane.all(Node) if node.metadata.labels.get(pool.label) == pool.name]


def _from_nodes(plane: ControlPlane) -> dict[str, Pool]:
    labels = (plane.assumptions.pool_label, *LABELS) if plane.assumptions.pool_label else LABELS
    examples: dict[tuple[str, str], dict[str, Node]] = {}
    for node in plane.loaded.all(Node):
        if not node.metadata.labels.keys().isdisjoint(labels):
            label = next(label for label in labels if label in node.labels)
            by_zone = examples.setdefault((label, node.labels[label]), {})
            # A taint that someone put on one node is not the pool's.
            if node.zone not in by_zone or len(node.spec.taints) < len(by_zone[node.zone].spec.taints):
                by_zone[node.zone] = node
    return {
        name: Pool(name, label, {zone: model_of(plane, node) for zone, node in sorted(by_zone.items())})
        for (label, name), by_zone in examples.items()
    }


def _cluster_autoscaler(plane: ControlPlane) -> dict[str, int] | None:
    """The maximum of each node group that its flags name, or None if the dump shows no sign of one."""
    store = plane.loaded
    unalike = {id(pod.spec): pod for pod in store.all(Pod)}.values()
    running = [pod for pod in unalike if any(_CLUSTER_AUTOSCALER in c.image for c in pod.spec.containers)]
    if running:
        return {
            group: int(most) for pod in running for most, group in _NODES_FLAG.findall(bytes(pod.document).decode())
        }
    marked = any(
        any(taint.key in _AUTOSCALER_TAINTS for taint in node.spec.taints)
        or any(key.startswith(f"{_CLUSTER_AUTOSCALER}.kubernetes.io/") for key in node.metadata.annotations)
        for node in store.all(Node)
    )
    heard = any(word.source == _CLUSTER_AUTOSCALER for word in autoscaler_events.latest(plane).values())
    return {} if marked or heard or store.find("ConfigMap", "kube-system", f"{_CLUSTER_AUTOSCALER}-status") else None


def _is_group_of(group: str, name: str, pools: Iterable[str]) -> bool:
    """A cloud's name for a group has the pool's inside it, and so may have `general` as well as `general-spot`."""

    def inside(pool: str) -> bool:
        return bool(re.search(rf"(^|[-/]){re.escape(pool)}($|-)", group))

    return inside(name) and not any(other != name and name in other and inside(other) for other in pools)


def _of_the_dump(plane: ControlPlane) -> dict[str, Pool]:
    pools = _from_nodes(plane)
    maxima = _cluster_autoscaler(plane) if pools else None
    for name, pool in pools.items():
        if pool.label == karpenter.POOL_LABEL:
            pools[name] = pool._replace(grows=True)
        elif maxima is not None:
            mine = [most for group, most in maxima.items() if _is_group_of(group, name, pools)]
            pools[name] = pool._replace(grows=bool(mine) or not maxima, most=sum(mine) if mine else None)
    for obj in plane.loaded.each(f"{node_groups.KIND}.podplan.dev"):
        group = node_groups.parse(render(plane, obj) | {"metadata": {"name": obj.name}})
        models = {zone: node_groups.node_document(group, "", zone) for zone in group.zones or ("",)}
        pools[group.name] = Pool(group.name, node_groups.GROUP_LABEL, models, group.max is not None, group.max)
    return pools


def pools_of(plane: ControlPlane) -> list[Pool]:
    pools = dict(plane.derive("pools", lambda: _of_the_dump(plane)))
    for name, provisioner in karpenter.node_pools(plane).items():
        models = pools[name].models if name in pools else {}
        pools[name] = Pool(name, karpenter.POOL_LABEL, models, grows=True, provisioner=provisioner)
    for name, most in plane.assumptions.grow:
        if name not in pools:
            known = f"its pools are {', '.join(pools)}" if pools else "name the label of its pools with --pool-label"
            raise InputError(f"--grow: the cluster has no pool {name}; {known}")
        pools[name] = pools[name]._replace(grows=True, most=pools[name].most if most is None else most)
    off = Guess.GROWTH in plane.assumptions.without
    return [pool._replace(grows=False) if off else pool for pool in pools.values()]
