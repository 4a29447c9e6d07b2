"""Validates PersistentVolumeClaims, PersistentVolumes, StorageClasses, CSINodes and CSIStorageCapacities."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.metadata import check_selector
from podplan.admission.validation.placement import check_node_selector
from podplan.model import names
from podplan.model.documents import Json, without
from podplan.model.quantities import nanos

_ACCESS_MODES = ("ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
# Any other field of a PersistentVolume's spec is a volume source.
_NOT_SOURCES = (
    "accessModes", "capacity", "claimRef", "mountOptions", "nodeAffinity", "persistentVolumeReclaimPolicy",
    "storageClassName", "volumeAttributesClassName", "volumeMode",
)  # fmt: skip
_SOURCE_FIELDS = {
    "csi": ("driver", "volumeHandle"),
    "local": ("path",),
    "hostPath": ("path",),
    "nfs": ("server", "path"),
}


def _check_common(spec: Json, path: str, errors: FieldErrors) -> None:
    """Validate the fields that the specs of claims and volumes share."""
    modes = spec.get("accessModes", [])
    for mode in modes:
        errors.check_choice(f"{path}.accessModes", mode, _ACCESS_MODES)
    if "ReadWriteOncePod" in modes and len(set(modes).intersection(_ACCESS_MODES)) > 1:
        errors.forbidden(f"{path}.accessModes", "may not use ReadWriteOncePod with other access modes")
    if name := spec.get("storageClassName"):
        errors.invalid(f"{path}.storageClassName", name, *names.subdomain(name))
    errors.check_choice(f"{path}.volumeMode", spec["volumeMode"], ("Block", "Filesystem"))


def _check_size(size: str, path: str, errors: FieldErrors) -> None:
    if nanos(size) <= 0:
        errors.invalid(path, size, "must be greater than zero")


def check_claim_spec(spec: Json, path: str, errors: FieldErrors) -> None:
    if "accessModes" not in spec:
        errors.required(f"{path}.accessModes", "at least 1 access mode is required")
    check_selector(spec.get("selector", {}), f"{path}.selector", errors)
    if size := spec["resources"].get("requests", {}).get("storage"):
        _check_size(size, f"{path}.resources[storage]", errors)
    else:
        errors.required(f"{path}.resources[storage]")
    _check_common(spec, path, errors)


def check_claim(claim: Json, old: Json | None, errors: FieldErrors) -> None:
    check_claim_spec(claim["spec"], "spec", errors)
    if old is None:
        return
    spec, old_spec = claim["spec"], old["spec"]
    mutable = [field for field in ("volumeName", "storageClassName") if field not in old_spec]
    if old.get("status", {}).get("phase") == "Bound":
        mutable += ["resources", "volumeAttributesClassName"]
    if without(spec, *mutable) != without(old_spec, *mutable):
        rule = (
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims"
        )
        errors.forbidden("spec", rule)
    size = nanos(spec["resources"].get("requests", {}).get("storage", 0))
    old_size = nanos(old_spec["resources"].get("requests", {}).get("storage", 0))
    if size < old_size and size <= nanos(old.get("status", {}).get("capacity", {}).get("storage", 0)):
        errors.forbidden("spec.resources.requests.storage", "field can not be less than status.capacity")


def check_volume(volume: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = volume["spec"]
    errors.check_required(spec, "spec", "accessModes")
    _check_common(spec, "spec", errors)
    errors.check_required(spec, "spec", "capacity")
    if list(spec.get("capacity", ())) != ["storage"]:
        errors.unsupported("spec.capacity", spec.get("capacity"), ("storage",))
    for name, size in spec.get("capacity", {}).items():
        _check_size(size, f"spec.capacity[{name}]", errors)
    policy = spec["persistentVolumeReclaimPolicy"]
    errors.check_choice("spec.persistentVolumeReclaimPolicy", policy, ("Delete", "Recycle", "Retain"))
    if "nodeAffinity" not in spec:
        if "local" in spec:
            errors.required("spec.nodeAffinity", "Local volume requires node affinity")
    elif "required" in spec["nodeAffinity"]:
        check_node_selector(spec["nodeAffinity"]["required"], "spec.nodeAffinity.required", errors)
    else:
        errors.required("spec.nodeAffinity.required", "must specify required node constraints")
    sources = without(spec, *_NOT_SOURCES)
    _check_sources(sources, errors)
    if old:
        if sources != without(old["spec"], *_NOT_SOURCES):
            errors.forbidden("spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation")
        errors.check_unchanged(spec, old["spec"], "", "volumeMode")
        if old["spec"].get("nodeAffinity") not in (None, spec.get("nodeAffinity")):
            rule = "field is immutable, except for updating from beta label to GA"
            errors.invalid("nodeAffinity", spec.get("nodeAffinity"), rule)


def _check_sources(sources: Json, errors: FieldErrors) -> None:
    if not sources:
        errors.required("spec", "must specify a volume type")
        return
    first, *extra = sorted(sources, key=lambda source: (source != "hostPath", source))
    errors.check_required(sources[first], f"spec.{first}", *_SOURCE_FIELDS.get(first, ()))
    for source in extra:
        errors.forbidden(f"spec.{source}", "may not specify more than 1 volume type")


def check_storage_class(storage_class: Json, old: Json | None, errors: FieldErrors) -> None:
    errors.check_stated("provisioner", storage_class["provisioner"].lower(), names.qualified_name)
    errors.check_choice("reclaimPolicy", storage_class["reclaimPolicy"] or None, ("Delete", "Retain"))
    errors.check_choice("volumeBindingMode", storage_class["volumeBindingMode"], ("Immediate", "WaitForFirstConsumer"))
    for index, term in enumerate(storage_class.get("allowedTopologies", ())):
        _check_topology(
            term.get("matchLabelExpressions", []), f"allowedTopologies[{index}].matchLabelExpressions", errors
        )
    if old:
        for field in ("parameters", "provisioner", "reclaimPolicy"):
            if storage_class.get(field) != old.get(field):
                errors.forbidden(field, f"updates to {field} are forbidden.")
        errors.check_unchanged(storage_class, old, "", "volumeBindingMode")


def _check_topology(expressions: list[Json], path: str, errors: FieldErrors) -> None:
    if not expressions:
        errors.duplicate(path, "")  # as kube-apiserver reports an empty term
    keys: set[str] = set()
    for index, expression in enumerate(expressions):
        here, key = f"{path}[{index}]", expression["key"]
        errors.check_required(expression, here, "values")
        values: set[str] = set()
        for position, value in enumerate(expression.get("values", ())):
            errors.check_unique(f"{here}.values[{position}]", value, values)
        errors.invalid(f"{here}.key", key, *names.qualified_name(key))
        errors.check_unique(f"{here}.key", key, keys)


def check_csi_node(csi_node: Json, _: Json | None, errors: FieldErrors) -> None:
    seen: set[str] = set()
    for index, driver in enumerate(csi_node["spec"].get("drivers", ())):
        here = f"spec.drivers[{index}]"
        errors.check_required(driver, here, "name", "nodeID")
        for key in driver.get("topologyKeys", ()):
            errors.invalid(here, key, *names.qualified_name(key))
        errors.check_not_negative(driver.get("allocatable", {}), f"{here}.allocatable", "count")
        errors.check_unique(f"{here}.name", driver["name"], seen)


def check_capacity(capacity: Json, old: Json | None, errors: FieldErrors) -> None:
    check_selector(capacity.get("nodeTopology", {}), "nodeTopology", errors)
    errors.invalid("storageClassName", capacity["storageClassName"], *names.subdomain(capacity["storageClassName"]))
    if nanos(capacity.get("capacity", 0)) < 0:
        errors.invalid("capacity", capacity["capacity"], "must be greater than or equal to 0")
    if old:
        errors.check_unchanged(capacity, old, "", "nodeTopology", "storageClassName")
