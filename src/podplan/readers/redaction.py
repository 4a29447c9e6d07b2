"""Reduces an object to what a snapshot may hold.

Text that is not on the allow-list in `snapshot_fields` is dropped where nothing compares it, as in a status. Elsewhere
each value is replaced, where it stands, by a keyed digest. A manifest that is redacted with the same key therefore
merges with a snapshot's object just as the two originals would.
"""

import hmac
import re
from collections.abc import Callable, Set
from functools import lru_cache
from typing import Any

import msgspec

from podplan.model import schema
from podplan.model.base import LAST_APPLIED
from podplan.model.documents import DIGEST, Json, group_kind, without
from podplan.model.schema import LIST_OF
from podplan.readers import autoscaler_flags, descheduler, snapshot_fields
from podplan.readers.snapshot_fields import OBJECT_META, PARTIAL_TYPES, KeptFields, allowed_fields, fields_of

_NODES_FLAG = re.compile(r"--nodes=\d+:\d+:[\w./:-]+")  # the cluster autoscaler's bounds for a node group
_REDACTED = re.compile(rf"{DIGEST.pattern}( {_NODES_FLAG.pattern})*")
_HOLDS_CONTAINERS = b'"containers":['
# A manifest gets its defaults after it is redacted, so a default must stay readable to be equal on both sides.
_DEFAULTS = {"path": "/", "terminationMessagePath": "/dev/termination-log", "apiVersion": "v1"}
_KEPT_OUTSIDE_SCHEMA = (
    ("$patch", "replace"),
    ("additionalLabelSelectors", "OnResource"),  # the Prometheus operator's, in a spread constraint
    ("additionalLabelSelectors", "OnShard"),
)
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def redact(document: Json, key: bytes, stored: Set[str] = frozenset(), kept: KeptFields | None = None) -> Json:
    """Return a copy of an object with only what a snapshot may hold. Redacting it again changes nothing.

    `stored` holds the digests of the object that this one will be compared with, and its redacted arguments. An older
    snapshot may have digested an annotation or a flag that is now kept, and the same one must not look like a change.
    `kept` has the fields that a custom kind's adapter reads.
    """
    api_version, kind = str(document.get("apiVersion")), str(document.get("kind"))
    if resource := schema.resource_for(api_version, kind):
        redacted = _Redactor(key, stored, built_in=True).object(document, resource.type)
        if kind in ("CronJob", "Deployment") and isinstance(redacted.get("metadata"), dict):
            _summarize_descheduler(document, redacted["metadata"])
        return redacted
    type_name = snapshot_fields.TYPE_BY_KIND.get(group_kind(api_version, kind), "CustomObject")
    return _Redactor(key, stored, built_in=False, kept=kept).object(document, type_name)


def _summarize_descheduler(workload: Json, metadata: Json) -> None:
    """If the workload runs a descheduler, annotate it with what podplan reads of its arguments and mounts."""
    command, annotations = descheduler.command_of(workload), metadata.get("annotations") or {}
    if command and command.policy_files and isinstance(annotations, dict):
        metadata["annotations"] = annotations | {descheduler.SUMMARY: command.summary}


def rewrite_last_applied(annotation: str, rewrite: Callable[[Json], Json]) -> str | None:
    """Rewrite the manifest in kubectl's last-applied annotation. Return None if it cannot be read."""
    try:
        return _sorted_json(rewrite(msgspec.json.decode(annotation, type=Json))).decode() + "\n"
    except msgspec.DecodeError:
        return None


@lru_cache(maxsize=2**16)
def _digest(key: bytes, context: str, text: str) -> str:
    """`context` keeps equal values of different fields from having equal digests."""
    if not text or _REDACTED.fullmatch(text):
        return text
    return f"redacted-{hmac.digest(key, ascii((context, text)).encode(), 'sha256').hex()[:16]}"


def _has_pod_template(holder: Any) -> bool:
    for name in ("spec", "template", "spec", "containers"):
        holder = holder.get(name) if isinstance(holder, dict) else None
    return isinstance(holder, list)


def _has_custom_owner(document: Json) -> bool:
    owners = (document.get("metadata") or {}).get("ownerReferences") or ()
    return any(schema.resource_for(owner.get("apiVersion"), owner.get("kind")) is None for owner in owners)


