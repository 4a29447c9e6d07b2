"""VolumeBinding: a node must reach the pod's bound volumes, and be able to get the ones not yet bound."""

from collections.abc import Iterator

import numpy as np

from podplan.model.migration import migrated_affinity, migrated_disk, migrated_on
from podplan.model.nodes import ZONE
from podplan.model.selectors import NodeSelector, Requirement, selects
from podplan.model.storage import (
    SELECTED_NODE,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import NodeFacts, meeting, selected
from podplan.scheduler.plugins.nodeaffinity import explain_terms
from podplan.scheduler.rules import Rule, Subject, rejection

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NONE = -1


def suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    """Whether the volume could be bound to the claim, wherever it is."""
    if volume.terminating or volume.size < claim.size or volume.spec.volume_mode != claim.spec.volume_mode:
        return False
    if volume.spec.claim_ref:
        return volume.reserved_for(claim)
    return (
        volume.status.phase in ("", "Available")
        and volume.class_name == claim.class_name
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (claim.spec.selector is None or selects(claim.spec.selector.requirements, volume.labels))
    )


def volumes_for(view: ClusterView, claim: PersistentVolumeClaim, *, any_class: bool = True) -> list[PersistentVolume]:
    """The one reserved for the claim, or else all that suit it, smallest first.

    The volume controller honours a reservation across classes; kube-scheduler looks only in the claim's own.
    """
    seen = (volume for volume in view.all(PersistentVolume) if any_class or volume.class_name == claim.class_name)
    suitable = [volume for volume in seen if suits(volume, claim)]
    return [volume for volume in suitable if volume.spec.claim_ref][:1] or sorted(suitable, key=lambda v: v.size)


def _reach(facts: NodeFacts, required: NodeSelector | None) -> Mask:
    """kube-scheduler shows a volume's terms only the node's labels, so they pass whatever name they ask for."""
    reached = facts.full(required is None)
    for term in required.node_selector_terms if required else ():
        if term.usable:
            reached |= selected(facts, term.match_expressions)
    return reached


def _affinity_reason(subject: Subject) -> str:
    if subject.behaviours.volume_affinity_reason_reworded:
        return "node(s) didn't match PersistentVolume's node affinity"
    return "node(s) had volume node affinity conflict"


def _bound_rules(subject: Subject, claim: PersistentVolumeClaim) -> Iterator[Rule]:
    volume = subject.view.get(PersistentVolume, "", claim.spec.volume_name)
    if volume is None and subject.view.unknown(PersistentVolume):
        yield from _assumed_rules(subject, claim.name)
    elif volume:
        as_written = subject.facts.full(True)
        if disk := migrated_disk(volume.spec):
            migrated = subject.facts.named(n.name for n in subject.view.all(CSINode) if migrated_on(n, disk[0]))
            as_written = ~migrated
            yield from _reach_rules(subject, claim, migrated_affinity(volume, disk[0]), migrated)
        yield from _reach_rules(subject, claim, volume.spec.node_affinity.required, as_written)


def _reach_rules(
    subject: Subject, claim: PersistentVolumeClaim, required: NodeSelector | None, judged: Mask
) -> Iterator[Rule]:
    if required:
        yield Rule(
            reason=_affinity_reason(subject),
            fixed=judged & ~_reach(subject.facts, required),
            explain=lambda row: explain_terms(f"the volume of claim {claim.name}", required, subject.facts.nodes[row]),
            about=claim,
        )


def _assumed_rules(subject: Subject, name: str) -> Iterator[Rule]:
    """A claim that the dump leaves out is taken to hold its pod in the zone where it is used now."""
    if zone := subject.view.recorded_zone(subject.shape.namespace, name):
        yield Rule(
            reason=_affinity_reason(subject),
            fixed=~meeting(subject.facts, Requirement(key=ZONE, operator="In", values=(zone,))),
            explain=lambda _: f"claim {name} is taken to be held in zone {zone}, as the dump lacks its volume",
        )


def _matches(subject: Subject, claims: list[PersistentVolumeClaim]) -> tuple[list[PersistentVolume], dict[str, Ints]]:
    """For each claim and node, the number of the existing volume that it would take."""
    volumes: dict[str, tuple[int, PersistentVolume]] = {}
    taken: dict[str, Ints] = {}
    for claim in sorted(claims, key=lambda claim: claim.size):
        choice = np.full(subject.facts.size, _NONE, np.int64)
        pinned = SELECTED_NODE in claim.metadata.annotations
        for volume in [] if pinned else volumes_for(subject.view, claim, any_class=False):
            number, _ = volumes.setdefault(volume.name, (len(volumes), volume))
            free = (choice == _NONE) & _reach(subject.facts, volume.spec.node_affinity.required)
            for earlier in taken.values():
                free &= earlier != number
            choice[free] = number
        taken[claim.name] = choice
    return [volume for _, volume in volumes.values()], taken


def provisionable(facts: NodeFacts, storage_class: StorageClass) -> Mask:
    allowed = facts.full(storage_class.provisions and not storage_class.allowed_topologies)
    for term in storage_class.allowed_topologies if storage_class.provisions else ():
        if needs := term.match_label_expressions:
            allowed |= selected(facts, tuple(Requirement(key=n.key, operator="In", values=n.values) for n in needs))
    return allowed


def _roomy(subject: Subject, claim: PersistentVolumeClaim, storage_class: StorageClass) -> Mask:
    driver = subject.view.get(CSIDriver, "", storage_class.provisioner)
    if not driver or not driver.spec.storage_capacity or subject.view.unknown(CSIStorageCapacity):
        return subject.facts.full(True)
    roomy = subject.facts.full(False)
    for capacity in subject.view.all(CSIStorageCapacity):
        if capacity.storage_class_name == storage_class.name and capacity.holds(claim.size) and capacity.node_topology:
            roomy |= selected(subject.facts, capacity.node_topology.requirements)
    return roomy


def _fixed(reason: str, refused: Mask, explanation: str, claim: PersistentVolumeClaim) -> Rule:
    return Rule(reason=reason, fixed=refused, explain=lambda _: explanation, about=claim)


def _waiting_rules(subject: Subject, claims: list[PersistentVolumeClaim]) -> Iterator[Rule]:
    """Like kube-scheduler, this stops at a node's first claim that cannot be had."""
    facts, (_, taken) = subject.facts, _matches(subject, claims)
    pinned = [claim for claim in claims if SELECTED_NODE in claim.metadata.annotations]
    open_ = facts.full(True)
    for claim in pinned:
        node = claim.metadata.annotations[SELECTED_NODE]
        yield _fixed(_NO_VOLUME, open_ & ~facts.named([node]), f"claim {claim.name} is being made for {node}", claim)
        open_ &= facts.named([node])
    for claim in pinned + sorted((claim for claim in claims if claim not in pinned), key=lambda claim: claim.size):
        storage_class = subject.view.get(StorageClass, "", claim.class_name)
        assert storage_class is not None
        unmatched = open_ & (taken[claim.name] == _NONE)
        if not storage_class.provisions and subject.view.unknown(PersistentVolume):
            continue
        cannot = unmatched & ~provisionable(facts, storage_class)
        full = unmatched & ~cannot & ~_roomy(subject, claim, storage_class)
        open_ &= ~(cannot | full)
        limit = "does not provision here" if storage_class.provisions else "has no provisioner"
        lack = f"claim {claim.name} has no free volume to take here, and class {storage_class.name} {limit}"
        yield _fixed(_NO_VOLUME, cannot, lack, claim)
        lack = f"class {storage_class.name} reports too little capacity here for claim {claim.name}"
        yield _fixed("node(s) did not have enough free storage", full, lack, claim)


def _fault(subject: Subject, name: str, claim: PersistentVolumeClaim | None, *, ephemeral: bool) -> str | None:
    pod = subject.shape.example
    if claim is None:
        missing = ephemeral and not subject.view.unknown(PersistentVolumeClaim)
        return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"' * missing or None
    if claim.status.phase == "Lost":
        return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.spec.volume_name}"'
    if claim.terminating:
        return f'persistentvolumeclaim "{name}" is being deleted'
    owner = claim.metadata.controller
    if ephemeral and (owner is None or owner.uid != pod.uid):
        return f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)"
    return None


