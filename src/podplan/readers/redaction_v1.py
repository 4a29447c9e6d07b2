"""The redaction of version 1 snapshots, by which a manifest is still compared with one.

It must give what that version gave, so do not change it. No new snapshot is written this way: its digests are salted
and not keyed, and it lists what to hide and not what to keep.
"""

import hashlib
import re
from functools import lru_cache
from typing import Any

from podplan.model import schema
from podplan.model.base import LAST_APPLIED
from podplan.model.documents import Json
from podplan.readers.redaction import rewrite_last_applied

_DIGEST = re.compile("/?redacted-[0-9a-f]{16}")
_READ_ARGUMENT = re.compile(r"--nodes=\d+:\d+:\S+")  # the cluster autoscaler's bounds for a node group
_READ_ANNOTATIONS = (
    "batch.kubernetes.io/", "cluster-autoscaler.kubernetes.io/", "controller.kubernetes.io/",
    "deployment.kubernetes.io/", "deprecated.daemonset.template.generation", "helm.sh/hook", "karpenter.sh/",
    "kubernetes.io/config.mirror", "linkerd.io/inject", "meta.helm.sh/", "podplan.dev/", "pv.kubernetes.io/",
    "rollout.argoproj.io/", "sidecar.istio.io/inject", "storage.alpha.kubernetes.io/migrated-plugins",
    "storageclass.beta.kubernetes.io/", "storageclass.kubernetes.io/", "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
)  # fmt: skip
_VALUES_HIDDEN = frozenset({"command", "args", "mountOptions", "parameters", "options", "volumeAttributes", "gitRepo"})
_NAMED_VALUES = ("env", "httpHeaders")
_READ_IN_CUSTOM_KINDS = frozenset(
    {"selector", "template", "workloadRef", "targetRef", "limits", "resources", "currentPodHash", "stableRS"}
)


@lru_cache(maxsize=2**16)
def _digest(text: str, salt: str, context: str = "") -> str:
    if not text or _DIGEST.fullmatch(text) or _READ_ARGUMENT.fullmatch(text):
        return text
    return f"redacted-{hashlib.sha256(repr((salt, context, text)).encode()).hexdigest()[:16]}"


def _hidden(value: Any, salt: str, context: str = "") -> Any:
    """What is not text stays, so that admission still refuses a manifest that has the wrong type there."""
    if isinstance(value, dict):
        return {key: _hidden(item, salt, context) for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, salt, context) for item in value]
    return _digest(value, salt, context) if isinstance(value, str) else value


def _named_value(entry: Any, salt: str) -> Any:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str):
        return _hidden(entry, salt)
    name = name if "=" in name else _digest(name, salt)  # no cluster holds such a name, and admission must see it
    source = entry.get("valueFrom")
    if isinstance(source, dict):
        public = ("fieldRef", "resourceFieldRef")
        entry = entry | {"valueFrom": {k: v if k in public else _hidden(v, salt) for k, v in source.items()}}
    return entry | {"name": name} | ({"value": _hidden(entry["value"], salt, name)} if "value" in entry else {})


def _unread(key: str, value: object) -> bool:
    """As with a variable's name, what no cluster would accept is left for admission."""
    return isinstance(value, str) and not key.startswith(_READ_ANNOTATIONS) and not re.search(r"[^\w./-]", key)


def _annotations(annotations: Json, salt: str) -> Json:
    redacted = {}
    for key, value in annotations.items():
        if _unread(key, value):
            key = _digest(key, salt)
            value = _digest(value, salt, key)
        redacted[key] = value
    return redacted


def _walk(value: Any, salt: str, field: str = "") -> Any:
    if isinstance(value, list):
        if field in _NAMED_VALUES:
            return [_named_value(entry, salt) for entry in value]
        return _hidden(value, salt) if field in _VALUES_HIDDEN else [_walk(item, salt) for item in value]
    if not isinstance(value, dict):
        return value
    if field == "annotations":
        return _annotations(value, salt)
    if field in _VALUES_HIDDEN or field in _NAMED_VALUES:
        return _hidden(value, salt)
    walked = {key: _walk(item, salt, key) if isinstance(item, dict | list) else item for key, item in value.items()}
    if field == "metadata":
        walked.pop("managedFields", None)
    elif field in ("terminated", "waiting"):
        walked.pop("message", None)  # it can be the end of the container's log
    elif field == "httpGet" and isinstance(path := walked.get("path"), str) and path not in ("", "/"):
        walked["path"] = "/" + _digest(path, salt).removeprefix("/")
    return walked


def _holds_containers(value: object) -> bool:
    if isinstance(value, dict):
        return "containers" in value or any(map(_holds_containers, value.values()))
    return isinstance(value, list) and any(map(_holds_containers, value))


def _read_part(part: Json) -> Json:
    """Anything may be in a custom kind's other fields."""
    kept = {
        key: value
        for key, value in part.items()
        if key in _READ_IN_CUSTOM_KINDS or isinstance(value, int) or _holds_containers(value)
    }
    if isinstance(strategy := part.get("strategy"), dict):
        kept["strategy"] = {key: {} for key, value in strategy.items() if isinstance(value, dict)}
    return kept


def redact(document: Json, salt: str) -> Json:
    """A copy. An object's own unread annotations go; a template's and a pod's tell revisions apart, so are digested."""
    kind = str(document.get("kind"))
    if schema.resource_for(str(document.get("apiVersion")), kind) is None:
        head = {key: document[key] for key in ("apiVersion", "kind", "metadata") if key in document}
        document = head | {k: _read_part(v) for k in ("spec", "status") if isinstance(v := document.get(k), dict)}
    redacted: Json = _walk(document, salt)
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and isinstance(annotations := metadata.get("annotations"), dict):
        own = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
        kept = _annotations(own, salt) if kind == "Pod" else {k: v for k, v in own.items() if not _unread(k, v)}
        note = annotations.get(LAST_APPLIED)
        if isinstance(note, str) and (note := rewrite_last_applied(note, lambda manifest: redact(manifest, salt))):
            kept[LAST_APPLIED] = note
        redacted["metadata"]["annotations"] = kept
    return redacted
