"""VolumeBinding: a node must be able to reach the pod's bound volumes, and to get volumes for its unbound claims."""

from collections.abc import Iterator

import numpy as np

from podplan.model.base import Part
from podplan.model.claims import binding_is_unknown, class_is_unknown, volumes_for, waits_for_consumer
from podplan.model.migration import migrated_affinity, migrated_disk, migrated_on
from podplan.model.nodes import ZONE
from podplan.model.pods import Pod
from podplan.model.quantities import amount
from podplan.model.selectors import NodeSelector, Requirement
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
from podplan.scheduler.cache.matching import matching_requirement, matching_selector
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField
from podplan.scheduler.filters import Filter, StaticFilter, reject_pod
from podplan.scheduler.framework import ClaimBinding, PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.plugins.nodeaffinity import explain_terms
from podplan.scheduler.scorers import Scorer, StaticScorer, UtilizationShapePoint, score_by_percentage

_NO_VOLUME_REASON = "node(s) didn't find available persistent volumes to bind"
_NO_MATCH = -1


def reachable_nodes(nodes: NodeArrays, required: NodeSelector | None) -> Mask:
    """Return the nodes that match a volume's node affinity. kube-scheduler ignores its matchFields."""
    if required is None:
        return nodes.full(True)
    reachable = nodes.full(False)
    for term in required.node_selector_terms:
        if term.usable:
            reachable |= matching_selector(nodes, term.match_expressions)
    return reachable


def _affinity_reason(context: PluginContext) -> str:
    if context.view.behaviours.volume_affinity_reason_reworded:
        return "node(s) didn't match PersistentVolume's node affinity"
    return "node(s) had volume node affinity conflict"


def _affinity_filter(context: PluginContext, claim_name: str, required: NodeSelector, applies_to: Mask) -> Filter:
    nodes = context.nodes
    return StaticFilter(
        _affinity_reason(context),
        applies_to & ~reachable_nodes(nodes, required),
        lambda row: explain_terms(f"the volume of claim {claim_name}", required, nodes[row]),
    )


def _bound_claim_filters(context: PluginContext, claim: PersistentVolumeClaim) -> Iterator[Filter]:
    volume = context.view.get(PersistentVolume, "", claim.spec.volume_name)
    if volume is None:
        if context.view.unknown(PersistentVolume):
            yield from _unknown_volume_filters(context, claim.name)
        return
    migrated = context.nodes.full(False)
    if disk := migrated_disk(volume.spec):
        # On a node that has the CSI driver, an in-tree volume's affinity is translated to the driver's labels.
        migration, _ = disk
        migrated = context.nodes.named(node.name for node in context.view.all(CSINode) if migrated_on(node, migration))
        if translated := migrated_affinity(volume, migration):
            yield _affinity_filter(context, claim.name, translated, migrated)
    if volume.spec.node_affinity.required:
        yield _affinity_filter(context, claim.name, volume.spec.node_affinity.required, ~migrated)


def _unknown_volume_filters(context: PluginContext, claim_name: str) -> Iterator[Filter]:
    """Keep the pod in the zone where the claim is used now, if the dump leaves out the claim or its volume."""
    if zone := context.view.recorded_zone(context.pod.namespace, claim_name):
        in_zone = matching_requirement(context.nodes, Requirement(key=ZONE, operator="In", values=(zone,)))
        explanation = f"claim {claim_name} is taken to be held in zone {zone}, as the dump lacks its volume"
        yield StaticFilter(_affinity_reason(context), ~in_zone, explanation)


def _match_volumes(
    context: PluginContext, claims: list[PersistentVolumeClaim]
) -> tuple[list[PersistentVolume], dict[str, Ints]]:
    """Return the volumes that suit the claims and, by claim, the index of the one that it takes on each node."""
    volumes: list[PersistentVolume] = []
    index_of: dict[str, int] = {}
    matches: dict[str, Ints] = {}
    for claim in sorted(claims, key=lambda claim: claim.size):
        match = np.full(len(context.nodes), _NO_MATCH, np.int64)
        being_provisioned = SELECTED_NODE in claim.metadata.annotations
        suitable = [] if being_provisioned else volumes_for(context.view, claim, any_class=False)
        for volume in suitable:
            if volume.name not in index_of:
                index_of[volume.name] = len(volumes)
                volumes.append(volume)
            takes_it = (match == _NO_MATCH) & reachable_nodes(context.nodes, volume.spec.node_affinity.required)
            for earlier in matches.values():
                takes_it &= earlier != index_of[volume.name]
            match[takes_it] = index_of[volume.name]
        matches[claim.name] = match
    return volumes, matches


