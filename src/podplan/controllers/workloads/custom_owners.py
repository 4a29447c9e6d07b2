"""Custom owners, such as Argo Rollouts. Their own strategies are unknown here: pods are replaced one at a time."""

from podplan.admission.write import complete
from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import reference_to, workload_of
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import to_json
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import ownership, pod_control, replicaset, templates
from podplan.model.base import Object
from podplan.model.decoding import TYPES
from podplan.model.documents import Json, group_kind
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.model.workloads import CustomWorkload, ReplicaSet, Template, Workload

_MARK = "podplan.dev/template-hash"

_AS_LOADED = ControllerState[str, tuple[str, int]]("custom owners' templates and counts in the dump")
_KINDS = ControllerState[str, None]("kinds of custom owner")


def source_of(plane: ControlPlane, owner: CustomWorkload) -> Workload | None:
    """What holds its template: the workload that it refers to, or else itself."""
    if (reference := owner.spec.workload_ref) is None:
        return owner
    source = plane.store.find(
        group_kind(reference.api_version or "apps/v1", reference.kind), owner.namespace, reference.name
    )
    return source if isinstance(source, Workload) else None


def template_of(plane: ControlPlane, owner: CustomWorkload) -> Template | None:
    source = source_of(plane, owner)
    return source.spec.template if source else None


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
            hashes = [member.labels.get(_MARK) for member in plane.store.owned(ReplicaSet, owner)]
            if template and plane.store.dependents(owner) and _hash_of(template) not in hashes:
                _AS_LOADED(plane)[owner.uid] = (template.digest, owner.spec.replicas)
            on_any(plane, None, owner)


def _defaulted(plane: ControlPlane, template: Template) -> Json:
    """No API server fills in a custom resource's template, as one has those of its ReplicaSets."""
    pod = complete({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {}, "template": template.document()}, plane)
    defaulted: Json = template.document() | pod["template"]
    return defaulted


def _create_set(plane: ControlPlane, owner: CustomWorkload, template: Template) -> None:
    mark, document = _hash_of(template), _defaulted(plane, template)
    labels = document["metadata"]["labels"] = template.labels | {_MARK: mark}
    identity = {"name": f"{owner.name[:242]}-{mark}", "namespace": owner.namespace, "labels": labels}
    metadata = identity | {"ownerReferences": [to_json(reference_to(owner))]}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": document}
    pod_control.create_owned(
        plane, owner, {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}, sync
    )


def _scale(plane: ControlPlane, member: ReplicaSet, replicas: int) -> None:
    if replicas != member.spec.replicas:
        writes.patch(plane, member, {"spec": {"replicas": max(replicas, 0)}})


def sync(plane: ControlPlane, key: str) -> None:
    namespace, _, name = key.partition("/")
    for kind in list(_KINDS(plane)):
        owner = plane.store.find(kind, namespace, name)
        if isinstance(owner, CustomWorkload) and not owner.terminating:
            _sync(plane, owner)


def _sync(plane: ControlPlane, owner: CustomWorkload) -> None:
    if AssumptionName.CUSTOM_OWNERS in plane.assumptions.without:
        plane.warnings.add(f"a {owner.group_kind} holds a pod template, but podplan makes no pods for it", owner.key)
        return
    template = template_of(plane, owner)
    if template is None:
        plane.warnings.add("a workloadRef names a workload that podplan lacks, so it gets no new pods", owner.key)
    elif not any(
        isinstance(child, Workload) and not isinstance(child, ReplicaSet) for child in plane.store.dependents(owner)
    ):
        sentence = f"each {owner.kind} keeps its replicas, and its own rollout strategy is not modelled"
        plane.assume(AssumptionName.CUSTOM_OWNERS, sentence)
        _reconcile(plane, owner, template)


def _reconcile(plane: ControlPlane, owner: CustomWorkload, template: Template) -> None:
    if plane.loaded.lacks(owner):
        ownership.adopt(
            plane, owner, [m for m in plane.all(ReplicaSet, owner.namespace) if not m.metadata.owner_references]
        )
    members = sorted(plane.store.owned(ReplicaSet, owner), key=lambda member: ownership.created_at(plane, member))
    wanted, (digest, count) = owner.spec.replicas, _AS_LOADED(plane).get(owner.uid, ("", 0))
    active = [member for member in members if member.spec.replicas]
    if digest == template.digest:
        if not members:
            replicaset.manage_replicas(plane, owner, sync, template)
        elif wanted != count:
            _AS_LOADED(plane)[owner.uid] = (digest, wanted)
            newest = (active or members)[-1]
            _scale(plane, newest, newest.spec.replicas + wanted - count)
        return
    _AS_LOADED(plane).pop(owner.uid, None)
    written, mark = _defaulted(plane, template), _hash_of(template)
    for member in (*reversed(active), *members):
        ours = member.labels.get(_MARK)
        if ours == mark or (
            not ours and not digest and templates.could_make(written, member.spec.template.document(), "")
        ):
            _roll(plane, owner, member, [other for other in active if other is not member])
            return
    _create_set(plane, owner, template)


def _roll(plane: ControlPlane, owner: CustomWorkload, new: ReplicaSet, old: list[ReplicaSet]) -> None:
    """One more new pod once the rest are ready, and then one old pod fewer."""
    direct = [pod for pod in plane.store.pods_of(owner).values() if pod.active]
    remaining, wanted = sum(member.spec.replicas for member in old) + len(direct), owner.spec.replicas
    ready = plane.store.pod_counts(new)[1]
    if remaining > max(wanted - ready, 0):
        if old:
            _scale(plane, old[0], old[0].spec.replicas - 1)
        else:
            deletion.delete(plane, direct[0], reason=WriteReason.ROLLOUT)
    else:
        _scale(plane, new, min(wanted - remaining + 1, wanted))


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    obj = new or old
    if isinstance(obj, CustomWorkload):
        plane.workqueue.add(sync, obj.key)
        _KINDS(plane)[obj.group_kind] = None
    elif obj and plane.controller_state.get(_KINDS.name):
        _wake_owners_of(plane, obj)


def _wake_owners_of(plane: ControlPlane, obj: Object) -> None:
    if isinstance(obj, Pod | ReplicaSet):
        top = plane.store.find(*workload_of(plane.store, obj))
        if isinstance(top, CustomWorkload):
            plane.workqueue.add(sync, top.key)
    elif isinstance(obj, Workload):
        for owner in (owner for kind in _KINDS(plane) for owner in plane.store.list_kind(kind, obj.namespace)):
            if isinstance(owner, CustomWorkload) and owner.spec.workload_ref:
                plane.workqueue.add(sync, owner.key)


CONTROLLER = Controller([Watch(Pod | Workload, on_any)], start=start, state=[_AS_LOADED])
