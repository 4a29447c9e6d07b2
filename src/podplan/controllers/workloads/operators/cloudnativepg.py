"""CloudNativePG: a pod and its claims for each instance, two budgets, and a primary that leaves a cordoned node.

The source is cloudnative-pg's pkg/specs/pods.go and poddisruptionbudget.go, and internal/controller/replicas.go.
"""

from collections.abc import Set
from typing import Annotated

from msgspec import field

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    ClaimSpecJson,
    CustomResource,
    PerPodClaim,
    PodMetadata,
    PodSet,
    QuantityText,
    Replicas,
    ResourcesJson,
    SpreadConstraintJson,
    TolerationJson,
    api_type,
)
from podplan.model.base import Labels, Object, Part
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.taints import AUTOSCALER_DRAINS

_CLUSTER, _ROLE, _OLD_ROLE = "cnpg.io/cluster", "cnpg.io/instanceRole", "role"


class _InstanceAffinity(Part, frozen=True):
    enable_pod_anti_affinity: bool = True
    pod_anti_affinity_type: str = "preferred"
    topology_key: str = ""
    node_selector: Labels = {}
    tolerations: tuple[TolerationJson, ...] = ()
    node_affinity: Annotated[Json, api_type("api.core.v1.NodeAffinity")] = {}
    additional_pod_affinity: Annotated[Json, api_type("api.core.v1.PodAffinity")] = {}
    additional_pod_anti_affinity: Annotated[Json, api_type("api.core.v1.PodAntiAffinity")] = {}


class _InstanceStorage(Part, frozen=True):
    size: QuantityText = ""
    storage_class: str | None = None
    pvc_template: ClaimSpecJson = {}

    def claim_spec(self) -> Json:
        """Return the template, with the size and the class written over it."""
        spec: Json = {"accessModes": ["ReadWriteOnce"]} | self.pvc_template
        if self.size:
            spec["resources"] = {"requests": {"storage": self.size}}
        if self.storage_class is not None:
            spec["storageClassName"] = self.storage_class
        return spec


class _Tablespace(Part, frozen=True):
    name: str = ""
    storage: _InstanceStorage = _InstanceStorage()


class _MaintenanceWindow(Part, frozen=True):
    in_progress: bool = False
    reuse_pvc: bool = field(default=True, name="reusePVC")


class _PostgresSpec(Part, frozen=True):
    instances: Replicas = 1
    image_name: str = ""
    resources: ResourcesJson = {}
    affinity: _InstanceAffinity = _InstanceAffinity()
    topology_spread_constraints: tuple[SpreadConstraintJson, ...] = ()
    priority_class_name: str = ""
    scheduler_name: str = ""
    inherited_metadata: PodMetadata = PodMetadata()
    storage: _InstanceStorage | None = None
    wal_storage: _InstanceStorage | None = None
    tablespaces: tuple[_Tablespace, ...] = ()
    enable_pdb: bool = field(default=True, name="enablePDB")
    node_maintenance_window: _MaintenanceWindow = _MaintenanceWindow()


class PostgresCluster(CustomResource, frozen=True):
    spec: _PostgresSpec = _PostgresSpec()


def _template(cluster: PostgresCluster) -> Json:
    spec, affinity = cluster.spec, cluster.spec.affinity
    instances = {_CLUSTER: cluster.name, "cnpg.io/podRole": "instance"}
    terms = {
        "nodeAffinity": affinity.node_affinity,
        "podAffinity": affinity.additional_pod_affinity,
        "podAntiAffinity": affinity.additional_pod_anti_affinity,
    }
    fields = {
        "containers": [pod_templates.container("postgres", spec.resources, spec.image_name)],
        "affinity": {name: value for name, value in terms.items() if value},
        "nodeSelector": affinity.node_selector,
        "tolerations": affinity.tolerations,
        "topologySpreadConstraints": spec.topology_spread_constraints,
        "priorityClassName": spec.priority_class_name,
        "schedulerName": spec.scheduler_name,
        "terminationGracePeriodSeconds": 1800,
    }
    labels = spec.inherited_metadata.labels | instances | {_ROLE: "replica", _OLD_ROLE: "replica"}
    template = pod_templates.template_of(labels, fields)
    pod_templates.add_empty_dir(template, "scratch-data")
    if affinity.enable_pod_anti_affinity:
        term = pod_templates.affinity_term(instances, affinity.topology_key or HOSTNAME)
        weight = None if affinity.pod_anti_affinity_type == "required" else 100
        pod_templates.add_pod_affinity(template, "podAntiAffinity", term, weight)
    return template


