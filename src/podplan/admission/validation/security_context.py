"""Validates the securityContext of a pod or of a container."""

import re

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.admission.validation.volumes import relative_path
from podplan.model import names
from podplan.model.documents import Json

_PROFILE_TYPES = ("Localhost", "RuntimeDefault", "Unconfined")
_SYSCTL = r"^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$"
_GO_FIELDS = (
    "Capabilities", "Privileged", "SELinuxOptions", "WindowsOptions", "RunAsUser", "RunAsGroup", "RunAsNonRoot",
    "ReadOnlyRootFilesystem", "AllowPrivilegeEscalation", "ProcMount", "SeccompProfile", "AppArmorProfile",
)  # fmt: skip


def _as_go_struct(context: Json) -> Json:
    """Return a container's securityContext as kube-apiserver's messages show it."""
    values = {field.lower(): value for field, value in context.items()}
    if "capabilities" in values:
        values["capabilities"] = go_struct(values["capabilities"], add=None, drop=None)
    return {field: values.get(field.lower()) for field in _GO_FIELDS}


def check_security_context(context: Json, path: str, errors: FieldErrors) -> None:
    for field in ("fsGroup", "runAsUser", "runAsGroup"):
        if field in context:
            errors.invalid(f"{path}.{field}", context[field], *names.between(context[field], 0, 2**31 - 1))
    for index, group in enumerate(context.get("supplementalGroups", ())):
        errors.invalid(f"{path}.supplementalGroups[{index}]", group, *names.between(group, 0, 2**31 - 1))
    seen: set[str] = set()
    for index, sysctl in enumerate(context.get("sysctls", ())):
        errors.check_stated(f"{path}.sysctls[{index}].name", sysctl["name"], _sysctl_name)
        errors.check_unique(f"{path}.sysctls[{index}].name", sysctl["name"], seen)
    errors.check_choice(f"{path}.procMount", context.get("procMount"), ("Default", "Unmasked"))
    if "appArmorProfile" in context:
        _check_profile(context, "appArmorProfile", "AppArmor", path, errors)
    policy = context.get("fsGroupChangePolicy")
    errors.check_choice(f"{path}.fsGroupChangePolicy", policy, ("Always", "OnRootMismatch"))
    if "seccompProfile" in context:
        _check_profile(context, "seccompProfile", "seccomp", path, errors)
    errors.check_choice(
        f"{path}.supplementalGroupsPolicy", context.get("supplementalGroupsPolicy"), ("Merge", "Strict")
    )
    if context.get("seLinuxChangePolicy") != "MountOption":  # valid behind a feature gate
        errors.check_choice(f"{path}.seLinuxChangePolicy", context.get("seLinuxChangePolicy"), ("Recursive",))
    if context.get("allowPrivilegeEscalation") is False:
        conflict = "cannot set `allowPrivilegeEscalation` to false and"
        if context.get("privileged"):
            errors.invalid(path, _as_go_struct(context), f"{conflict} `privileged` to true")
        if "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ()):
            errors.invalid(path, _as_go_struct(context), f"{conflict} `capabilities.Add` CAP_SYS_ADMIN")


def _sysctl_name(name: str) -> names.NameErrors:
    if len(name) > 253 or not re.fullmatch(_SYSCTL, name):
        return (f"must have at most 253 characters and match regex {_SYSCTL}",)
    return ()


def _check_profile(context: Json, field: str, noun: str, context_path: str, errors: FieldErrors) -> None:
    """Validate a seccomp or an AppArmor profile."""
    profile, path = context[field], f"{context_path}.{field}"
    if profile["type"]:
        errors.check_choice(f"{path}.type", profile["type"], _PROFILE_TYPES)
    else:
        errors.required(f"{path}.type", f"type is required when {field} is set")
    file, here = profile.get("localhostProfile"), f"{path}.localhostProfile"
    if file is None:
        if profile["type"] == "Localhost":
            errors.required(here, f"must be set when {noun} type is Localhost")
    elif profile["type"] != "Localhost":
        value = go_struct(profile, type="", localhostProfile=None) if noun == "seccomp" else file
        errors.invalid(here, value, f"can only be set when {noun} type is Localhost")
    elif noun == "seccomp":
        errors.invalid(here, file, *relative_path(file))
