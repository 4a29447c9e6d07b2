"""Validates Deployments, ReplicaSets, ReplicationControllers, DaemonSets and StatefulSets."""

import re

import msgspec

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.admission.validation.metadata import check_selector
from podplan.admission.validation.pods import check_template
from podplan.model import names
from podplan.model.documents import Json, without
from podplan.model.selectors import LabelSelector, selects

SELECTOR_MISMATCH = "`selector` does not match template `labels`"
_PERCENT = "[0-9]+%"
_STATEFUL_SET_MUTABLE = (
    "replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy", "minReadySeconds",
)  # fmt: skip


def check_count(value: int | str, path: str, errors: FieldErrors, *, at_most_100_percent: bool = True) -> int:
    """Validate a number of pods or a percentage. Return its number, or 0 if it has none."""
    if isinstance(value, int):
        if value < 0:
            errors.invalid(path, value, "must be greater than or equal to 0")
        return value
    if not re.fullmatch(_PERCENT, value):
        rule = "a valid percent string must be a numeric string followed by an ending '%'"
        errors.invalid(path, value, names.regex_error(rule, _PERCENT, "1%", "93%"))
        return int(value) if re.fullmatch("[0-9]{1,18}", value) else 0
    percent = int(value[:-1].lstrip("0")[:18] or 0)
    if at_most_100_percent and percent > 100:
        errors.invalid(path, value, "must not be greater than 100%")
    return percent


def selects_template(spec: Json) -> bool:
    """Return True if a workload's selector matches the labels of its pod template."""
    selector = msgspec.convert(spec["selector"], LabelSelector).requirements if "selector" in spec else None
    return selects(selector, spec["template"]["metadata"].get("labels", {}))


def _check_workload_selector(spec: Json, old: Json | None, noun: str, errors: FieldErrors) -> None:
    """Validate a workload's selector. `noun` is the kind as kube-apiserver's messages name it."""
    errors_before = len(errors)
    check_selector(spec.get("selector", {}), "spec.selector", errors)
    if len(errors) > errors_before:
        if noun == "deployment":
            errors.invalid("spec.selector", spec["selector"], "invalid label selector")
    elif not selects_template(spec):
        if "selector" not in spec and noun != "daemonset":
            errors.required("spec.selector")
        errors.invalid("spec.template.metadata.labels", spec["template"]["metadata"].get("labels"), SELECTOR_MISMATCH)
    elif not spec["selector"]:
        errors.invalid("spec.selector", {}, f"empty selector is invalid for {noun}")
    if old and noun != "statefulset":
        errors.check_unchanged(spec, old["spec"], "spec", "selector")


def _check_long_running_template(template: Json, kind: str, errors: FieldErrors) -> None:
    """Validate the template of a workload whose pods must always restart and have no deadline."""
    check_template(template, "spec.template", errors)
    errors.check_choice("spec.template.spec.restartPolicy", template["spec"]["restartPolicy"], ("Always",))
    if "activeDeadlineSeconds" in template["spec"]:
        why = f"activeDeadlineSeconds in {kind} is not Supported"
        errors.forbidden("spec.template.spec.activeDeadlineSeconds", why)


