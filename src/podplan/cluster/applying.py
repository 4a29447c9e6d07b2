"""`kubectl apply`: one object, or the manifests of `-f`."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podplan.admission.write import admit
from podplan.cluster import clock, inference, second_core, spawning, templates, writes
from podplan.cluster.controllers import job, revisions
from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import additions
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref, ref_of
from podplan.intake.manifests import Manifest
from podplan.intake.redaction import redact
from podplan.intake.vetting import TOO_MANY_PODS
from podplan.model import schema
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, InputError
from podplan.model.limits import MAX_PODS, MAX_REPLICAS
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.warnings import Warnings
from podplan.model.workloads import CronJob, DaemonSet, Deployment, ReplicaSet, StatefulSet, Workload

_UNITS = "; write it like 256Mi, 1G or 500m, with no B and no space"
_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Applied(NamedTuple):
    obj: Object
    outcome: str
    """kubectl's word: `created`, `configured` or `unchanged`."""


def _namespaced(plane: ControlPlane, api_version: str, kind: str) -> bool:
    if resource := schema.resource_for(api_version, kind):
        return resource.namespaced
    for definition in plane.store.each(DEFINITIONS):
        spec = render(plane, definition).get("spec") or {}
        if group_kind(f"{spec.get('group')}/", (spec.get("names") or {}).get("kind", "")) == group_kind(
            api_version, kind
        ):
            return bool(spec.get("scope") != "Cluster")
    return True


def in_namespace(plane: ControlPlane, document: Json, namespace: str | None) -> Json:
    """The document with the namespace that kubectl would send it to. `namespace` is that of `-n`."""
    metadata = dict(document.get("metadata") or {})
    written = metadata.pop("namespace", None)
    if _namespaced(plane, document["apiVersion"], document["kind"]):
        if written and namespace and written != namespace:
            raise InputError(
                f'the object is in namespace "{written}", which does not match the namespace "{namespace}"'
            )
        metadata["namespace"] = written or namespace or "default"
    return document | {"metadata": metadata}


def _is_pod(document: Json) -> bool:
    return bool(document["kind"] == "Pod" and document["apiVersion"] == "v1")


def _remembering(document: Json) -> Json:
    """The document with kubectl's note of itself, by which the next apply will know what was dropped."""
    metadata = document["metadata"]
    annotations = metadata.get("annotations") or {}
    if not isinstance(annotations, dict):
        return document  # admission has the words for this
    annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    note = _sorted_json(document | {"metadata": metadata | {"annotations": annotations}}).decode() + "\n"
    if len(note) > 2**17:  # it would pass the limit on annotations; such objects are applied on the server's side
        return document
    return document | {"metadata": metadata | {"annotations": annotations | {LAST_APPLIED: note}}}


def _as_created(plane: ControlPlane, document: Json) -> Json:
    sent = _remembering(document)
    return additions.with_sidecars(plane, sent) if _is_pod(document) else sent


def _last_applied(plane: ControlPlane, old: Object, live: Json, document: Json) -> Json | None:
    try:
        note = msgspec.json.decode(old.metadata.annotations.get(LAST_APPLIED, "null"), type=Json | None)
    except msgspec.DecodeError:
        note = None
    if note is not None or not isinstance(old, Workload):
        return note
    present = old.spec.template.document()["spec"]
    fields = (*templates.PLACEMENT_FIELDS, "tolerations", "priorityClassName")
    if "meta.helm.sh/release-name" in old.metadata.annotations:
        # Helm keeps its own record, and drops what a chart no longer has.
        return {"spec": {"template": {"spec": {field: present[field] for field in fields if field in present}}}}
    wanted = admit(document | {"metadata": live["metadata"]}, plane)["spec"]["template"]["spec"]
    for field in (field for field in fields if present.get(field) and field not in wanted):
        cause = f"{field} stays though the manifest lacks it, as with kubectl apply on an object that it did not create"
        plane.warnings.add(cause, f"{old.kind}/{old.name}")
    return None