def waits_for_consumer(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    storage_class = view.get(StorageClass, "", claim.class_name)
    return bool(storage_class and storage_class.waits_for_consumer and not claim.spec.volume_name)


def _class_is_unknown(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    """Then it is taken to make a volume wherever the pod goes."""
    wants_one = claim.spec.storage_class_name != "" and not claim.spec.volume_name
    return wants_one and view.unknown(StorageClass) and view.get(StorageClass, "", claim.class_name) is None


def cannot_tell(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    """Whether the dump lacks what would say where an unbound claim can be bound."""
    if claim.spec.storage_class_name == "" or claim.spec.volume_name:
        return view.unknown(PersistentVolume)
    return _class_is_unknown(view, claim)


def _why_unbound(view: ClusterView, claim: PersistentVolumeClaim) -> str:
    if claim.spec.volume_name:
        return f"claim {claim.name} is not yet bound to volume {claim.spec.volume_name}"
    if not claim.class_name:
        return f"claim {claim.name} has no StorageClass, and no free PersistentVolume suits it"
    if view.get(StorageClass, "", claim.class_name) is None:
        return f"claim {claim.name} names StorageClass {claim.class_name}, which does not exist"
    return f"claim {claim.name} is unbound, and class {claim.class_name} does not wait for a pod"


def rules(subject: Subject) -> Iterator[Rule]:
    shape, view, facts = subject.shape, subject.view, subject.facts
    if not shape.claims:
        return
    claims = {name: view.get(PersistentVolumeClaim, shape.namespace, name) for name in shape.claims}
    named = {
        volume.persistent_volume_claim.claim_name for volume in shape.spec.volumes if volume.persistent_volume_claim
    }
    for name, claim in claims.items():
        if fault := _fault(subject, name, claim, ephemeral=name not in named):
            yield rejection(facts, fault, fault, claim)
    waiting = []
    for name, claim in claims.items():
        if claim is None:
            yield from _assumed_rules(subject, name) if view.unknown(PersistentVolumeClaim) else ()
        elif claim.bound:
            yield from _bound_rules(subject, claim)
        elif waits_for_consumer(view, claim):
            waiting.append(claim)
        elif not cannot_tell(view, claim):
            yield rejection(facts, "pod has unbound immediate PersistentVolumeClaims", _why_unbound(view, claim), claim)
    if waiting:
        yield from _waiting_rules(subject, waiting)


def bindings(subject: Subject, row: int) -> list[tuple[PersistentVolumeClaim, PersistentVolume | None]]:
    """What the pod's waiting claims get on a node that passes: an existing volume, or None for a new one."""
    view, shape = subject.view, subject.shape
    named = (view.get(PersistentVolumeClaim, shape.namespace, name) for name in dict.fromkeys(shape.claims))
    claims = [claim for claim in named if claim and not claim.bound]
    waiting = [claim for claim in claims if waits_for_consumer(view, claim)]
    volumes, taken = _matches(subject, waiting)
    chosen = [
        (claim, None if taken[claim.name][row] == _NONE else volumes[taken[claim.name][row]]) for claim in waiting
    ]
    return [*chosen, *((claim, None) for claim in claims if _class_is_unknown(view, claim))]
