"""Steps as a report or a page may show them: with the values that bear on placement, and no others.

A step can carry a password in an environment variable, an argument, an annotation or a patch. Everything here is an
allow-list, so the value of a flag or field that is not named below is hidden.
"""

import json
import shlex
from collections.abc import Mapping

from podplan.model.errors import ApiError
from podplan.printers.get import REDACTED
from podplan.steps.context import SensitiveError, StepError
from podplan.steps.parsing.flags import Arguments, parse_yaml_flag

_VERBS_WITH_SHOWN_PAIRS = ("label", "taint", "set image")
"""Their KEY=VALUE arguments bear on placement."""

VERBS_WITH_SHOWN_OUTPUT = frozenset(
    {"cordon", "uncordon", "drain", "deschedule"}
    | {f"{verb} {noun}" for verb in ("add", "fail", "recover", "replace") for noun in ("node", "nodes")}
    | {f"{verb} {noun}" for verb in ("fail", "recover") for noun in ("zone", "zones")}
)
"""Apart from its errors, what these print only names objects and says what became of them."""

_SHOWN_FLAGS = frozenset(
    """
    cascade chunk-size condition containers context count current-replicas drain-timeout dry-run field-selector
    grace-period hard image image-pull-policy labels like limits max-unavailable min-available name namespace
    override-type pod-selector port preemption-policy remove-after replicas requests restart scopes selector
    skip-wait-for-delete-timeout subresource surge target-port timeout to-revision type unavailable value zone
    cpu cpu-percent from instance-type max memory min pool
    """.split()  # noqa: SIM905 - easier to read than 40 quoted words
)

ShownFields = Mapping[str, "ShownFields"] | None
"""The fields of an object that may be shown, each with its own. None allows the whole value."""


def _whole(names: str) -> dict[str, ShownFields]:
    """Return the named fields, each of which may be shown whole."""
    return dict.fromkeys(names.split())


_RESOURCES = _whole("requests limits")
_METADATA = _whole("name namespace labels finalizers")
_CONTAINER = _whole("name image ports restartPolicy $patch") | {"resources": _RESOURCES}
_POD_SPEC = _whole(
    """
    affinity hostNetwork nodeName nodeSelector overhead preemptionPolicy priority priorityClassName restartPolicy
    runtimeClassName schedulerName schedulingGates terminationGracePeriodSeconds tolerations topologySpreadConstraints
    """
) | {"containers": _CONTAINER, "initContainers": _CONTAINER, "resources": _RESOURCES}
_STRATEGY = _whole("type rollingUpdate $retainKeys")
_TEMPLATE: ShownFields = {"metadata": _METADATA, "spec": _POD_SPEC}
_SPEC: ShownFields = {
    **_POD_SPEC,
    **_whole("replicas minReplicas maxReplicas parallelism completions paused suspend selector podManagementPolicy"),
    **_whole("minReadySeconds progressDeadlineSeconds minAvailable maxUnavailable unhealthyPodEvictionPolicy"),
    **_whole("taints unschedulable hard storageClassName"),
    "strategy": _STRATEGY,
    "updateStrategy": _STRATEGY,
    "template": _TEMPLATE,
    "jobTemplate": {"spec": {"template": _TEMPLATE, "parallelism": None}},
}
_OBJECT: ShownFields = {
    **_whole("apiVersion kind"),
    "metadata": _METADATA,
    "spec": _SPEC,
    "status": _whole("allocatable capacity phase") | {"conditions": _whole("type status")},
}


def _only(fields: ShownFields, value: object) -> object:
    """Return the value with everything outside `fields` hidden. A null only removes a field, so it is shown."""
    if fields is None or value is None:
        return value
    if fields and isinstance(value, list):
        return [_only(fields, item) for item in value]
    if fields and isinstance(value, dict):
        return {key: _only(fields.get(key, {}), item) for key, item in value.items()}
    return REDACTED


def _json_patch_operation(operation: object) -> object:
    """Return one operation of a JSON patch, with its value hidden as far as its path requires."""
    if not isinstance(operation, dict):
        return REDACTED
    fields = _OBJECT
    for name in str(operation.get("path")).split("/")[1:]:
        is_index = name == "-" or name.isdecimal()
        if fields is not None and not is_index:
            fields = fields.get(name, {})
    return _only(_whole("op path from") | {"value": fields}, operation)


def _patch(name: str, text: str) -> str:
    patch = parse_yaml_flag(name, text)
    shown = [_json_patch_operation(item) for item in patch] if isinstance(patch, list) else _only(_OBJECT, patch)
    return text if shown == patch else json.dumps(shown, separators=(",", ":"), ensure_ascii=False)


def _without_value(pair: str) -> str:
    key, equals, _ = pair.partition("=")
    return f"{key}={REDACTED}" if equals else pair


def _flag_value(name: str, value: str) -> str:
    if name in _SHOWN_FLAGS or value.lower() in ("true", "false"):
        return value
    if name in ("patch", "overrides"):
        return _patch(name, value)
    if name in ("env", "from-literal", "annotations"):
        return _without_value(value)
    if name in ("filename", "patch-file", "policy", "kubeconfig") and "://" not in value:  # a URL may hold a token
        return value
    if name == "for" and not value.startswith("jsonpath="):
        return value
    return REDACTED


def redact_command(text: str, verb: str, arguments: Arguments) -> str:
    """Return a step's command line with its values hidden. If there is nothing to hide, that is `text` itself."""
    words, trailing = arguments.words, arguments.trailing
    if verb == "run":  # the words after the pod's name are its container's arguments
        words, trailing = words[:1], words[1:] + trailing
    if verb not in _VERBS_WITH_SHOWN_PAIRS:
        words = [_without_value(word) for word in words]
    flags = {name: [_flag_value(name, value) for value in values] for name, values in arguments.flags.items()}
    if Arguments(words, trailing, flags) == arguments and not trailing:
        return text
    words = [*verb.split(), *words, *(f"--{name}={value}" for name, values in flags.items() for value in values)]
    if trailing:
        words += ["--", REDACTED]
    return shlex.join(words)


def redact_error(error: ApiError | StepError) -> str:
    """Return what may be shown of an error. kube-apiserver quotes the values that it refuses, so name only fields."""
    if isinstance(error, SensitiveError):
        return f"error: {error.summary}"
    if isinstance(error, StepError):
        return f"error: {error}"
    if error.reason in ("NotFound", "AlreadyExists"):
        return f"Error from server ({error.reason}): {error.message}"
    fields = ", ".join(dict.fromkeys(cause.field for cause in error.causes if cause.field))
    return f"Error from server ({error.reason or error.code}): {fields or 'the request'} is refused"
