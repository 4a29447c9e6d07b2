"""Tolerations, affinity and topology spread."""

from podplan.admission.plugins.tolerations import DEFAULTS
from podplan.admission.refusals import Faults
from podplan.admission.validation.metadata import check_label_values, check_selector, check_value_count
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.podspec import PREFERRED, REQUIRED

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def check_tolerations(tolerations: list[Json], path: str, faults: Faults) -> None:
    for index, toleration in enumerate(tolerations):
        if toleration in DEFAULTS:
            continue
        key, operator = toleration.get("key"), toleration.get("operator", "")
        value, effect = toleration.get("value", ""), toleration.get("effect", "")
        if key:
            if complaints := names.qualified_name(key):
                faults.invalid(f"{path}[{index}].key", key, *complaints)
        elif operator != "Exists":
            rule = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
            faults.invalid(f"{path}[{index}].operator", operator, rule)
        if effect != "NoExecute" and "tolerationSeconds" in toleration:
            rule = "effect must be 'NoExecute' when `tolerationSeconds` is set"
            faults.invalid(f"{path}[{index}].effect", effect, rule)
        if operator == "Exists":
            if value:
                faults.invalid(f"{path}[{index}].operator", value, "value must be empty when `operator` is 'Exists'")
        elif operator not in ("", "Equal"):
            faults.unsupported(f"{path}[{index}].operator", operator, ("Equal", "Exists"))
        elif complaints := names.label_value(value):
            faults.invalid(f"{path}[{index}].operator", value, ";".join(complaints))
        if effect and effect not in EFFECTS:
            faults.unsupported(f"{path}[{index}].effect", effect, EFFECTS)


def check_affinity(affinity: Json, path: str, faults: Faults) -> None:
    if rules := affinity.get("nodeAffinity"):
        if REQUIRED in rules:
            check_node_selector(rules[REQUIRED], f"{path}.nodeAffinity.{REQUIRED}", faults)
        for index, preference in enumerate(rules.get(PREFERRED, ())):
            here = f"{path}.nodeAffinity.{PREFERRED}[{index}]"
            _check_weight(preference, here, faults)
            _check_node_term(preference["preference"], f"{here}.preference", faults, any_value=True)
    for kind in ("podAffinity", "podAntiAffinity"):
        if rules := affinity.get(kind):
            for index, term in enumerate(rules.get(REQUIRED, ())):
                _check_pod_term(term, f"{path}.{kind}.{REQUIRED}[{index}]", faults)
            for index, preference in enumerate(rules.get(PREFERRED, ())):
                here = f"{path}.{kind}.{PREFERRED}[{index}]"
                _check_weight(preference, here, faults)
                _check_pod_term(preference["podAffinityTerm"], f"{here}.podAffinityTerm", faults)


def _check_weight(preference: Json, path: str, faults: Faults) -> None:
    if not 1 <= preference["weight"] <= 100:
        faults.invalid(f"{path}.weight", preference["weight"], "must be in the range 1-100")


def check_node_selector(selector: Json, path: str, faults: Faults) -> None:
    if "nodeSelectorTerms" not in selector:
        faults.required(f"{path}.nodeSelectorTerms", "must have at least one node selector term")
    for index, term in enumerate(selector.get("nodeSelectorTerms", ())):
        _check_node_term(term, f"{path}.nodeSelectorTerms[{index}]", faults, any_value=False)


def _check_node_term(term: Json, path: str, faults: Faults, *, any_value: bool) -> None:
    for index, expression in enumerate(term.get("matchExpressions", ())):
        here, operator = f"{path}.matchExpressions[{index}]", expression["operator"]
        if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
            check_value_count(expression, here, faults)
        elif operator not in ("Gt", "Lt"):
            faults.invalid(f"{here}.operator", operator, "not a valid selector operator")
        elif len(expression.get("values", ())) != 1:
            faults.required(f"{here}.values", "must be specified single value when `operator` is 'Lt' or 'Gt'")
        faults.invalid(f"{here}.key", expression["key"], *names.qualified_name(expression["key"]))
        if not any_value:
            check_label_values(expression, here, faults)
    for index, expression in enumerate(term.get("matchFields", ())):
        _check_field_expression(expression, f"{path}.matchFields[{index}]", faults)


