"""Warns about objects that bear on placement and that podplan does not model."""

import re

from podplan.cluster.fields import ObjectField
from podplan.cluster.observed import clouds
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads.deployment_status import surge_and_unavailable
from podplan.controllers.workloads.operators import registry
from podplan.model.base import Object
from podplan.model.devices import ResourceSlice
from podplan.model.kueue import QUEUE_LABEL
from podplan.model.nodes import HOSTNAME
from podplan.model.podgroups import COSCHEDULING_LABEL, VOLCANO_GROUP, group_key
from podplan.model.pods import Pod
from podplan.model.podspec import DEFAULT_SCHEDULER
from podplan.model.policies import Namespace
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.view import AssumptionName
from podplan.model.warnings import Topic
from podplan.model.workloads import CronJob, Deployment, Job, ReplicaSet, Workload

_BY_KIND = {
    "VerticalPodAutoscaler": "VerticalPodAutoscalers are not modelled: new pods ask for what their templates say",
    "ScaledObject": "KEDA is not modelled: replicas stay as they are",
    **dict.fromkeys(
        ("MutatingWebhookConfiguration", "MutatingAdmissionPolicy"),
        "mutating webhooks and policies are not run: new pods get only what the dump's pods show that they add",
    ),
    **dict.fromkeys(
        ("ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy"),
        "validating webhooks and policies are not modelled: they may refuse what podplan admits",
    ),
}
_ATTACHMENT = (
    "these pods share a ReadWriteOnce disk, so a second replica, or the next in a rolling update, can hang in "
    "ContainerCreating on another node"
)
_ADMISSION_FLAG = re.compile(rb"--admission-control-config-file")
_ADMISSION_CONFIGURATION = (
    "kube-apiserver has an admission configuration file, which no dump shows: its defaults, such as a Pod Security "
    "level, may refuse what podplan admits"
)
_ALPHA_DEVICE_FIELDS = re.compile(
    rb'"(ints|bools|strings|versions|nodeAllocatableResource\w+|compatibilityGroups)"\s*:'
)
_HOLDS_CONTAINERS = re.compile(rb'"containers"\s*:\s*\[')
_NO_GANG = "these are not placed as a gang"
_OLD_COSCHEDULING_LABEL = "pod-group.scheduling.sigs.k8s.io"
_INERT = frozenset({"PodTemplate", "CustomResourceDefinition", "ConfigMap", "Secret", "Event"})


def notice(plane: ControlPlane, obj: Object) -> None:
    if QUEUE_LABEL in obj.metadata.labels and not obj.metadata.controller and not isinstance(obj, Job | CronJob):
        plane.warnings.add("Kueue is modelled only for Jobs: no quota holds back these", f"{obj.kind} {obj.key}")
    if isinstance(obj, Workload) and not obj.metadata.controller and COSCHEDULING_LABEL in obj.labels:
        _notice_misplaced_label(plane, obj)
    if type(obj) is Pod:
        if not obj.node:
            _notice_unread_group(plane, obj)
        if obj.spec.readiness_gates and not obj.node:
            plane.warnings.add("readiness gates are not modelled: new pods are taken to pass them", obj.key)
        if plane.assumptions.extended_resource_toleration:
            clouds.notice_devices(plane, obj.spec)
        if obj.spec.scheduler_name != DEFAULT_SCHEDULER:
            clouds.notice_scheduler(plane, obj.spec.scheduler_name)
        if obj.spec.scheduler_name not in plane.scheduler.profiles and not obj.node:
            cause = "their KubeSchedulerConfiguration is not among the cluster's objects"
            plane.warnings.add(f"pods of the scheduler {obj.spec.scheduler_name} stay Pending: {cause}", obj.key)
    elif isinstance(obj, ResourceSlice):
        if found := _ALPHA_DEVICE_FIELDS.search(memoryview(obj.document)):
            plane.warnings.add(f"a device's `{found[1].decode()}` is not modelled, so allocations may differ", obj.key)
    elif isinstance(obj, Namespace):
        clouds.notice_namespace(plane, obj)
    elif type(obj) is Object and obj.kind not in _INERT:
        if message := _BY_KIND.get(obj.kind):
            plane.warnings.add(message, obj.key, Topic.REPLICA_COUNTS if obj.kind == "ScaledObject" else None)
        elif not _is_operated(plane, obj) and _HOLDS_CONTAINERS.search(memoryview(obj.document)):
            plane.warnings.add(f"a {obj.group_kind} holds a pod template, but podplan makes no pods for it", obj.key)


