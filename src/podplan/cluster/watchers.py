"""Which controllers hear of a write to each kind. This table is all that wakes them."""

from podplan.cluster import quotas, spawning, unmodelled
from podplan.cluster.controllers import (
    disruption,
    garbagecollector,
    kubelet,
    nodelifecycle,
    podgc,
    scheduling,
    tainteviction,
    volumes,
    workloads,
)
from podplan.cluster.plane import EVERY_KIND, POD_BINDING, POD_STATUS, Watcher
from podplan.cluster.production import custom, growth, scalers
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import (
    LimitRange,
    Namespace,
    PodDisruptionBudget,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
)
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan.model.workloads import CronJob

_FOR_EVERY_KIND: tuple[Watcher, ...] = (garbagecollector.on_any, quotas.on_any, spawning.on_any, unmodelled.on_any)

_BY_KIND: dict[str, tuple[Watcher, ...]] = {
    EVERY_KIND: (custom.on_any, scalers.on_any, growth.on_other),
    Pod.KIND: (
        kubelet.on_pod,
        tainteviction.on_pod,
        workloads.on_pod,
        scheduling.on_pod,
        disruption.on_pod,
        volumes.on_pod,
        podgc.on_pod,
        custom.on_any,
        growth.on_pod,
        unmodelled.on_pod,
    ),
    Node.KIND: (
        nodelifecycle.on_node,
        kubelet.on_node,
        tainteviction.on_node,
        workloads.on_node,
        podgc.on_node,
        growth.on_other,
    ),
    **dict.fromkeys(workloads.SYNCS, (workloads.on_workload, disruption.on_owner, custom.on_any, scalers.on_any)),
    CronJob.KIND: (workloads.on_cron_job,),
    PodDisruptionBudget.KIND: (disruption.on_budget,),
    PersistentVolumeClaim.KIND: (volumes.on_claim, workloads.on_claim),
    PersistentVolume.KIND: (volumes.on_supply,),
    StorageClass.KIND: (volumes.on_supply,),
    ResourceQuota.KIND: (quotas.on_quota, spawning.on_policy),
    **{kind.KIND: (spawning.on_policy,) for kind in (LimitRange, PriorityClass, RuntimeClass, Namespace)},
}

WATCHERS = {kind: own + _FOR_EVERY_KIND for kind, own in _BY_KIND.items()} | {
    POD_BINDING: (kubelet.on_pod, tainteviction.on_pod, custom.on_any, unmodelled.on_pod),
    POD_STATUS: (
        workloads.on_pod, disruption.on_pod, custom.on_any, growth.on_pod, garbagecollector.on_any, quotas.on_any,
    ),
}  # fmt: skip
