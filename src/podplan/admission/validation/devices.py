"""Validates the fields of claims, templates, ResourceSlices and DeviceTaintRules that decide an allocation."""

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json

_NODE_SELECTION = ("nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection")
_NAMES_A_REQUEST = (
    "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'"
)


def _check_details(details: Json, path: str, errors: FieldErrors) -> None:
    errors.check_stated(f"{path}.deviceClassName", details.get("deviceClassName"), names.subdomain)
    mode, count = details.get("allocationMode", "ExactCount"), details.get("count")
    errors.check_choice(f"{path}.allocationMode", mode, ("All", "ExactCount"))
    if mode == "All" and count:
        errors.invalid(f"{path}.count", count, "must not be specified when allocationMode is 'All'")
    elif mode == "ExactCount" and count is not None and count <= 0:
        errors.invalid(f"{path}.count", count, "must be greater than zero")
    for index, toleration in enumerate(details.get("tolerations", ())):
        here = f"{path}.tolerations[{index}]"
        errors.check_choice(f"{here}.operator", toleration.get("operator"), ("Equal", "Exists"))
        if toleration.get("operator") == "Exists" and toleration.get("value"):
            errors.invalid(f"{here}.value", toleration["value"], "must be empty for operator `Exists`")


def _check_request(request: Json, path: str, errors: FieldErrors) -> list[str]:
    """Validate a request, and return the names by which a constraint may refer to it."""
    name, subrequests = request.get("name", ""), request.get("firstAvailable", [])
    errors.invalid(f"{path}.name", name, *names.dns_label(name))
    if "deviceClassName" in request:  # up to v1beta1
        _check_details(request, path, errors)
    elif "exactly" in request and subrequests:
        errors.invalid(
            path, None, "exactly one of `exactly` or `firstAvailable` is required, but multiple fields are set"
        )
    elif "exactly" in request:
        _check_details(request["exactly"], f"{path}.exactly", errors)
    elif not subrequests:
        errors.required(path, "exactly one of `exactly` or `firstAvailable` is required")
    seen: set[str] = set()
    for index, subrequest in enumerate(subrequests):
        _check_details(subrequest, f"{path}.firstAvailable[{index}]", errors)
        errors.check_unique(f"{path}.firstAvailable[{index}].name", subrequest.get("name", ""), seen)
    return [name, *(f"{name}/{each}" for each in seen)]


def _check_claim_spec(spec: Json, path: str, errors: FieldErrors) -> None:
    devices, seen, known = spec.get("devices", {}), set[str](), []
    for index, request in enumerate(devices.get("requests", ())):
        known += _check_request(request, f"{path}.devices.requests[{index}]", errors)
        errors.check_unique(f"{path}.devices.requests[{index}].name", request.get("name", ""), seen)
    for index, constraint in enumerate(devices.get("constraints", ())):
        here = f"{path}.devices.constraints[{index}]"
        for position, name in enumerate(constraint.get("requests", ())):
            if name not in known:
                errors.invalid(f"{here}.requests[{position}]", name, _NAMES_A_REQUEST)
        attribute = constraint.get("matchAttribute")
        if attribute and "/" not in attribute:
            errors.invalid(f"{here}.matchAttribute", attribute, "must include a domain")
        elif not attribute and not constraint.get("distinctAttribute"):
            errors.required(f"{here}.matchAttribute")


def check_claim(claim: Json, old: Json | None, errors: FieldErrors) -> None:
    _check_claim_spec(claim.get("spec", {}), "spec", errors)
    if old:
        errors.check_unchanged(claim, old, "", "spec")


def check_template(template: Json, old: Json | None, errors: FieldErrors) -> None:
    _check_claim_spec(template.get("spec", {}).get("spec", {}), "spec.spec", errors)
    if old:
        errors.check_unchanged(template, old, "", "spec")


def _check_taint(taint: Json, path: str, errors: FieldErrors) -> None:
    errors.invalid(f"{path}.key", taint.get("key", ""), *names.qualified_name(taint.get("key", "")))
    allows_none = errors.behaviours and errors.behaviours.device_taints_can_be_informational
    effects = ("NoExecute", "NoSchedule", "None") if allows_none else ("NoExecute", "NoSchedule")
    errors.check_stated_choice(f"{path}.effect", taint.get("effect", ""), effects)


def check_taint_rule(rule: Json, old: Json | None, errors: FieldErrors) -> None:
    _check_taint(rule.get("spec", {}).get("taint", {}), "spec.taint", errors)


def check_slice(resource_slice: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = resource_slice.get("spec", {})
    errors.check_required(spec, "spec", "driver")
    errors.check_required(spec.get("pool", {}), "spec.pool", "name")
    if (count := spec.get("pool", {}).get("resourceSliceCount", 0)) <= 0:
        errors.invalid("spec.pool.resourceSliceCount", count, "must be greater than zero")
    rule = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required"
    given = [f"`{name}`" for name in _NODE_SELECTION if spec.get(name)]
    if not given:
        errors.required("spec", rule)
    elif len(given) > 1:
        errors.invalid("spec", f"{{{', '.join(given)}}}", f"{rule}, but multiple fields are set")
    seen: set[str] = set()
    for index, device in enumerate(spec.get("devices", ())):
        errors.check_unique(f"spec.devices[{index}].name", device.get("name", ""), seen)
        for position, taint in enumerate(device.get("taints", ())):
            _check_taint(taint, f"spec.devices[{index}].taints[{position}]", errors)
    if old:
        errors.check_unchanged(spec, old.get("spec", {}), "spec", "driver", "nodeName")
