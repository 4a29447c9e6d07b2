"""A stand-in for the operators of custom resources that have replicas and a pod template.

An Argo Rollout follows its own strategy. Any other kind has its pods replaced one at a time.
"""

from typing import TYPE_CHECKING

import msgspec

from podplan.admission.write import complete
from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import owned_metadata, workload_of
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import ownership, pod_control, replicaset, templates
from podplan.controllers.workloads.operators import registry
from podplan.model.base import Object
from podplan.model.custom_kinds import ROLLOUT
from podplan.model.documents import Json, group_kind
from podplan.model.kinds import TYPES
from podplan.model.pods import Pod
from podplan.model.rollout import RolloutStatus
from podplan.model.view import AssumptionName
from podplan.model.workloads import ARGO_HASH_LABEL, CustomWorkload, ReplicaSet, Template, Workload

if TYPE_CHECKING:
    from podplan.controllers.workloads.operators.argo_rollouts import Rollout

_HASH_LABEL = "podplan.dev/template-hash"

_AS_LOADED = ControllerState[str, tuple[str, int]]("custom owners' templates and counts in the dump")
"""By UID, the template's digest and the replicas of each owner whose template is still the dump's."""
_KINDS = ControllerState[str, None]("kinds of custom owner")


def source_of(plane: ControlPlane, owner: CustomWorkload) -> Workload | None:
    """Return the object that holds the owner's template: the workload in its workloadRef, or else itself."""
    if (reference := owner.spec.workload_ref) is None:
        return owner
    kind = group_kind(reference.api_version or "apps/v1", reference.kind)
    source = plane.store.find(kind, owner.namespace, reference.name)
    return source if isinstance(source, Workload) else None


def template_of(plane: ControlPlane, owner: CustomWorkload) -> Template | None:
    source = source_of(plane, owner)
    return source.spec.template if source else None


def _argo_rollout(owner: Object) -> "Rollout | None":
    """Return the fields of an Argo Rollout that has a strategy."""
    if owner.group_kind != ROLLOUT:
        return None
    from podplan.controllers.workloads.operators import adapter, argo_rollouts

    try:
        rollout = adapter.read(owner, argo_rollouts.Rollout)
    except msgspec.ValidationError:
        return None
    return rollout if rollout.spec.strategy.canary or rollout.spec.strategy.blue_green else None


def rollout_progress(plane: ControlPlane, owner: Object | None) -> RolloutStatus | None:
    """Return how far podplan has taken an Argo Rollout to its template. Return None if it is not following one."""
    rollout = _argo_rollout(owner) if owner else None
    if not isinstance(owner, CustomWorkload) or rollout is None or rollout.spec.paused:
        return None
    template, replica_sets = template_of(plane, owner), plane.store.owned(ReplicaSet, owner)
    new = [each for each in replica_sets if template and each.labels.get(_HASH_LABEL) == _hash_of(template)]
    if not new:
        return None
    wanted, ready = owner.spec.replicas, plane.store.pod_counts(new[0])[1]
    has_old_pods = any(each.spec.replicas for each in replica_sets if each is not new[0])
    return RolloutStatus(wanted, min(ready, wanted), has_old_pods, ready >= wanted and not has_old_pods, "")


def _hash_of(template: Template) -> str:
    return encode(int(template.digest, 16), 10)


def start(plane: ControlPlane) -> None:
    """Queue each custom owner.

    One with pods in the dump may be half-way through a canary, and is left as it is until it changes. A rollout that
    podplan itself began, in a sandbox that was then saved, goes on.
    """
    untyped = (obj for kind in plane.store.kinds() if kind not in TYPES for obj in plane.store.list_kind(kind))
    for owner in untyped:
        if isinstance(owner, CustomWorkload):
            template = template_of(plane, owner)
            hashes = [each.labels.get(_HASH_LABEL) for each in plane.store.owned(ReplicaSet, owner)]
            if template and plane.store.dependents(owner) and _hash_of(template) not in hashes:
                _AS_LOADED(plane)[owner.uid] = (template.digest, owner.spec.replicas)
            on_any(plane, None, owner)