def _pod_sets(cluster: PostgresCluster, store: Store) -> list[PodSet]:
    spec = cluster.spec
    volumes = [("pgdata", "", spec.storage), ("pg-wal", "-wal", spec.wal_storage)]
    for tablespace in spec.tablespaces:
        name = "tbs-" + tablespace.name.lower().replace("_", "-")
        volumes.append((name, f"-{name}", tablespace.storage))
    claims = [
        PerPodClaim(volume, storage.claim_spec(), suffix=suffix) for volume, suffix, storage in volumes if storage
    ]
    count = 0 if cluster.metadata.annotations.get("cnpg.io/hibernation") == "on" else spec.instances
    names = [f"{cluster.name}-{serial}" for serial in range(1, spec.instances + 1)]
    name_labels = ["cnpg.io/instanceName"]
    return [PodSet(cluster.name, _template(cluster), count, pod_names=names, name_labels=name_labels, claims=claims)]


def _budgets(cluster: PostgresCluster, store: Store) -> dict[str, Json]:
    """Return a budget that keeps the primary and, from three instances, one that keeps all replicas but one."""
    spec, budgets = cluster.spec, {}
    in_maintenance = spec.node_maintenance_window.in_progress and spec.node_maintenance_window.reuse_pvc

    def budget(role: str, count: int) -> Json:
        return {"minAvailable": count, "selector": {"matchLabels": {_CLUSTER: cluster.name, _ROLE: role}}}

    if spec.enable_pdb and not (in_maintenance and spec.instances == 1):
        budgets[f"{cluster.name}-primary"] = budget("primary", 1)
    if spec.enable_pdb and not in_maintenance and spec.instances >= 3:
        budgets[cluster.name] = budget("replica", spec.instances - 2)
    return budgets


def _is_being_drained(plane: ControlPlane, pod: Pod) -> bool:
    node = plane.store.get(Node, "", pod.node)
    return node is not None and (node.spec.unschedulable or any(t.key in AUTOSCALER_DRAINS for t in node.spec.taints))


def _next_primary(plane: ControlPlane, primary: Pod | None, pods: list[Pod]) -> Pod | None:
    """Return the instance to promote, if any. The real operator picks the most advanced one, which no dump shows."""
    replicas = [pod for pod in pods if pod is not primary and pod.active and pod.status.ready]
    if primary is None or not primary.status.ready:
        return next(iter(replicas), None)
    # A switchover waits until every replica is ready on another node.
    if _is_being_drained(plane, primary) and sum(pod.node != primary.node for pod in replicas) == len(pods) - 1:
        return next((pod for pod in replicas if not _is_being_drained(plane, pod)), None)
    return None


def _reconcile(plane: ControlPlane, resource: Object, cluster: PostgresCluster, lost: Set[str]) -> None:
    """Fail over from a primary that is lost, and switch over from one whose node is being drained."""
    pods = sorted(plane.store.pods_of(resource).values(), key=lambda pod: pod.name)
    primaries = (pod for pod in pods if pod.active and pod.labels.get(_ROLE, pod.labels.get(_OLD_ROLE)) == "primary")
    primary = next(primaries, None)
    if promoted := _next_primary(plane, primary, pods):
        for pod, role in ((primary, "replica"), (promoted, "primary")):
            if pod:
                labels = pod.labels | {_ROLE: role, _OLD_ROLE: role}
                writes.update_metadata(plane, pod, f"becomes a {role} instance", labels=labels)


ADAPTERS = {"Cluster": Adapter(PostgresCluster, _pod_sets, _budgets, _reconcile)}
