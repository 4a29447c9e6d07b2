"""Deployments, ReplicaSets, ReplicationControllers, DaemonSets and StatefulSets."""

import re

import msgspec

from podplan.admission.refusals import Faults, go_struct
from podplan.admission.validation.metadata import check_selector
from podplan.admission.validation.pods import check_template
from podplan.model import names
from podplan.model.documents import Json, without
from podplan.model.selectors import LabelSelector, selects

MISMATCH = "`selector` does not match template `labels`"
_PERCENT = "[0-9]+%"
_STATEFUL_SET_MUTABLE = (
    "replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy", "minReadySeconds",
)  # fmt: skip


def check_count(value: int | str, path: str, faults: Faults, *, at_most_all: bool = True) -> int:
    """A number of pods or a percentage. Returns its figure, and 0 if it has none."""
    if isinstance(value, int):
        if value < 0:
            faults.invalid(path, value, "must be greater than or equal to 0")
        return value
    if not re.fullmatch(_PERCENT, value):
        rule = "a valid percent string must be a numeric string followed by an ending '%'"
        faults.invalid(path, value, names.pattern_complaint(rule, _PERCENT, "1%", "93%"))
        return int(value) if re.fullmatch("[0-9]{1,18}", value) else 0
    figure = int(value[:-1].lstrip("0")[:18] or 0)
    if at_most_all and figure > 100:
        faults.invalid(path, value, "must not be greater than 100%")
    return figure


def selects_template(spec: Json) -> bool:
    selector = msgspec.convert(spec["selector"], LabelSelector).requirements if "selector" in spec else None
    return selects(selector, spec["template"]["metadata"].get("labels", {}))


def _check_selection(spec: Json, old: Json | None, noun: str, faults: Faults) -> None:
    faults_before = len(faults)
    check_selector(spec.get("selector", {}), "spec.selector", faults)
    if len(faults) > faults_before:
        if noun == "deployment":
            faults.invalid("spec.selector", spec["selector"], "invalid label selector")
    elif not selects_template(spec):
        if "selector" not in spec and noun != "daemonset":
            faults.required("spec.selector")
        faults.invalid("spec.template.metadata.labels", spec["template"]["metadata"].get("labels"), MISMATCH)
    elif not spec["selector"]:
        faults.invalid("spec.selector", {}, f"empty selector is invalid for {noun}")
    if old and noun != "statefulset":
        faults.check_unchanged(spec, old["spec"], "spec", "selector")


def _check_long_running(template: Json, kind: str, faults: Faults) -> None:
    check_template(template, "spec.template", faults)
    faults.check_choice("spec.template.spec.restartPolicy", template["spec"]["restartPolicy"], ("Always",))
    if "activeDeadlineSeconds" in template["spec"]:
        why = f"activeDeadlineSeconds in {kind} is not Supported"
        faults.forbidden("spec.template.spec.activeDeadlineSeconds", why)


def check_replica_set(replica_set: Json, old: Json | None, faults: Faults) -> None:
    spec = replica_set["spec"]
    faults.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    _check_selection(spec, old, "deployment", faults)
    _check_long_running(spec["template"], "ReplicaSet", faults)


def check_replication_controller(controller: Json, _: Json | None, faults: Faults) -> None:
    spec = controller["spec"]
    faults.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    if "selector" not in spec:
        faults.required("spec.selector")
    if "template" not in spec:
        faults.required("spec.template")
        return
    labels = spec["template"]["metadata"].get("labels")
    if not spec.get("selector", {}).items() <= (labels or {}).items():
        faults.invalid("spec.template.metadata.labels", labels, MISMATCH)
    _check_long_running(spec["template"], "ReplicationController", faults)


def check_deployment(deployment: Json, old: Json | None, faults: Faults) -> None:
    check_replica_set(deployment, old, faults)
    spec, path = deployment["spec"], "spec.strategy.rollingUpdate"
    strategy = spec["strategy"]
    if strategy["type"] == "RollingUpdate":
        rolling = strategy["rollingUpdate"]
        unavailable = check_count(rolling["maxUnavailable"], f"{path}.maxUnavailable", faults)
        surge = check_count(rolling["maxSurge"], f"{path}.maxSurge", faults, at_most_all=False)
        if not unavailable and not surge:
            faults.invalid(f"{path}.maxUnavailable", rolling["maxUnavailable"], "may not be 0 when `maxSurge` is 0")
    elif strategy["type"] != "Recreate":
        faults.unsupported(
            "spec.strategy", go_struct(strategy, type="", rollingUpdate=None), ("Recreate", "RollingUpdate")
        )
    elif "rollingUpdate" in strategy:
        faults.forbidden(path, "may not be specified when strategy `type` is 'Recreate'")
    faults.check_not_negative(spec, "spec", "revisionHistoryLimit", "progressDeadlineSeconds")
    if (deadline := spec["progressDeadlineSeconds"]) <= spec.get("minReadySeconds", 0):
        faults.invalid("spec.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")


