"""NodeVolumeLimits: a node can attach only so many volumes of each CSI driver."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from podplan.model.migration import driver_for, migrated_disk
from podplan.model.podspec import Volume
from podplan.model.storage import (
    CSIDriver,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
    VolumeSpec,
)
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.bounds import FilterBound, MovingPods, conflict_on_node
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import HAS_VOLUMES, PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.filters import Filter, StaticFilter
from podplan.scheduler.framework import NOT_SCHEDULED, PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs

_UNLIMITED = 2**31


class _AttachableVolumes(PodQuery, frozen=True):
    """Sums each pod's claims and inline disks. Pods may share them, so this is an upper bound on the attachments."""

    def weight(self, shape: PodShape) -> int:
        return len(shape.claims) + sum(bool(migrated_disk(volume)) for volume in shape.spec.volumes)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return [HAS_VOLUMES]


_ATTACHABLE_VOLUMES = _AttachableVolumes()


def _migrated(source: Volume | VolumeSpec) -> Iterator[tuple[str, str]]:
    """Yield the CSI driver and handle that an in-tree disk counts under."""
    if disk := migrated_disk(source):
        migration, handle = disk
        yield migration.driver, handle


def _volumes(view: ClusterView, shape: PodShape) -> Iterator[tuple[str, str]]:
    """Yield the driver and handle of each of a pod's volumes. An unbound claim counts under its class's provisioner."""
    for inline in shape.spec.volumes:
        yield from _migrated(inline)
    for name in shape.claims:
        claim = view.get(PersistentVolumeClaim, shape.namespace, name)
        if claim is None:
            continue
        if volume := view.get(PersistentVolume, "", claim.spec.volume_name):
            if volume.spec.csi:
                yield volume.spec.csi.driver, volume.spec.csi.volume_handle
            yield from _migrated(volume.spec)
        elif storage_class := view.get(StorageClass, "", claim.class_name):
            yield driver_for(storage_class.provisioner), f"claim {claim.key}"


def _limits(context: PluginContext, driver: str) -> Ints:
    limits = np.full(len(context.nodes), _UNLIMITED, np.int64)
    for node in context.view.all(CSINode):
        for entry in node.spec.drivers:
            if entry.name == driver and entry.allocatable.count is not None and node.name in context.nodes.rows:
                limits[context.nodes.rows[node.name]] = min(entry.allocatable.count, _UNLIMITED)
    return limits


def _attachments(context: PluginContext, driver: str) -> dict[int, set[str]]:
    """Return, by row, the handles that VolumeAttachments show on a node. They may outlast their pods."""
    handles: dict[int, set[str]] = defaultdict(set)
    if not context.view.behaviours.volume_attachments_counted:
        return handles
    for attachment in context.view.all(VolumeAttachment):
        spec = attachment.spec
        volume = context.view.get(PersistentVolume, "", spec.source.volume_name)
        if spec.attacher == driver and volume and volume.spec.csi and spec.node_name in context.nodes.rows:
            handles[context.nodes.rows[spec.node_name]].add(volume.spec.csi.volume_handle)
    return handles


class _LimitFilter(Filter):
    reason = "node(s) exceed max volume count"

    def __init__(self, context: PluginContext, driver: str, handles: set[str], limits: Ints) -> None:
        self._driver = driver
        self._handles = handles
        self._limits = limits
        self._attachments = _attachments(context, driver)
        self._sure_to_fit = limits - len(handles)
        """A node passes if its pods have no more attachable volumes than this."""
        for row, attached in self._attachments.items():
            self._sure_to_fit[row] -= len(attached)

    def evaluate(self, scope: NodeScope) -> Mask:
        # Distinct volumes do not add up, so the nodes that may be over their limit are counted one by one.
        rejected = scope.count(_ATTACHABLE_VOLUMES) > scope.select(self._sure_to_fit)
        for index in rejected.nonzero()[0].tolist():
            attached, new = self._count(scope, index)
            rejected[index] = new > 0 and attached + new > self._limits[scope.row(index)]
        return rejected

    def explain(self, scope: NodeScope, row: int) -> str:
        attached, new = self._count(scope, row)
        return f"volumes of {self._driver}: {attached} attached + {new} new > the limit of {self._limits[row]}"

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return ()

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return conflict_on_node(_ATTACHABLE_VOLUMES.weight)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.volumes = True
        inputs.add_counter(_ATTACHABLE_VOLUMES)

    def _count(self, scope: NodeScope, index: int) -> tuple[int, int]:
        """Return how many volumes of the driver a node has, and how many this pod would add."""
        mounted = {
            handle
            for shape in scope.pods(index)
            for driver, handle in _volumes(scope.view, shape)
            if driver == self._driver
        }
        return len(mounted | self._attachments.get(scope.row(index), set())), len(self._handles - mounted)


def _missing_driver_filters(context: PluginContext, name: str) -> Iterator[Filter]:
    """Reject the nodes that lack a driver, if it asks for that. A cluster with no CSINodes cannot show which do."""
    driver = context.view.get(CSIDriver, "", name)
    if driver and driver.spec.prevent_pod_scheduling_if_missing and (csi_nodes := list(context.view.all(CSINode))):
        installed = (node.name for node in csi_nodes if any(entry.name == name for entry in node.spec.drivers))
        reason = f"{name} CSI driver is not installed on the node"
        yield StaticFilter(reason, ~context.nodes.named(installed), reason)


class NodeVolumeLimits(SchedulerPlugin):
    name = "NodeVolumeLimits"
    reads = Reads(
        PodField.TEMPLATE,
        NodeField.NONE,
        kinds=(PersistentVolumeClaim, PersistentVolume, StorageClass, CSIDriver, CSINode, VolumeAttachment),
    )
    cause_if_running = f"the node's limit was lowered, or {NOT_SCHEDULED}"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        handles_by_driver: dict[str, set[str]] = defaultdict(set)
        for driver, handle in _volumes(context.view, context.pod):
            handles_by_driver[driver].add(handle)
        if context.view.behaviours.missing_drivers_checked:
            for driver in handles_by_driver:
                yield from _missing_driver_filters(context, driver)
        for driver, handles in handles_by_driver.items():
            limits = _limits(context, driver)
            if (limits < _UNLIMITED).any():
                yield _LimitFilter(context, driver, handles, limits)
