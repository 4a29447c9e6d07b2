"""Validates PodDisruptionBudgets, PriorityClasses, RuntimeClasses and HorizontalPodAutoscalers."""

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.admission.validation.metadata import check_labels, check_selector
from podplan.admission.validation.placement import check_tolerations
from podplan.admission.validation.pods import PREEMPTION_POLICIES
from podplan.admission.validation.resources import check_requirements
from podplan.admission.validation.workloads import check_count
from podplan.model import names
from podplan.model.documents import Json, without
from podplan.model.policies import SYSTEM_PRIORITIES

_HIGHEST_USER_PRIORITY = 10**9


def check_budget(budget: Json, _: Json | None, errors: FieldErrors) -> None:
    spec = budget["spec"]
    if "minAvailable" in spec and "maxUnavailable" in spec:
        shown = go_struct(spec, minAvailable=None, selector=None, maxUnavailable=None, unhealthyPodEvictionPolicy=None)
        errors.invalid("spec", shown, "minAvailable and maxUnavailable cannot be both set")
    for field in ("minAvailable", "maxUnavailable"):
        check_count(spec.get(field, 0), f"spec.{field}", errors)
    check_selector(spec.get("selector", {}), "spec.selector", errors)
    policy = spec.get("unhealthyPodEvictionPolicy")
    errors.check_choice("spec.unhealthyPodEvictionPolicy", policy, ("AlwaysAllow", "IfHealthyBudget"))


def check_priority_class(priority_class: Json, old: Json | None, errors: FieldErrors) -> None:
    name, value = priority_class["metadata"].get("name", ""), priority_class["value"]
    reserved = "priority class names with 'system-' prefix are reserved for system use only. error: "
    if not name.startswith("system-"):
        if value > _HIGHEST_USER_PRIORITY:
            errors.forbidden("value", f"maximum allowed value of a user defined priority is {_HIGHEST_USER_PRIORITY}")
    elif name not in SYSTEM_PRIORITIES:
        errors.forbidden("metadata.name", f"{reserved}{name} is not a known system priority class")
    elif value != SYSTEM_PRIORITIES[name]:
        errors.forbidden("metadata.name", f"{reserved}value of {name} PriorityClass must be {SYSTEM_PRIORITIES[name]}")
    errors.check_stated_choice("preemptionPolicy", priority_class["preemptionPolicy"], PREEMPTION_POLICIES)
    if old:
        if value != old["value"]:
            errors.forbidden("value", "may not be changed in an update.")
        errors.check_unchanged(priority_class, old, "", "preemptionPolicy")


def check_runtime_class(runtime: Json, old: Json | None, errors: FieldErrors) -> None:
    errors.invalid("handler", runtime["handler"], *names.dns_label(runtime["handler"]))
    check_requirements({"limits": runtime.get("overhead", {}).get("podFixed", {})}, "overhead", errors)
    scheduling = runtime.get("scheduling", {})
    check_labels(scheduling.get("nodeSelector", {}), "scheduling.nodeSelector", errors)
    tolerations = scheduling.get("tolerations", [])
    check_tolerations(tolerations, "scheduling.tolerations.tolerations", errors)  # kube-apiserver does say it twice
    without_seconds = [without(toleration, "tolerationSeconds") for toleration in tolerations]
    for index, toleration in enumerate(tolerations):
        if without_seconds[index] in without_seconds[:index]:
            shown = go_struct(toleration, key="", operator="", value="", effect="", tolerationSeconds=None)
            errors.duplicate(f"scheduling.tolerations[{index}]", shown)
    if old:
        errors.check_unchanged(runtime, old, "", "handler")


def check_autoscaler(autoscaler: Json, _: Json | None, errors: FieldErrors) -> None:
    spec = autoscaler["spec"]
    least, most = spec["minReplicas"], spec["maxReplicas"]
    if least < 1:
        errors.invalid("spec.minReplicas", least, "must be greater than or equal to 1")
    if most < 1:
        errors.invalid("spec.maxReplicas", most, "must be greater than 0")
    if most < least:
        errors.invalid("spec.maxReplicas", most, "must be greater than or equal to `minReplicas`")
    errors.check_required(spec["scaleTargetRef"], "spec.scaleTargetRef", "kind", "name")
