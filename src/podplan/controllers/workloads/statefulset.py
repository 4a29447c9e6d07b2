"""The StatefulSet controller: numbered pods with their own claims, made and updated in order."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from podplan.apiserver import deletion, writes
from podplan.cluster.owners import inferred, other_owners, reference_to
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render
from podplan.cluster.status import update_status
from podplan.controllers.workloads import ownership, pod_control, revisions
from podplan.model.documents import Json
from podplan.model.names import is_number
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import REVISION_HASH, StatefulSet, StatefulSetStatus, Template, scale_int_or_percent

POD_NAME, POD_INDEX = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"

AVAILABLE_BELOW = ControllerState[str, tuple[int, int]]("available ordinals")
"""By a set's UID, a generation and an ordinal below which all pods are available, so that a sync may skip them."""


def ordinal_of(pod: Pod) -> int:
    """Return the number at the end of a pod's name, or -1."""
    digits = pod.metadata.name.rpartition("-")[2]
    return int(digits) if is_number(digits) else -1


def note_change(plane: ControlPlane, uid: str, pod: Pod) -> None:
    """Have the next sync of the set with this UID look at a pod again."""
    if known := AVAILABLE_BELOW(plane).get(uid):
        AVAILABLE_BELOW(plane)[uid] = known[0], min(known[1], ordinal_of(pod))


def _claim_name(owner: StatefulSet, claim_template: Json, ordinal: int) -> str:
    return f"{(claim_template.get('metadata') or {}).get('name', '')}-{owner.name}-{ordinal}"


def _ensure_claims(plane: ControlPlane, owner: StatefulSet, ordinal: int) -> bool:
    """Create a pod's missing claims, and return True if all are usable.

    If the dump leaves claims out, each of its pods is assumed to have its own.
    """
    pod = f"{owner.name}-{ordinal}"
    claims_unknown = plane.unknown(PersistentVolumeClaim) and plane.loaded.get(Pod, owner.namespace, pod)
    for template in owner.spec.volume_claim_templates:
        name, written = _claim_name(owner, template, ordinal), template.get("metadata") or {}
        if claim := plane.store.get(PersistentVolumeClaim, owner.namespace, name):
            if claim.terminating:
                return False
        elif not claims_unknown:
            labels = (written.get("labels") or {}) | (owner.spec.selector.match_labels if owner.spec.selector else {})
            metadata = written | {"name": name, "namespace": owner.namespace, "labels": labels}
            document = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
            if not pod_control.create_owned(plane, owner, document | {"spec": template.get("spec")}, sync):
                return False
            message = f"create Claim {name} Pod {pod} in StatefulSet {owner.name} success"
            plane.record(owner, pod_control.source_of(owner), "SuccessfulCreate", message)
    _sync_claim_owners(plane, owner, ordinal)
    return True


def _claims(plane: ControlPlane, owner: StatefulSet, ordinal: int) -> list[PersistentVolumeClaim]:
    names = (_claim_name(owner, template, ordinal) for template in owner.spec.volume_claim_templates)
    return [claim for name in names if (claim := plane.store.get(PersistentVolumeClaim, owner.namespace, name))]


def _sync_claim_owners(plane: ControlPlane, owner: StatefulSet, ordinal: int) -> None:
    """Make the set an owner of a pod's claims if, and only if, they are to be deleted with it."""
    should_own = owner.spec.persistent_volume_claim_retention_policy.when_deleted == "Delete"
    for claim in _claims(plane, owner, ordinal):
        others = other_owners(claim, owner)
        owns = others != claim.metadata.owner_references
        if owns != should_own:
            writes.update_metadata(plane, claim, owner_references=others if owns else (*others, reference_to(owner)))


def _pod_document(owner: StatefulSet, template: Template, pod_hash: str, ordinal: int) -> Json:
    document, name = pod_control.pod_document(owner, template), f"{owner.name}-{ordinal}"
    metadata, spec = document["metadata"], document["spec"]
    identity = {POD_NAME: name, POD_INDEX: str(ordinal)} | ({REVISION_HASH: pod_hash} if pod_hash else {})
    metadata |= {"name": name, "labels": metadata.get("labels", {}) | identity}
    claims = {
        (claim.get("metadata") or {}).get("name"): {"claimName": _claim_name(owner, claim, ordinal)}
        for claim in owner.spec.volume_claim_templates
    }
    volumes = [{"name": volume, "persistentVolumeClaim": source} for volume, source in claims.items()]
    volumes += [volume for volume in spec.get("volumes", []) if volume.get("name") not in claims]
    spec |= {"hostname": name, "subdomain": owner.spec.service_name, "volumes": volumes}
    return document


