"""A pod's `resize` subresource."""

from msgspec.structs import replace

from podplan.admission.resize import admit_resize
from podplan.apiserver import quota, writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.paths import at, every
from podplan.model.pods import Pod


def report_resources(pod: Json, *, overwrite: bool) -> None:
    """Put each container's resources in its status, as a kubelet does once it has allocated them."""
    containers = every(pod, ".spec.containers[*]") + every(pod, ".spec.initContainers[*]")
    resources = {container.get("name"): container.get("resources") or {} for container in containers}
    for report in every(pod, ".status.containerStatuses[*]") + every(pod, ".status.initContainerStatuses[*]"):
        if overwrite or "resources" not in report:
            report["resources"] = resources.get(report.get("name"), {})
            report["allocatedResources"] = at(report, ".resources.requests", {})


def resize(plane: ControlPlane, old: Object, document: Json, *, dry_run: bool = False) -> Pod:
    """Give a pod the container resources of `document`. Return `old` if nothing changes."""
    if not isinstance(old, Pod) or not plane.behaviours.in_place_resize:
        raise ApiError(404, "NotFound", "the server could not find the requested resource")
    before = render(plane, old)
    report_resources(before, overwrite=False)  # podplan's kubelets report them only for a pod that is resized
    admitted = admit_resize(document, before, plane)
    if admitted == admit_resize(before, before, plane):
        return old
    admitted["metadata"]["generation"] = old.metadata.generation + 1
    pod = writes.decode(plane, admitted)
    assert isinstance(pod, Pod)
    pod = replace(pod, status=replace(old.status, resized=pod.status.resized))
    quota.check(plane, pod, old)
    return pod if dry_run else plane.write(pod)