def apply(plane: ControlPlane, document: Json, *, keep_replicas: bool = False) -> Applied:
    """`document` has been through `in_namespace`. Raises ApiError, having changed nothing."""
    metadata, kind = document["metadata"], group_kind(document["apiVersion"], document["kind"])
    name, namespace = metadata.get("name"), metadata.get("namespace", "")
    old = plane.store.find(kind, namespace, name) if isinstance(name, str) and isinstance(namespace, str) else None
    if old is None:
        return Applied(writes.create(plane, _as_created(plane, document)), "created")
    if plane.recorded.salt and (loaded := plane.loaded.find(kind, namespace, old.name)) and loaded.uid == old.uid:
        document = redact(document, plane.recorded.salt)  # like is compared with like
    if inferred(old) and isinstance(old, Workload):
        return Applied(_take_over(plane, old, _remembering(document)), "configured")
    from podplan.admission.patches import three_way_merge

    live = render(plane, old)
    last = _last_applied(plane, old, live, document)
    if keep_replicas and last and isinstance(last.get("spec"), dict):
        last["spec"].pop("replicas", None)
    merged = three_way_merge(live, last, _remembering(document))
    merged["metadata"].pop("resourceVersion", None)  # a manifest that was once a dump is not stale for that
    new = writes.update(plane, old, merged)
    return Applied(new, "unchanged" if new is old else "configured")


def _take_over(plane: ControlPlane, old: Workload, document: Json) -> Object:
    """The real owner replaces an inferred one. Pods that it could have made count as up to date."""
    live = render(plane, old)
    identity = {field: live["metadata"][field] for field in ("uid", "creationTimestamp")}
    admitted = admit(document | {"metadata": document["metadata"] | identity}, plane)
    admitted["metadata"] |= identity | {"generation": old.metadata.generation + 1}
    if "replicas" in live["spec"] and document["spec"].get("replicas") is None:
        admitted["spec"]["replicas"] = live["spec"]["replicas"]
    new = writes.decode(plane, admitted | {"status": live.get("status")})
    assert isinstance(new, Workload)
    template = new.spec.template.document()
    if isinstance(new, Deployment):
        for member in plane.store.owned(ReplicaSet, old):
            if templates.could_make(template, member.spec.template.document(), new.kind):
                plane.write(inference.with_template(plane, member, template))
    elif isinstance(new, StatefulSet | DaemonSet):
        for revision in revisions.history(plane, new):
            if templates.could_make(template, revision.data.spec.template.document(), new.kind):
                twin = inference.revision_of(plane, new, revisions.mark_of(new, revision), revision.revision)
                plane.write(replace(twin, metadata=revision.metadata, key=revision.key))
    return plane.write(new)


