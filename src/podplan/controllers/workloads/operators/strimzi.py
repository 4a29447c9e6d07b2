"""Strimzi: named pods and their claims for each node pool, and one budget over all of a Kafka's nodes.

A running cluster has a StrimziPodSet for each pool, which owns the pods. It then stands for its pool.
The source is strimzi-kafka-operator's KafkaCluster, KafkaPool, WorkloadUtils and PodDisruptionBudgetUtils.
"""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import field

from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    CustomResource,
    PerPodClaim,
    PlacementFields,
    PodMetadata,
    PodSet,
    Replicas,
    ResourcesJson,
    api_type,
    read,
)
from podplan.model.base import Labels, Part
from podplan.model.documents import Json
from podplan.model.workloads import Deployment

_KAFKA, _POOL, _POD_SET = "Kafka.kafka.strimzi.io", "KafkaNodePool.kafka.strimzi.io", "StrimziPodSet.core.strimzi.io"
_CLUSTER = "strimzi.io/cluster"
_POD_NAME_LABELS = ("strimzi.io/pod-name", "statefulset.kubernetes.io/pod-name")


class _KafkaVolume(Part, frozen=True):
    type: str = "ephemeral"
    id: int | None = None
    size: Annotated[str | int, api_type("apimachinery.pkg.api.resource.Quantity")] = ""
    storage_class: str | None = field(default=None, name="class")


class _KafkaStorage(_KafkaVolume, frozen=True):
    volumes: tuple[_KafkaVolume, ...] = ()


class _PodTemplate(PlacementFields, frozen=True):
    metadata: PodMetadata = PodMetadata()


class _BudgetSettings(Part, frozen=True):
    max_unavailable: int = 1


class _Templates(Part, frozen=True):
    pod: _PodTemplate | None = None
    pod_disruption_budget: _BudgetSettings = _BudgetSettings()


class _Rack(Part, frozen=True):
    topology_key: str = ""


class _Nodes(Part, frozen=True):
    """A node pool's spec, or a Kafka's `kafka` or `zookeeper`."""

    replicas: Replicas = 0
    roles: tuple[str, ...] = ("broker",)
    image: str = ""
    version: str = ""
    resources: ResourcesJson = {}
    storage: _KafkaStorage = _KafkaStorage()
    template: _Templates = _Templates()
    rack: _Rack = _Rack()


class _ComponentContainer(Part, frozen=True):
    resources: ResourcesJson = {}


class _Component(_ComponentContainer, frozen=True):
    """A part of a Kafka that runs as a Deployment. The entity operator has two containers."""

    template: _Templates = _Templates()
    topic_operator: _ComponentContainer = _ComponentContainer()
    user_operator: _ComponentContainer = _ComponentContainer()

    @property
    def may_not_fit(self) -> bool:
        containers = self, self.topic_operator, self.user_operator
        return self.template.pod is not None or any(each.resources for each in containers)


class _KafkaSpec(Part, frozen=True):
    kafka: _Nodes = _Nodes()
    zookeeper: _Nodes = _Nodes()
    cruise_control: _Component = _Component()
    entity_operator: _Component = _Component()
    kafka_exporter: _Component = _Component()


class Kafka(CustomResource, frozen=True):
    spec: _KafkaSpec = _KafkaSpec()


class KafkaNodePool(CustomResource, frozen=True):
    spec: _Nodes = _Nodes()


class _PodSetSpec(Part, frozen=True):
    pods: tuple[Annotated[Json, api_type("api.core.v1.Pod")], ...] = ()


class StrimziPodSet(CustomResource, frozen=True):
    spec: _PodSetSpec = _PodSetSpec()


def _selector(kafka: str, program: str) -> Labels:
    return {_CLUSTER: kafka, "strimzi.io/kind": "Kafka", "strimzi.io/name": f"{kafka}-{program}"}


def _claims(storage: _KafkaStorage) -> Iterator[PerPodClaim]:
    for volume in storage.volumes if storage.type == "jbod" else [storage]:
        if volume.type == "persistent-claim":
            name = f"data-{volume.id}" if storage.type == "jbod" else "data"
            yield PerPodClaim(name, pod_templates.claim_spec(volume.size, volume.storage_class), prefix=f"{name}-")


def _pod_set(kafka: str, pool: str, program: str, nodes: _Nodes, shared: _Nodes, first_id: int = 0) -> PodSet:
    """Return a pool's pods. `shared` is the Kafka's own section, which has the defaults for its pools."""
    written = nodes.template.pod or shared.template.pod or _PodTemplate()
    labels = written.metadata.labels | _selector(kafka, program)
    if program == "kafka":
        labels["strimzi.io/pool-name"] = pool
        labels |= {f"strimzi.io/{role}-role": str(role in nodes.roles).lower() for role in ("broker", "controller")}
    image = shared.image
    if shared.version and not image:
        image = f"quay.io/strimzi/kafka:kafka-{shared.version}"
    main = pod_templates.container(program, nodes.resources or shared.resources, image)
    template = pod_templates.template_of(labels, written.pod_fields() | {"containers": [main]})
    pod_templates.add_empty_dir(template, "strimzi-tmp", in_memory=True)
    if shared.rack.topology_key and "broker" in nodes.roles:
        pod_templates.require_node_label(template, shared.rack.topology_key)
    name, claims = f"{kafka}-{pool}", list(_claims(nodes.storage))
    names = [f"{name}-{node_id}" for node_id in range(first_id, first_id + nodes.replicas)]
    return PodSet(name, template, nodes.replicas, pod_names=names, name_labels=_POD_NAME_LABELS, claims=claims)


