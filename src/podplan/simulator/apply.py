"""Does what `-f` asks: `kubectl apply` of each manifest in turn, with Helm's hooks run before and after."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.workloads import cronjob, pod_control
from podplan.controllers.workloads.operators import controller as operators
from podplan.model.base import Object
from podplan.model.custom_kinds import WorkloadAdapter
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, InputError
from podplan.model.limits import MAX_PODS, MAX_REPLICAS
from podplan.model.policies import Namespace
from podplan.model.workloads import CronJob
from podplan.readers.dump_checks import TOO_MANY_PODS
from podplan.readers.dumps import field_error
from podplan.readers.manifests import Manifest
from podplan.readers.objects import title_of
from podplan.simulator import clock, hooks
from podplan.simulator.apply_object import apply, in_namespace
from podplan.simulator.hooks import Hook
from podplan.simulator.phases import RunPhase, one_second


def _is_refused_by_policy(error: ApiError) -> bool:
    """Return True if a namespace's policy refuses a manifest that is sound, so that the refusal is the answer."""
    if error.code == 500:
        return not error.reason  # as PodTolerationRestriction refuses
    return error.code == 403 and all(cause.field in ("spec.containers", "spec.resources") for cause in error.causes)


def _apply_and_run(plane: ControlPlane, document: Json) -> Object:
    """Apply one object. A CronJob that is new or changed runs once, so that its pods are placed too."""
    metadata = document["metadata"]
    old = plane.store.get(CronJob, str(metadata.get("namespace")), str(metadata.get("name")))
    obj = apply(plane, document, keep_replicas=True).obj
    if isinstance(obj, CronJob) and (old is None or old.metadata.generation != obj.metadata.generation):
        cronjob.run_once(plane, obj.key)
    return obj


def _check_total(manifests: Iterable[Manifest]) -> None:
    """Raise InputError if the manifests together ask for too many pods. One that does so alone is left to admission."""
    total = 0
    for manifest in manifests:
        spec = manifest.document.get("spec")
        if not isinstance(spec, dict):
            continue
        for field in ("replicas", "parallelism"):
            count = spec.get(field)
            total += count if isinstance(count, int) and 0 < count <= MAX_REPLICAS else 0
            if total > MAX_PODS:
                raise InputError(TOO_MANY_PODS, manifest.location.locate(f"spec.{field}"))


