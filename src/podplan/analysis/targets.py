"""Finds the pod or workload that a user names."""

from podplan.cluster.plane import ControlPlane
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import matches_kind
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.workloads import (
    CronJob,
    CustomWorkload,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)

_KINDS = [k.KIND for k in (Pod, Deployment, StatefulSet, DaemonSet, CronJob, Job, ReplicaSet, ReplicationController)]


def _kinds(plane: ControlPlane, word: str, name: str) -> list[str]:
    """Empty if the word is a namespace. One may be spelt like a kind, as `ingress` is, and then the name decides."""
    resource = schema.resource_named(word)
    spelt = [resource.group_kind] if resource else [kind for kind in plane.store.kinds() if matches_kind(word, kind)]
    kinds = [kind for kind in spelt if kind in _KINDS or not resource]
    if plane.store.get(Pod, word, name) and all(
        obj.name != name for kind in kinds for obj in plane.store.list_kind(kind)
    ):
        return []
    if resource and not kinds:
        raise InputError(f"a {resource.kind} has no pods: name a pod or a workload")
    return kinds


def _custom_kinds(plane: ControlPlane) -> list[str]:
    custom = (kind for kind in plane.store.kinds() if not schema.resource_named(kind.partition(".")[0]))
    return [kind for kind in custom if any(isinstance(obj, CustomWorkload) for obj in plane.store.list_kind(kind))]


def is_named(workload: str, name: str) -> bool:
    """Whether `web`, `deploy/web` or `Deployment/web` names the workload `Deployment/web`."""
    (kind, _, own), (word, _, given) = workload.partition("/"), name.rpartition("/")
    if given != own or not word:
        return given == own
    resource = schema.resource_named(word)
    return resource.kind == kind if resource else matches_kind(word, kind)


def find(plane: ControlPlane, target: str, namespace: str | None) -> Object:
    """`target` is `NAME`, `KIND/NAME` or `NAMESPACE/POD`. With no namespace, `default` is tried and then the rest."""
    word, _, name = target.rpartition("/")
    kinds = _kinds(plane, word, name) if word else []
    if not kinds:
        kinds, namespace = [*_KINDS, *_custom_kinds(plane)], word or namespace
    for kind in kinds:
        if found := plane.store.find(kind, namespace or "default", name):
            return found
    candidates = [obj for kind in kinds for obj in plane.store.list_kind(kind)]
    named = [obj for obj in candidates if obj.metadata.name == name]
    namespaces = sorted({obj.namespace for obj in named})
    if len(namespaces) == 1 and not namespace:
        return named[0]
    if named:
        raise InputError(f"{target} is in namespace {' and '.join(namespaces[:5])}: choose with -n")
    from difflib import get_close_matches

    owners_first = sorted(candidates, key=lambda obj: obj.metadata.controller is not None)[:5000]
    near = get_close_matches(name, [obj.name for obj in owners_first], 1)
    raise InputError(f"there is no pod or workload {target}" + (f"; did you mean {near[0]}?" if near else ""))
