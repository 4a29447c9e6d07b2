"""Validates tolerations, affinity and topology spread constraints."""

from podplan.admission.plugins.tolerations import DEFAULTS
from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.metadata import check_label_values, check_selector, check_value_count
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.model.taints import CANONICAL_INTEGER, COMPARISONS, EFFECTS, comparable


def check_tolerations(tolerations: list[Json], path: str, errors: FieldErrors) -> None:
    for index, toleration in enumerate(tolerations):
        if toleration in DEFAULTS:
            continue
        key, operator = toleration.get("key"), toleration.get("operator", "")
        value, effect = toleration.get("value", ""), toleration.get("effect", "")
        if key:
            if messages := names.qualified_name(key):
                errors.invalid(f"{path}[{index}].key", key, *messages)
        elif operator != "Exists":
            rule = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
            errors.invalid(f"{path}[{index}].operator", operator, rule)
        if effect != "NoExecute" and "tolerationSeconds" in toleration:
            rule = "effect must be 'NoExecute' when `tolerationSeconds` is set"
            errors.invalid(f"{path}[{index}].effect", effect, rule)
        if operator == "Exists":
            if value:
                errors.invalid(f"{path}[{index}].operator", value, "value must be empty when `operator` is 'Exists'")
        elif operator in COMPARISONS and errors.behaviours and errors.behaviours.comparison_tolerations:
            _check_comparable(value, f"{path}[{index}].value", errors)
        elif operator not in ("", "Equal"):
            gate = "TaintTolerationComparisonOperators" if operator in COMPARISONS else None
            errors.unsupported(f"{path}[{index}].operator", operator, ("Equal", "Exists"), gate=gate)
        elif messages := names.label_value(value):
            errors.invalid(f"{path}[{index}].operator", value, ";".join(messages))
        if effect and effect not in EFFECTS:
            errors.unsupported(f"{path}[{index}].effect", effect, EFFECTS)


def _check_comparable(value: str, path: str, errors: FieldErrors) -> None:
    if not CANONICAL_INTEGER.fullmatch(value):
        errors.invalid(
            path, value, "must be a valid decimal integer in canonical form" if value else "must be non-empty"
        )
    elif comparable(value) is None:
        errors.invalid(path, value, f'strconv.ParseInt: parsing "{value}": value out of range')


def check_affinity(affinity: Json, path: str, errors: FieldErrors) -> None:
    if rules := affinity.get("nodeAffinity"):
        if REQUIRED in rules:
            check_node_selector(rules[REQUIRED], f"{path}.nodeAffinity.{REQUIRED}", errors)
        for index, preference in enumerate(rules.get(PREFERRED, ())):
            here = f"{path}.nodeAffinity.{PREFERRED}[{index}]"
            _check_weight(preference, here, errors)
            _check_node_term(preference["preference"], f"{here}.preference", errors, allow_invalid_values=True)
    for kind in ("podAffinity", "podAntiAffinity"):
        if rules := affinity.get(kind):
            for index, term in enumerate(rules.get(REQUIRED, ())):
                _check_pod_term(term, f"{path}.{kind}.{REQUIRED}[{index}]", errors)
            for index, preference in enumerate(rules.get(PREFERRED, ())):
                here = f"{path}.{kind}.{PREFERRED}[{index}]"
                _check_weight(preference, here, errors)
                _check_pod_term(preference["podAffinityTerm"], f"{here}.podAffinityTerm", errors)


def _check_weight(preference: Json, path: str, errors: FieldErrors) -> None:
    if not 1 <= preference["weight"] <= 100:
        errors.invalid(f"{path}.weight", preference["weight"], "must be in the range 1-100")


def check_node_selector(selector: Json, path: str, errors: FieldErrors) -> None:
    if "nodeSelectorTerms" not in selector:
        errors.required(f"{path}.nodeSelectorTerms", "must have at least one node selector term")
    for index, term in enumerate(selector.get("nodeSelectorTerms", ())):
        _check_node_term(term, f"{path}.nodeSelectorTerms[{index}]", errors, allow_invalid_values=False)


def _check_node_term(term: Json, path: str, errors: FieldErrors, *, allow_invalid_values: bool) -> None:
    """Validate a NodeSelectorTerm. kube-apiserver does not check the label values of a preferred term."""
    for index, expression in enumerate(term.get("matchExpressions", ())):
        here, operator = f"{path}.matchExpressions[{index}]", expression["operator"]
        if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
            check_value_count(expression, here, errors)
        elif operator not in ("Gt", "Lt"):
            errors.invalid(f"{here}.operator", operator, "not a valid selector operator")
        elif len(expression.get("values", ())) != 1:
            errors.required(f"{here}.values", "must be specified single value when `operator` is 'Lt' or 'Gt'")
        errors.invalid(f"{here}.key", expression["key"], *names.qualified_name(expression["key"]))
        if not allow_invalid_values:
            check_label_values(expression, here, errors)
    for index, expression in enumerate(term.get("matchFields", ())):
        _check_field_expression(expression, f"{path}.matchFields[{index}]", errors)


