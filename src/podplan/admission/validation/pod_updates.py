"""The little of a pod's spec that an update may change."""

from podplan.admission.refusals import Faults
from podplan.model.documents import Json, without
from podplan.model.podspec import REQUIRED
from podplan.model.quantities import nanos

_ONLY = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)


def check_pod_update(spec: Json, old: Json, faults: Faults) -> None:
    for field in ("containers", "initContainers"):
        if len(spec.get(field, ())) != len(old.get(field, ())):
            faults.forbidden(f"spec.{field}", "pod updates may not add or remove containers")
            return
    _check_deadline(spec.get("activeDeadlineSeconds"), old.get("activeDeadlineSeconds"), faults)
    timeless = [without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
    if any(without(toleration, "tolerationSeconds") not in timeless for toleration in old.get("tolerations", ())):
        faults.forbidden("spec.tolerations", "existing toleration can not be modified except its tolerationSeconds")
    for index, gate in enumerate(spec.get("schedulingGates", ())):
        if gate not in old.get("schedulingGates", ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate['name']}'"
            faults.forbidden(f"spec.schedulingGates[{index}].name", why)
    gated = "schedulingGates" in old
    if gated:
        _check_narrowing(spec, old, faults)
    if _fixed_part(spec, gated=gated) != _fixed_part(old, gated=gated):
        faults.forbidden("spec", _ONLY)


def _fixed_part(spec: Json, *, gated: bool) -> Json:
    fixed = without(spec, "activeDeadlineSeconds", "tolerations", "schedulingGates")
    for field in ("containers", "initContainers"):
        fixed[field] = [without(c, "image") | {"resources": _by_value(c["resources"])} for c in spec.get(field, ())]
    if gated:
        fixed |= {"nodeSelector": None, "affinity": without(spec.get("affinity", {}), "nodeAffinity")}
    return fixed


def _by_value(resources: Json) -> Json:
    """`1Ki` and `1024` are no change."""
    sides = [side for side in ("requests", "limits") if side in resources]
    return resources | {side: {name: nanos(size) for name, size in resources[side].items()} for side in sides}


def _check_deadline(seconds: int | None, old: int | None, faults: Faults) -> None:
    if old is not None and seconds is None:
        faults.invalid("spec.activeDeadlineSeconds", None, "must not update from a positive integer to nil value")
    elif old is not None and seconds is not None and seconds > old:
        faults.invalid("spec.activeDeadlineSeconds", seconds, "must be less than or equal to previous value")


def _required_terms(spec: Json) -> list[Json]:
    return list(spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ()))


def _check_narrowing(spec: Json, old: Json, faults: Faults) -> None:
    if not old.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
        rule = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
        faults.invalid("spec.nodeSelector", spec.get("nodeSelector"), rule)
    path = f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"
    terms, old_terms = _required_terms(spec), _required_terms(old)
    if old_terms and len(terms) != len(old_terms):
        faults.invalid(path, terms or None, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
        return
    for index, (term, old_term) in enumerate(zip(terms, old_terms, strict=False)):
        extended = all(term.get(field, [])[: len(before)] == before for field, before in old_term.items())
        if not extended or (term and not old_term):
            faults.invalid(f"{path}[{index}]", term, "only additions are allowed (no mutations or deletions)")