def _pools(store: Store, namespace: str, kafka: str) -> list[KafkaNodePool]:
    pools = (pool for pool in store.list_kind(_POOL, namespace) if pool.labels.get(_CLUSTER) == kafka)
    return sorted((read(pool, KafkaNodePool) for pool in pools), key=lambda pool: pool.name)


def _pool_pod_set(pool: KafkaNodePool, store: Store) -> PodSet:
    namespace, kafka = pool.metadata.namespace, pool.metadata.labels.get(_CLUSTER, pool.name)
    found = store.find(_KAFKA, namespace, kafka)
    shared = read(found, Kafka).spec.kafka if found else _Nodes()
    first_id = sum(other.spec.replicas for other in _pools(store, namespace, kafka) if other.name < pool.name)
    return _pod_set(kafka, pool.name, "kafka", pool.spec, shared, first_id)


def _own_pod_sets(kafka: Kafka, store: Store) -> list[PodSet]:
    """Return the pods that a Kafka has apart from node pools, as it could before Strimzi 0.46."""
    sections = {"zookeeper": kafka.spec.zookeeper}
    has_pools = kafka.metadata.annotations.get("strimzi.io/node-pools") == "enabled"
    if not has_pools and not _pools(store, kafka.metadata.namespace, kafka.name):
        sections["kafka"] = kafka.spec.kafka
    return [_pod_set(kafka.name, name, name, nodes, nodes) for name, nodes in sections.items() if nodes.replicas]


def _without_pod_set(resource: CustomResource, store: Store, pod_sets: list[PodSet]) -> list[PodSet]:
    return [each for each in pod_sets if not store.find(_POD_SET, resource.metadata.namespace, each.name)]


def _of_kafka(kafka: Kafka, store: Store) -> list[PodSet]:
    return _without_pod_set(kafka, store, _own_pod_sets(kafka, store))


def _of_pool(pool: KafkaNodePool, store: Store) -> list[PodSet]:
    return _without_pod_set(pool, store, [_pool_pod_set(pool, store)])


def _of_pod_set(pod_set: StrimziPodSet, store: Store) -> list[PodSet]:
    """Return the pods that the set's pool asks for or, if the cluster lacks the pool, those that the set lists."""
    namespace = pod_set.metadata.namespace
    asked_for = [_pool_pod_set(read(pool, KafkaNodePool), store) for pool in store.list_kind(_POOL, namespace)]
    for kafka in store.list_kind(_KAFKA, namespace):
        asked_for += _own_pod_sets(read(kafka, Kafka), store)
    if own := [each for each in asked_for if each.name == pod_set.name]:
        return own
    templates = (pod_templates.template_of({}, {}, pod) for pod in pod_set.spec.pods)
    named = {template["metadata"].get("name", pod_set.name): template for template in templates}
    return [PodSet(name, template, 1, selector=None, pod_names=[name]) for name, template in named.items()]


def _budgets(kafka: Kafka, store: Store) -> dict[str, Json]:
    in_pools = sum(pool.spec.replicas for pool in _pools(store, kafka.metadata.namespace, kafka.name))
    budgets = {}
    for program, nodes, count in (
        ("kafka", kafka.spec.kafka, in_pools or kafka.spec.kafka.replicas),
        ("zookeeper", kafka.spec.zookeeper, kafka.spec.zookeeper.replicas),
    ):
        if count:
            budgets[f"{kafka.name}-{program}"] = {
                "minAvailable": max(count - nodes.template.pod_disruption_budget.max_unavailable, 0),
                "selector": {"matchLabels": _selector(kafka.name, program)},
            }
    return budgets


def _is_running(store: Store, namespace: str, kafka: str) -> bool:
    """Return True if a Kafka has a StrimziPodSet, which shows that it works even if the dump lacks its other parts."""
    return any(each.name.startswith(f"{kafka}-") for each in store.list_kind(_POD_SET, namespace))


def _kafka_warnings(kafka: Kafka, store: Store) -> Iterator[str]:
    namespace = kafka.metadata.namespace
    has_nodes = kafka.spec.kafka.replicas or any(pool.spec.replicas for pool in _pools(store, namespace, kafka.name))
    if not has_nodes and not _is_running(store, namespace, kafka.name):
        yield f"Strimzi refuses a Kafka with no replicas, of its own or in a KafkaNodePool whose {_CLUSTER} names it"
    for name, component in (
        ("cruise-control", kafka.spec.cruise_control),
        ("entity-operator", kafka.spec.entity_operator),
        ("kafka-exporter", kafka.spec.kafka_exporter),
    ):
        if component.may_not_fit and not store.get(Deployment, namespace, f"{kafka.name}-{name}"):
            yield f"podplan does not place Strimzi's {name} pod, and cannot tell whether it fits"


def _pool_warnings(pool: KafkaNodePool, store: Store) -> Iterator[str]:
    namespace, kafka = pool.metadata.namespace, pool.metadata.labels.get(_CLUSTER)
    if kafka is None:
        yield f"Strimzi ignores a KafkaNodePool without the label {_CLUSTER}, though podplan places its pods"
    elif not store.find(_KAFKA, namespace, kafka) and not _is_running(store, namespace, kafka):
        yield f"podplan finds no Kafka that the label {_CLUSTER} names: without one, Strimzi makes none of these pods"


ADAPTERS: dict[str, Adapter[Any]] = {
    "Kafka": Adapter(Kafka, _of_kafka, _budgets, warnings=_kafka_warnings),
    "KafkaNodePool": Adapter(KafkaNodePool, _of_pool, warnings=_pool_warnings),
    "StrimziPodSet": Adapter(StrimziPodSet, _of_pod_set),
}