def _notice_misplaced_label(plane: ControlPlane, workload: Workload) -> None:
    if COSCHEDULING_LABEL not in workload.spec.template.labels:
        plane.warnings.add(f"{_NO_GANG}: the label {COSCHEDULING_LABEL} belongs on the pod template", workload.key)


def _notice_unread_group(plane: ControlPlane, pod: Pod) -> None:
    """Warn of a pod that names a group in a way that its scheduler does not read."""
    if VOLCANO_GROUP in pod.metadata.annotations and group_key(pod) is None:
        plane.warnings.add(f"{_NO_GANG}: {VOLCANO_GROUP} is read only with schedulerName: volcano", pod.key)
    if _OLD_COSCHEDULING_LABEL in pod.labels and group_key(pod) is None:
        plane.warnings.add(f"{_NO_GANG}: the label {_OLD_COSCHEDULING_LABEL} is now {COSCHEDULING_LABEL}", pod.key)


def notice_api_server(plane: ControlPlane) -> None:
    """Warn if kube-apiserver's own pod shows that admission is configured in a file."""
    for pod in plane.store.all(Pod, "kube-system"):
        if pod.labels.get("component") == "kube-apiserver" and _ADMISSION_FLAG.search(memoryview(pod.document)):
            plane.warnings.add(_ADMISSION_CONFIGURATION)


def _is_operated(plane: ControlPlane, obj: Object) -> bool:
    is_on = AssumptionName.CUSTOM_OWNERS not in plane.assumptions.without
    return is_on and registry.has_adapter(plane.store, obj.group_kind)


def _needs_attaching_twice(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if another replica, or the next in a rollout, may need the pod's disk on another node."""
    replica_set = plane.store.owner(pod)
    if not isinstance(replica_set, ReplicaSet):
        return False
    parent = plane.store.owner(replica_set)
    rolling = parent if isinstance(parent, Deployment) and parent.spec.strategy.type != "Recreate" else None
    if replica_set.spec.replicas < 2 and (rolling is None or surge_and_unavailable(rolling)[1]):
        return False
    for name in pod.spec.named_claims:
        claim = plane.store.get(PersistentVolumeClaim, pod.namespace, name)
        volume = plane.store.get(PersistentVolume, "", claim.spec.volume_name) if claim else None
        if volume and volume.spec.csi and volume.spec.access_modes == ("ReadWriteOnce",):
            required = volume.spec.node_affinity.required
            terms = required.node_selector_terms if required else ()
            if all(need.key != HOSTNAME for term in terms for need in term.match_expressions):
                return True
    return False


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new and new.spec.volumes and old and new.node != old.node and _needs_attaching_twice(plane, new):
        plane.warnings.add(_ATTACHMENT, f"{new.namespace}/{workload_of(plane.store, new)}")


def on_namespace(plane: ControlPlane, old: Namespace | None, new: Namespace | None) -> None:
    if old and new:
        notice(plane, new)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if new and not old:
        notice(plane, new)
    elif old and not new:
        plane.warnings.forget(old.key)


CONTROLLER = Controller(
    [
        Watch(Pod, on_pod, [ObjectField.NODE]),
        Watch(Namespace, on_namespace),
        Watch(Object, on_any, [ObjectField.EXISTENCE]),
    ]
)
