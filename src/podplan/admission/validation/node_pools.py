"""Validates Karpenter's NodePools as their CustomResourceDefinition does, for the fields that podplan reads."""

from collections.abc import Iterable

from jsonschema import Draft202012Validator

from podplan.admission.refusals import FieldErrors
from podplan.model.documents import Json, without_nulls
from podplan.model.taints import EFFECTS

_BOUNDS = ("Gt", "Lt", "Gte", "Lte")
_DURATION = "([0-9]+(s|m|h))+"
_STRING = {"type": "string"}


def _object(*required: str, **properties: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": properties}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def _matching(pattern: str) -> Json:
    return _STRING | {"pattern": f"^({pattern})$"}


_REQUIREMENT = _object(
    "key",
    "operator",
    key=_STRING,
    operator={"enum": ["In", "NotIn", "Exists", "DoesNotExist", *_BOUNDS]},
    values=_list_of(_STRING),
    minValues={"type": "integer", "minimum": 1, "maximum": 50},
)
_TAINTS = _list_of(_object("key", "effect", key=_STRING, value=_STRING, effect={"enum": sorted(EFFECTS)}))
_BUDGET = _object(
    nodes=_matching("(100|[0-9]{1,2})%|[0-9]+"),
    reasons=_list_of({"enum": ["Underutilized", "Empty", "Drifted"]}),
    schedule=_STRING,
    duration=_matching("([0-9]+(h|m)|[0-9]+h[0-9]+m)(0s)?"),
) | {"dependentRequired": {"schedule": ["duration"], "duration": ["schedule"]}}
_QUANTITY = {
    "type": ["integer", "string"],
    "pattern": r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
}
_SPEC = _object(
    template=_object(
        metadata=_object(labels={"type": "object", "additionalProperties": _STRING}),
        spec=_object(
            requirements=_list_of(_REQUIREMENT),
            taints=_TAINTS,
            startupTaints=_TAINTS,
            expireAfter=_matching(f"{_DURATION}|Never"),
            terminationGracePeriod=_matching(_DURATION),
        ),
    ),
    disruption=_object(
        consolidationPolicy={"enum": ["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"]},
        consolidateAfter=_matching(f"{_DURATION}|Never"),
        budgets=_list_of(_BUDGET),
    ),
    limits={"type": "object", "additionalProperties": _QUANTITY},
    replicas={"type": "integer", "minimum": 0},
    weight={"type": "integer", "minimum": 1, "maximum": 100},
)


def _path(keys: Iterable[str | int]) -> str:
    return "spec" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)


def _check_requirement(requirement: Json, path: str, errors: FieldErrors) -> None:
    operator, values = requirement["operator"], requirement.get("values", [])
    if operator == "In" and not values:
        errors.required(path, "requirements with operator 'In' must have a value defined")
    elif operator == "In" and len(values) < requirement.get("minValues", 0):
        errors.invalid(path, values, "requirements with 'minValues' must have at least that many values specified")
    elif operator in _BOUNDS and not (len(values) == 1 and values[0].isdecimal()):
        errors.invalid(path, values, f"requirements operator '{operator}' must have a single positive integer value")


def check_node_pool(pool: Json, _: Json | None, errors: FieldErrors) -> None:
    """Check a NodePool of version v1. Earlier versions have other fields and values."""
    if pool["apiVersion"] != "karpenter.sh/v1":
        return
    spec = without_nulls(pool).get("spec", {})
    mismatches = list(Draft202012Validator(_SPEC).iter_errors(spec))
    for mismatch in mismatches:
        path = _path(mismatch.absolute_path)
        if isinstance(mismatch.schema, dict) and "enum" in mismatch.schema:
            errors.unsupported(path, mismatch.instance, mismatch.schema["enum"])
        else:
            errors.invalid(path, mismatch.instance, mismatch.message)
    if not mismatches:
        for index, requirement in enumerate(spec.get("template", {}).get("spec", {}).get("requirements", [])):
            _check_requirement(requirement, f"spec.template.spec.requirements[{index}].values", errors)