def _defaulted(plane: ControlPlane, template: Template) -> Json:
    """Return a template with its defaults, which the API server fills in for a ReplicaSet and not for a custom kind."""
    pod = complete({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {}, "template": template.document()}, plane)
    defaulted: Json = template.document() | pod["template"]
    return defaulted


def _avoid_stable_pods(plane: ControlPlane, owner: CustomWorkload, rollout: "Rollout", template: Json) -> None:
    """Add the strategy's antiAffinity to a new template. The stable ReplicaSet is the oldest that has replicas."""
    from podplan.controllers.workloads.operators import pod_templates

    stable = next((each for each in ownership.replica_sets(plane, owner) if each.spec.replicas), None)
    rule = rollout.spec.strategy.anti_affinity
    if stable and rule and (stable_hash := stable.spec.template.labels.get(ARGO_HASH_LABEL)):
        term, preferred = pod_templates.affinity_term({ARGO_HASH_LABEL: stable_hash}), rule.preferred
        pod_templates.add_pod_affinity(template, "podAntiAffinity", term, preferred.weight if preferred else None)


def _create_set(plane: ControlPlane, owner: CustomWorkload, template: Template) -> None:
    """Create a template's ReplicaSet, with no replicas yet."""
    template_hash, document = _hash_of(template), _defaulted(plane, template)
    labels = document["metadata"]["labels"] = template.labels | {_HASH_LABEL: template_hash}
    if rollout := _argo_rollout(owner):
        labels[ARGO_HASH_LABEL] = template_hash
        _avoid_stable_pods(plane, owner, rollout, document)
    metadata = owned_metadata(owner, f"{owner.name[:242]}-{template_hash}") | {"labels": labels}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": document}
    spec["minReadySeconds"] = owner.spec.min_ready_seconds
    replica_set = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    pod_control.create_owned(plane, owner, replica_set, sync)


def _scale(plane: ControlPlane, replica_set: ReplicaSet, replicas: int) -> None:
    if replicas != replica_set.spec.replicas:
        writes.patch(plane, replica_set, {"spec": {"replicas": max(replicas, 0)}})


def sync(plane: ControlPlane, key: str) -> None:
    namespace, _, name = key.partition("/")
    for kind in list(_KINDS(plane)):
        owner = plane.store.find(kind, namespace, name)
        if isinstance(owner, CustomWorkload) and not owner.terminating and not registry.has_adapter(plane.store, kind):
            _sync(plane, owner)


def _sync(plane: ControlPlane, owner: CustomWorkload) -> None:
    if AssumptionName.CUSTOM_OWNERS in plane.assumptions.without:
        plane.warnings.add(f"a {owner.group_kind} holds a pod template, but podplan makes no pods for it", owner.key)
        return
    template = template_of(plane, owner)
    if template is None:
        plane.warnings.add("a workloadRef names a workload that podplan lacks, so it gets no new pods", owner.key)
    elif not any(isinstance(each, Workload) and each.KIND != ReplicaSet.KIND for each in plane.store.dependents(owner)):
        sentence = f"each {owner.kind} keeps its replicas, and its own rollout strategy is not modelled"
        if _argo_rollout(owner):
            sentence = "each Rollout follows its strategy, and its pauses and analyses pass at once"
        if not _is_at_rest(plane, owner, template):
            plane.assume(AssumptionName.CUSTOM_OWNERS, sentence)
        _reconcile(plane, owner, template)


def _is_at_rest(plane: ControlPlane, owner: CustomWorkload, template: Template) -> bool:
    """Return True if an owner is as in the dump and all its replicas are ready, so no answer depends on its rules."""
    if _AS_LOADED(plane).get(owner.uid) != (template.digest, owner.spec.replicas):
        return False
    ready = sum(plane.store.pod_counts(each)[1] for each in plane.store.owned(ReplicaSet, owner))
    return ready >= owner.spec.replicas


