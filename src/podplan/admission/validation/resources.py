"""Resource names, requests and limits."""

from functools import lru_cache

from podplan.admission import containers
from podplan.admission.containers import COMPUTE
from podplan.admission.refusals import Faults
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import amount, nanos

COUNTED = (
    "pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps",
    "persistentvolumeclaims", "services.nodeports", "services.loadbalancers",
)  # fmt: skip
QUOTA_NAMES = (*COMPUTE, *COUNTED, "requests.storage", *(f"{s}.{r}" for s in ("requests", "limits") for r in COMPUTE))
HUGE_PAGES = "hugepages-"


def resource_name(name: str) -> names.Complaints:
    if complaints := names.qualified_name(name):
        return complaints
    if "/" in name or name in (*QUOTA_NAMES, "storage") or name.removeprefix("requests.").startswith(HUGE_PAGES):
        return ()
    return ("must be a standard resource type or fully qualified",)


@lru_cache(maxsize=256)
def container_resource_name(name: str) -> names.Complaints:
    complaints = resource_name(name)
    if "/" not in name and name not in COMPUTE and not name.startswith(HUGE_PAGES):
        return (*complaints, "must be a standard resource for containers")
    if not containers.is_native(name) and (name.startswith("requests.") or names.qualified_name(f"requests.{name}")):
        return (*complaints, "doesn't follow extended resource name standard")
    return complaints


def can_overcommit(name: str) -> bool:
    return containers.is_native(name) and not name.startswith(HUGE_PAGES)


def check_amount(name: str, size: str, path: str, faults: Faults) -> None:
    if nanos(size) < 0:
        faults.invalid(path, size, "must be greater than or equal to 0")
    if nanos(size) % 10**9 and (name in COUNTED or containers.is_extended(name)):
        faults.invalid(path, size, "must be an integer")


def _check_pages(name: str, size: str, path: str, faults: Faults) -> None:
    try:
        page = nanos(name.removeprefix(HUGE_PAGES))
    except ValueError:
        page = 0
    if page <= 0 or page % 10**9 or amount(name, size) % (page // 10**9):
        faults.invalid(path, size, f"{size} is not positive integer multiple of {name}")


def _check_entry(name: str, size: str, path: str, faults: Faults, *, pod_level: bool) -> None:
    complaints = resource_name(name) if pod_level else container_resource_name(name)
    faults.invalid(path, name, *complaints)
    if pod_level and not complaints and not containers.is_pod_level(name):
        faults.unsupported(path, name, ("cpu", HUGE_PAGES, "memory"))
    check_amount(name, size, path, faults)
    if name.startswith(HUGE_PAGES):
        _check_pages(name, size, path, faults)


def check_requirements(resources: Json, path: str, faults: Faults, *, pod_level: bool = False) -> None:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    unusual = False
    for side, sizes in (("limits", limits), ("requests", requests)):
        for name, size in sizes.items():
            if name not in ("cpu", "memory") or size[0] == "-":
                unusual = True
                _check_entry(name, size, f"{path}.{side}[{name}]", faults, pod_level=pod_level)
    if not unusual and not limits:
        return
    for name, size in requests.items():
        if name not in limits:
            if not can_overcommit(name):
                faults.required(f"{path}.limits", "Limit must be set for non overcommitable resources")
        elif nanos(size) != nanos(limits[name]) and not can_overcommit(name):
            faults.invalid(f"{path}.requests", size, f"must be equal to {name} limit of {limits[name]}")
        elif nanos(size) > nanos(limits[name]):
            faults.invalid(f"{path}.requests", size, f"must be less than or equal to {name} limit of {limits[name]}")
    named = {*limits, *requests}
    if named.isdisjoint(("cpu", "memory")) and any(name.startswith(HUGE_PAGES) for name in named):
        faults.forbidden(path, "HugePages require cpu or memory")


def check_pod_level(spec: Json, path: str, faults: Faults) -> None:
    resources, here = spec["resources"], f"{path}.resources"
    if spec.get("os", {}).get("name") == "windows":
        faults.forbidden(here, "may not be set for a windows pod")
        return
    if "claims" in resources:
        faults.forbidden(f"{here}.claims", "claims may not be set for Resources at pod-level")
    check_requirements(resources, here, faults, pod_level=True)
    for side in ("requests", "limits"):
        for name, total in containers.total(spec, side).items():
            own = resources.get(side, {}).get(name, total)
            if nanos(own) < nanos(total) and (side == "requests" or name.startswith(HUGE_PAGES)):
                rule = f"must be greater than or equal to aggregate container {side} of {total}"
                faults.invalid(f"{here}.{side}[{name}]", own, rule)
    for index, container in enumerate(spec.get("containers", ())):
        for name, limit in container["resources"].get("limits", {}).items():
            if nanos(limit) > nanos(own := resources.get("limits", {}).get(name, limit)):
                rule = f"must be less than or equal to pod limits of {own}"
                faults.invalid(f"{here}.containers[{index}][{name}].limits", limit, rule)
