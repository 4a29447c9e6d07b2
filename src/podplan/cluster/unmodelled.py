"""Warnings about what bears on placement and is not modelled."""

import re

from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import clouds
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.podspec import DEFAULT_SCHEDULER
from podplan.model.policies import HorizontalPodAutoscaler

_BY_KIND = {
    "HorizontalPodAutoscaler": "podplan has no load to measure, so autoscaled workloads keep their replicas",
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
_HOLDS_CONTAINERS = re.compile(rb'"containers"\s*:\s*\[')
_INERT = frozenset({"PodTemplate", "CustomResourceDefinition", "ConfigMap", "Secret", "Event"})


def notice(plane: ControlPlane, obj: Object) -> None:
    if type(obj) is Pod:
        if obj.spec.resource_claims and not obj.node:
            plane.warnings.add(
                "resource claims are not modelled: pods are placed as if their devices were free", obj.key
            )
        if obj.spec.scheduler_name != DEFAULT_SCHEDULER:
            clouds.notice_scheduler(plane, obj.spec.scheduler_name)
        if obj.spec.scheduler_name not in plane.scheduler.profiles and not obj.node:
            cause = "their KubeSchedulerConfiguration is not among the cluster's objects"
            plane.warnings.add(f"pods of the scheduler {obj.spec.scheduler_name} stay Pending: {cause}", obj.key)
    elif type(obj) in (Object, HorizontalPodAutoscaler) and obj.kind not in _INERT:
        if message := _BY_KIND.get(obj.kind):
            plane.warnings.add(message, obj.key)
        elif _HOLDS_CONTAINERS.search(memoryview(obj.document)):
            plane.warnings.add(f"a {obj.group_kind} holds a pod template, but podplan makes no pods for it", obj.key)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if new and not old:
        notice(plane, new)
