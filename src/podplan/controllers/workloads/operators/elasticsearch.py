"""Elastic Cloud on Kubernetes: a StatefulSet for each node set of an Elasticsearch, and one budget over them all.

The source is cloud-on-k8s's pkg/controller/elasticsearch/nodespec and pdb.
"""

from typing import Annotated

from msgspec import field

from podplan.admission.patches import merge_patch
from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    ClaimTemplateJson,
    CustomResource,
    PodSet,
    PodTemplateJson,
    Replicas,
    ResourcesJson,
    api_type,
)
from podplan.model.base import Part
from podplan.model.documents import Json
from podplan.model.nodes import ZONE

_PREFIX = "elasticsearch.k8s.elastic.co/"
_CLUSTER, _DATA_VOLUME = f"{_PREFIX}cluster-name", "elasticsearch-data"
_DEFAULT_RESOURCES = {"requests": {"memory": "2Gi"}, "limits": {"memory": "2Gi"}}
_ROLES = ("master", "data", "ingest")


class _NodeConfig(Part, frozen=True):
    roles: tuple[str, ...] | str | None = None


class _Config(Part, frozen=True):
    """elasticsearch.yml, in which a setting's name may be dotted or nested."""

    roles: tuple[str, ...] | str | None = field(default=None, name="node.roles")
    node: _NodeConfig = _NodeConfig()

    def has_role(self, role: str) -> bool:
        """Return True if nodes have a role. They have all by default, and a tier such as `data_hot` is `data`."""
        roles = self.node.roles if self.roles is None else self.roles
        if isinstance(roles, str):
            roles = tuple(roles.replace(",", " ").split())
        return roles is None or any(each.partition("_")[0] == role for each in roles)


class _ZoneAwareness(Part, frozen=True):
    topology_key: str = ZONE
    zones: tuple[str, ...] = ()


class _NodeSet(Part, frozen=True):
    name: str = ""
    count: Replicas = 0
    config: _Config = _Config()
    resources: ResourcesJson = {}
    pod_template: PodTemplateJson = {}
    volume_claim_templates: tuple[ClaimTemplateJson, ...] = ()
    zone_awareness: _ZoneAwareness | None = None


class _BudgetTemplate(Part, frozen=True):
    spec: Annotated[Json, api_type("api.policy.v1.PodDisruptionBudgetSpec")] = {}


class _ElasticsearchSpec(Part, frozen=True):
    version: str = ""
    image: str = ""
    node_sets: tuple[_NodeSet, ...] = ()
    pod_disruption_budget: _BudgetTemplate | None = None


class Elasticsearch(CustomResource, frozen=True):
    spec: _ElasticsearchSpec = _ElasticsearchSpec()


def _pod_set(cluster: Elasticsearch, nodes: _NodeSet) -> PodSet:
    name = f"{cluster.name}-es-{nodes.name}"
    selector = {_CLUSTER: cluster.name, f"{_PREFIX}statefulset-name": name}
    labels = {f"{_PREFIX}node-{role}": str(nodes.config.has_role(role)).lower() for role in _ROLES}
    labels |= selector | {"common.k8s.elastic.co/type": "elasticsearch"}
    template = pod_templates.template_of(labels, {}, nodes.pod_template)
    image = cluster.spec.image or f"docker.elastic.co/elasticsearch/elasticsearch:{cluster.spec.version}"
    pod_templates.merge_containers(template, [pod_templates.container("elasticsearch", {}, image)])
    spec, main = template["spec"], template["spec"]["containers"][0]
    main["resources"] = merge_patch(main.get("resources", {}), nodes.resources) or _DEFAULT_RESOURCES
    pod_templates.add_empty_dir(template, "elasticsearch-logs")
    spec.setdefault("terminationGracePeriodSeconds", 180)
    if "affinity" not in spec:
        term = pod_templates.affinity_term({_CLUSTER: cluster.name})
        pod_templates.add_pod_affinity(template, "podAntiAffinity", term, weight=100)
    if zones := nodes.zone_awareness:
        pod_templates.require_node_label(template, zones.topology_key, zones.zones)
        constraints = spec.setdefault("topologySpreadConstraints", [])
        if all(each.get("topologyKey") != zones.topology_key for each in constraints):
            term = pod_templates.affinity_term(selector, zones.topology_key)
            constraints.append(term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"})
    claims = [pod_templates.claim_template(each) for each in nodes.volume_claim_templates]
    if not claims and all(volume.get("name") != _DATA_VOLUME for volume in spec.get("volumes", ())):
        claims = [{"metadata": {"name": _DATA_VOLUME}, "spec": pod_templates.claim_spec("1Gi")}]
    # The real StatefulSet is OnDelete, and the operator deletes one pod at a time. RollingUpdate does the same.
    others = {"podManagementPolicy": "Parallel", "volumeClaimTemplates": claims}
    return PodSet(name, template, nodes.count, "StatefulSet", others, selector=selector)


def _pod_sets(cluster: Elasticsearch, store: Store) -> list[PodSet]:
    return [_pod_set(cluster, nodes) for nodes in cluster.spec.node_sets]


def _budgets(cluster: Elasticsearch, store: Store) -> dict[str, Json]:
    """Return the budget of a green cluster: one pod may go, unless it could be the only one with its role."""
    name, node_sets = f"{cluster.name}-es-default", cluster.spec.node_sets
    if (written := cluster.spec.pod_disruption_budget) is not None:
        return {name: written.spec} if written.spec else {}
    total = sum(nodes.count for nodes in node_sets)
    if not total:
        return {}
    by_role = [sum(nodes.count for nodes in node_sets if nodes.config.has_role(role)) for role in _ROLES]
    allowed = 0 if total > 1 and 1 in by_role else 1
    return {name: {"minAvailable": total - allowed, "selector": {"matchLabels": {_CLUSTER: cluster.name}}}}


ADAPTERS = {"Elasticsearch": Adapter(Elasticsearch, _pod_sets, _budgets)}
