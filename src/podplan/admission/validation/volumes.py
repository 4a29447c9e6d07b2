"""Validates the volumes of a pod spec, and its containers' mounts and devices."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import downward_api
from podplan.admission.validation.storage import check_claim_spec
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import nanos

_REQUIRED_FIELDS = {
    "persistentVolumeClaim": ("claimName",),
    "hostPath": ("path",),
    "configMap": ("name",),
    "secret": ("secretName",),
    "nfs": ("server", "path"),
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn",),
    "rbd": ("image",),
    "csi": ("driver",),
    "ephemeral": ("volumeClaimTemplate",),
}
_HOST_PATH_TYPES = ("", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket")


def check_volumes(volumes: list[Json], path: str, errors: FieldErrors) -> dict[str, Json]:
    """Validate the volumes, and return the valid ones by name, which are all that a container may mount."""
    valid: dict[str, Json] = {}
    for index, volume in enumerate(volumes):
        here, name, errors_before = f"{path}[{index}]", volume["name"], len(errors)
        sources = sorted(volume.keys() - {"name"}, key=lambda key: (key != "emptyDir", key))  # emptyDir comes first
        kind, *extra = sources or ["emptyDir"]
        for other in extra:
            errors.forbidden(f"{here}.{other}", "may not specify more than 1 volume type")
        name_in_message = "persistentDisk" if kind == "gcePersistentDisk" else kind
        _check_source(kind, volume.get(kind, {}), f"{here}.{name_in_message}", errors)
        errors.check_stated(f"{here}.name", name, names.dns_label)
        if name in valid:
            errors.duplicate(f"{here}.name", name)
        if len(errors) == errors_before:
            valid[name] = volume
    return valid


def _check_source(kind: str, source: Json, path: str, errors: FieldErrors) -> None:
    required = _REQUIRED_FIELDS.get(kind, ())
    if not all(map(source.get, required)):
        errors.check_required(source, path, *required)
    elif kind == "emptyDir" and nanos(source.get("sizeLimit", "0")) < 0:
        errors.forbidden(f"{path}.sizeLimit", "SizeLimit field must be a valid resource quantity")
    elif kind == "hostPath":
        errors.invalid(f"{path}.path", source["path"], *_without_parent(source["path"]))
        errors.check_choice(f"{path}.type", source.get("type"), _HOST_PATH_TYPES)
    elif kind == "nfs" and not source["path"].startswith("/"):
        errors.invalid(f"{path}.path", source["path"], "must be an absolute path")
    elif kind == "csi":
        errors.invalid(f"{path}.driver", source["driver"], *names.subdomain(source["driver"].lower()))
        if "nodePublishSecretRef" in source:
            errors.check_required(source["nodePublishSecretRef"], f"{path}.nodePublishSecretRef", "name")
    elif kind == "ephemeral":
        check_claim_spec(source["volumeClaimTemplate"]["spec"], f"{path}.volumeClaimTemplate.spec", errors)
    elif kind == "projected":
        _check_mode(source, "defaultMode", path, errors)
        _check_projections(source.get("sources") or [], path, errors)
    elif kind in ("configMap", "secret", "downwardAPI"):
        _check_mode(source, "defaultMode", path, errors)
        _check_items(kind, source, path, errors)


def _check_mode(parent: Json, field: str, path: str, errors: FieldErrors) -> None:
    if not 0 <= parent.get(field, 0) <= 0o777:
        errors.invalid(f"{path}.{field}", parent[field], "must be a number between 0 and 0777 (octal), both inclusive")


def _without_parent(path: str) -> names.NameErrors:
    return ("must not contain '..'",) if ".." in path.split("/") else ()


def relative_path(path: str) -> names.NameErrors:
    return (("must be a relative path",) if path.startswith("/") else ()) + _without_parent(path)


def _file_path(path: str) -> names.NameErrors:
    """Validate the path of a file in a volume. The kubelet keeps names that start with `..` for itself."""
    reserved = path.startswith("..") and not path.startswith("../")
    return relative_path(path) + (("must not start with '..'",) if reserved else ())


def _check_items(kind: str, source: Json, path: str, errors: FieldErrors) -> None:
    for index, item in enumerate(source.get("items", ())):
        here = path if kind == "downwardAPI" else f"{path}.items[{index}]"
        if kind != "downwardAPI":
            errors.check_required(item, here, "key")
        errors.check_stated(f"{here}.path", item.get("path"), _file_path)
        if "fieldRef" in item:
            downward_api.check_field_ref(item["fieldRef"], downward_api.VOLUME_FIELDS, f"{here}.fieldRef", errors)
        elif "resourceFieldRef" in item:
            errors.check_required(item["resourceFieldRef"], f"{here}.resourceFieldRef", "containerName")
            downward_api.check_resource_ref(item["resourceFieldRef"], f"{here}.resourceFieldRef", errors)
        elif kind == "downwardAPI":
            errors.required(here, "one of fieldRef and resourceFieldRef is required")
        _check_mode(item, "mode", here, errors)


def _check_projections(projections: list[Json], path: str, errors: FieldErrors) -> None:
    files: set[str] = set()
    for index, projection in enumerate(projections):
        for kind, source in projection.items():
            here = f"{path}.sources[{index}].{kind}"
            if kind in ("configMap", "secret"):
                errors.check_required(source, here, "name")
            _check_items(kind, source, here, errors)
            for file in filter(None, (item.get("path") for item in source.get("items", ()))):
                if file in files:
                    errors.invalid(path, source.get("name", file), "conflicting duplicate paths")
                files.add(file)
            if kind == "serviceAccountToken":
                _check_token_lifetime(source["expirationSeconds"], f"{here}.expirationSeconds", errors)
                errors.check_required(source, path, "path")
        if len(projection) > 1:
            errors.forbidden(f"{path}.sources[{index}]", "may not specify more than 1 volume type per source")


def _check_token_lifetime(seconds: int, path: str, errors: FieldErrors) -> None:
    if seconds < 600:
        errors.invalid(path, seconds, "may not specify a duration less than 10 minutes")
    elif seconds > 2**32:
        errors.invalid(path, seconds, "may not specify a duration larger than 2^32 seconds")


def check_mounts(container: Json, volumes: dict[str, Json], path: str, errors: FieldErrors) -> None:
    """Validate a container's volumeMounts and volumeDevices. `volumes` holds those that it may use."""
    seen = set()
    for index, mount in enumerate(container.get("volumeMounts", ())):
        here = f"{path}.volumeMounts[{index}]"
        errors.check_required(mount, here, "name")
        if mount["name"] not in volumes:
            errors.not_found(f"{here}.name", mount["name"])
        errors.check_required(mount, here, "mountPath")
        if mount["mountPath"] in seen:
            errors.invalid(f"{here}.mountPath", mount["mountPath"], "must be unique")
        seen.add(mount["mountPath"])
        if mount.get("subPath") and mount.get("subPathExpr"):
            errors.invalid(
                f"{here}.subPathExpr", mount["subPathExpr"], "subPathExpr and subPath are mutually exclusive"
            )
        _check_mount_options(mount, container, f"{path}.volumeMounts", errors)
    for index, device in enumerate(container.get("volumeDevices", ())):
        here, name = f"{path}.volumeDevices[{index}]", device["name"]
        if name not in volumes:
            errors.not_found(f"{here}.name", name)
        elif not volumes[name].keys() & {"persistentVolumeClaim", "ephemeral"}:
            errors.invalid(
                f"{here}.name",
                name,
                "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode",
            )
        errors.check_required(device, here, "devicePath")


def _check_mount_options(mount: Json, container: Json, path: str, errors: FieldErrors) -> None:
    for field in ("subPath", "subPathExpr"):
        errors.invalid(f"{path}.{field}", mount.get(field), *relative_path(mount.get(field, "")))
    propagation, recursive = mount.get("mountPropagation"), mount.get("recursiveReadOnly")
    errors.check_choice(f"{path}.mountPropagation", propagation, ("Bidirectional", "HostToContainer", "None"))
    if propagation == "Bidirectional" and not container.get("securityContext", {}).get("privileged"):
        rule = "Bidirectional mount propagation is available only to privileged containers"
        errors.forbidden(f"{path}.mountPropagation", rule)
    errors.check_choice(f"{path}.recursiveReadOnly", recursive, ("Disabled", "Enabled", "IfPossible"))
    if recursive in ("Enabled", "IfPossible") and not mount.get("readOnly"):
        errors.forbidden(f"{path}.recursiveReadOnly", "may only be specified when readOnly is true")
