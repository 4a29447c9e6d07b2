"""A workload's newest pod in a dump, beside its template. Their difference is what admission did."""

from typing import NamedTuple

from podplan.cluster.owners import inferred, pods_by_workload, pods_under
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref
from podplan.model.documents import Json, without_nulls
from podplan.model.pods import Pod
from podplan.model.workloads import REVISION_HASH, ControllerRevision, DaemonSet, StatefulSet, Workload

Containers = dict[tuple[str, str], Json]
"""Containers, by the list that they are in and their name."""

_SIDECAR_FIELDS = ("name", "image", "resources", "restartPolicy", "securityContext")


class Sample(NamedTuple):
    """The document of a running pod, and that of its template if the dump has it."""

    pod: Json
    template: Json | None


def containers_of(spec: Json) -> Containers:
    return {
        (field, container.get("name", "")): container
        for field in ("initContainers", "containers")
        for container in spec.get(field) or ()
    }


def as_sidecar(container: Json) -> Json:
    """Return the part of a running container that can go into another pod, which lacks its volumes."""
    return {field: container[field] for field in _SIDECAR_FIELDS if field in container}


def workloads(plane: ControlPlane) -> dict[Ref, list[Pod]]:
    """Return the dump's pods, by workload."""
    return plane.cached("pods by workload", lambda: pods_by_workload(plane.loaded))


def sample_of(plane: ControlPlane, workload: Ref) -> Sample | None:
    """Return a sample of the workload's pods in the dump. Only the dump's workloads are cached."""
    owner = plane.loaded.find(*workload)
    if owner is None:
        return None
    return plane.cached(("admitted pod", workload), lambda: newest(plane, pods_under(plane.loaded, owner)))


def newest(plane: ControlPlane, pods: list[Pod]) -> Sample | None:
    """Return a sample of the newest active pod, if there is one."""
    admitted = [pod for pod in pods if pod.active]
    if not admitted:
        return None
    pod = max(admitted, key=lambda pod: pod.metadata.creation_timestamp or plane.began)
    return Sample(without_nulls(render(plane, pod)), _template_of(plane, pod))


def _template_of(plane: ControlPlane, pod: Pod) -> Json | None:
    """Return the template that a pod of the dump was made from, if the dump has it."""
    owner = plane.loaded.owner(pod)
    if not isinstance(owner, Workload) or inferred(owner):
        return None
    if not isinstance(owner, StatefulSet | DaemonSet):
        return owner.spec.template.document()
    revision_hash = pod.labels.get(REVISION_HASH, "")
    for revision in plane.loaded.owned(ControllerRevision, owner):
        if revision_hash in (revision.name, revision.labels.get(REVISION_HASH)):
            return revision.data.spec.template.document()
    return None
