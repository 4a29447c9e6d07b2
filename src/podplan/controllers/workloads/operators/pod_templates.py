"""Builds the pod templates that adapters return, and carries a change in one over to the template in a dump."""

from collections.abc import Iterable

from podplan.admission.patches import merge_patch
from podplan.model.base import Labels
from podplan.model.documents import Json, without
from podplan.model.nodes import HOSTNAME
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.model.workloads import Template

_UNKNOWN_IMAGE = "podplan.dev/chosen-by-the-operator"
_NAMED_LISTS = ("containers", "initContainers", "volumes")


def template_of(labels: Labels, spec: Json, base: Json | None = None) -> Json:
    """Return a template with these labels and the fields of `spec` that are set, over a user's own template.

    Raise InputError if the result is malformed.
    """
    template = Template.of(base or {}).document()
    template["metadata"]["labels"] = template["metadata"].get("labels", {}) | labels
    template["spec"] |= {field: value for field, value in spec.items() if value}
    return Template.of(template).document()


def container(name: str, resources: Json, image: str = "") -> Json:
    """Return a container that the operator writes. It is taken to meet the `restricted` Pod Security Standard."""
    security = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    fields = {"name": name, "image": image, "resources": resources, "securityContext": security}
    checked = template_of({}, {"containers": [{field: value for field, value in fields.items() if value}]})
    return dict(checked["spec"]["containers"][0])


def merge_containers(template: Json, containers: Iterable[Json]) -> None:
    """Put the operator's containers first in a template. The fields of the user's container of the same name win."""
    written = {each.get("name"): each for each in template["spec"].get("containers", ())}
    merged = [merge_patch(each, written.pop(each["name"], {})) for each in containers]
    template["spec"]["containers"] = [*merged, *written.values()]


def add_empty_dir(template: Json, name: str, *, in_memory: bool = False) -> None:
    """Add an emptyDir volume, unless the user has one of that name. A drain and the cluster autoscaler heed these."""
    volumes = template["spec"].setdefault("volumes", [])
    if all(volume.get("name") != name for volume in volumes):
        volumes.append({"name": name, "emptyDir": {"medium": "Memory"} if in_memory else {}})


def with_images(template: Json) -> Json:
    """Return a copy in which every container has an image, as admission requires."""
    template = Template.of(template).document()
    for each in (*template["spec"].get("containers", ()), *template["spec"].get("initContainers", ())):
        each.setdefault("image", _UNKNOWN_IMAGE)
    return template


def claim_spec(size: str | int, storage_class: str | None = None) -> Json:
    """Return the spec of a ReadWriteOnce claim."""
    spec: Json = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": str(size)}}}
    if storage_class is not None:
        spec["storageClassName"] = storage_class
    return spec


def claim_template(written: Json, default_name: str = "") -> Json:
    """Return a user's volumeClaimTemplate with a name and, by default, the access mode ReadWriteOnce."""
    defaults = {"metadata": {"name": default_name}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    template: Json = merge_patch(defaults, written)
    return template


def add_pod_affinity(template: Json, field: str, term: Json, weight: int | None = None) -> None:
    """Add a term to `podAffinity` or `podAntiAffinity`. With a weight it is preferred, and otherwise required."""
    terms = template["spec"].setdefault("affinity", {}).setdefault(field, {})
    if weight is None:
        terms.setdefault(REQUIRED, []).append(term)
    else:
        terms.setdefault(PREFERRED, []).append({"weight": weight, "podAffinityTerm": term})


def affinity_term(labels: Labels, topology_key: str = HOSTNAME) -> Json:
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": topology_key}


def add_exclusive_placement(template: Json, label: str, topology_key: str) -> None:
    """Keep the pods that share a label's value in one domain, which has no pod with another value."""
    value = template["metadata"]["labels"][label]
    others = [{"key": label, "operator": "Exists"}, {"key": label, "operator": "NotIn", "values": [value]}]
    add_pod_affinity(template, "podAffinity", affinity_term({label: value}, topology_key))
    term = {"labelSelector": {"matchExpressions": others}, "topologyKey": topology_key}
    add_pod_affinity(template, "podAntiAffinity", term)


def require_node_label(template: Json, key: str, values: Iterable[str] = ()) -> None:
    """Add to each term of the required node affinity that a label exists or, with values, has one of them."""
    requirement = {"key": key, "operator": "In", "values": list(values)}
    if not requirement["values"]:
        requirement = {"key": key, "operator": "Exists"}
    affinity = template["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
    for term in affinity.setdefault(REQUIRED, {}).setdefault("nodeSelectorTerms", [{}]):
        term.setdefault("matchExpressions", []).append(requirement)


def _changed_fields(real: Json, before: Json, after: Json) -> Json:
    """Return `real` with the fields set or removed in which `after` differs from `before`."""
    changed = {field: value for field, value in after.items() if before.get(field) != value}
    return without(real, *(before.keys() - after.keys())) | changed


def _changed_items(real: list[Json], before: list[Json], after: list[Json]) -> list[Json]:
    """Do the same for containers or volumes, which are matched by name."""
    items, old, new = ({item.get("name"): item for item in each} for each in (real, before, after))
    for name, item in new.items():
        if name in items:
            # An adapter only assumes a container's security context, so the real one stays.
            earlier, later = (without(each, "securityContext") for each in (old.get(name, {}), item))
            items[name] = _changed_fields(items[name], earlier, later)
        elif item != old.get(name):
            items[name] = item
    return [item for name, item in items.items() if name in new or name not in old]


def with_change(real: Json, before: Json, after: Json) -> Json:
    """Return the operator's real template, changed as the adapter's has changed from `before` to `after`.

    An adapter knows only part of what an operator writes, and this keeps the rest.
    """
    real, before, after = (Template.of(template).document() for template in (real, before, after))
    spec = _changed_fields(real["spec"], before["spec"], after["spec"])
    for field in _NAMED_LISTS:
        lists = (template["spec"].get(field, []) for template in (real, before, after))
        spec.pop(field, None)
        if items := _changed_items(*lists):
            spec[field] = items
    if spec.get("priorityClassName") != real["spec"].get("priorityClassName"):
        spec = without(spec, "priority", "preemptionPolicy")
    metadata = real["metadata"]
    for field in ("labels", "annotations"):
        if values := _changed_fields(*(template["metadata"].get(field, {}) for template in (real, before, after))):
            metadata[field] = values
    return with_images({"metadata": metadata, "spec": spec})
