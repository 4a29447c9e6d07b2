"""LimitRanges and ResourceQuotas."""

from podplan.admission.refusals import Faults
from podplan.admission.validation import resources
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import nanos

_LIMIT_TYPES = ("Pod", "Container", "PersistentVolumeClaim")
_BOUNDS = ("max", "min", "default", "defaultRequest", "maxLimitRequestRatio")
# The field that is blamed, the one that must be no greater, the other one, and the words for them.
_ORDER = (
    ("min", "min", "max", "min value {} is greater than max value {}"),
    ("defaultRequest", "min", "defaultRequest", "min value {} is greater than default request value {}"),
    ("defaultRequest", "defaultRequest", "max", "default request value {} is greater than max value {}"),
    ("defaultRequest", "defaultRequest", "default", "default request value {} is greater than default limit value {}"),
    ("default", "min", "default", "min value {} is greater than default value {}"),
    ("default", "default", "max", "default value {} is greater than max value {}"),
)
_OPPOSITE_SCOPES = (("BestEffort", "NotBestEffort"), ("Terminating", "NotTerminating"))
_YES_OR_NO_SCOPES = (*_OPPOSITE_SCOPES[0], *_OPPOSITE_SCOPES[1], "CrossNamespacePodAffinity")
_POD_QUOTAS = ("pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_SCOPED = dict.fromkeys((*_YES_OR_NO_SCOPES, "PriorityClass"), _POD_QUOTAS) | {
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
}


def check_limit_range(limit_range: Json, _: Json | None, faults: Faults) -> None:
    seen = set()
    for index, item in enumerate(limit_range["spec"].get("limits", ())):
        here, kind = f"spec.limits[{index}]", item["type"]
        if complaints := names.qualified_name(kind):
            faults.invalid(f"{here}.type", kind, *complaints)
        elif "/" not in kind and kind not in _LIMIT_TYPES:
            faults.invalid(f"{here}.type", kind, "must be a standard limit type or fully qualified")
        if kind in seen:
            faults.duplicate(f"{here}.type", kind)
        seen.add(kind)
        _check_limit_item(item, here, faults)


def _check_limit_item(item: Json, path: str, faults: Faults) -> None:
    bounds = {field: item.get(field, {}) for field in _BOUNDS}
    for field in ("default", "defaultRequest"):
        if item["type"] == "Pod" and bounds[field]:
            faults.forbidden(f"{path}.{field}", "may not be specified when `type` is 'Pod'")
            bounds[field] = {}
    if item["type"] == "PersistentVolumeClaim" and "storage" not in bounds["min"] | bounds["max"]:
        faults.required(
            f"{path}.limits", "either minimum or maximum storage value is required, but neither was provided"
        )
    name_rule = resources.container_resource_name if item["type"] in ("Pod", "Container") else resources.resource_name
    for field, sizes in bounds.items():
        for name in sizes:
            faults.invalid(f"{path}.{field}[{name}]", name, *name_rule(name))
    for name in dict.fromkeys(name for sizes in bounds.values() for name in sizes):
        _check_order(name, {field: sizes[name] for field, sizes in bounds.items() if name in sizes}, path, faults)


def _check_order(name: str, sizes: dict[str, str], path: str, faults: Faults) -> None:
    exact = {field: nanos(size) for field, size in sizes.items()}
    for blamed, lesser, greater, words in _ORDER:
        if lesser in exact and greater in exact and exact[lesser] > exact[greater]:
            shown = sizes[{"min": "min", "default": "max"}[lesser] if blamed == "default" else blamed]
            faults.invalid(f"{path}.{blamed}[{name}]", shown, words.format(sizes[lesser], sizes[greater]))
    if ratio := sizes.get("maxLimitRequestRatio"):
        here = f"{path}.maxLimitRequestRatio[{name}]"
        if nanos(ratio) < nanos(1):
            faults.invalid(here, ratio, f"ratio {ratio} is less than 1")
        if exact.get("min") and "max" in exact and nanos(ratio) / nanos(1) > (widest := exact["max"] / exact["min"]):
            faults.invalid(here, ratio, f"ratio {ratio} is greater than max/min = {widest:f}")
    limit, request = sizes.get("default"), sizes.get("defaultRequest")
    if limit and request and nanos(limit) != nanos(request) and not resources.can_overcommit(name):
        rule = f"default value {limit} must equal to defaultRequest value {request} in {name}"
        faults.invalid(f"{path}.defaultRequest[{name}]", request, rule)


def _is_standard(name: str) -> bool:
    return name in resources.QUOTA_NAMES or name.removeprefix("requests.").startswith(resources.HUGE_PAGES)


def check_quota(quota: Json, old: Json | None, faults: Faults) -> None:
    spec = quota["spec"]
    for name, size in spec.get("hard", {}).items():
        here = f"spec.hard[{name}]"
        faults.invalid(here, name, *resources.resource_name(name))
        if "/" not in name and not _is_standard(name):
            faults.invalid(here, name, "must be a standard resource for quota")
        resources.check_amount(name, size, here, faults)
    _check_scopes(spec, spec.get("scopes", []), "spec.scopes", faults)
    expressions, path = spec.get("scopeSelector", {}).get("matchExpressions", []), "spec.scopeSelector.matchExpressions"
    _check_scopes(spec, [expression["scopeName"] for expression in expressions], path, faults)
    for expression in expressions:
        _check_scope_expression(expression, path, faults)
    if old and set(spec.get("scopes", ())) != set(old["spec"].get("scopes", ())):
        faults.invalid("spec.scopes", spec.get("scopes"), "field is immutable")


def _check_scopes(spec: Json, scopes: list[str], path: str, faults: Faults) -> None:
    standard = set(filter(_is_standard, spec.get("hard", ())))
    for scope in scopes:
        if scope not in _SCOPED:
            field, value = (path, scopes) if path == "spec.scopes" else (f"{path}.scopeName", scope)
            faults.invalid(field, value, "unsupported scope")
        elif not standard.issubset(_SCOPED[scope]):
            faults.invalid(path, scopes, "unsupported scope applied to resource")
    if any(set(pair).issubset(scopes) for pair in _OPPOSITE_SCOPES):
        faults.invalid(path, scopes, "conflicting scopes")


def _check_scope_expression(expression: Json, path: str, faults: Faults) -> None:
    operator = expression["operator"]
    if expression["scopeName"] in _YES_OR_NO_SCOPES and operator != "Exists":
        scopes = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort"]
        rule = "must be 'Exists' when scope is any of " + ", ".join(f"ResourceQuotaScope{scope}" for scope in scopes)
        faults.invalid(f"{path}.operator", operator, f"{rule} or ResourceQuotaScopeCrossNamespacePodAffinity")
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        faults.invalid(f"{path}.operator", operator, "not a valid selector operator")
    elif operator in ("In", "NotIn") and "values" not in expression:
        faults.required(
            f"{path}.values", "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector"
        )
    elif operator in ("Exists", "DoesNotExist") and "values" in expression:
        rule = "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector"
        faults.invalid(f"{path}.values", expression["values"], rule)
