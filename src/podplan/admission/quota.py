"""ResourceQuota: what an object counts for, which quotas count it, and whether it fits."""

from collections.abc import Mapping

from podplan.admission import containers, refusals
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.policies import ResourceQuota, ScopeRequirement, Service
from podplan.model.quantities import Quantity, canonical, nanos, spell
from podplan.model.requests import limits_of, qos_class, requests_of
from podplan.model.selectors import Requirement
from podplan.model.storage import PersistentVolumeClaim

_ONE = nanos(1)
_MUST_BE_STATED = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")
_COUNTED_BY_PLURAL = (
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
)


def usage(obj: Object) -> dict[str, int]:
    """By the names that a quota's `hard` uses, in billionths."""
    plural = schema.resource_name(obj.api_version, obj.kind)
    used = {f"count/{plural}": _ONE} | ({plural: _ONE} if plural in _COUNTED_BY_PLURAL else {})
    if isinstance(obj, Pod) and not obj.finished:
        used |= _pod_usage(obj)
    elif isinstance(obj, PersistentVolumeClaim):
        stored = {"persistentvolumeclaims": _ONE, "requests.storage": obj.size * _ONE}
        used |= stored
        if obj.class_name:
            used |= {f"{obj.class_name}.storageclass.storage.k8s.io/{name}": size for name, size in stored.items()}
    elif isinstance(obj, Service):
        used["services.loadbalancers"] = _ONE * (obj.spec.type == "LoadBalancer")
        used["services.nodeports"] = _ONE * len(obj.spec.ports) * (obj.spec.type in ("NodePort", "LoadBalancer"))
    return used


def _pod_usage(pod: Pod) -> dict[str, int]:
    def billionths(name: str, size: int) -> int:
        return size * (10**6 if name == "cpu" else _ONE)

    used = {"pods": _ONE}
    for name, size in requests_of(pod.spec, resized=pod.status.resized).items():
        if name in containers.COMPUTE or name.startswith("hugepages-"):
            used[name] = used[f"requests.{name}"] = billionths(name, size)
        elif containers.is_extended(name):
            used[f"requests.{name}"] = billionths(name, size)
    limits = limits_of(pod.spec)
    return used | {f"limits.{name}": billionths(name, limits[name]) for name in containers.COMPUTE if name in limits}


def covers(quota: ResourceQuota, obj: Object) -> bool:
    """Whether the object is in every scope of the quota. Namespaces are not compared."""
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
            rules = (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
            terms = [t for r in rules for t in (*r.required, *(weighted.pod_affinity_term for weighted in r.preferred))]
            return any(term.namespaces or term.namespace_selector is not None for term in terms)
    return False


def check(obj: Object, quota: ResourceQuota, used: Mapping[str, int]) -> None:
    """Raises ApiError unless a new object, which the quota covers, fits beside `used`."""
    hard = quota.spec.hard
    if isinstance(obj, Pod) and (missing := _unstated(obj.spec, hard)):
        why = f"failed quota: {quota.name}: must specify {missing}"
        raise refusals.forbidden("pods", obj.name, why, "spec.containers")
    asked = {name: size for name, size in usage(obj).items() if size and name in hard}
    exceeded = sorted(name for name, size in asked.items() if used.get(name, 0) + size > nanos(hard[name]))
    if exceeded:
        requested, in_use = (
            ",".join(f"{name}={spell(sizes.get(name, 0), _notation(obj, name))}" for name in exceeded)
            for sizes in (asked, used)
        )
        limited = ",".join(f"{name}={canonical(hard[name])}" for name in exceeded)
        why = f"exceeded quota: {quota.name}, requested: {requested}, used: {in_use}, limited: {limited}"
        raise refusals.forbidden(schema.resource_name(obj.api_version, obj.kind), obj.name, why)


def _side_and_resource(quota_name: str) -> tuple[str, str]:
    side = "limits" if quota_name.startswith("limits.") else "requests"
    return side, quota_name.removeprefix(f"{side}.")


def _unstated(spec: PodSpec, hard: Mapping[str, Quantity]) -> str:
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        return ""
    parts = []
    for name in filter(hard.__contains__, _MUST_BE_STATED):
        side, resource = _side_and_resource(name)
        lacking = [c.name for c in spec.containers + spec.init_containers if resource not in getattr(c.resources, side)]
        if lacking:
            parts.append(f"{name} for: {','.join(sorted(lacking))}")
    return "; ".join(parts)


def _notation(obj: Object, quota_name: str) -> Quantity:
    """A quantity that the object states for this resource: sums are spelt as their first term is."""
    side, resource = _side_and_resource(quota_name)
    if isinstance(obj, PersistentVolumeClaim) and quota_name.endswith("requests.storage"):
        return obj.spec.resources.requests.get("storage", "")
    if not isinstance(obj, Pod):
        return ""
    parts = [obj.spec.resources, *(container.resources for container in obj.spec.containers + obj.spec.init_containers)]
    return next((getattr(part, side)[resource] for part in parts if part and resource in getattr(part, side)), "")
