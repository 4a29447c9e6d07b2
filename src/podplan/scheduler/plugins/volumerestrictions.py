"""VolumeRestrictions: some disks cannot be shared on a node, and a ReadWriteOncePod claim cannot be shared at all."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from podplan.model.podspec import Volume
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.words import some
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.bounds import EVERY_NODE, ConflictBound, FilterBound, MovingPods
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import HAS_VOLUMES, PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.filters import ConflictFilter, Filter, reject_pod
from podplan.scheduler.framework import NOT_SCHEDULED, PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
_IN_USE_IN_OLD_VERSIONS = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


def _conflict(one: Volume, other: Volume) -> bool:
    """Return True if two inline volumes are the same disk, and cannot both be mounted on a node."""
    if (a := one.aws_elastic_block_store) and (b := other.aws_elastic_block_store):
        return a.volume_id == b.volume_id
    if (a := one.gce_persistent_disk) and (b := other.gce_persistent_disk):
        same = a.pd_name == b.pd_name
    elif (a := one.iscsi) and (b := other.iscsi):
        same = a.iqn == b.iqn
    elif (a := one.rbd) and (b := other.rbd):
        same = (a.pool, a.image) == (b.pool, b.image) and not set(a.monitors).isdisjoint(b.monitors)
    else:
        return False
    return same and not (a.read_only and b.read_only)


class _UsingDisk(PodQuery, frozen=True):
    disk: Volume

    def weight(self, shape: PodShape) -> int:
        return any(_conflict(self.disk, volume) for volume in shape.spec.volumes)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return [HAS_VOLUMES]


class _UsingClaim(PodQuery, frozen=True):
    namespace: str
    name: str

    def weight(self, shape: PodShape) -> int:
        return shape.namespace == self.namespace and self.name in shape.claims

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return [self.namespace]


class _ReadWriteOncePodFilter(Filter):
    """Rejects every node while another pod uses the claim."""

    def __init__(self, reason: str, claim: PersistentVolumeClaim) -> None:
        self.reason = reason
        self._users = _UsingClaim(claim.namespace, claim.name)

    def evaluate(self, scope: NodeScope) -> Mask:
        in_use = min(scope.counter(self._users).pod_count(), 1)  # kube-scheduler counts claims, and not their users
        change = scope.change(self._users)
        users: Ints = np.full(len(scope), in_use) if change is None else in_use + change
        return users > 0

    def explain(self, scope: NodeScope, row: int) -> str:
        counter = scope.counter(self._users)
        users = counter.matching_pods(int(counter.by_node().argmax()))
        return f"claim {self._users.name} is ReadWriteOncePod, and {some(users)} uses it"

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return ConflictBound(lambda other: [EVERY_NODE] if self._users.weight(other) else [])

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_counter(self._users)


class VolumeRestrictions(SchedulerPlugin):
    name = "VolumeRestrictions"
    reads = Reads(PodField.TEMPLATE, NodeField.NONE, kinds=(PersistentVolumeClaim,))
    cause_if_running = NOT_SCHEDULED

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        pod, view = context.pod, context.view
        for volume in pod.spec.volumes:
            if volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.iscsi or volume.rbd:
                explanation = f"the disk of volume {volume.name} is in use by"
                yield ConflictFilter("node(s) had no available disk", _UsingDisk(volume), explanation)
        for name in pod.spec.named_claims:
            claim = view.get(PersistentVolumeClaim, pod.namespace, name)
            if claim is None and not view.unknown(PersistentVolumeClaim):
                explanation = f"namespace {pod.namespace} has no claim {name}"
                yield reject_pod(context.nodes, f'persistentvolumeclaim "{name}" not found', explanation)
            elif claim and "ReadWriteOncePod" in claim.spec.access_modes:
                reason = _IN_USE if view.behaviours.single_pod_claim_reason_reworded else _IN_USE_IN_OLD_VERSIONS
                yield _ReadWriteOncePodFilter(reason, claim)
