"""Validates what a pod spec says of its host: the namespaces that they share, and the operating system."""

from collections.abc import Iterator

from podplan.admission.refusals import FieldErrors
from podplan.model.documents import Json

_IPC_SYSCTLS = ("kernel.sem", "kernel.shmall", "kernel.shmmax", "kernel.shmmni", "kernel.shm_rmid_forced",
                "kernel.msgmax", "kernel.msgmnb", "kernel.msgmni", "kernel.shm", "kernel.msg")  # fmt: skip
_LINUX_POD_FIELDS = (
    "securityContext.appArmorProfile", "securityContext.seLinuxOptions", "hostUsers", "hostPID", "hostIPC",
    "securityContext.seccompProfile", "securityContext.fsGroup", "securityContext.fsGroupChangePolicy",
    "securityContext.sysctls", "shareProcessNamespace", "securityContext.runAsUser", "securityContext.runAsGroup",
    "securityContext.supplementalGroups", "securityContext.supplementalGroupsPolicy",
    "securityContext.seLinuxChangePolicy",
)  # fmt: skip
_LINUX_CONTAINER_FIELDS = (
    "appArmorProfile", "seLinuxOptions", "seccompProfile", "capabilities", "readOnlyRootFilesystem", "privileged",
    "allowPrivilegeEscalation", "procMount", "runAsUser", "runAsGroup",
)  # fmt: skip


def _containers(spec: Json, path: str) -> Iterator[tuple[str, Json]]:
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field, ())):
            yield f"{path}.{field}[{index}]", container


def check_host_namespaces(spec: Json, path: str, errors: FieldErrors) -> None:
    if spec.get("hostPID") and spec.get("shareProcessNamespace"):
        conflict = "ShareProcessNamespace and HostPID cannot both be enabled"
        errors.invalid(f"{path}.securityContext.shareProcessNamespace", True, conflict)
    if spec.get("hostNetwork"):
        _check_host_ports(spec, path, errors)
    for index, sysctl in enumerate(spec.get("securityContext", {}).get("sysctls", ())):
        field = _field_that_forbids(sysctl["name"].replace("/", "."))
        if field and spec.get(field):
            here = f"{path}.securityContext.sysctls[{index}].name"
            errors.invalid(here, sysctl["name"], f"may not be specified when '{field}' is true")
    if spec.get("hostUsers") is False:
        rule = "when `hostUsers` is false"
        for field, name_in_message in (("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")):
            if spec.get(field):
                errors.forbidden(f"{path}.{name_in_message}", rule)
        for here, container in _containers(spec, path):
            if container.get("volumeDevices"):
                errors.forbidden(f"{here}.volumeDevices", rule)


def _field_that_forbids(sysctl: str) -> str | None:
    """Return the field that shares a sysctl's kernel namespace with the host."""
    if sysctl.startswith("net."):
        return "hostNetwork"
    if sysctl in _IPC_SYSCTLS or sysctl.startswith("fs.mqueue."):
        return "hostIPC"
    return None


def _check_host_ports(spec: Json, path: str, errors: FieldErrors) -> None:
    for index, container in enumerate(spec.get("containers", ())):
        for position, port in enumerate(container.get("ports", ())):
            if port.get("hostPort", port["containerPort"]) != port["containerPort"]:
                here = f"{path}.containers[{index}].ports[{position}].hostPort"
                errors.invalid(here, port["hostPort"], "must match `containerPort` when `hostNetwork` is true")


def check_os(spec: Json, path: str, errors: FieldErrors) -> None:
    """Validate `os`, and refuse the fields that are for the other operating system."""
    name = spec["os"]["name"]
    if not name:
        errors.required(f"{path}.os.name")
    elif name == "linux":
        for here, holder in ((path, spec), *_containers(spec, path)):
            if "windowsOptions" in holder.get("securityContext", {}):
                rule = "windows options cannot be set for a linux pod"
                errors.forbidden(f"{here}.securityContext.windowsOptions", rule)
    elif name == "windows":
        for field in _linux_fields_in(spec, path):
            errors.forbidden(field, "cannot be set for a windows pod")
    else:
        errors.unsupported(f"{path}.os", name, ("linux", "windows"))


def _linux_fields_in(spec: Json, path: str) -> Iterator[str]:
    for field in _LINUX_POD_FIELDS:
        parent, _, name = field.rpartition(".")
        if name in (spec.get(parent, {}) if parent else spec):
            yield f"{path}.{field}"
    for here, container in _containers(spec, path):
        for field in _LINUX_CONTAINER_FIELDS:
            if field in container.get("securityContext", {}):
                yield f"{here}.securityContext.{field}"
