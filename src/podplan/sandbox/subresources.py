"""Scale and binding, which show or change one field of an object."""

from podplan.admission import refusals
from podplan.admission.patches import merge_patch
from podplan.cluster.controllers import scheduling
from podplan.cluster.writes import not_found
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.paths import at, text
from podplan.model.pods import Pod
from podplan.sandbox import reading, tables, writing
from podplan.sandbox.calls import Call, mistyped
from podplan.sandbox.catalog import CustomResource, ScalePaths
from podplan.sandbox.cells import selector_text
from podplan.sandbox.replies import success


def _scale_paths(call: Call) -> ScalePaths:
    resource = call.resource
    return (resource.defined.subresources.scale if isinstance(resource, CustomResource) else None) or ScalePaths()


def _scale_of(call: Call, obj: Object) -> Json:
    document, paths = call.show(obj), _scale_paths(call)
    kept = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
    replicas = at(document, paths.spec_replicas_path)
    selector = {"selector": selector_text(at(document, ".spec.selector"))} if call.resource.type else {}
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: value for key, value in document["metadata"].items() if key in kept},
        "spec": {"replicas": replicas} if replicas else {},
        "status": {"replicas": at(document, paths.status_replicas_path, 0)} | selector,
    }


def get_scale(call: Call) -> Json:
    obj = call.stored()
    scale = _scale_of(call, obj)
    return tables.scale_table(call, obj, scale) if reading.form_of(call) == "Table" else scale


def set_scale(call: Call, *, patch: bool) -> Json:
    old = call.stored()
    scale = writing.patched(call, _scale_of(call, old)) if patch else call.document("io.k8s.api.autoscaling.v1.Scale")
    replicas, faults = at(scale, ".spec.replicas", 0), refusals.Faults()
    if type(replicas) is not int:
        raise mistyped("spec.replicas", "a whole number")
    faults.check_not_negative({"replicas": replicas}, "spec", "replicas")
    if faults:
        raise refusals.invalid(scale | {"apiVersion": "autoscaling/v1", "kind": "Scale"}, faults)
    *holders, field = _scale_paths(call).spec_replicas_path.strip(".").split(".")
    change: Json = {field: replicas}
    for holder in reversed(holders):
        change = {holder: change}
    named = {key: scale["metadata"].get(key) for key in ("name", "uid", "resourceVersion")}
    return _scale_of(call, writing.update(call, old, merge_patch(call.show(old), change | {"metadata": named})))


def bind(call: Call) -> Json:
    """Serves both `pods/NAME/binding` and `bindings`."""
    binding = call.document("io.k8s.api.core.v1.Binding")
    name, node = binding["metadata"].get("name") or "", at(binding, ".target.name")
    if call.name not in ("", name):
        raise refusals.bad_request("name in URL does not match name in Binding object")
    if not node or not isinstance(node, str) or text(binding, ".target.kind", "Node") != "Node":
        raise refusals.bad_request("the target of a Binding must name a Node")
    pod = call.plane.store.get(Pod, call.namespace, name)
    if pod is None:
        raise not_found("pods", name)
    obstacles = {
        "is being deleted, cannot be assigned to a host": pod.terminating,
        f'is already assigned to node "{pod.node}"': pod.node,
        "has non-empty .spec.schedulingGates": pod.spec.scheduling_gates,
        "has another UID than the Binding": binding["metadata"].get("uid") not in (None, "", pod.uid),
    }
    for obstacle in (obstacle for obstacle, holds in obstacles.items() if holds):
        raise ApiError(
            409, "Conflict", f'Operation cannot be fulfilled on pods/binding "{name}": pod {name} {obstacle}'
        )
    if not call.dry_run:
        scheduling.bind(call.plane, pod, node)
    return success(code=201)