def _reconcile(plane: ControlPlane, owner: CustomWorkload, template: Template) -> None:
    """Scale an owner whose template is as in the dump. Otherwise find or create the template's ReplicaSet, and roll."""
    if plane.loaded.lacks(owner):
        orphans = [each for each in plane.all(ReplicaSet, owner.namespace) if not each.metadata.owner_references]
        ownership.adopt(plane, owner, orphans)
    replica_sets = ownership.replica_sets(plane, owner)
    wanted = owner.spec.replicas
    digest, count = _AS_LOADED(plane).get(owner.uid, ("", 0))
    active = [each for each in replica_sets if each.spec.replicas]
    if digest == template.digest:
        if not replica_sets:
            replicaset.manage_replicas(plane, owner, sync, template)
        elif wanted != count:
            _AS_LOADED(plane)[owner.uid] = (digest, wanted)
            newest = (active or replica_sets)[-1]
            _scale(plane, newest, newest.spec.replicas + wanted - count)
        return
    _AS_LOADED(plane).pop(owner.uid, None)
    written, template_hash = _defaulted(plane, template), _hash_of(template)
    for each in (*reversed(active), *replica_sets):
        labelled_hash = each.labels.get(_HASH_LABEL)
        adopted = not labelled_hash and not digest and templates.could_make(written, each.spec.template.document(), "")
        if adopted or labelled_hash == template_hash:
            _roll(plane, owner, each, [other for other in active if other is not each])
            return
    _create_set(plane, owner, template)


def _roll(plane: ControlPlane, owner: CustomWorkload, new: ReplicaSet, old: list[ReplicaSet]) -> None:
    """Take one step of a rollout: remove an old pod if enough new ones are ready, or else add a new one."""
    direct = [pod for pod in plane.store.pods_of(owner).values() if pod.active]
    remaining, wanted = sum(each.spec.replicas for each in old) + len(direct), owner.spec.replicas
    ready = plane.store.pod_counts(new)[1]
    if not direct and (rollout := _argo_rollout(owner)):
        _follow_strategy(plane, owner, rollout, new, old)
    elif remaining > max(wanted - ready, 0):
        if old:
            _scale(plane, old[0], old[0].spec.replicas - 1)
        else:
            deletion.delete(plane, direct[0], reason=WriteReason.ROLLOUT)
    else:
        _scale(plane, new, min(wanted - remaining + 1, wanted))


def _follow_strategy(
    plane: ControlPlane, owner: CustomWorkload, rollout: "Rollout", new: ReplicaSet, old: list[ReplicaSet]
) -> None:
    """Take one step of a canary or blue-green rollout. The stable ReplicaSet, which is the oldest, shrinks last."""
    from podplan.controllers.workloads.operators.argo_rollouts import ReplicaSetSizes, next_sizes

    if rollout.spec.paused and old:
        return
    present = ReplicaSetSizes(new.spec.replicas, sum(each.spec.replicas for each in old))
    sizes = next_sizes(rollout.spec.strategy, owner.spec.replicas, present, replicaset.available(plane, new))
    surplus = present.old - sizes.old
    for each in reversed(old):
        removed = min(surplus, each.spec.replicas)
        _scale(plane, each, each.spec.replicas - removed)
        surplus -= removed
    _scale(plane, new, sizes.new)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    obj = new or old
    if isinstance(obj, CustomWorkload):
        plane.workqueue.add(sync, obj.key)
        _KINDS(plane)[obj.group_kind] = None
    elif obj and _KINDS(plane):
        _enqueue_owners_of(plane, obj)


def _enqueue_owners_of(plane: ControlPlane, obj: Object) -> None:
    if isinstance(obj, Pod | ReplicaSet):
        top = plane.store.find(*workload_of(plane.store, obj))
        if isinstance(top, CustomWorkload):
            plane.workqueue.add(sync, top.key)
    elif isinstance(obj, Workload):
        for owner in (owner for kind in _KINDS(plane) for owner in plane.store.list_kind(kind, obj.namespace)):
            if isinstance(owner, CustomWorkload) and owner.spec.workload_ref:
                plane.workqueue.add(sync, owner.key)


CONTROLLER = Controller([Watch(Pod | Workload, on_any)], start=start, state=[_AS_LOADED])
