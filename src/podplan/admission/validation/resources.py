"""Validates resource names, requests and limits."""

from functools import lru_cache

from podplan.admission import containers
from podplan.admission.containers import COMPUTE
from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import amount, nanos

_OBJECT_COUNTS = (
    "pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps",
    "persistentvolumeclaims", "services.nodeports", "services.loadbalancers",
)  # fmt: skip
_COMPUTE_QUOTAS = [f"{side}.{name}" for side in ("requests", "limits") for name in COMPUTE]
QUOTA_NAMES = (*COMPUTE, *_OBJECT_COUNTS, *_COMPUTE_QUOTAS, "requests.storage")
HUGE_PAGES = "hugepages-"


def resource_name(name: str) -> names.NameErrors:
    """Return what is wrong with a resource's name, if anything."""
    if messages := names.qualified_name(name):
        return messages
    if "/" in name or name in (*QUOTA_NAMES, "storage") or name.removeprefix("requests.").startswith(HUGE_PAGES):
        return ()
    return ("must be a standard resource type or fully qualified",)


@lru_cache(maxsize=256)
def container_resource_name(name: str) -> names.NameErrors:
    """Like `resource_name`, with the stricter rules for containers."""
    messages = resource_name(name)
    if "/" not in name and name not in COMPUTE and not name.startswith(HUGE_PAGES):
        return (*messages, "must be a standard resource for containers")
    if not containers.is_native(name) and (name.startswith("requests.") or names.qualified_name(f"requests.{name}")):
        return (*messages, "doesn't follow extended resource name standard")
    return messages


def can_overcommit(name: str) -> bool:
    """Return True if a request for the resource may be lower than its limit."""
    return containers.is_native(name) and not name.startswith(HUGE_PAGES)


def check_amount(name: str, size: str, path: str, errors: FieldErrors) -> None:
    """Check that a quantity is not negative, and is whole if the resource is counted in units."""
    if nanos(size) < 0:
        errors.invalid(path, size, "must be greater than or equal to 0")
    if nanos(size) % 10**9 and (name in _OBJECT_COUNTS or containers.is_extended(name)):
        errors.invalid(path, size, "must be an integer")


def _check_huge_pages(name: str, size: str, path: str, errors: FieldErrors) -> None:
    try:
        page = nanos(name.removeprefix(HUGE_PAGES))
    except ValueError:
        page = 0
    if page <= 0 or page % 10**9 or amount(name, size) % (page // 10**9):
        errors.invalid(path, size, f"{size} is not positive integer multiple of {name}")


def _check_entry(name: str, size: str, path: str, errors: FieldErrors, *, pod_level: bool) -> None:
    messages = resource_name(name) if pod_level else container_resource_name(name)
    errors.invalid(path, name, *messages)
    if pod_level and not messages and not containers.is_pod_level(name):
        errors.unsupported(path, name, ("cpu", HUGE_PAGES, "memory"))
    check_amount(name, size, path, errors)
    if name.startswith(HUGE_PAGES):
        _check_huge_pages(name, size, path, errors)


def check_requirements(resources: Json, path: str, errors: FieldErrors, *, pod_level: bool = False) -> None:
    """Validate the ResourceRequirements of a container or, with `pod_level`, of a pod."""
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    unusual = False  # a cpu or memory quantity that is not negative is always valid on its own
    for side, sizes in (("limits", limits), ("requests", requests)):
        for name, size in sizes.items():
            if name not in ("cpu", "memory") or size[0] == "-":
                unusual = True
                _check_entry(name, size, f"{path}.{side}[{name}]", errors, pod_level=pod_level)
    if not unusual and not limits:
        return
    for name, size in requests.items():
        if name not in limits:
            if not can_overcommit(name):
                errors.required(f"{path}.limits", "Limit must be set for non overcommitable resources")
        elif nanos(size) != nanos(limits[name]) and not can_overcommit(name):
            errors.invalid(f"{path}.requests", size, f"must be equal to {name} limit of {limits[name]}")
        elif nanos(size) > nanos(limits[name]):
            errors.invalid(f"{path}.requests", size, f"must be less than or equal to {name} limit of {limits[name]}")
    named = {*limits, *requests}
    if named.isdisjoint(("cpu", "memory")) and any(name.startswith(HUGE_PAGES) for name in named):
        errors.forbidden(path, "HugePages require cpu or memory")


def check_pod_level(spec: Json, path: str, errors: FieldErrors) -> None:
    """Validate a pod's own `spec.resources`, and compare them with its containers'."""
    resources, here = spec["resources"], f"{path}.resources"
    if spec.get("os", {}).get("name") == "windows":
        errors.forbidden(here, "may not be set for a windows pod")
        return
    if "claims" in resources:
        errors.forbidden(f"{here}.claims", "claims may not be set for Resources at pod-level")
    check_requirements(resources, here, errors, pod_level=True)
    for side in ("requests", "limits"):
        for name, total in containers.total(spec, side).items():
            own = resources.get(side, {}).get(name, total)
            if nanos(own) < nanos(total) and (side == "requests" or name.startswith(HUGE_PAGES)):
                rule = f"must be greater than or equal to aggregate container {side} of {total}"
                errors.invalid(f"{here}.{side}[{name}]", own, rule)
    for index, container in enumerate(spec.get("containers", ())):
        for name, limit in container["resources"].get("limits", {}).items():
            own = resources.get("limits", {}).get(name, limit)
            if nanos(limit) > nanos(own):
                rule = f"must be less than or equal to pod limits of {own}"
                errors.invalid(f"{here}.containers[{index}][{name}].limits", limit, rule)
