"""VolumeRestrictions: some disks, and ReadWriteOncePod claims, cannot be shared."""

from collections.abc import Iterable, Iterator

import numpy as np

from podplan.model.podspec import Volume
from podplan.model.storage import PersistentVolumeClaim
from podplan.scheduler.arrays import Mask
from podplan.scheduler.rules import Rule, Subject, rejection, some
from podplan.scheduler.scopes import Scope
from podplan.scheduler.shapes import USES_VOLUMES, Shape
from podplan.scheduler.table import NodeTable
from podplan.scheduler.tallies import Question, tally

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
_IN_USE_BEFORE = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


def _same_disk(one: Volume, other: Volume) -> bool:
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


class VolumeQuestion(Question, frozen=True):
    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        return table.tagged[USES_VOLUMES]


class _UsingDisk(VolumeQuestion, frozen=True):
    disk: Volume

    def weight(self, shape: Shape) -> int:
        return any(_same_disk(self.disk, volume) for volume in shape.spec.volumes)


class _UsingClaim(VolumeQuestion, frozen=True):
    namespace: str
    name: str

    def weight(self, shape: Shape) -> int:
        return shape.namespace == self.namespace and self.name in shape.claims


def _disk_rule(subject: Subject, disk: Volume) -> Rule:
    users = tally(subject.table, _UsingDisk(disk))
    return Rule(
        reason="node(s) had no available disk",
        test=lambda scope: scope.shifted(users.by_node(), users.weight) > 0,
        explain=lambda row: f"the disk of volume {disk.name} is in use by {some(users.culprits(row))}",
    )


def _single_pod_rule(subject: Subject, claim: PersistentVolumeClaim) -> Rule:
    users = tally(subject.table, _UsingClaim(claim.namespace, claim.name))
    everywhere = np.zeros(subject.facts.size, np.int64)

    def test(scope: Scope) -> Mask:
        return scope.shifted(everywhere, users.weight) + min(users.pods(), 1) > 0

    def explain(_: int) -> str:
        holders = users.culprits(int(users.by_node().argmax()))
        return f"claim {claim.name} is ReadWriteOncePod, and {some(holders)} uses it"

    reason = _IN_USE if subject.behaviours.single_pod_claim_reason_reworded else _IN_USE_BEFORE
    return Rule(reason=reason, test=test, explain=explain, about=claim)


def rules(subject: Subject) -> Iterator[Rule]:
    shape, view = subject.shape, subject.view
    for volume in shape.spec.volumes:
        if volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.iscsi or volume.rbd:
            yield _disk_rule(subject, volume)
    for name in (v.persistent_volume_claim.claim_name for v in shape.spec.volumes if v.persistent_volume_claim):
        claim = view.get(PersistentVolumeClaim, shape.namespace, name)
        if claim is None and not view.unknown(PersistentVolumeClaim):
            absent = f"namespace {shape.namespace} has no claim {name}"
            yield rejection(subject.facts, f'persistentvolumeclaim "{name}" not found', absent)
        elif claim and "ReadWriteOncePod" in claim.spec.access_modes:
            yield _single_pod_rule(subject, claim)
