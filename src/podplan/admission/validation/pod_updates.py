"""Validates updates of a pod, which may change only a few fields of its spec."""

from podplan.admission.refusals import FieldErrors
from podplan.model.documents import Json, without
from podplan.model.podspec import REQUIRED
from podplan.model.quantities import nanos

_IMMUTABLE_MESSAGE = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)


def check_pod_update(spec: Json, old: Json, errors: FieldErrors) -> None:
    for field in ("containers", "initContainers"):
        if len(spec.get(field, ())) != len(old.get(field, ())):
            errors.forbidden(f"spec.{field}", "pod updates may not add or remove containers")
            return
    _check_deadline(spec.get("activeDeadlineSeconds"), old.get("activeDeadlineSeconds"), errors)
    without_seconds = [without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
    if any(
        without(toleration, "tolerationSeconds") not in without_seconds for toleration in old.get("tolerations", ())
    ):
        errors.forbidden("spec.tolerations", "existing toleration can not be modified except its tolerationSeconds")
    for index, gate in enumerate(spec.get("schedulingGates", ())):
        if gate not in old.get("schedulingGates", ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate['name']}'"
            errors.forbidden(f"spec.schedulingGates[{index}].name", why)
    gated = "schedulingGates" in old
    if gated:
        _check_gated_update(spec, old, errors)
    if _immutable_part(spec, gated=gated) != _immutable_part(old, gated=gated):
        errors.forbidden("spec", _IMMUTABLE_MESSAGE)


def _immutable_part(spec: Json, *, gated: bool) -> Json:
    """Return the fields of a pod spec that no update may change. A pod with scheduling gates may change more."""
    immutable = without(spec, "activeDeadlineSeconds", "tolerations", "schedulingGates")
    for field in ("containers", "initContainers"):
        immutable[field] = [without(c, "image") | {"resources": _in_nanos(c["resources"])} for c in spec.get(field, ())]
    if gated:
        immutable |= {"nodeSelector": None, "affinity": without(spec.get("affinity", {}), "nodeAffinity")}
    return immutable


def _in_nanos(resources: Json) -> Json:
    """Return the resources with their quantities as numbers, so that `1Ki` equals `1024`."""
    sides = [side for side in ("requests", "limits") if side in resources]
    return resources | {side: {name: nanos(size) for name, size in resources[side].items()} for side in sides}


def _check_deadline(seconds: int | None, old: int | None, errors: FieldErrors) -> None:
    if old is None:
        return
    if seconds is None:
        errors.invalid("spec.activeDeadlineSeconds", None, "must not update from a positive integer to nil value")
    elif seconds > old:
        errors.invalid("spec.activeDeadlineSeconds", seconds, "must be less than or equal to previous value")


def _required_terms(spec: Json) -> list[Json]:
    return list(spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ()))


def _check_gated_update(spec: Json, old: Json, errors: FieldErrors) -> None:
    """Check that an update of a pod with scheduling gates only tightens its node selector and node affinity."""
    if not old.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
        rule = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
        errors.invalid("spec.nodeSelector", spec.get("nodeSelector"), rule)
    path = f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"
    terms, old_terms = _required_terms(spec), _required_terms(old)
    if old_terms and len(terms) != len(old_terms):
        errors.invalid(path, terms or None, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
        return
    for index, (term, old_term) in enumerate(zip(terms, old_terms, strict=False)):
        extended = all(term.get(field, [])[: len(before)] == before for field, before in old_term.items())
        if not extended or (term and not old_term):
            errors.invalid(f"{path}[{index}]", term, "only additions are allowed (no mutations or deletions)")