def _partition(plane: ControlPlane, owner: StatefulSet) -> int:
    """Return how many pods, from the first, are created from the current revision and not the update revision."""
    strategy, current = owner.spec.update_strategy, owner.status.current_revision
    if strategy.type == "OnDelete" or strategy.rolling_update.partition:
        return strategy.rolling_update.partition
    # `type: RollingUpdate` written alone gets no default partition, and the count of old pods stands for one.
    written = render(plane, owner)["spec"].get("updateStrategy") or {}
    if written.get("type") and written.get("rollingUpdate") is None:
        return sum(p.active and p.labels.get(REVISION_HASH) == current for p in plane.store.pods_of(owner).values())
    return 0


def _create(plane: ControlPlane, owner: StatefulSet, pod_hash: str, ordinal: int) -> bool:
    """Create the pod with this ordinal, and its claims. Return True if that succeeded."""
    template, current = owner.spec.template, owner.status.current_revision
    if current not in ("", pod_hash) and ordinal - owner.spec.ordinals.start < _partition(plane, owner):
        for revision in revisions.history(plane, owner):
            if revisions.revision_hash(owner, revision) == current:
                template, pod_hash = revision.data.spec.template, current

    def admitted() -> Pod:
        return pod_control.admit_pod(plane, owner, _pod_document(owner, template, pod_hash, ordinal))

    name = f"{owner.name}-{ordinal}"
    return _ensure_claims(plane, owner, ordinal) and bool(pod_control.create_pod(plane, owner, sync, admitted, name))


def _is_blocked(plane: ControlPlane, owner: StatefulSet, ordinal: int) -> bool:
    """Return True if another owner's pod has this pod's name, or one of its claims is terminating."""
    taken = plane.store.get(Pod, owner.namespace, f"{owner.name}-{ordinal}") is not None
    return taken or any(claim.terminating for claim in _claims(plane, owner, ordinal))