def _check_field_expression(expression: Json, path: str, errors: FieldErrors) -> None:
    values = expression.get("values", ())
    if expression["operator"] not in ("In", "NotIn"):
        errors.invalid(f"{path}.operator", expression["operator"], "not a valid selector operator")
    elif len(values) != 1:
        rule = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
        errors.required(f"{path}.values", rule)
    if expression["key"] != "metadata.name":
        errors.invalid(f"{path}.key", expression["key"], "not a valid field selector key")
        return
    for index, value in enumerate(values):
        errors.invalid(f"{path}.values[{index}]", value, *names.subdomain(value))


def _check_pod_term(term: Json, path: str, errors: FieldErrors) -> None:
    for field in ("labelSelector", "namespaceSelector"):
        if field in term:
            check_selector(term[field], f"{path}.{field}", errors)
    for namespace in term.get("namespaces", ()):
        errors.invalid(f"{path}.namespace", namespace, *names.dns_label(namespace))
    if "matchLabelKeys" in term or "mismatchLabelKeys" in term:
        _check_label_keys(term, path, errors)
    if messages := names.qualified_name(term["topologyKey"]):
        if not term["topologyKey"]:
            errors.required(f"{path}.topologyKey", "can not be empty")
        errors.invalid(f"{path}.topologyKey", term["topologyKey"], *messages)


def _check_label_keys(term: Json, path: str, errors: FieldErrors) -> None:
    """Validate the matchLabelKeys and mismatchLabelKeys of an affinity term or a spread constraint."""
    for field in ("matchLabelKeys", "mismatchLabelKeys"):
        if field in term and "labelSelector" not in term:
            errors.forbidden(f"{path}.{field}", "must not be specified when labelSelector is not set")
            continue
        for index, key in enumerate(term.get(field, ())):
            errors.invalid(f"{path}.{field}[{index}]", key, *names.qualified_name(key))
    # A pod's keys are in its selector by now, so a clash shows as a key that is there twice.
    positions = {key: index for index, key in enumerate(term.get("matchLabelKeys", ()))}
    selector = term.get("labelSelector", {})
    seen = set(selector.get("matchLabels", ()))
    for key in (expression["key"] for expression in selector.get("matchExpressions", ())):
        if key in positions and key in seen:
            errors.invalid(f"{path}[{positions[key]}]", key, "exists in both matchLabelKeys and labelSelector")
        seen.add(key)
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        if key in term.get("mismatchLabelKeys", ()):
            errors.invalid(
                f"{path}.matchLabelKeys[{index}]", key, "exists in both matchLabelKeys and mismatchLabelKeys"
            )


def check_spread(constraints: list[Json], path: str, errors: FieldErrors) -> None:
    last_index = {(c["topologyKey"], c["whenUnsatisfiable"]): index for index, c in enumerate(constraints)}
    for index, constraint in enumerate(constraints):
        here, key, action = f"{path}[{index}]", constraint["topologyKey"], constraint["whenUnsatisfiable"]
        if constraint["maxSkew"] <= 0:
            errors.invalid(f"{here}.maxSkew", constraint["maxSkew"], "must be greater than zero")
        if not key:
            errors.required(f"{here}.topologyKey", "can not be empty")
        errors.check_choice(f"{here}.whenUnsatisfiable", action, ("DoNotSchedule", "ScheduleAnyway"))
        if last_index[key, action] != index:
            errors.duplicate(f"{here}.{{topologyKey, whenUnsatisfiable}}", f"{{{key}, {action}}}")
        if "minDomains" in constraint:
            _check_min_domains(constraint["minDomains"], action, f"{here}.minDomains", errors)
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            errors.check_choice(f"{here}.{policy}", constraint.get(policy), ("Honor", "Ignore"))
        if "matchLabelKeys" in constraint:
            _check_label_keys(constraint, here, errors)
        if "labelSelector" in constraint:
            check_selector(constraint["labelSelector"], f"{here}.labelSelector", errors)


def _check_min_domains(domains: int, action: str, path: str, errors: FieldErrors) -> None:
    if domains <= 0:
        errors.invalid(path, domains, "must be greater than zero")
    if action != "DoNotSchedule":
        errors.invalid(path, domains, f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}")