def check_replica_set(replica_set: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = replica_set["spec"]
    errors.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    _check_workload_selector(spec, old, "deployment", errors)
    _check_long_running_template(spec["template"], "ReplicaSet", errors)


def check_replication_controller(controller: Json, _: Json | None, errors: FieldErrors) -> None:
    spec = controller["spec"]
    errors.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    errors.check_required(spec, "spec", "selector", "template")
    if "template" not in spec:
        return
    labels = spec["template"]["metadata"].get("labels")
    if not spec.get("selector", {}).items() <= (labels or {}).items():
        errors.invalid("spec.template.metadata.labels", labels, SELECTOR_MISMATCH)
    _check_long_running_template(spec["template"], "ReplicationController", errors)


def check_deployment(deployment: Json, old: Json | None, errors: FieldErrors) -> None:
    check_replica_set(deployment, old, errors)
    spec, path = deployment["spec"], "spec.strategy.rollingUpdate"
    strategy = spec["strategy"]
    if strategy["type"] == "RollingUpdate":
        rolling = strategy["rollingUpdate"]
        unavailable = check_count(rolling["maxUnavailable"], f"{path}.maxUnavailable", errors)
        surge = check_count(rolling["maxSurge"], f"{path}.maxSurge", errors, at_most_100_percent=False)
        if not unavailable and not surge:
            errors.invalid(f"{path}.maxUnavailable", rolling["maxUnavailable"], "may not be 0 when `maxSurge` is 0")
    elif strategy["type"] != "Recreate":
        errors.unsupported(
            "spec.strategy", go_struct(strategy, type="", rollingUpdate=None), ("Recreate", "RollingUpdate")
        )
    elif "rollingUpdate" in strategy:
        errors.forbidden(path, "may not be specified when strategy `type` is 'Recreate'")
    errors.check_not_negative(spec, "spec", "revisionHistoryLimit", "progressDeadlineSeconds")
    if (deadline := spec["progressDeadlineSeconds"]) <= spec.get("minReadySeconds", 0):
        errors.invalid("spec.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")


def check_daemon_set(daemon_set: Json, old: Json | None, errors: FieldErrors) -> None:
    spec, path = daemon_set["spec"], "spec.updateStrategy.rollingUpdate"
    _check_workload_selector(spec, old, "daemonset", errors)
    _check_long_running_template(spec["template"], "DaemonSet", errors)
    errors.check_not_negative(spec, "spec", "minReadySeconds", "revisionHistoryLimit")
    strategy = spec["updateStrategy"]
    if strategy["type"] == "RollingUpdate":
        rolling = strategy["rollingUpdate"]
        unavailable = check_count(rolling["maxUnavailable"], f"{path}.maxUnavailable", errors)
        surge = check_count(rolling["maxSurge"], f"{path}.maxSurge", errors)
        if unavailable and surge:
            errors.invalid(f"{path}.maxSurge", rolling["maxSurge"], "may not be set when maxUnavailable is non-zero")
        elif not unavailable and not surge:
            errors.required(f"{path}.maxUnavailable", "cannot be 0 when maxSurge is 0")
    elif strategy["type"] != "OnDelete":
        shown = go_struct(strategy, type="", rollingUpdate=None)
        errors.unsupported("spec.updateStrategy", shown, ("RollingUpdate", "OnDelete"))


def check_stateful_set(stateful_set: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = stateful_set["spec"]
    if spec["podManagementPolicy"] not in ("OrderedReady", "Parallel"):
        errors.invalid("spec.podManagementPolicy", spec["podManagementPolicy"], "must be 'OrderedReady' or 'Parallel'")
    _check_stateful_strategy(spec["updateStrategy"], errors)
    for when, policy in spec["persistentVolumeClaimRetentionPolicy"].items():
        errors.check_choice(f"spec.persistentVolumeClaimRetentionPolicy.{when}", policy, ("Retain", "Delete"))
    errors.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    errors.check_not_negative(spec.get("ordinals", {}), "spec.ordinals", "start")
    if spec["serviceName"]:
        errors.invalid("spec.serviceName", spec["serviceName"], *names.dns_label(spec["serviceName"]))
    _check_workload_selector(spec, old, "statefulset", errors)
    _check_long_running_template(_with_claim_volumes(spec), "StatefulSet", errors)
    if old is None and "volumeClaimTemplates" in spec:
        from podplan.admission.validation.storage import check_claim_spec

        for index, claim in enumerate(spec["volumeClaimTemplates"]):
            check_claim_spec(claim["spec"], f"spec.volumeClaimTemplates[{index}].spec", errors)
    if old and without(spec, *_STATEFUL_SET_MUTABLE) != without(old["spec"], *_STATEFUL_SET_MUTABLE):
        *others, last = (f"'{field}'" for field in _STATEFUL_SET_MUTABLE)
        why = f"updates to statefulset spec for fields other than {', '.join(others)} and {last} are forbidden"
        errors.forbidden("spec", why)


def _check_stateful_strategy(strategy: Json, errors: FieldErrors) -> None:
    path = "spec.updateStrategy.rollingUpdate"
    if strategy["type"] == "RollingUpdate":
        rolling = strategy.get("rollingUpdate", {})
        errors.check_not_negative(rolling, path, "partition")
        if "maxUnavailable" in rolling and not check_count(rolling["maxUnavailable"], f"{path}.maxUnavailable", errors):
            errors.invalid(f"{path}.maxUnavailable", rolling["maxUnavailable"], "cannot be 0")
    elif strategy["type"] != "OnDelete":
        shown = go_struct(strategy, type="", rollingUpdate=None)
        errors.invalid("spec.updateStrategy", shown, "must be 'RollingUpdate' or 'OnDelete'")
    elif "rollingUpdate" in strategy:
        shown = go_struct(strategy["rollingUpdate"], partition=0, maxUnavailable=None)
        errors.invalid(path, shown, "only allowed for updateStrategy 'RollingUpdate'")


def _with_claim_volumes(spec: Json) -> Json:
    """Return a StatefulSet's template with a volume for each claim template, replacing any volume of that name."""
    claimed = dict.fromkeys(claim["metadata"].get("name", "") for claim in spec.get("volumeClaimTemplates", ()))
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claimed]
    pod_spec = spec["template"]["spec"]
    volumes += [volume for volume in pod_spec.get("volumes", ()) if volume["name"] not in claimed]
    return {**spec["template"], "spec": pod_spec | {"volumes": volumes}}
