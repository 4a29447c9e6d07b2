"""Validates the securityContext of a pod or of a container."""

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.model import names
from podplan.model.documents import Json

_PROFILE_TYPES = ("Localhost", "RuntimeDefault", "Unconfined")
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
        errors.check_unique(f"{path}.sysctls[{index}].name", sysctl["name"], seen)
    errors.check_choice(f"{path}.procMount", context.get("procMount"), ("Default", "Unmasked"))
    if "appArmorProfile" in context:
        errors.check_choice(f"{path}.appArmorProfile.type", context["appArmorProfile"]["type"] or None, _PROFILE_TYPES)
    policy = context.get("fsGroupChangePolicy")
    errors.check_choice(f"{path}.fsGroupChangePolicy", policy, ("Always", "OnRootMismatch"))
    if "seccompProfile" in context:
        _check_seccomp(context["seccompProfile"], f"{path}.seccompProfile", errors)
    if context.get("allowPrivilegeEscalation") is False:
        conflict = "cannot set `allowPrivilegeEscalation` to false and"
        if context.get("privileged"):
            errors.invalid(path, _as_go_struct(context), f"{conflict} `privileged` to true")
        if "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ()):
            errors.invalid(path, _as_go_struct(context), f"{conflict} `capabilities.Add` CAP_SYS_ADMIN")


def _check_seccomp(profile: Json, path: str, errors: FieldErrors) -> None:
    if profile["type"]:
        errors.check_choice(f"{path}.type", profile["type"], _PROFILE_TYPES)
    else:
        errors.required(f"{path}.type", "type is required when seccompProfile is set")
    if profile["type"] == "Localhost" and "localhostProfile" not in profile:
        errors.required(f"{path}.localhostProfile", "must be set when seccomp type is Localhost")