class _Redactor:
    """Walks an object beside its schema.

    Admission validates a built-in kind. What it would refuse is therefore in no cluster, and is left in a manifest for
    admission to see. A custom kind may hold anything anywhere, so nothing of it is left for that reason.
    """

    def __init__(self, key: bytes, stored: Set[str], *, built_in: bool, kept: KeptFields | None = None) -> None:
        self._kept = kept or {}
        self._key = key
        self._stored = stored
        self._built_in = built_in

    def object(self, document: Json, type_name: str) -> Json:
        """Redact a whole object, or the manifest in its last-applied annotation."""
        fields = fields_of(type_name)
        redacted: Json = {name: document[name] for name in ("apiVersion", "kind") if name in document}
        if type_name == "CustomObject" and isinstance(document.get("spec"), dict):
            redacted |= self._custom_object(document)
        elif type_name.endswith(".ControllerRevision"):
            redacted |= self._struct(without(document, "data"), type_name)
            # Other controllers keep their own kinds of data in revisions.
            if _has_pod_template(document.get("data")):
                of_data = _Redactor(self._key, self._stored, built_in=not _has_custom_owner(document))
                redacted["data"] = of_data._struct(document["data"], "RevisionData")
        else:
            redacted |= self._struct(without(document, "status"), type_name)
        if "status" in fields and "status" in document:
            redacted["status"] = _status(document["status"], fields["status"].type)
        for name, value in self._read_by_adapter(document, self._kept).items():
            if isinstance(value, dict):
                redacted[name] = redacted.get(name, {}) | value
        metadata = document.get("metadata")
        if isinstance(metadata, dict) and isinstance(metadata.get("annotations"), dict):
            redacted["metadata"]["annotations"] = self._own_annotations(metadata["annotations"], type_name)
        return redacted

    def _custom_object(self, document: Json) -> Json:
        if _has_pod_template(document):
            return self._struct(document, "CustomObject")
        redacted = self._struct(document | {"spec": without(document["spec"], "template")}, "CustomObject")
        if not self._kept and _HOLDS_CONTAINERS in msgspec.json.encode(document):
            redacted["spec"]["containers"] = []  # enough for the warning that podplan makes no pods for it
        return redacted

    def _read_by_adapter(self, value: Any, kept: KeptFields | str) -> Any:
        """Return the part of a value that an adapter reads. Text in a place that should hold fields is dropped."""
        if isinstance(value, list):
            return [self._read_by_adapter(item, kept) for item in value]
        if isinstance(kept, dict):
            if not isinstance(value, dict):
                return None
            return {name: self._read_by_adapter(item, kept[name]) for name, item in value.items() if name in kept}
        if fields_of(kept):  # a struct of the API
            return self._field(value, kept, "")
        if isinstance(value, dict):  # labels
            return {key: item for key, item in value.items() if isinstance(item, str)}
        return value

    def _struct(self, value: Json, type_name: str) -> Json:
        fields, allowed = fields_of(type_name), allowed_fields(type_name)
        redacted: Json = {}
        for name, item in value.items():
            field = fields.get(name)
            if field is None:
                if type_name not in PARTIAL_TYPES:
                    redacted |= self._unknown_field(name, item)
            elif name == "medium" and _digest(self._key, name, str(item)) in self._stored:
                redacted[name] = self._hidden(item, name)  # as in older snapshots
            elif name in allowed:
                redacted[name] = item
            elif type_name == OBJECT_META and name == "annotations" and isinstance(item, dict):
                redacted[name] = self._annotations(item)
            elif type_name == OBJECT_META and name in ("managedFields", "selfLink"):
                continue
            elif isinstance(item, str) and item in (field.default, _DEFAULTS.get(name)):
                redacted[name] = item
            elif type_name.endswith(".EnvVar") and name == "name" and self._built_in and "=" in str(item):
                redacted[name] = item  # admission refuses it
            elif name in ("command", "args") and autoscaler_flags.IMAGE in str(value.get("image")):
                redacted[name] = self._autoscaler_arguments(item, name)
            elif name == "value":
                redacted[name] = self._hidden(item, _digest(self._key, "name", str(value.get("name", ""))))
            else:
                redacted[name] = self._field(item, field.type.removeprefix(LIST_OF), name)
        return redacted

    def _field(self, value: Any, type_name: str, name: str) -> Any:
        if isinstance(value, list):
            return [self._field(item, type_name, name) for item in value]
        if isinstance(value, dict) and fields_of(type_name):
            return self._struct(value, type_name)
        if isinstance(value, str) and name in ("command", "args") and not _REDACTED.fullmatch(value):
            return " ".join([_digest(self._key, name, value), *_NODES_FLAG.findall(value)])
        return self._hidden(value, name)

    def _autoscaler_arguments(self, arguments: Any, name: str) -> Any:
        """Digest the cluster autoscaler's arguments, and follow each digest with the flags in it that podplan reads."""
        if not isinstance(arguments, list) or not all(isinstance(argument, str) for argument in arguments):
            return self._field(arguments, "string", name)
        redacted = []
        for argument, flags in zip(arguments, autoscaler_flags.followed_words(arguments), strict=True):
            with_flags = " ".join([_digest(self._key, name, argument), *flags])
            in_older_snapshots = self._field(argument, "string", name)
            if DIGEST.match(argument):
                redacted.append(argument)
            elif in_older_snapshots in self._stored and with_flags not in self._stored:
                redacted.append(in_older_snapshots)
            else:
                redacted.append(with_flags)
        return redacted

    def _unknown_field(self, name: str, value: Any) -> Json:
        """In a built-in kind it is a field of a later Kubernetes, or a typing error that admission must name."""
        if (name, value) in _KEPT_OUTSIDE_SCHEMA:
            return {name: value}
        if self._built_in:
            return {name: self._hidden(value, name)}
        hidden: Json = self._hidden({name: value}, "")
        return hidden

    def _hidden(self, value: Any, context: str) -> Any:
        """Digest all the text in a value, the keys of its maps included."""
        if isinstance(value, dict):
            keys = (_digest(self._key, context, key) for key in value)
            return {key: self._hidden(item, key) for key, item in zip(keys, value.values(), strict=True)}
        if isinstance(value, list):
            return [self._hidden(item, context) for item in value]
        if isinstance(value, str) or (value is not None and not self._built_in):
            return _digest(self._key, context, str(value))
        return value

    def _is_kept(self, key: str, value: Any) -> bool:
        invalid = not isinstance(value, str) or re.search(r"[^\w./-]", key) is not None
        return snapshot_fields.is_allowed_annotation(key) or (invalid and self._built_in)

    def _annotations(self, annotations: Json) -> Json:
        """Redact the annotations of a pod or a template, where any change makes a new revision."""
        redacted: Json = {}
        for key, value in annotations.items():
            hidden = self._hidden({key: value}, "annotations")
            was_hidden = all(isinstance(text, str) and text in self._stored for text in (*hidden, *hidden.values()))
            redacted |= {key: value} if self._is_kept(key, value) and not was_hidden else hidden
        return redacted

    def _own_annotations(self, annotations: Json, type_name: str) -> Json:
        others = without(annotations, LAST_APPLIED)
        if type_name.endswith(".Pod"):
            kept = self._annotations(others)
        else:
            kept = {key: "" for key in others if key.startswith(snapshot_fields.AUTOSCALER_ANNOTATIONS)}
            kept |= {key: value for key, value in others.items() if self._is_kept(key, value)}
        if isinstance(applied := annotations.get(LAST_APPLIED), str):
            applied = rewrite_last_applied(applied, lambda manifest: self.object(manifest, type_name))
            if applied:
                kept[LAST_APPLIED] = applied
        return kept


def _status(value: Any, type_name: str) -> Any:
    """Keep the allowed fields of a status. No manifest is compared with the rest, so it needs no digest."""
    if isinstance(value, list):
        return [kept for item in value if (kept := _status(item, type_name))]
    if not isinstance(value, dict):
        return None
    fields, allowed = fields_of(type_name), allowed_fields(type_name)
    if (type_name.rpartition(".")[2], value.get("type")) in snapshot_fields.READ_MESSAGES:
        allowed |= {"message"}
    elif type_name.endswith(".PodStatus") and value.get("phase") != "Failed":
        allowed -= {"message"}
    redacted = {}
    for name, item in value.items():
        if name in allowed:
            redacted[name] = item
        elif name in fields and (kept := _status(item, fields[name].type.removeprefix(LIST_OF))) not in (None, []):
            redacted[name] = kept
    return redacted