def provisionable(nodes: NodeArrays, storage_class: StorageClass) -> Mask:
    """Return the nodes for which a class can provision a volume."""
    if not storage_class.provisions or not storage_class.allowed_topologies:
        return nodes.full(storage_class.provisions)
    allowed = nodes.full(False)
    for term in storage_class.allowed_topologies:
        if expressions := term.match_label_expressions:
            selector = tuple(Requirement(key=one.key, operator="In", values=one.values) for one in expressions)
            allowed |= matching_selector(nodes, selector)
    return allowed


def _reports_capacity(view: ClusterView, storage_class: StorageClass) -> bool:
    """Return True if a class's driver reports its free storage. Most drivers do not."""
    driver = view.get(CSIDriver, "", storage_class.provisioner)
    return driver is not None and driver.spec.storage_capacity and not view.unknown(CSIStorageCapacity)


def _capacities(context: PluginContext, claim: PersistentVolumeClaim) -> Iterator[tuple[CSIStorageCapacity, Mask]]:
    """Yield each report of enough storage for a claim, with the nodes that it is for."""
    for capacity in context.view.all(CSIStorageCapacity):
        if capacity.storage_class_name == claim.class_name and capacity.holds(claim.size) and capacity.node_topology:
            yield capacity, matching_selector(context.nodes, capacity.node_topology.requirements)


def _with_capacity(context: PluginContext, claim: PersistentVolumeClaim, storage_class: StorageClass) -> Mask:
    """Return the nodes for which the class's driver reports enough capacity, or all if it reports none."""
    enough = context.nodes.full(not _reports_capacity(context.view, storage_class))
    for _, nodes in _capacities(context, claim):
        enough |= nodes
    return enough


def _delayed_claim_filters(context: PluginContext, claims: list[PersistentVolumeClaim]) -> Iterator[Filter]:
    """Yield the filters of WaitForFirstConsumer claims. As in kube-scheduler, a node fails on its first claim only."""
    nodes = context.nodes
    _, matches = _match_volumes(context, claims)
    being_provisioned = [claim for claim in claims if SELECTED_NODE in claim.metadata.annotations]
    others = sorted((claim for claim in claims if claim not in being_provisioned), key=lambda claim: claim.size)
    passing = nodes.full(True)
    for claim in being_provisioned:
        node = claim.metadata.annotations[SELECTED_NODE]
        explanation = f"claim {claim.name} is being made for {node}"
        yield StaticFilter(_NO_VOLUME_REASON, passing & ~nodes.named([node]), explanation)
        passing &= nodes.named([node])
    for claim in being_provisioned + others:
        storage_class = context.view.get(StorageClass, "", claim.class_name)
        assert storage_class is not None
        if not storage_class.provisions and context.view.unknown(PersistentVolume):
            continue
        unmatched = passing & (matches[claim.name] == _NO_MATCH)
        not_provisionable = unmatched & ~provisionable(nodes, storage_class)
        without_capacity = unmatched & ~not_provisionable & ~_with_capacity(context, claim, storage_class)
        passing &= ~(not_provisionable | without_capacity)
        limit = "does not provision here" if storage_class.provisions else "has no provisioner"
        explanation = f"claim {claim.name} has no free volume to take here, and class {storage_class.name} {limit}"
        yield StaticFilter(_NO_VOLUME_REASON, not_provisionable, explanation)
        explanation = f"class {storage_class.name} reports too little capacity here for claim {claim.name}"
        yield StaticFilter("node(s) did not have enough free storage", without_capacity, explanation)


def _claim_error(context: PluginContext, name: str, claim: PersistentVolumeClaim | None) -> str | None:
    """Return kube-scheduler's words if the pod cannot use a claim at all."""
    pod = context.pod.example
    ephemeral = name not in pod.spec.named_claims
    if claim is None:
        if ephemeral and not context.view.unknown(PersistentVolumeClaim):
            return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
        return None
    if claim.status.phase == "Lost":
        return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.spec.volume_name}"'
    if claim.terminating:
        return f'persistentvolumeclaim "{name}" is being deleted'
    owner = claim.metadata.controller
    if ephemeral and (owner is None or owner.uid != pod.uid):
        return f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)"
    return None


def _explain_unbound(view: ClusterView, claim: PersistentVolumeClaim) -> str:
    if claim.spec.volume_name:
        return f"claim {claim.name} is not yet bound to volume {claim.spec.volume_name}"
    if not claim.class_name:
        return f"claim {claim.name} has no StorageClass, and no free PersistentVolume suits it"
    if view.get(StorageClass, "", claim.class_name) is None:
        return f"claim {claim.name} names StorageClass {claim.class_name}, which does not exist"
    return f"claim {claim.name} is unbound, and class {claim.class_name} does not wait for a pod"


