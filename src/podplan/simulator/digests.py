"""Makes a manifest comparable with an object of a snapshot, which has digests in place of much of its text."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec

from podplan.admission.write import admit
from podplan.cluster.inventory import Inventory
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.workloads.operators import registry
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import ROLLOUT
from podplan.model.documents import DIGEST, Json, without
from podplan.model.errors import ApiError
from podplan.model.kinds import TYPES
from podplan.model.paths import every
from podplan.model.workloads import CronJob, Workload
from podplan.readers import autoscaler_flags, redaction, redaction_v1, snapshot_key

_IMMUTABLE_PATHS = {
    "Pod": ("spec",),
    "Job.batch": ("spec", "template"),
    "StatefulSet.apps": ("spec", "volumeClaimTemplates"),
    "PersistentVolume": ("spec",),
    "PersistentVolumeClaim": ("spec",),
    "StorageClass.storage.k8s.io": ("parameters",),
    "ResourceClaim.resource.k8s.io": ("spec",),
    "ResourceClaimTemplate.resource.k8s.io": ("spec",),
}
_NO_KEY = f"podplan cannot compare environments without this snapshot's key (see {snapshot_key.VARIABLE})"


class _Redaction(NamedTuple):
    redact: Callable[[Json], Json]
    has_key: bool = True


def _redaction_of(inventory: Inventory, key: bytes | None, stored: set[str], kind: str) -> _Redaction:
    if inventory.salt:
        return _Redaction(partial(redaction_v1.redact, salt=inventory.salt))
    if key and inventory.encrypted_salt:
        return _Redaction(partial(redaction_v1.redact, salt=snapshot_key.decrypt(inventory.encrypted_salt, key)))
    redact = partial(redaction.redact, kept=registry.snapshot_fields(kind))
    if key:
        return _Redaction(partial(redact, key=key, stored=stored))
    # Under any other key no digest matches, whatever the value.
    if inventory.encrypted_salt:
        return _Redaction(partial(redaction_v1.redact, salt=inventory.key_id), has_key=False)
    return _Redaction(partial(redact, key=inventory.key_id.encode()), has_key=False)


def _digests_in(value: Any) -> set[str]:
    return set(DIGEST.findall(msgspec.json.encode(value).decode()))


def _arguments_in(document: Json) -> set[str]:
    """Return the redacted arguments of the cluster autoscaler, if the object runs it."""
    container = autoscaler_flags.container_of(document)
    return {str(argument) for name in ("command", "args") for argument in every(container, f".{name}[*]")}


def _may_be_redacted(plane: ControlPlane, stored: Object) -> bool:
    inventory = plane.dump_info.inventory
    if not (inventory.salt or inventory.key_id) or plane.loaded.lacks(stored):
        return False
    # Redaction would drop what these adapters read: the snapshot predates them, or never knew the user's description.
    predates_adapters = inventory.salt or inventory.encrypted_salt
    if registry.description_of(plane.store, stored.group_kind) or (
        predates_adapters and stored.group_kind in registry.MODULES
    ):
        return False
    return stored.group_kind in TYPES or schema.resource_for(stored.api_version, stored.kind) is None


def comparable(plane: ControlPlane, manifest: Json, stored: Object) -> Json:
    """Return the manifest, redacted if the stored object that it updates is."""
    if not _may_be_redacted(plane, stored):
        return manifest
    inventory = plane.dump_info.inventory
    key = None if inventory.salt else plane.cached("snapshot key", lambda: snapshot_key.find(inventory.key_id))
    live = without(render(plane, stored), "status")
    redact, has_key = _redaction_of(inventory, key, _digests_in(live) | _arguments_in(live), stored.group_kind)
    if not _digests_in(live) and redact(live) != live:
        return manifest  # the object is in clear: it was written in a sandbox, or came from another file
    redacted = redact(manifest)
    if stored.group_kind == ROLLOUT and (strategy := _at(manifest, ("spec", "strategy"))):
        redacted["spec"].setdefault("strategy", strategy)  # an older snapshot keeps none
    if isinstance(stored, Workload | CronJob) or not schema.resource_for(stored.api_version, stored.kind):
        _validate_hidden_text(plane, manifest, redacted)
    if not has_key and (incomparable := _digests_in(redacted) - _digests_in(manifest)):
        _assume_without_key(plane, redacted, stored, live, incomparable)
    return redacted


def _refusal(plane: ControlPlane, document: Json) -> ApiError | None:
    try:
        admit(document, plane)
    except ApiError as error:
        return error
    return None


def _validate_hidden_text(plane: ControlPlane, manifest: Json, redacted: Json) -> None:
    """Raise ApiError for an error that redaction would hide. The update that follows finds all the others."""
    in_clear = _refusal(plane, manifest)
    if in_clear is None:
        return
    after_redaction = _refusal(plane, redacted)
    visible = {cause.field for cause in after_redaction.causes} if after_redaction else set()
    # A volume that a partial manifest mounts may be in the stored object.
    if any(cause.field not in visible and cause.reason != "FieldValueNotFound" for cause in in_clear.causes):
        raise in_clear


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _assume_without_key(plane: ControlPlane, redacted: Json, stored: Object, live: Json, digests: set[str]) -> None:
    """Warn that the object is taken as changed. An immutable part is put back, or the update would be refused."""
    subject = f"{stored.kind}/{stored.name}"
    if path := _IMMUTABLE_PATHS.get(stored.group_kind):
        immutable = digests & _digests_in(_at(redacted, path))
        if immutable and _digests_in(_at(live, path)):
            _at(redacted, path[:-1])[path[-1]] = _at(live, path)
            plane.warnings.add(f"{_NO_KEY}, so the immutable fields of these are taken as unchanged", subject)
            digests &= _digests_in(without(redacted, "metadata"))
    if digests:
        plane.warnings.add(f"{_NO_KEY}, so these are taken as changed", subject)
