"""NodeVolumeLimits: a node attaches only so many volumes of each CSI driver."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from podplan.model.migration import driver_for, migrated_disk
from podplan.model.podspec import Volume
from podplan.model.storage import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
    VolumeSpec,
)
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.plugins.volumerestrictions import VolumeQuestion
from podplan.scheduler.rules import Rule, Subject
from podplan.scheduler.scopes import EVERY_NODE, Scope
from podplan.scheduler.shapes import Shape
from podplan.scheduler.tallies import tally

_UNLIMITED = 2**31


class _Mounts(VolumeQuestion, frozen=True):
    def weight(self, shape: Shape) -> int:
        return len(shape.spec.volumes)


def _migrated(source: Volume | VolumeSpec) -> Iterator[tuple[str, str]]:
    if disk := migrated_disk(source):
        migration, handle = disk
        yield migration.driver, handle


def _volumes(view: ClusterView, shape: Shape) -> Iterator[tuple[str, str]]:
    """The driver and handle of each disk and claim. An unbound claim counts under its class's provisioner."""
    for inline in shape.spec.volumes:
        yield from _migrated(inline)
    for name in shape.claims:
        if claim := view.get(PersistentVolumeClaim, shape.namespace, name):
            if volume := view.get(PersistentVolume, "", claim.spec.volume_name):
                if volume.spec.csi:
                    yield volume.spec.csi.driver, volume.spec.csi.volume_handle
                yield from _migrated(volume.spec)
            elif storage_class := view.get(StorageClass, "", claim.class_name):
                yield driver_for(storage_class.provisioner), f"claim {claim.key}"


def _limits(subject: Subject, driver: str) -> Ints:
    limits = np.full(subject.facts.size, _UNLIMITED, np.int64)
    for node in subject.view.all(CSINode):
        for entry in node.spec.drivers:
            if entry.name == driver and entry.allocatable.count is not None and node.name in subject.facts.rows:
                limits[subject.facts.rows[node.name]] = min(entry.allocatable.count, _UNLIMITED)
    return limits


def _attachments(subject: Subject, driver: str) -> dict[int, set[str]]:
    handles: dict[int, set[str]] = defaultdict(set)
    for attachment in subject.view.all(VolumeAttachment) if subject.behaviours.volume_attachments_counted else ():
        spec = attachment.spec
        volume = subject.view.get(PersistentVolume, "", spec.source.volume_name)
        if spec.attacher == driver and volume and volume.spec.csi and spec.node_name in subject.facts.rows:
            handles[subject.facts.rows[spec.node_name]].add(volume.spec.csi.volume_handle)
    return handles


def _rule(subject: Subject, driver: str, wanted: set[str]) -> Rule:
    table = subject.table
    limits, attachments = _limits(subject, driver), _attachments(subject, driver)
    mounts = tally(table, _Mounts())
    sure_room = limits - len(wanted)
    sure_room[list(attachments)] -= np.array([len(handles) for handles in attachments.values()], np.int64)

    def counts(scope: Scope, place: int) -> tuple[int, int]:
        """How many volumes the node has, and how many this pod would add."""
        row = scope.row(place)
        shapes = Counter(table.pods_on[subject.facts.nodes[row].key].values())
        shapes.update(scope.moved(place))
        mounted = {handle for shape in +shapes for name, handle in _volumes(subject.view, shape) if name == driver}
        return len(mounted | attachments.get(row, set())), len(wanted - mounted)

    def test(scope: Scope) -> Mask:
        # Distinct volumes do not add up, so only nodes whose mounts could pass the limit are counted one by one.
        refused = scope.shifted(mounts.by_node(), mounts.weight) > scope.of(sure_room)
        for place in refused.nonzero()[0]:
            present, new = counts(scope, int(place))
            refused[place] = new > 0 and present + new > limits[scope.row(int(place))]
        return refused

    def explain(row: int) -> str:
        present, new = counts(EVERY_NODE, row)
        return f"volumes of {driver}: {present} attached + {new} new > the limit of {limits[row]}"

    return Rule(reason="node(s) exceed max volume count", test=test, explain=explain, about=driver)


def rules(subject: Subject) -> Iterator[Rule]:
    if subject.shape.spec.volumes:
        wanted: dict[str, set[str]] = defaultdict(set)
        for driver, handle in _volumes(subject.view, subject.shape):
            wanted[driver].add(handle)
        for driver, handles in wanted.items():
            yield _rule(subject, driver, handles)
