"""Validates LimitRanges and ResourceQuotas."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import resources
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import nanos

_LIMIT_TYPES = ("Pod", "Container", "PersistentVolumeClaim")
_BOUNDS = ("max", "min", "default", "defaultRequest", "maxLimitRequestRatio")
# Each row: the field that the error names, a field, the field that it must not exceed, and the message.
_ORDER = (
    ("min", "min", "max", "min value {} is greater than max value {}"),
    ("defaultRequest", "min", "defaultRequest", "min value {} is greater than default request value {}"),
    ("defaultRequest", "defaultRequest", "max", "default request value {} is greater than max value {}"),
    ("defaultRequest", "defaultRequest", "default", "default request value {} is greater than default limit value {}"),
    ("default", "min", "default", "min value {} is greater than default value {}"),
    ("default", "default", "max", "default value {} is greater than max value {}"),
)
_OPPOSITE_SCOPES = (("BestEffort", "NotBestEffort"), ("Terminating", "NotTerminating"))
_EXISTS_ONLY_SCOPES = (*_OPPOSITE_SCOPES[0], *_OPPOSITE_SCOPES[1], "CrossNamespacePodAffinity")
_POD_QUOTAS = ("pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_RESOURCES_BY_SCOPE = dict.fromkeys((*_EXISTS_ONLY_SCOPES, "PriorityClass"), _POD_QUOTAS) | {
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
}


def check_limit_range(limit_range: Json, _: Json | None, errors: FieldErrors) -> None:
    seen: set[str] = set()
    for index, item in enumerate(limit_range["spec"].get("limits", ())):
        here, kind = f"spec.limits[{index}]", item["type"]
        if messages := names.qualified_name(kind):
            errors.invalid(f"{here}.type", kind, *messages)
        elif "/" not in kind and kind not in _LIMIT_TYPES:
            errors.invalid(f"{here}.type", kind, "must be a standard limit type or fully qualified")
        errors.check_unique(f"{here}.type", kind, seen)
        _check_limit_item(item, here, errors)


def _check_limit_item(item: Json, path: str, errors: FieldErrors) -> None:
    bounds = {field: item.get(field, {}) for field in _BOUNDS}
    for field in ("default", "defaultRequest"):
        if item["type"] == "Pod" and bounds[field]:
            errors.forbidden(f"{path}.{field}", "may not be specified when `type` is 'Pod'")
            bounds[field] = {}
    if item["type"] == "PersistentVolumeClaim" and "storage" not in bounds["min"] | bounds["max"]:
        errors.required(
            f"{path}.limits", "either minimum or maximum storage value is required, but neither was provided"
        )
    name_rule = resources.container_resource_name if item["type"] in ("Pod", "Container") else resources.resource_name
    for field, sizes in bounds.items():
        for name in sizes:
            errors.invalid(f"{path}.{field}[{name}]", name, *name_rule(name))
    for name in dict.fromkeys(name for sizes in bounds.values() for name in sizes):
        _check_order(name, {field: sizes[name] for field, sizes in bounds.items() if name in sizes}, path, errors)


def _check_order(name: str, sizes: dict[str, str], path: str, errors: FieldErrors) -> None:
    """Check that one resource's minimum, defaults, maximum and ratio are consistent. `sizes` has them by field."""
    exact = {field: nanos(size) for field, size in sizes.items()}
    for reported, lesser, greater, message in _ORDER:
        if lesser in exact and greater in exact and exact[lesser] > exact[greater]:
            shown = sizes[reported]
            if reported == "default":  # kube-apiserver shows the bound here, not the default
                shown = sizes["min" if lesser == "min" else "max"]
            errors.invalid(f"{path}.{reported}[{name}]", shown, message.format(sizes[lesser], sizes[greater]))
    if ratio := sizes.get("maxLimitRequestRatio"):
        here = f"{path}.maxLimitRequestRatio[{name}]"
        if nanos(ratio) < nanos(1):
            errors.invalid(here, ratio, f"ratio {ratio} is less than 1")
        if exact.get("min") and "max" in exact:
            max_ratio = exact["max"] / exact["min"]
            if nanos(ratio) / nanos(1) > max_ratio:
                errors.invalid(here, ratio, f"ratio {ratio} is greater than max/min = {max_ratio:f}")
    limit, request = sizes.get("default"), sizes.get("defaultRequest")
    if limit and request and nanos(limit) != nanos(request) and not resources.can_overcommit(name):
        rule = f"default value {limit} must equal to defaultRequest value {request} in {name}"
        errors.invalid(f"{path}.defaultRequest[{name}]", request, rule)


def _is_standard(name: str) -> bool:
    """Return True for a quota resource that Kubernetes itself defines."""
    return name in resources.QUOTA_NAMES or name.removeprefix("requests.").startswith(resources.HUGE_PAGES)


def check_quota(quota: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = quota["spec"]
    for name, size in spec.get("hard", {}).items():
        here = f"spec.hard[{name}]"
        errors.invalid(here, name, *resources.resource_name(name))
        if "/" not in name and not _is_standard(name):
            errors.invalid(here, name, "must be a standard resource for quota")
        resources.check_amount(name, size, here, errors)
    _check_scopes(spec, spec.get("scopes", []), "spec.scopes", errors)
    expressions, path = spec.get("scopeSelector", {}).get("matchExpressions", []), "spec.scopeSelector.matchExpressions"
    _check_scopes(spec, [expression["scopeName"] for expression in expressions], path, errors)
    for expression in expressions:
        _check_scope_expression(expression, path, errors)
    if old and set(spec.get("scopes", ())) != set(old["spec"].get("scopes", ())):
        errors.invalid("spec.scopes", spec.get("scopes"), "field is immutable")


def _check_scopes(spec: Json, scopes: list[str], path: str, errors: FieldErrors) -> None:
    standard = set(filter(_is_standard, spec.get("hard", ())))
    for scope in scopes:
        if scope not in _RESOURCES_BY_SCOPE:
            field, value = (path, scopes) if path == "spec.scopes" else (f"{path}.scopeName", scope)
            errors.invalid(field, value, "unsupported scope")
        elif not standard.issubset(_RESOURCES_BY_SCOPE[scope]):
            errors.invalid(path, scopes, "unsupported scope applied to resource")
    if any(set(pair).issubset(scopes) for pair in _OPPOSITE_SCOPES):
        errors.invalid(path, scopes, "conflicting scopes")


def _check_scope_expression(expression: Json, path: str, errors: FieldErrors) -> None:
    operator = expression["operator"]
    if expression["scopeName"] in _EXISTS_ONLY_SCOPES and operator != "Exists":
        scopes = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort"]
        rule = "must be 'Exists' when scope is any of " + ", ".join(f"ResourceQuotaScope{scope}" for scope in scopes)
        errors.invalid(f"{path}.operator", operator, f"{rule} or ResourceQuotaScopeCrossNamespacePodAffinity")
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        errors.invalid(f"{path}.operator", operator, "not a valid selector operator")
    elif operator in ("In", "NotIn") and "values" not in expression:
        errors.required(
            f"{path}.values", "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector"
        )
    elif operator in ("Exists", "DoesNotExist") and "values" in expression:
        rule = "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector"
        errors.invalid(f"{path}.values", expression["values"], rule)