def _lost_name_label(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if a pod's name label was changed. A hand-written pod of the dump may never have had one."""
    if pod.labels.get(POD_NAME) == pod.name:
        return False
    loaded = plane.loaded.get_by_key(Pod, pod.key)
    return loaded is None or loaded.labels.get(POD_NAME) != pod.labels.get(POD_NAME)


def _scale_down(plane: ControlPlane, owner: StatefulSet, pod: Pod) -> None:
    pod_control.delete_pod(plane, owner, pod, WriteReason.SCALED_DOWN)
    if owner.spec.persistent_volume_claim_retention_policy.when_scaled == "Delete":
        for claim in _claims(plane, owner, ordinal_of(pod)):
            deletion.delete(plane, claim, reason=WriteReason.SCALED_DOWN)


def _ordinals(plane: ControlPlane, owner: StatefulSet) -> Sequence[int]:
    """Return the ordinals that should have a pod.

    Until it is changed, an inferred set keeps the gaps in its dump, which may have left those pods out.
    """
    if inferred(owner) and owner.metadata.generation <= 1:
        return sorted({n for pod in plane.loaded.pods_of(owner).values() if (n := ordinal_of(pod)) >= 0})
    return range(owner.spec.ordinals.start, owner.spec.ordinals.start + owner.spec.replicas)


def sync(plane: ControlPlane, key: str) -> None:
    """Create missing pods, delete surplus ones and then update, as upstream's `updateStatefulSet` does."""
    owner = plane.store.get_by_key(StatefulSet, key)
    if owner is None or owner.terminating:
        return
    plane.workqueue.add_when_idle(sync_status, key)
    pod_control.clear_failed_create(plane, owner)
    pod_hash, ordered = revisions.current_hash(plane, owner), owner.spec.pod_management_policy != "Parallel"
    wanted = _ordinals(plane, owner)
    generation, first = AVAILABLE_BELOW(plane).get(owner.uid, (0, 0))
    skipped = bisect_left(wanted, first) if generation == owner.metadata.generation else 0
    all_available = True

    def available(pod: Pod) -> bool:
        return ownership.available(plane, owner, pod, sync, key)

    blocked: list[int] = []
    for position, ordinal in enumerate(wanted[skipped:], skipped + 1):
        # Pods are tried in batches of 1, 2, 4 and so on. A failure ends the sync only with its batch.
        if blocked and position.bit_count() == 1:
            break
        pod = plane.store.pods_of(owner).get(f"{key}-{ordinal}")
        if pod is None:
            if _is_blocked(plane, owner, ordinal):
                blocked.append(ordinal)
            elif not _create(plane, owner, pod_hash, ordinal):
                return
        elif pod.finished and not pod.terminating:
            pod_control.delete_pod(plane, owner, pod, WriteReason.RECREATED)
        elif pod.active and _lost_name_label(plane, pod):
            labels = pod.labels | {POD_NAME: pod.name, POD_INDEX: str(ordinal)}
            writes.update_metadata(plane, pod, labels=labels)
        elif pod.active and not pod.node:
            _ensure_claims(plane, owner, ordinal)
        elif owner.status.observed_generation != owner.metadata.generation:
            _sync_claim_owners(plane, owner, ordinal)
        if all_available and pod and available(pod):
            AVAILABLE_BELOW(plane)[owner.uid] = owner.metadata.generation, ordinal + 1
            continue
        all_available = False
        if ordered and blocked:
            break
        if ordered:
            return
    if blocked:
        _create(plane, owner, pod_hash, blocked[0])  # last, so that its refusal stands
        return
    pods = {ordinal_of(pod): pod for pod in plane.store.pods_of(owner).values()}
    surplus = [pods[ordinal] for ordinal in sorted(pods.keys() - {-1, *wanted}, reverse=True)]
    for pod in surplus:
        waits_its_turn = ordered and not available(pod) and any(not available(p) for p in surplus[1:])
        if not pod.terminating and not waits_its_turn:
            _scale_down(plane, owner, pod)
        if ordered:
            return
    if owner.spec.update_strategy.type != "OnDelete":
        update = _update_several if plane.behaviours.stateful_set_max_unavailable else _update_one
        update(plane, owner, pod_hash, [pods.get(ordinal) for ordinal in wanted])


def _update_one(plane: ControlPlane, owner: StatefulSet, pod_hash: str, pods: list[Pod | None]) -> None:
    """Delete the outdated pod with the highest ordinal down to the partition, if those above it are available."""
    limits = owner.spec.update_strategy.rolling_update
    for pod in reversed(pods[limits.partition :]):
        if pod and pod.active and revisions.hash_of(pod) != pod_hash:
            pod_control.delete_pod(plane, owner, pod, WriteReason.ROLLOUT)
            return
        if not (pod and ownership.available(plane, owner, pod, sync, owner.key)):
            return


def _update_several(plane: ControlPlane, owner: StatefulSet, pod_hash: str, pods: list[Pod | None]) -> None:
    """Delete outdated pods from the highest ordinal down to the partition, until `maxUnavailable` are unavailable."""
    limits = owner.spec.update_strategy.rolling_update
    outdated = [p for p in reversed(pods[limits.partition :]) if p and p.active and revisions.hash_of(p) != pod_hash]
    if not outdated:
        return
    available = {
        pod.key for pod in pods if pod and pod.active and ownership.available(plane, owner, pod, sync, owner.key)
    }
    most = max(scale_int_or_percent(limits.max_unavailable or 1, owner.spec.replicas, round_up=False), 1)
    allowed = max(most - (len(pods) - len(available)), 0)
    doomed = outdated[:allowed]
    if plane.behaviours.unavailable_stateful_pods_updated_first:
        broken = [pod for pod in outdated if pod.key not in available]
        doomed = broken + [pod for pod in outdated if pod.key in available][:allowed]
    for pod in doomed:
        pod_control.delete_pod(plane, owner, pod, WriteReason.ROLLOUT)


def sync_status(plane: ControlPlane, key: str) -> None:
    owner = plane.store.get_by_key(StatefulSet, key)
    if owner is None or owner.terminating:
        return
    pods, pod_hash = plane.store.pods_of(owner).values(), revisions.current_hash(plane, owner)
    hashes = [revisions.hash_of(pod) for pod in pods if not pod.terminating]
    status = StatefulSetStatus(
        observed_generation=owner.metadata.generation,
        replicas=len(pods),
        ready_replicas=sum(pod.status.ready for pod in pods),
        available_replicas=sum(ownership.available(plane, owner, pod, sync, key) for pod in pods),
        updated_replicas=hashes.count(pod_hash),
        update_revision=pod_hash,
    )
    rolled_out = status.updated_replicas == status.ready_replicas == status.replicas == owner.spec.replicas
    completes = rolled_out and owner.spec.update_strategy.type != "OnDelete"
    current = pod_hash if completes else owner.status.current_revision or pod_hash
    status = replace(status, current_revision=current, current_replicas=hashes.count(current))
    update_status(plane, owner, status)
    revisions.prune(plane, replace(owner, status=status))
