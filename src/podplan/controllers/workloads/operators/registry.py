"""Finds the adapter for a kind. An adapter's module is imported only once a resource of its kind is seen."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from podplan.cluster.store import Store
from podplan.model.base import Object
from podplan.model.custom_kinds import ROLLOUT, WorkloadAdapter
from podplan.model.workloads import Workload
from podplan.readers.snapshot_fields import AS_IT_IS, KeptFields

if TYPE_CHECKING:
    from podplan.controllers.workloads.operators.adapter import Adapter

MODULES = {
    "Alertmanager.monitoring.coreos.com": "prometheus",
    "Prometheus.monitoring.coreos.com": "prometheus",
    "Cluster.postgresql.cnpg.io": "cloudnativepg",
    "Kafka.kafka.strimzi.io": "strimzi",
    "KafkaNodePool.kafka.strimzi.io": "strimzi",
    "StrimziPodSet.core.strimzi.io": "strimzi",
    "Elasticsearch.elasticsearch.k8s.elastic.co": "elasticsearch",
    "RayCluster.ray.io": "ray",
    "SparkApplication.sparkoperator.k8s.io": "spark",
    "JobSet.jobset.x-k8s.io": "jobset",
    "LeaderWorkerSet.leaderworkerset.x-k8s.io": "leaderworkerset",
}
"""By kind, the module whose `ADAPTERS` has its adapter."""

SCALE_FIELDS = {
    "Alertmanager.monitoring.coreos.com": "replicas",
    "Prometheus.monitoring.coreos.com": "shards",
    "Cluster.postgresql.cnpg.io": "instances",
    "KafkaNodePool.kafka.strimzi.io": "replicas",
    "LeaderWorkerSet.leaderworkerset.x-k8s.io": "replicas",
}
"""By kind, the field of `spec` that its scale subresource sets."""

WITH_EQUAL_PODS = ("Cluster.postgresql.cnpg.io", "KafkaNodePool.kafka.strimzi.io", "StrimziPodSet.core.strimzi.io")
"""The kinds that have no StatefulSet, and whose pods differ only in their names and claims."""


def _built_in(kind: str) -> "Adapter[Any]":
    adapter: Adapter[Any] = import_module(f"{__package__}.{MODULES[kind]}").ADAPTERS[kind.partition(".")[0]]
    return adapter


def description_of(store: Store, kind: str) -> WorkloadAdapter | None:
    """Return the user's own description of a kind, if there is one."""
    return next((each for each in store.all(WorkloadAdapter) if each.described_kind == kind), None)


def has_adapter(store: Store, kind: str) -> bool:
    return kind in MODULES or description_of(store, kind) is not None


def adapter_for(store: Store, resource: Object) -> "Adapter[Any] | None":
    """Return a resource's adapter, or None if podplan cannot tell what pods it makes."""
    if description := description_of(store, resource.group_kind):
        from podplan.controllers.workloads.operators import described

        # A description does not say which of its sets is which of the workloads that the operator has made.
        if any(isinstance(each, Workload) for each in store.dependents(resource)):
            return None
        return described.adapter_of(description)
    return _built_in(resource.group_kind) if resource.group_kind in MODULES else None


def _kept(field: "msgspec.inspect.Type") -> KeptFields | str:
    from podplan.controllers.workloads.operators.adapter import API_TYPE

    match field:
        case msgspec.inspect.Metadata(extra=extra) if extra:
            return str(extra[API_TYPE])
        case msgspec.inspect.StructType(fields=fields):
            return {each.encode_name: _kept(each.type) for each in fields}
        case msgspec.inspect.VarTupleType(item_type=inner) | msgspec.inspect.UnionType(types=(inner, *_)):
            return _kept(inner)
    return AS_IT_IS


@cache
def snapshot_fields(kind: str) -> KeptFields | None:
    """Return the fields that a kind's adapter reads, which a snapshot must keep."""
    if kind == ROLLOUT:
        from podplan.controllers.workloads.operators.argo_rollouts import Rollout

        fields: type = Rollout
    elif kind in MODULES:
        fields = _built_in(kind).fields
    else:
        return None
    kept = _kept(msgspec.inspect.type_info(fields))
    assert isinstance(kept, dict)
    return {name: inner for name, inner in kept.items() if name != "metadata"}
