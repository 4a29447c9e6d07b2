"""The ResourceQuota admission plugin: what an object uses, which quotas count it, and whether it fits."""

from collections import Counter
from collections.abc import Mapping

from podplan.admission import containers, refusals
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.devices import MAX_DEVICES_PER_CLAIM, ResourceClaim
from podplan.model.pods import Pod
from podplan.model.podspec import PodAffinityTerm, PodSpec
from podplan.model.policies import ResourceQuota, ScopeRequirement, Service
from podplan.model.quantities import Quantity, canonical, format_nanos, nanos
from podplan.model.requests import limits_of, qos_class, requests_of
from podplan.model.selectors import Requirement
from podplan.model.storage import PersistentVolumeClaim

_ONE = nanos(1)
_REQUIRED_IF_LIMITED = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")
_COUNTED_BY_PLURAL = (
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
)


def usage(obj: Object) -> dict[str, int]:
    """Return what an object counts for, in billionths, by the names that a quota's `hard` uses."""
    plural = schema.resource_name(obj.api_version, obj.kind)
    used = {f"count/{plural}": _ONE}
    if plural in _COUNTED_BY_PLURAL:
        used[plural] = _ONE
    if isinstance(obj, Pod) and not obj.finished:
        used |= _pod_usage(obj)
    elif isinstance(obj, PersistentVolumeClaim):
        stored = {"persistentvolumeclaims": _ONE, "requests.storage": obj.size * _ONE}
        used |= stored
        if obj.class_name:
            used |= {f"{obj.class_name}.storageclass.storage.k8s.io/{name}": size for name, size in stored.items()}
    elif isinstance(obj, ResourceClaim):
        used |= _device_usage(obj)
    elif isinstance(obj, Service):
        used["services.loadbalancers"] = _ONE if obj.spec.type == "LoadBalancer" else 0
        used["services.nodeports"] = _ONE * len(obj.spec.ports) if obj.spec.type in ("NodePort", "LoadBalancer") else 0
    return used


def _device_usage(claim: ResourceClaim) -> dict[str, int]:
    """Return the most devices of each class that the claim could be given."""
    used: Counter[str] = Counter()
    for request in claim.spec.devices.requests:
        most: Counter[str] = Counter()
        for _, details in request.alternatives():
            count = MAX_DEVICES_PER_CLAIM if details.allocation_mode == "All" else details.count
            most |= Counter({f"{details.device_class_name}.deviceclass.resource.k8s.io/devices": count * _ONE})
        used += most
    return used


def _pod_usage(pod: Pod) -> dict[str, int]:
    def in_nanos(name: str, size: int) -> int:
        return size * (10**6 if name == "cpu" else _ONE)

    used = {"pods": _ONE}
    for name, size in requests_of(pod.spec, resized=pod.status.resized).items():
        if name in containers.COMPUTE or name.startswith("hugepages-"):
            used[name] = used[f"requests.{name}"] = in_nanos(name, size)
        elif containers.is_extended(name):
            used[f"requests.{name}"] = in_nanos(name, size)
    limits = limits_of(pod.spec)
    return used | {f"limits.{name}": in_nanos(name, limits[name]) for name in containers.COMPUTE if name in limits}


def covers(quota: ResourceQuota, obj: Object) -> bool:
    """Return True if the object is in every scope of the quota. Namespaces are not compared."""
    scopes = [ScopeRequirement(scope_name=scope, operator="Exists") for scope in quota.spec.scopes]
    scopes += quota.spec.scope_selector.match_expressions
    return all(isinstance(obj, Pod) and _in_scope(obj.spec, scope) for scope in scopes)


def _in_scope(spec: PodSpec, scope: ScopeRequirement) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (qos_class(spec) == "BestEffort") == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            return Requirement(operator=scope.operator, values=scope.values).allows(spec.priority_class_name or None)
        case "CrossNamespacePodAffinity":
            terms: list[PodAffinityTerm] = []
            for affinity in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
                terms += affinity.required
                terms += [weighted.pod_affinity_term for weighted in affinity.preferred]
            return any(term.namespaces or term.namespace_selector is not None for term in terms)
    return False


def applies_to_update(obj: Object, old: Object) -> bool:
    """Return True if quota is checked on this update: of a claim, a Service, or a pod's deadline or resources."""
    if isinstance(obj, Pod) and isinstance(old, Pod):
        changes_scope = (obj.spec.active_deadline_seconds is None) != (old.spec.active_deadline_seconds is None)
        return changes_scope or usage(obj) != usage(old)
    return isinstance(obj, PersistentVolumeClaim | Service)


def check(obj: Object, quota: ResourceQuota, used: Mapping[str, int], old: Object | None = None) -> None:
    """Raise ApiError if an object that the quota covers would take `used` past the quota.

    An update of `old` needs only what it adds, or all that it uses if it brings the object into the quota's scope.
    """
    hard = quota.spec.hard
    held = usage(old) if old and covers(quota, old) else {}
    added = {name: size - held.get(name, 0) for name, size in usage(obj).items()}
    if isinstance(obj, Pod) and (missing := _missing_resources(obj.spec, hard)):
        why = f"failed quota: {quota.name}: must specify {missing}"
        raise refusals.forbidden("pods", obj.name, why, "spec.containers")
    needed = {name: size for name, size in added.items() if size > 0 and name in hard}
    exceeded = sorted(name for name, size in needed.items() if used.get(name, 0) + size > nanos(hard[name]))
    if exceeded:
        requested = ",".join(f"{name}={format_nanos(needed[name], _notation(obj, name))}" for name in exceeded)
        in_use = ",".join(f"{name}={format_nanos(used.get(name, 0), _notation(obj, name))}" for name in exceeded)
        limited = ",".join(f"{name}={canonical(hard[name])}" for name in exceeded)
        why = f"exceeded quota: {quota.name}, requested: {requested}, used: {in_use}, limited: {limited}"
        raise refusals.forbidden(schema.resource_name(obj.api_version, obj.kind), obj.name, why)


def _side_and_resource(quota_name: str) -> tuple[str, str]:
    """Split a name such as `limits.cpu` into "limits" or "requests", and the resource."""
    side = "limits" if quota_name.startswith("limits.") else "requests"
    return side, quota_name.removeprefix(f"{side}.")


def _missing_resources(spec: PodSpec, hard: Mapping[str, Quantity]) -> str:
    """Describe the requests and limits that the quota requires and containers lack. Empty if there are none."""
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        return ""
    parts = []
    for name in _REQUIRED_IF_LIMITED:
        if name not in hard:
            continue
        side, resource = _side_and_resource(name)
        lacking = [c.name for c in spec.containers + spec.init_containers if resource not in getattr(c.resources, side)]
        if lacking:
            parts.append(f"{name} for: {','.join(sorted(lacking))}")
    return "; ".join(parts)


def _notation(obj: Object, quota_name: str) -> Quantity:
    """Return a quantity that the object states for this resource, because a sum takes its first term's notation."""
    side, resource = _side_and_resource(quota_name)
    if isinstance(obj, PersistentVolumeClaim) and quota_name.endswith("requests.storage"):
        return obj.spec.resources.requests.get("storage", "")
    if not isinstance(obj, Pod):
        return ""
    parts = [obj.spec.resources, *(container.resources for container in obj.spec.containers + obj.spec.init_containers)]
    for part in parts:
        quantities: Mapping[str, Quantity] = getattr(part, side) if part else {}
        if resource in quantities:
            return quantities[resource]
    return ""