def check_daemon_set(daemon_set: Json, old: Json | None, faults: Faults) -> None:
    spec, path = daemon_set["spec"], "spec.updateStrategy.rollingUpdate"
    _check_selection(spec, old, "daemonset", faults)
    _check_long_running(spec["template"], "DaemonSet", faults)
    faults.check_not_negative(spec, "spec", "minReadySeconds", "revisionHistoryLimit")
    strategy = spec["updateStrategy"]
    if strategy["type"] == "RollingUpdate":
        rolling = strategy["rollingUpdate"]
        unavailable = check_count(rolling["maxUnavailable"], f"{path}.maxUnavailable", faults)
        surge = check_count(rolling["maxSurge"], f"{path}.maxSurge", faults)
        if unavailable and surge:
            faults.invalid(f"{path}.maxSurge", rolling["maxSurge"], "may not be set when maxUnavailable is non-zero")
        elif not unavailable and not surge:
            faults.required(f"{path}.maxUnavailable", "cannot be 0 when maxSurge is 0")
    elif strategy["type"] != "OnDelete":
        shown = go_struct(strategy, type="", rollingUpdate=None)
        faults.unsupported("spec.updateStrategy", shown, ("RollingUpdate", "OnDelete"))


def check_stateful_set(stateful_set: Json, old: Json | None, faults: Faults) -> None:
    spec = stateful_set["spec"]
    if spec["podManagementPolicy"] not in ("OrderedReady", "Parallel"):
        faults.invalid("spec.podManagementPolicy", spec["podManagementPolicy"], "must be 'OrderedReady' or 'Parallel'")
    _check_stateful_strategy(spec["updateStrategy"], faults)
    for when, policy in spec["persistentVolumeClaimRetentionPolicy"].items():
        faults.check_choice(f"spec.persistentVolumeClaimRetentionPolicy.{when}", policy, ("Retain", "Delete"))
    faults.check_not_negative(spec, "spec", "replicas", "minReadySeconds")
    faults.check_not_negative(spec.get("ordinals", {}), "spec.ordinals", "start")
    if spec["serviceName"]:
        faults.invalid("spec.serviceName", spec["serviceName"], *names.dns_label(spec["serviceName"]))
    _check_selection(spec, old, "statefulset", faults)
    _check_long_running(_with_claim_volumes(spec), "StatefulSet", faults)
    if old is None and "volumeClaimTemplates" in spec:
        from podplan.admission.validation.storage import check_claim_spec

        for index, claim in enumerate(spec["volumeClaimTemplates"]):
            check_claim_spec(claim["spec"], f"spec.volumeClaimTemplates[{index}].spec", faults)
    if old and without(spec, *_STATEFUL_SET_MUTABLE) != without(old["spec"], *_STATEFUL_SET_MUTABLE):
        *others, last = (f"'{field}'" for field in _STATEFUL_SET_MUTABLE)
        why = f"updates to statefulset spec for fields other than {', '.join(others)} and {last} are forbidden"
        faults.forbidden("spec", why)


def _check_stateful_strategy(strategy: Json, faults: Faults) -> None:
    path = "spec.updateStrategy.rollingUpdate"
    if strategy["type"] == "RollingUpdate":
        faults.check_not_negative(strategy.get("rollingUpdate", {}), path, "partition")
    elif strategy["type"] != "OnDelete":
        shown = go_struct(strategy, type="", rollingUpdate=None)
        faults.invalid("spec.updateStrategy", shown, "must be 'RollingUpdate' or 'OnDelete'")
    elif "rollingUpdate" in strategy:
        shown = go_struct(strategy["rollingUpdate"], partition=0, maxUnavailable=None)
        faults.invalid(path, shown, "only allowed for updateStrategy 'RollingUpdate'")


def _with_claim_volumes(spec: Json) -> Json:
    """The template as its pods will be: each claim template is a volume, in place of any of that name."""
    claimed = dict.fromkeys(claim["metadata"].get("name", "") for claim in spec.get("volumeClaimTemplates", ()))
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claimed]
    pod_spec = spec["template"]["spec"]
    volumes += [volume for volume in pod_spec.get("volumes", ()) if volume["name"] not in claimed]
    return {**spec["template"], "spec": pod_spec | {"volumes": volumes}}