def _check_field_expression(expression: Json, path: str, faults: Faults) -> None:
    values = expression.get("values", ())
    if expression["operator"] not in ("In", "NotIn"):
        faults.invalid(f"{path}.operator", expression["operator"], "not a valid selector operator")
    elif len(values) != 1:
        rule = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
        faults.required(f"{path}.values", rule)
    if expression["key"] != "metadata.name":
        faults.invalid(f"{path}.key", expression["key"], "not a valid field selector key")
        return
    for index, value in enumerate(values):
        faults.invalid(f"{path}.values[{index}]", value, *names.subdomain(value))


def _check_pod_term(term: Json, path: str, faults: Faults) -> None:
    for field in ("labelSelector", "namespaceSelector"):
        if field in term:
            check_selector(term[field], f"{path}.{field}", faults)
    for namespace in term.get("namespaces", ()):
        faults.invalid(f"{path}.namespace", namespace, *names.dns_label(namespace))
    if "matchLabelKeys" in term or "mismatchLabelKeys" in term:
        _check_label_keys(term, path, faults)
    if complaints := names.qualified_name(term["topologyKey"]):
        if not term["topologyKey"]:
            faults.required(f"{path}.topologyKey", "can not be empty")
        faults.invalid(f"{path}.topologyKey", term["topologyKey"], *complaints)


def _check_label_keys(term: Json, path: str, faults: Faults) -> None:
    for field in ("matchLabelKeys", "mismatchLabelKeys"):
        if field in term and "labelSelector" not in term:
            faults.forbidden(f"{path}.{field}", "must not be specified when labelSelector is not set")
            continue
        for index, key in enumerate(term.get(field, ())):
            faults.invalid(f"{path}.{field}[{index}]", key, *names.qualified_name(key))
    # A pod's keys are in its selector by now, so a clash shows as a key that is there twice.
    positions = {key: index for index, key in enumerate(term.get("matchLabelKeys", ()))}
    selector = term.get("labelSelector", {})
    seen = set(selector.get("matchLabels", ()))
    for key in (expression["key"] for expression in selector.get("matchExpressions", ())):
        if key in positions and key in seen:
            faults.invalid(f"{path}[{positions[key]}]", key, "exists in both matchLabelKeys and labelSelector")
        seen.add(key)
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        if key in term.get("mismatchLabelKeys", ()):
            faults.invalid(
                f"{path}.matchLabelKeys[{index}]", key, "exists in both matchLabelKeys and mismatchLabelKeys"
            )


def check_spread(constraints: list[Json], path: str, faults: Faults) -> None:
    last = {(c["topologyKey"], c["whenUnsatisfiable"]): index for index, c in enumerate(constraints)}
    for index, constraint in enumerate(constraints):
        here, key, action = f"{path}[{index}]", constraint["topologyKey"], constraint["whenUnsatisfiable"]
        if constraint["maxSkew"] <= 0:
            faults.invalid(f"{here}.maxSkew", constraint["maxSkew"], "must be greater than zero")
        if not key:
            faults.required(f"{here}.topologyKey", "can not be empty")
        if action not in ("DoNotSchedule", "ScheduleAnyway"):
            faults.unsupported(f"{here}.whenUnsatisfiable", action, ("DoNotSchedule", "ScheduleAnyway"))
        if last[key, action] != index:
            faults.duplicate(f"{here}.{{topologyKey, whenUnsatisfiable}}", f"{{{key}, {action}}}")
        if "minDomains" in constraint:
            _check_min_domains(constraint["minDomains"], action, f"{here}.minDomains", faults)
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if policy in constraint:
                faults.check_choice(f"{here}.{policy}", constraint[policy], ("Honor", "Ignore"))
        if "matchLabelKeys" in constraint:
            _check_label_keys(constraint, here, faults)
        if "labelSelector" in constraint:
            check_selector(constraint["labelSelector"], f"{here}.labelSelector", faults)


def _check_min_domains(domains: int, action: str, path: str, faults: Faults) -> None:
    if domains <= 0:
        faults.invalid(path, domains, "must be greater than zero")
    if action != "DoNotSchedule":
        faults.invalid(path, domains, f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}")