def _claims(context: PluginContext) -> dict[str, PersistentVolumeClaim | None]:
    return {name: context.view.get(PersistentVolumeClaim, context.pod.namespace, name) for name in context.pod.claims}


def _delayed_claims(context: PluginContext) -> list[PersistentVolumeClaim]:
    claims = _claims(context).values()
    return [claim for claim in claims if claim and not claim.bound and waits_for_consumer(context.view, claim)]


def _storage_use(context: PluginContext, claims: list[PersistentVolumeClaim]) -> list[dict[str, tuple[int, int]]]:
    """Return, for each node and by class, the storage that the claims ask for and the storage that they draw on.

    That is the size of their existing volumes or, on a node where they take none, the capacity that is reported there.
    """
    volumes, matches = _match_volumes(context, claims)
    existing: list[dict[str, tuple[int, int]]] = [{} for _ in context.nodes]
    provisioned: list[dict[str, tuple[int, int]]] = [{} for _ in context.nodes]
    for claim in sorted(claims, key=lambda claim: claim.size):
        name, match = claim.class_name, matches[claim.name]
        for row in (match != _NO_MATCH).nonzero()[0].tolist():
            requested, size = existing[row].get(name, (0, 0))
            existing[row][name] = requested + claim.size, size + volumes[match[row]].size
        storage_class, remaining = context.view.get(StorageClass, "", name), match == _NO_MATCH
        if storage_class and _reports_capacity(context.view, storage_class):
            for capacity, nodes in _capacities(context, claim):
                for row in (remaining & nodes).nonzero()[0].tolist():
                    requested, _ = provisioned[row].get(name, (0, 0))
                    provisioned[row][name] = requested + claim.size, amount("storage", capacity.capacity or "0")
                remaining &= ~nodes
    return [of_volumes or of_reports for of_volumes, of_reports in zip(existing, provisioned, strict=True)]


def _storage_score(line: Ints, use: dict[str, tuple[int, int]]) -> int:
    """Return the mean, rounded half up, of each class's score for the percentage of its storage that is asked for."""
    percentages = [min(100 * requested // size, 100) if size else 100 for requested, size in use.values()]
    return (2 * int(line[percentages].sum()) + len(use)) // (2 * len(use)) if use else 0


class VolumeBindingArgs(Part, frozen=True):
    shape: tuple[UtilizationShapePoint, ...] = (
        UtilizationShapePoint(utilization=0, score=10),
        UtilizationShapePoint(utilization=100, score=0),
    )


class VolumeBinding(SchedulerPlugin):
    name = "VolumeBinding"
    args_type = VolumeBindingArgs
    args: VolumeBindingArgs
    reads = Reads(
        PodField.TEMPLATE,
        NodeField.LABELS,
        kinds=(PersistentVolumeClaim, PersistentVolume, StorageClass, CSINode, CSIDriver, CSIStorageCapacity),
    )
    reports_every_reason = True
    cause_if_running = "a changed label on the node, or a claim or volume that changed after the pod was placed"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        view, claims = context.view, _claims(context)
        for name, claim in claims.items():
            if error := _claim_error(context, name, claim):
                yield reject_pod(context.nodes, error, error)
        delayed = []
        for name, claim in claims.items():
            if claim is None:
                if view.unknown(PersistentVolumeClaim):
                    yield from _unknown_volume_filters(context, name)
            elif claim.bound:
                yield from _bound_claim_filters(context, claim)
            elif waits_for_consumer(view, claim):
                delayed.append(claim)
            elif not binding_is_unknown(view, claim):
                reason = "pod has unbound immediate PersistentVolumeClaims"
                yield reject_pod(context.nodes, reason, _explain_unbound(view, claim))
        if delayed:
            yield from _delayed_claim_filters(context, delayed)

    def scorer(self, context: PluginContext) -> Scorer | None:
        if not context.pod.claims or not context.view.behaviours.storage_capacity_scored:
            return None
        uses = _storage_use(context, _delayed_claims(context))
        if not any(uses):
            return None
        line = score_by_percentage(self.args.shape)
        return StaticScorer(np.array([_storage_score(line, use) for use in uses], np.int64))

    def reserve(self, context: PluginContext, pod: Pod, row: int) -> Iterator[ClaimBinding]:
        if not context.pod.claims:
            return
        unbound = [claim for claim in _claims(context).values() if claim and not claim.bound]
        delayed = _delayed_claims(context)
        volumes, matches = _match_volumes(context, delayed)
        for claim in delayed:
            match = matches[claim.name][row]
            yield ClaimBinding(claim, None if match == _NO_MATCH else volumes[match])
        for claim in unbound:
            if class_is_unknown(context.view, claim):
                yield ClaimBinding(claim, None)
