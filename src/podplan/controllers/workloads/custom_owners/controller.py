"""The controller of custom owners: it watches them, and leaves one as the dump has it until it changes."""

from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import ownership, replicaset
from podplan.controllers.workloads.custom_owners import argo, rollout
from podplan.controllers.workloads.custom_owners.revisions import HASH_LABEL, hash_of, scale, template_of
from podplan.controllers.workloads.operators import registry
from podplan.model.base import Object
from podplan.model.kinds import TYPES
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.model.workloads import CustomWorkload, ReplicaSet, Template, Workload

_AS_LOADED = ControllerState[str, tuple[str, int]]("custom owners' templates and counts in the dump")
"""By UID, the template's digest and the replicas of each owner whose template is still the dump's."""
_KINDS = ControllerState[str, None]("kinds of custom owner")


def start(plane: ControlPlane) -> None:
    """Queue each custom owner.

    One with pods in the dump may be half-way through a canary, and is left as it is until it changes. A rollout that
    podplan itself began, in a sandbox that was then saved, goes on.
    """
    untyped = (obj for kind in plane.store.kinds() if kind not in TYPES for obj in plane.store.list_kind(kind))
    for owner in untyped:
        if isinstance(owner, CustomWorkload):
            template = template_of(plane, owner)
            hashes = [each.labels.get(HASH_LABEL) for each in plane.store.owned(ReplicaSet, owner)]
            if template and plane.store.dependents(owner) and hash_of(template) not in hashes:
                _AS_LOADED(plane)[owner.uid] = (template.digest, owner.spec.replicas)
            on_any(plane, None, owner)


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
        if argo.rollout_of(owner):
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
    """Scale an owner whose template is as in the dump. Otherwise roll it to its template."""
    if plane.loaded.lacks(owner):
        orphans = [each for each in plane.all(ReplicaSet, owner.namespace) if not each.metadata.owner_references]
        ownership.adopt(plane, owner, orphans)
    replica_sets = ownership.replica_sets(plane, owner)
    wanted = owner.spec.replicas
    digest, count = _AS_LOADED(plane).get(owner.uid, ("", 0))
    if digest == template.digest:
        if not replica_sets:
            replicaset.manage_replicas(plane, owner, sync, template)
        elif wanted != count:
            _AS_LOADED(plane)[owner.uid] = (digest, wanted)
            active = [each for each in replica_sets if each.spec.replicas]
            newest = (active or replica_sets)[-1]
            scale(plane, newest, newest.spec.replicas + wanted - count)
        return
    _AS_LOADED(plane).pop(owner.uid, None)
    rollout.advance(plane, owner, template, sync, may_adopt=not digest)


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