def _ensure_namespace(plane: ControlPlane, name: object, defined: Container[str]) -> None:
    """Create the namespace if it is missing. Warn unless it is among those that the manifests define."""
    if not isinstance(name, str) or not name or plane.store.get(Namespace, "", name):
        return
    writes.create(plane, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    if name not in defined and not plane.unknown(Namespace):
        plane.warnings.add("a namespace that nothing defines was created, where kubectl would fail", name)


def _document(plane: ControlPlane, manifest: Manifest, namespace: str | None) -> Json:
    """Return a manifest's document with its namespace. As in Helm, `namespace` is only for those that name none."""
    return in_namespace(plane, manifest.document, None if manifest.document["metadata"].get("namespace") else namespace)


def _ref_to(document: Json) -> Ref:
    metadata = document["metadata"]
    name = metadata.get("name") or metadata.get("generateName", "")
    return Ref(group_kind(document["apiVersion"], document["kind"]), str(metadata.get("namespace", "")), str(name))


def _record_refusal(plane: ControlPlane, document: Json, error: ApiError) -> Ref:
    ref = _ref_to(document)
    pod_control.FAILED_CREATES(plane)[ref] = pod_control.FailedCreate(error.message, None)
    return ref


def _apply_manifest(plane: ControlPlane, manifest: Manifest, namespace: str | None, defined: Container[str]) -> Ref:
    """Apply one manifest. Raise InputError, with its file and line, if the API server finds it invalid."""
    document = _document(plane, manifest, namespace)
    if manifest.kind == WorkloadAdapter.KIND:
        try:
            plane.decoder.from_document(document)
        except ValueError as error:
            raise field_error(str(error), title_of(document), manifest.location) from None
    try:
        _ensure_namespace(plane, document["metadata"].get("namespace"), defined)
        obj = _apply_and_run(plane, document)
    except ApiError as error:
        if _is_refused_by_policy(error):
            return _record_refusal(plane, document, error)
        field = error.causes[0].field if error.causes else ""
        raise InputError(str(error), manifest.location.locate(field)) from None
    try:
        operators.check_readable(plane, obj)
    except InputError as error:
        raise field_error(error.cause, title_of(document), manifest.location) from None
    return ref_of(obj)


def _helm_action(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> str:
    """Return `upgrade` if any of the release's namespaced objects exists, or else `install`.

    Warn of the Jobs and Pods that only the other action would run, since those are not placed.
    """
    refs = (_ref_to(_document(plane, manifest, namespace)) for manifest in manifests if not manifest.hook_events)
    action, other = "install", "upgrade"
    if any(ref.namespace and plane.store.find(*ref) for ref in refs):
        action, other = other, action
    for hook in (*hooks.hooks_for(f"pre-{other}", manifests), *hooks.hooks_for(f"post-{other}", manifests)):
        if hook.is_awaited and {f"pre-{action}", f"post-{action}"}.isdisjoint(hook.manifest.hook_events):
            cause = f"on this cluster the release is an {action}, so a hook that runs only on {other} was left out"
            plane.warnings.add(cause, str(_ref_to(hook.manifest.document)))
    return action


def _hook_phases(
    event: Sequence[Hook], namespace: str | None, apply_one: Callable[[Manifest, ControlPlane], Ref]
) -> Iterator[RunPhase]:
    """Yield the phases that run the hooks of one event, each to its end before the next."""

    def delete_last_run(hook: Hook, plane: ControlPlane) -> None:
        hooks.delete_last_run(plane, hook, _ref_to(_document(plane, hook.manifest, namespace)))

    def create(hook: Hook, plane: ControlPlane) -> None:
        hooks.record_created(plane, hook, apply_one(hook.manifest, plane))
        clock.run_controllers(plane)

    for hook in event:
        yield RunPhase(partial(delete_last_run, hook), clock.run_controllers)
        yield RunPhase(partial(create, hook), clock.run_controllers)
        if hook.is_awaited:
            wait = partial(hooks.wait_for, hook=hook)
            yield RunPhase(wait, wait)
    if event:
        yield RunPhase(partial(hooks.delete_succeeded, hooks=event), clock.run_controllers)


def apply_phases(
    plane: ControlPlane,
    manifests: Sequence[Manifest],
    namespace: str | None,
    applied: dict[Ref, Manifest] | None = None,
) -> list[RunPhase]:
    """Return the phases of `-f`: a second passes, and then each object is applied, in file order.

    The controllers run after each object; the scheduler waits for `clock.settle`, unless a hook is waited for. Helm's
    pre- and post- hooks run before and after all other objects. Each object that is applied is entered in `applied`.
    """
    _check_total(manifest for manifest in manifests if manifest.document["kind"] != "Pod")
    documents = (manifest.document for manifest in manifests)
    defined = {str(document["metadata"].get("name")) for document in documents if document["kind"] == "Namespace"}

    def apply_one(manifest: Manifest, plane: ControlPlane) -> Ref:
        ref = _apply_manifest(plane, manifest, namespace, defined)
        if applied is not None:
            applied[ref] = manifest
        return ref

    def apply_and_sync(manifest: Manifest, plane: ControlPlane) -> None:
        apply_one(manifest, plane)
        clock.run_controllers(plane)

    ordinary = [manifest for manifest in manifests if not manifest.hook_events]
    phases = [RunPhase(partial(apply_and_sync, manifest), clock.run_controllers) for manifest in ordinary]
    if len(ordinary) < len(manifests):
        action = _helm_action(plane, manifests, namespace)
        before = _hook_phases(hooks.hooks_for(f"pre-{action}", manifests), namespace, apply_one)
        after = _hook_phases(hooks.hooks_for(f"post-{action}", manifests), namespace, apply_one)
        phases = [*before, *phases, *after]
    return [one_second(plane), *phases]


def apply_manifests(
    plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None, *, wait: bool = False
) -> dict[Ref, Manifest]:
    """Run the phases of `-f`, and return the manifest of each object. The second passes only with `wait`.

    An InputError may leave the earlier objects applied.
    """
    applied: dict[Ref, Manifest] = {}
    hooks.FAILED_HOOKS(plane).clear()  # those of an earlier release
    phases = apply_phases(plane, manifests, namespace, applied)
    for phase in phases if wait else phases[1:]:
        phase.begin(plane)
    return applied
