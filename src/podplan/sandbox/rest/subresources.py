"""The scale and binding subresources, each of which shows or changes one field of an object."""

from podplan.admission import refusals
from podplan.admission.patches import merge_patch
from podplan.apiserver.writes import not_found
from podplan.controllers import scheduling
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.paths import at, text
from podplan.model.pods import Pod
from podplan.printers.cells import selector_text
from podplan.sandbox.discovery.catalog import DefinedResource, ScalePaths
from podplan.sandbox.responses import success_status
from podplan.sandbox.rest import read, tables, write
from podplan.sandbox.rest.request import ResourceRequest, mistyped


def _scale_paths(request: ResourceRequest) -> ScalePaths:
    if isinstance(request.resource, DefinedResource):
        return request.resource.defined.subresources.scale or ScalePaths()
    return ScalePaths()


def _scale_of(request: ResourceRequest, obj: Object) -> Json:
    """Return the object's autoscaling/v1 Scale."""
    document, paths = request.present(obj), _scale_paths(request)
    kept = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
    replicas = at(document, paths.spec_replicas_path)
    selector = {"selector": selector_text(at(document, ".spec.selector"))} if request.resource.type else {}
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: value for key, value in document["metadata"].items() if key in kept},
        "spec": {"replicas": replicas} if replicas else {},
        "status": {"replicas": at(document, paths.status_replicas_path, 0)} | selector,
    }


def get_scale(request: ResourceRequest) -> Json:
    obj = request.get()
    scale = _scale_of(request, obj)
    return tables.scale_table(request, obj, scale) if read.accepted_form(request) == "Table" else scale


def set_scale(request: ResourceRequest, *, patch: bool) -> Json:
    """Serve a PUT or a PATCH of `scale`, as an update of the object's replica count."""
    old = request.get()
    if patch:
        scale = write.patched(request, _scale_of(request, old))
    else:
        scale = request.document("io.k8s.api.autoscaling.v1.Scale")
    replicas, faults = at(scale, ".spec.replicas", 0), refusals.FieldErrors()
    if type(replicas) is not int:
        raise mistyped("spec.replicas", "a whole number")
    faults.check_not_negative({"replicas": replicas}, "spec", "replicas")
    if faults:
        raise refusals.invalid(scale | {"apiVersion": "autoscaling/v1", "kind": "Scale"}, faults)
    *parents, field = _scale_paths(request).spec_replicas_path.strip(".").split(".")
    change: Json = {field: replicas}
    for parent in reversed(parents):
        change = {parent: change}
    named = {key: scale["metadata"].get(key) for key in ("name", "uid", "resourceVersion")}
    document = merge_patch(request.present(old), change | {"metadata": named})
    return _scale_of(request, write.update(request, old, document))


def bind(request: ResourceRequest) -> Json:
    """Serve both `pods/NAME/binding` and `bindings`."""
    binding = request.document("io.k8s.api.core.v1.Binding")
    name, node = binding["metadata"].get("name") or "", at(binding, ".target.name")
    if request.name not in ("", name):
        raise refusals.bad_request("name in URL does not match name in Binding object")
    if not node or not isinstance(node, str) or text(binding, ".target.kind", "Node") != "Node":
        raise refusals.bad_request("the target of a Binding must name a Node")
    pod = request.plane.store.get(Pod, request.namespace, name)
    if pod is None:
        raise not_found("pods", name)
    obstacles = {
        "is being deleted, cannot be assigned to a host": pod.terminating,
        f'is already assigned to node "{pod.node}"': pod.node,
        "has non-empty .spec.schedulingGates": pod.spec.scheduling_gates,
        "has another UID than the Binding": binding["metadata"].get("uid") not in (None, "", pod.uid),
    }
    for obstacle, applies in obstacles.items():
        if applies:
            message = f'Operation cannot be fulfilled on pods/binding "{name}": pod {name} {obstacle}'
            raise ApiError(409, "Conflict", message)
    if not request.dry_run:
        scheduling.bind(request.plane, pod, node)
    return success_status(code=201)
