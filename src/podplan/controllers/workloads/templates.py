"""Recovers a template from a pod, and tests whether a pod could have come from a template."""

from collections.abc import Iterator

from podplan.controllers.workloads.job_outcomes import INDEX
from podplan.controllers.workloads.statefulset import POD_INDEX, POD_NAME
from podplan.model.documents import Json, without_nulls
from podplan.model.nodes import REGION, ZONE
from podplan.model.podspec import REQUIRED
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH

PLACEMENT_FIELDS = ("nodeSelector", "affinity", "topologySpreadConstraints")
POD_GENERATION = "pod-template-generation"
"""The label of a DaemonSet's pod that says which generation of the template made it."""

_PER_POD_LABELS = (POD_NAME, POD_INDEX, REVISION_HASH, INDEX, POD_GENERATION)


def _keyed_terms(value: object) -> Iterator[Json]:
    """Yield the affinity terms and spread constraints that have matchLabelKeys or mismatchLabelKeys."""
    if isinstance(value, dict) and ("matchLabelKeys" in value or "mismatchLabelKeys" in value):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _keyed_terms(item)


def _drop_required_node_affinity(spec: Json) -> None:
    """Remove the required node affinity, which the DaemonSet controller replaces in each pod."""
    affinity = spec.get("affinity", {})
    affinity.get("nodeAffinity", {}).pop(REQUIRED, None)
    for holder, field in ((affinity, "nodeAffinity"), (spec, "affinity")):
        if not holder.get(field):
            holder.pop(field, None)


def from_pod(pod: Json, owner_kind: str, *, topology_copied: bool) -> Json:
    """Return a pod's template: the pod without its own labels and node, and without what admission derives anew.

    `topology_copied` says that a bound pod has its zone and region labels from its node, not from its template.
    """
    pod = without_nulls(pod)
    metadata, spec = pod["metadata"], pod["spec"]
    per_pod = (*_PER_POD_LABELS, ZONE, REGION) if topology_copied and spec.get("nodeName") else _PER_POD_LABELS
    from_priority_class = ("priority", "preemptionPolicy") if "priorityClassName" in spec else ()
    for field in ("nodeName", "ephemeralContainers", *from_priority_class):
        spec.pop(field, None)
    if owner_kind == "DaemonSet":
        _drop_required_node_affinity(spec)
    for term in _keyed_terms([spec.get("affinity"), spec.get("topologySpreadConstraints")]):
        selector = term.get("labelSelector", {})
        keys = term.get("matchLabelKeys", []) + term.get("mismatchLabelKeys", [])
        if written := [
            requirement for requirement in selector.pop("matchExpressions", []) if requirement.get("key") not in keys
        ]:
            selector["matchExpressions"] = written
    labels = {key: value for key, value in metadata.get("labels", {}).items() if key not in per_pod}
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != INDEX}
    return {"metadata": {"labels": labels} | ({"annotations": annotations} if annotations else {}), "spec": spec}


def _is_subset(part: object, whole: object) -> bool:
    """Return True if every field and list item of `part` is in `whole`."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_subset(value, whole[key]) if key in whole else not value for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list) and all(isinstance(item, dict) for item in part):
        return all(any(_is_subset(item, other) for other in whole) for item in part)
    return part == whole


def could_make(template: Json, pod_template: Json, owner_kind: str) -> bool:
    """Return True if a template would give this result of `from_pod`, apart from what admission adds."""
    written, seen = without_nulls(template), without_nulls(pod_template)
    for document in (written, seen):
        document["metadata"].get("labels", {}).pop(TEMPLATE_HASH, None)
        if owner_kind == "DaemonSet":
            _drop_required_node_affinity(document["spec"])
    spec, found = written["spec"], seen["spec"]
    # These do not reach a pod, or do not stay on it.
    written["metadata"] = {field: written["metadata"].get(field, {}) for field in ("labels", "annotations")}
    set_by_owner = ("hostname", "subdomain") if owner_kind == "StatefulSet" else ()
    for field in ("nodeName", "schedulingGates", *set_by_owner):
        spec.pop(field, None)
    # Admission adds to few placement fields, so here what the template lacks is a difference too.
    strict = [field for field in PLACEMENT_FIELDS if field != "nodeSelector" or "runtimeClassName" not in spec]
    requested = {name for c in found.get("containers", []) for name in c.get("resources", {}).get("requests", {})}
    own = [
        toleration
        for toleration in found.get("tolerations", [])
        if not toleration.get("key", "").startswith("node.kubernetes.io/") and toleration.get("key") not in requested
    ]
    return (
        _is_subset(written, seen)
        and all(_is_subset(found[field], spec.get(field, type(found[field])())) for field in strict if field in found)
        and ("runtimeClassName" in spec or _is_subset(own, spec.get("tolerations", [])))
    )
