"""Finds the pod or workload that a user names."""

from podplan.cluster.plane import ControlPlane
from podplan.controllers.workloads.operators.registry import has_adapter
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import matches_kind
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.words import close_matches
from podplan.model.workloads import CustomWorkload

_KINDS = [
    "Pod", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch", "Job.batch", "ReplicaSet.apps",
    "ReplicationController",
]  # fmt: skip
"""The built-in kinds that a name may mean, in the order in which they are tried."""


def _kinds(plane: ControlPlane, word: str, name: str) -> list[str]:
    """Return the kinds that the word in `word/name` means, or none if it is a namespace.

    A namespace may be spelt like a kind, as `ingress` is. It counts as one if only it holds something of that name.
    """
    resource = schema.resource_named(word)
    spelt = [resource.group_kind] if resource else [kind for kind in plane.store.kinds() if matches_kind(word, kind)]
    kinds = [kind for kind in spelt if kind in _KINDS or not resource]
    names = (obj.name for kind in kinds for obj in plane.store.list_kind(kind))
    if plane.store.get(Pod, word, name) and name not in names:
        return []
    if resource and not kinds:
        raise InputError(f"a {resource.kind} has no pods: name a pod or a workload")
    return kinds


def _custom_kinds(plane: ControlPlane) -> list[str]:
    """Return the custom kinds that podplan treats as workloads, such as Argo's Rollout."""
    custom = (kind for kind in plane.store.kinds() if not schema.resource_named(kind.partition(".")[0]))
    return [
        kind
        for kind in custom
        if has_adapter(plane.store, kind) or any(isinstance(obj, CustomWorkload) for obj in plane.store.list_kind(kind))
    ]


def is_named(workload: str, name: str) -> bool:
    """Return True if a name such as `web`, `deploy/web` or `Deployment/web` means the workload `Deployment/web`."""
    kind, _, own = workload.partition("/")
    word, _, given = name.rpartition("/")
    if given != own or not word:
        return given == own
    resource = schema.resource_named(word)
    return resource.kind == kind if resource else matches_kind(word, kind)


def find(plane: ControlPlane, target: str, namespace: str | None) -> Object:
    """Return the object that `NAME`, `KIND/NAME` or `NAMESPACE/POD` means, or raise InputError.

    With no namespace, `default` is tried first and then all the others.
    """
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
    owners_first = sorted(candidates, key=lambda obj: obj.metadata.controller is not None)[:5000]
    near = close_matches(name, (obj.name for obj in owners_first))
    raise InputError(f"there is no pod or workload {target}" + (f"; did you mean {near[0]}?" if near else ""))
