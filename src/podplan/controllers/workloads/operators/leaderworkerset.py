"""LeaderWorkerSet: a StatefulSet of leaders, and one of workers for each leader. A group that loses a pod restarts.

The source is lws's api/leaderworkerset/v1, pkg/controllers/pod_controller.go and pkg/webhooks/pod_webhook.go.
"""

import hashlib
from collections.abc import Set

from podplan.apiserver import deletion, writes
from podplan.cluster.owners import pods_under
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    ClaimTemplateJson,
    CustomResource,
    PodSet,
    PodTemplateJson,
    Replicas,
)
from podplan.controllers.workloads.operators.desired import REVISION, check_total, revision_of
from podplan.model.base import Object, Part
from podplan.model.documents import Json
from podplan.model.pods import Pod

_PREFIX = "leaderworkerset.sigs.k8s.io/"
_NAME, _GROUP_INDEX, _GROUP_KEY = f"{_PREFIX}name", f"{_PREFIX}group-index", f"{_PREFIX}group-key"


class _Group(Part, frozen=True):
    size: Replicas = 1
    leader_template: PodTemplateJson = {}
    worker_template: PodTemplateJson = {}
    restart_policy: str = "RecreateGroupOnPodRestart"
    volume_claim_templates: tuple[ClaimTemplateJson, ...] = ()


class _LeaderWorkerSetSpec(Part, frozen=True):
    replicas: Replicas = 1
    leader_worker_template: _Group | None = None


class LeaderWorkerSet(CustomResource, frozen=True):
    spec: _LeaderWorkerSetSpec = _LeaderWorkerSetSpec()


def _pod_sets(lws: LeaderWorkerSet, store: Store) -> list[PodSet]:
    group = lws.spec.leader_worker_template
    if group is None:
        return []
    check_total(lws.spec.replicas * group.size)
    spec: Json = {"podManagementPolicy": "Parallel", "volumeClaimTemplates": list(group.volume_claim_templates)}
    selector = {_NAME: lws.name, f"{_PREFIX}worker-index": "0"}
    template = pod_templates.template_of(selector, {}, group.leader_template or group.worker_template)
    # A change to the workers alone rolls the leaders too, and each leader's group restarts with it.
    template["metadata"].setdefault("annotations", {})[REVISION] = revision_of(group.worker_template, group.size)
    pod_sets = [PodSet(lws.name, template, lws.spec.replicas, "StatefulSet", spec, selector=selector)]
    if group.size > 1:
        spec = spec | {"ordinals": {"start": 1}, "updateStrategy": {"type": "OnDelete"}}
        for index in range(lws.spec.replicas):
            selector = {_NAME: lws.name, _GROUP_INDEX: str(index)}
            template = pod_templates.template_of(selector, {}, group.worker_template)
            name = f"{lws.name}-{index}"
            pod_sets.append(PodSet(name, template, group.size - 1, "StatefulSet", spec, selector=selector))
    return pod_sets


def _group_of(lws: LeaderWorkerSet, pod_name: str) -> str:
    """Return the index of a pod's group. A leader is named `NAME-GROUP`, and a worker `NAME-GROUP-WORKER`."""
    return pod_name.removeprefix(f"{lws.name}-").partition("-")[0]


def _group_key(lws: LeaderWorkerSet, pod: Pod) -> str:
    """Return the label that the webhook gives a group's pods: the SHA-1 of its leader's namespace and name."""
    leader = f"{pod.namespace}/{lws.name}-{_group_of(lws, pod.name)}"
    return hashlib.sha1(leader.encode(), usedforsecurity=False).hexdigest()


def _has_group_affinity(pod: Pod) -> bool:
    """Return True if a pod already has the affinity that keeps its group together."""
    selectors = (term.label_selector for term in pod.spec.affinity.pod_affinity.required)
    return any(each.key == _GROUP_KEY for selector in selectors if selector for each in selector.requirements)


def _keep_group_exclusive(plane: ControlPlane, lws: LeaderWorkerSet, pod: Pod, topology_key: str) -> None:
    """Give a new pod its group's label and affinity before it is scheduled, as the operator's webhook does."""
    document = render(plane, pod)
    document["metadata"]["labels"] = pod.labels | {_GROUP_KEY: _group_key(lws, pod)}
    pod_templates.add_exclusive_placement(document, _GROUP_KEY, topology_key)
    plane.write(writes.decode(plane, document))


def _reconcile(plane: ControlPlane, resource: Object, lws: LeaderWorkerSet, lost: Set[str]) -> None:
    """Restart each group that has lost its leader or, unless the restart policy says otherwise, any pod."""
    group = lws.spec.leader_worker_template or _Group()
    if group.restart_policy in ("None", "Default"):
        lost = {name for name in lost if name == f"{lws.name}-{_group_of(lws, name)}"}
    restarted = {_group_of(lws, name) for name in lost}
    topology_key = lws.metadata.annotations.get(f"{_PREFIX}exclusive-topology")
    for pod in pods_under(plane.store, resource):
        if pod.active and pod.node and _group_of(lws, pod.name) in restarted:
            deletion.delete(plane, pod, "its group is recreated")
        elif topology_key and pod.active and not pod.node and not _has_group_affinity(pod):
            _keep_group_exclusive(plane, lws, pod, topology_key)


ADAPTERS = {"LeaderWorkerSet": Adapter(LeaderWorkerSet, _pod_sets, reconcile=_reconcile, restarts_groups=True)}
