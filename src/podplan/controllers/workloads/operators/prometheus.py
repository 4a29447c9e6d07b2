"""The Prometheus operator: a StatefulSet for each shard of a Prometheus, and one for an Alertmanager.

The source is prometheus-operator's pkg/prometheus/server/statefulset.go and pkg/alertmanager/statefulset.go.
"""

from typing import Annotated

from msgspec import Meta

from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    ClaimTemplateJson,
    ContainerJson,
    CustomResource,
    PlacementFields,
    PodMetadata,
    PodSet,
    Replicas,
    ResourcesJson,
)
from podplan.model.base import Labels, Part
from podplan.model.documents import Json

_SHARD = "operator.prometheus.io/shard"
_RELOADER = {"cpu": "10m", "memory": "50Mi"}


class _Present(Part, frozen=True):
    """A field of which only the presence matters."""


class _ServerStorage(Part, frozen=True):
    empty_dir: _Present | None = None
    ephemeral: _Present | None = None
    volume_claim_template: ClaimTemplateJson = {}


class _Thanos(Part, frozen=True):
    resources: ResourcesJson = {}


class _ServerSpec(PlacementFields, frozen=True):
    replicas: Replicas = 1
    shards: Annotated[int, Meta(ge=0, le=1000)] = 1
    image: str = ""
    version: str = ""
    resources: ResourcesJson = {}
    containers: tuple[ContainerJson, ...] = ()
    init_containers: tuple[ContainerJson, ...] = ()
    pod_metadata: PodMetadata = PodMetadata()
    host_network: bool = False
    pod_management_policy: str = "Parallel"
    storage: _ServerStorage = _ServerStorage()
    thanos: _Thanos | None = None


class MonitoringServer(CustomResource, frozen=True):
    """A Prometheus or an Alertmanager."""

    spec: _ServerSpec = _ServerSpec()


def _spread_constraints(spec: _ServerSpec, selector: Labels) -> list[Json]:
    """Return the constraints with their `additionalLabelSelectors` turned into the labels that those stand for."""
    constraints = []
    for written in spec.topology_spread_constraints:
        constraint = dict(written)
        if scope := constraint.pop("additionalLabelSelectors", None):
            added = {key: value for key, value in selector.items() if key != _SHARD or scope == "OnShard"}
            own = constraint.get("labelSelector", {})
            constraint["labelSelector"] = own | {"matchLabels": own.get("matchLabels", {}) | added}
        constraints.append(constraint)
    return constraints


def _stateful_set(server: MonitoringServer, program: str, name: str, labels: Labels, ports: list[int]) -> PodSet:
    spec = server.spec
    selector = labels | {
        "app.kubernetes.io/name": program,
        "app.kubernetes.io/managed-by": "prometheus-operator",
        "app.kubernetes.io/instance": server.name,
        program: server.name,
    }
    fields = {"containers": spec.containers, "initContainers": spec.init_containers, "hostNetwork": spec.host_network}
    template = pod_templates.template_of(spec.pod_metadata.labels | selector, spec.pod_fields() | fields)
    if spec.topology_spread_constraints:
        template["spec"]["topologySpreadConstraints"] = _spread_constraints(spec, selector)
    image = spec.image
    if spec.version and not image:
        image = f"quay.io/prometheus/{program}:{spec.version}"
    main = pod_templates.container(program, spec.resources, image)
    if spec.host_network:
        main["ports"] = [{"containerPort": port} for port in ports]
    reloader = pod_templates.container("config-reloader", {"requests": _RELOADER, "limits": _RELOADER})
    containers = [main, reloader]
    if spec.thanos is not None:
        containers.append(pod_templates.container("thanos-sidecar", spec.thanos.resources))
    pod_templates.merge_containers(template, containers)
    pod_templates.add_empty_dir(template, "config-out", in_memory=True)
    data_volume = f"{program}-{server.name}-db"
    others: Json = {"podManagementPolicy": spec.pod_management_policy}
    if (claim := spec.storage.volume_claim_template) and not (spec.storage.empty_dir or spec.storage.ephemeral):
        others["volumeClaimTemplates"] = [pod_templates.claim_template(claim, data_volume)]
    elif spec.storage.empty_dir or not spec.storage.ephemeral:
        pod_templates.add_empty_dir(template, data_volume)
    return PodSet(name, template, spec.replicas, "StatefulSet", others, selector=selector)


def _prometheus(server: MonitoringServer, store: Store) -> list[PodSet]:
    pod_sets = []
    for shard in range(max(server.spec.shards, 1)):
        name = f"prometheus-{server.name}-shard-{shard}" if shard else f"prometheus-{server.name}"
        labels = {"operator.prometheus.io/name": server.name, _SHARD: str(shard)}
        pod_sets.append(_stateful_set(server, "prometheus", name, labels, [9090]))
    return pod_sets


def _alertmanager(server: MonitoringServer, store: Store) -> list[PodSet]:
    pod_set = _stateful_set(server, "alertmanager", f"alertmanager-{server.name}", {}, [9093, 9094])
    main = pod_set.template["spec"]["containers"][0]
    resources = main.get("resources", {})
    main["resources"] = resources | {"requests": {"memory": "200Mi"} | resources.get("requests", {})}
    return [pod_set]


ADAPTERS = {
    "Prometheus": Adapter(MonitoringServer, _prometheus),
    "Alertmanager": Adapter(MonitoringServer, _alertmanager),
}
