"""What `-f` does: `kubectl apply` of each manifest in turn, with a refusal traced to its line."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import groupby, repeat

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from podplan.cluster import clock, second_core, spawning, writes
from podplan.cluster.applying import apply, as_created, in_namespace, is_pod
from podplan.cluster.controllers import job
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.intake.manifests import Manifest
from podplan.intake.vetting import TOO_MANY_PODS
from podplan.model.base import Object
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, InputError
from podplan.model.limits import MAX_PODS, MAX_REPLICAS
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.warnings import Warnings
from podplan.model.workloads import CronJob

WORTH_A_PROCESS = 500
BATCH = 32
"""Pods go through each stage together, which keeps its code in the processor's cache."""

_UNITS = "; write it like 256Mi, 1G or 500m, with no B and no space"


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


class _Applying:
    def __init__(self, plane: ControlPlane, manifests: list[Manifest], namespace: str | None) -> None:
        self._plane, self._manifests, self._namespace = plane, manifests, namespace
        namespaces = (manifest.document for manifest in manifests if manifest.document["kind"] == "Namespace")
        self._defined = {str(document["metadata"].get("name")) for document in namespaces}

    def drafts(self) -> Generator[Object | None, None, None]:
        """Pods in a row can be admitted ahead, since a pod's creation changes nothing that admission reads."""
        for are_pods, group in groupby(self._manifests, lambda manifest: is_pod(manifest.document)):
            run = list(group)
            if not are_pods or len(run) < WORTH_A_PROCESS:
                yield from repeat(None, len(run))
                continue
            batches = [run[start : start + BATCH] for start in range(0, len(run), BATCH)]
            with closing(second_core.ahead(self._drafted, batches)) as lines:
                for batch, line in zip(batches, lines, strict=True):
                    yield from self._decoded(line) or repeat(None, len(batch))

    def apply(self, manifest: Manifest, draft: Object | None) -> Ref:
        try:
            return ref_of((self._create_drafted(draft) if draft else None) or self._apply_afresh(manifest))
        except InputError as error:
            raise InputError(error.cause, manifest.locate("metadata.namespace")) from None
        except ApiError as error:
            if _over_a_limit(error):
                return self._note_refusal(manifest, error)
            field = error.causes[0].field if error.causes else ""
            hint = _UNITS if "quantities must match" in error.message else ""
            raise InputError(error.message + hint, manifest.locate(field) if field else manifest.origin) from None

    def _sent(self, manifest: Manifest) -> Json:
        return in_namespace(self._plane, manifest.document, self._namespace)

    def _apply_afresh(self, manifest: Manifest) -> Object:
        document = self._sent(manifest)
        self._ensure_namespace(document["metadata"].get("namespace"))
        return _apply_and_run(self._plane, document)

    def _drafted(self, batch: list[Manifest]) -> bytes:
        """Runs in a copy of the process. Pods about which there is anything to say are left to the original."""
        plane = self._plane
        plane.warnings, plane.in_force = Warnings(), {}
        try:
            sent = [as_created(plane, self._sent(manifest)) for manifest in batch]
            drafts = [writes.draft(plane, document, uid="") for document in sent]
        except (ApiError, InputError):
            return b""
        return b"" if plane.warnings.folded() or plane.in_force else msgspec.json.encode(drafts)

    def _decoded(self, line: bytes) -> list[Object]:
        try:
            return [self._plane.decoder.decode(raw, "v1", "Pod") for raw in msgspec.json.decode(line, type=list[Raw])]
        except (ValueError, msgspec.DecodeError):
            return []

    def _create_drafted(self, pod: Object) -> Object | None:
        """None if it turns out to be no plain creation."""
        plane = self._plane
        if plane.store.get(Pod, pod.metadata.namespace, pod.metadata.name):
            return None
        self._ensure_namespace(pod.metadata.namespace)
        return writes.commit(plane, replace(pod, metadata=replace(pod.metadata, uid=plane.identities.uid())))

    def _ensure_namespace(self, name: object) -> None:
        plane = self._plane
        if not isinstance(name, str) or not name or plane.store.get(Namespace, "", name):
            return
        writes.create(plane, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        if name not in self._defined and not plane.unknown(Namespace):
            plane.warnings.add("a namespace that nothing defines was created, where kubectl would fail", name)

    def _note_refusal(self, manifest: Manifest, error: ApiError) -> Ref:
        document = self._sent(manifest)
        metadata = document["metadata"]
        name = metadata.get("name") or metadata.get("generateName", "")
        ref = Ref(group_kind(document["apiVersion"], document["kind"]), metadata.get("namespace", ""), name)
        spawning.REFUSALS(self._plane)[ref] = spawning.Refusal(error.message, None)
        return ref


def apply_manifests(plane: ControlPlane, manifests: Iterable[Manifest], namespace: str | None) -> dict[Ref, Manifest]:
    """In file order. The controllers run after each object; the scheduler waits for `clock.settle`.

    Returns the manifest of each object. Raises InputError, which may leave the earlier objects applied.
    """
    manifests = list(manifests)
    _check_total(manifest for manifest in manifests if manifest.document["kind"] != "Pod")
    applying, applied = _Applying(plane, manifests, namespace), {}
    with closing(applying.drafts()) as drafts:
        for manifest, draft in zip(manifests, drafts, strict=True):
            applied[applying.apply(manifest, draft)] = manifest
            clock.run_controllers(plane)
    return applied
