"""Validates Karpenter's NodePools by the CEL rules of their CustomResourceDefinition, for what podplan reads."""

from podplan.admission.refusals import FieldErrors
from podplan.model.documents import Json
from podplan.model.paths import every


def _check_requirement(requirement: Json, path: str, errors: FieldErrors) -> None:
    operator, values = requirement.get("operator"), every(requirement, ".values[*]")
    least = requirement.get("minValues")
    if operator == "In" and not values:
        errors.required(path, "requirements with operator 'In' must have a value defined")
    elif operator == "In" and isinstance(least, int) and len(values) < least:
        errors.invalid(path, values, "requirements with 'minValues' must have at least that many values specified")
    elif operator in ("Gt", "Lt", "Gte", "Lte") and not (len(values) == 1 and str(values[0]).isdecimal()):
        errors.invalid(path, values, f"requirements operator '{operator}' must have a single positive integer value")


def check_node_pool(pool: Json, _: Json | None, errors: FieldErrors) -> None:
    """Check a NodePool. One from a dump may be malformed."""
    for index, requirement in enumerate(every(pool, ".spec.template.spec.requirements[*]")):
        if isinstance(requirement, dict):
            _check_requirement(requirement, f"spec.template.spec.requirements[{index}].values", errors)
    for index, budget in enumerate(every(pool, ".spec.disruption.budgets[*]")):
        if bool(every(budget, ".schedule")) != bool(every(budget, ".duration")):
            errors.invalid(f"spec.disruption.budgets[{index}]", budget, "'schedule' must be set with 'duration'")