def _ensure_namespace(plane: ControlPlane, name: object, defined: set[str]) -> None:
    if not isinstance(name, str) or not name or plane.store.get(Namespace, "", name):
        return
    writes.create(plane, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    if name not in defined and not plane.unknown(Namespace):
        plane.warnings.add("a namespace that nothing defines was created, where kubectl would fail", name)


def _over_a_limit(error: ApiError) -> bool:
    """A quota or a LimitRange says no: the manifest is sound, and this is the answer."""
    return error.code == 403 and all(cause.field in ("spec.containers", "spec.resources") for cause in error.causes)


def _apply_and_run(plane: ControlPlane, document: Json) -> Object:
    metadata = document["metadata"]
    old = plane.store.get(CronJob, str(metadata.get("namespace")), str(metadata.get("name")))
    obj = apply(plane, document, keep_replicas=True).obj
    if isinstance(obj, CronJob) and (old is None or old.metadata.generation != obj.metadata.generation):
        job.run_once(plane, obj.key)
    return obj


def _check_total(manifests: Iterable[Manifest]) -> None:
    """Before any pod is made. One workload that asks for too many is left to admission."""
    total = 0
    for manifest in manifests:
        spec = manifest.document.get("spec")
        for field in ("replicas", "parallelism") if isinstance(spec, dict) else ():
            count = manifest.document["spec"].get(field)
            total += count if isinstance(count, int) and 0 < count <= MAX_REPLICAS else 0
            if total > MAX_PODS:
                raise InputError(TOO_MANY_PODS, manifest.locate(f"spec.{field}"))


def _drafted(plane: ControlPlane, namespace: str | None, manifest: Manifest) -> bytes:
    """For a copy of the process. A pod about which there is anything to say is left to the original."""
    plane.warnings, plane.in_force = Warnings(), {}
    try:
        pod = writes.draft(plane, _as_created(plane, in_namespace(plane, manifest.document, namespace)), uid="")
    except (ApiError, InputError):
        return b""
    return b"" if plane.warnings.folded() or plane.in_force else msgspec.json.encode(pod)


def _drafts(plane: ControlPlane, manifests: list[Manifest], namespace: str | None) -> Generator[bytes, None, None]:
    """Pods in a row can be admitted ahead, since a pod's creation changes nothing that admission reads."""
    for are_pods, group in groupby(manifests, lambda manifest: _is_pod(manifest.document)):
        run = list(group)
        yield from second_core.ahead(partial(_drafted, plane, namespace), run) if are_pods else [b""] * len(run)


def _create_drafted(plane: ControlPlane, draft: bytes, defined: set[str]) -> Object | None:
    """None if it turns out to be no plain creation."""
    try:
        pod = plane.decoder.decode(draft, "v1", "Pod")
    except ValueError:
        return None
    if plane.store.get(Pod, pod.metadata.namespace, pod.metadata.name):
        return None
    _ensure_namespace(plane, pod.metadata.namespace, defined)
    return writes.commit(plane, replace(pod, metadata=replace(pod.metadata, uid=plane.identities.uid())))


def _apply_manifest(
    plane: ControlPlane, manifest: Manifest, draft: bytes, namespace: str | None, defined: set[str]
) -> Ref:
    try:
        obj = _create_drafted(plane, draft, defined) if draft else None
        if obj is None:
            document = in_namespace(plane, manifest.document, namespace)
            _ensure_namespace(plane, document["metadata"].get("namespace"), defined)
            obj = _apply_and_run(plane, document)
        return ref_of(obj)
    except InputError as error:
        raise InputError(error.cause, manifest.locate("metadata.namespace")) from None
    except ApiError as error:
        if not _over_a_limit(error):
            field = error.causes[0].field if error.causes else ""
            hint = _UNITS if "quantities must match" in error.message else ""
            raise InputError(error.message + hint, manifest.locate(field) if field else manifest.origin) from None
        document = in_namespace(plane, manifest.document, namespace)
        metadata = document["metadata"]
        name = metadata.get("name") or metadata.get("generateName", "")
        ref = Ref(group_kind(document["apiVersion"], document["kind"]), metadata.get("namespace", ""), name)
        spawning.REFUSALS(plane)[ref] = spawning.Refusal(error.message, None)
        return ref


def apply_manifests(plane: ControlPlane, manifests: Iterable[Manifest], namespace: str | None) -> dict[Ref, Manifest]:
    """What `-f` does, in file order. The controllers run after each object; the scheduler waits for `clock.settle`.

    Returns the manifest of each object. Raises InputError, which may leave the earlier objects applied.
    """
    manifests = list(manifests)
    _check_total(manifest for manifest in manifests if manifest.document["kind"] != "Pod")
    defined = {str(m.document["metadata"].get("name")) for m in manifests if m.document["kind"] == "Namespace"}
    applied: dict[Ref, Manifest] = {}
    with closing(_drafts(plane, manifests, namespace)) as drafts:
        for manifest, draft in zip(manifests, drafts, strict=True):
            applied[_apply_manifest(plane, manifest, draft, namespace, defined)] = manifest
            clock.run_controllers(plane)
    return applied
