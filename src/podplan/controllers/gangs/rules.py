"""What makes a gang under each of the three schedulers that have them, and when enough of it has a node."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from podplan.cluster.plane import ControlPlane
from podplan.model.configuration import ProfileSpec, SchedulerConfiguration
from podplan.model.names import is_number
from podplan.model.podgroups import (
    VOLCANO_MIN_MEMBER,
    CoschedulingPodGroup,
    GroupKey,
    PodGroup,
    SchedulingPolicy,
    SchedulingWorkload,
    VolcanoPodGroup,
    group_key,
    volcano_group_of_owner,
    volcano_task,
)
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts, amounts, readable
from podplan.model.view import AssumptionName
from podplan.model.words import counted
from podplan.model.workloads import StatefulSet
from podplan.scheduler.cache.node_arrays import allocatable

_NO_GROUP = "the PodGroups of these pods are not among the cluster's objects, so the pods are placed one by one"
_GATE_OFF = "these pods name a group, and are placed one by one: the gate GangScheduling or GenericWorkload is off"
_UNMODELLED = "a PodGroup's own priority, topology, subgroups, parent and shared claims are not modelled"


class Gang(NamedTuple):
    """A group of pods of which none is bound until enough of them have a node."""

    key: GroupKey
    minimum: int
    """The `minCount` or `minMember`."""
    minimum_by_task: Mapping[str, int] = {}
    """Volcano's `minTaskMember`."""
    minimum_resources: Amounts = {}
    """The coscheduling plugin's `minResources`."""
    exists: bool = True
    """False if the pods name a group that has not been created, and so wait for it."""

    def shortfall(self, pods: Iterable[Pod]) -> tuple[str, int] | None:
        """Return what these pods are too few for, such as `4 pods`, and how many count. None if they are enough."""
        by_task = Counter(map(volcano_task, pods))
        if by_task.total() < self.minimum:
            return counted(self.minimum, "pod"), by_task.total()
        for task, minimum in self.minimum_by_task.items():
            if by_task[task] < minimum:
                return counted(minimum, f"{task} pod"), by_task[task]
        return None


def _profile_spec(plane: ControlPlane, pod: Pod) -> ProfileSpec | None:
    """Return the configuration of the pod's scheduler, if the cluster's objects have it."""
    specs = (spec for configuration in plane.all(SchedulerConfiguration) for spec in configuration.profiles)
    return next((spec for spec in specs if spec.scheduler_name == pod.spec.scheduler_name), None)


def _missing(plane: ControlPlane, key: GroupKey) -> Gang | None:
    """Return a gang that waits for its group, unless the dump may only have left that out."""
    return None if plane.unknown(key.kind) else Gang(key, 1, exists=False)


def _of_policy(key: GroupKey, policy: SchedulingPolicy) -> Gang | None:
    return Gang(key, policy.gang.min_count) if policy.gang else None


def _native_gang(plane: ControlPlane, key: GroupKey) -> Gang | None:
    if not plane.behaviours.gang_scheduling:
        return None
    group = plane.get(key.kind, key.namespace, key.name)
    if isinstance(group, PodGroup):
        return _of_policy(key, group.spec.scheduling_policy)
    if isinstance(group, SchedulingWorkload):
        for named in group.spec.pod_groups:
            if named.name == key.subgroup[0]:
                return _of_policy(key, named.policy)
    return _missing(plane, key)


def _runs_coscheduling(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if the pod's scheduler has the plugin. With no configuration, any PodGroup is taken to show it."""
    if profile := _profile_spec(plane, pod):
        return any(plugin.name == "Coscheduling" for point in profile.plugins.values() for plugin in point.enabled)
    return plane.store.count(CoschedulingPodGroup) > 0 and AssumptionName.GANGS not in plane.assumptions.without


def _coscheduling_gang(plane: ControlPlane, key: GroupKey, pod: Pod) -> Gang | None:
    if not _runs_coscheduling(plane, pod):
        return None
    if group := plane.get(CoschedulingPodGroup, key.namespace, key.name):
        return Gang(key, group.spec.min_member, minimum_resources=amounts(group.spec.min_resources))
    return _missing(plane, key)


def _volcano_gang(plane: ControlPlane, key: GroupKey, pod: Pod) -> Gang | None:
    if group := plane.get(VolcanoPodGroup, key.namespace, key.name):
        minimum, by_task = group.spec.min_member, group.spec.min_task_member
        if minimum < sum(by_task.values()):  # Volcano then ignores the tasks' own minimums
            by_task = {}
    elif key.name == volcano_group_of_owner(pod):
        owner = plane.store.owner(pod)
        annotation = owner.metadata.annotations.get(VOLCANO_MIN_MEMBER, "") if owner else ""
        minimum = int(annotation) if is_number(annotation) else 1
        by_task = {}
    else:
        return _missing(plane, key)
    return Gang(key, minimum, by_task) if minimum > 1 else None


def gang_of(plane: ControlPlane, pod: Pod) -> Gang | None:
    """Return the gang that a pod belongs to, or None if its scheduler places it alone."""
    key = group_key(pod)
    if key is None:
        return None
    if key.kind is CoschedulingPodGroup:
        return _coscheduling_gang(plane, key, pod)
    if key.kind is VolcanoPodGroup:
        return _volcano_gang(plane, key, pod)
    return _native_gang(plane, key)


def members_of(plane: ControlPlane, gang: Gang) -> list[Pod]:
    """Return the pods that count as the gang's, with a node or without."""
    pods = plane.store.pods_in_group(gang.key)
    if gang.key.kind is VolcanoPodGroup:
        return [pod for pod in pods if not pod.terminating and pod.status.phase != "Failed"]
    # kube-scheduler does not watch finished pods, and counts a terminating one for as long as it has its node.
    return [pod for pod in pods if pod.active or (pod.node and not pod.finished)]


def placed_members(plane: ControlPlane, gang: Gang) -> list[Pod]:
    """Return the members that count towards the minimum as things are."""
    members = members_of(plane, gang)
    if gang.key.kind is VolcanoPodGroup:  # it takes a pod that requests nothing to fit
        return [pod for pod in members if pod.node or not plane.scheduler.shape(pod).requests]
    return [pod for pod in members if pod.node]


def waiting_gang(plane: ControlPlane, pod: Pod) -> Gang | None:
    """Return the pod's gang if too few of its members have a node. Once enough do, the rest are placed alone."""
    gang = gang_of(plane, pod)
    if gang is None or not gang.exists:
        return gang
    # This runs for each further pod of a gang that has started, so the usual case does not look at them all.
    running = (member for member in plane.store.pods_in_group(gang.key) if member.node and member.active)
    if not gang.shortfall(islice(running, gang.minimum)):
        return None
    return gang if gang.shortfall(placed_members(plane, gang)) else None


def _lacking_resource(plane: ControlPlane, gang: Gang) -> str | None:
    """Compare `minResources` with what the nodes have free together, counting the gang's own pods as free."""
    scheduler = plane.scheduler
    own = [scheduler.shape(pod) for pod in members_of(plane, gang) if pod.node in scheduler.nodes.rows]
    for resource, needed in gang.minimum_resources.items():
        unused = allocatable(scheduler.nodes, resource) - scheduler.scope.used(resource)
        free = int(unused.sum(dtype=np.object_)) + sum(shape.usage.get(resource, 0) for shape in own)
        if resource != "pods" and free < needed:
            asked, left = readable(resource, needed), readable(resource, max(free, 0))
            return f"gang {gang.key} has a minResources of {asked} {resource}, and the nodes have {left} free"
    return None


def why_not_tried(plane: ControlPlane, gang: Gang) -> str | None:
    """Return why the scheduler looks for no node for any of the gang, or None if it does look."""
    if not gang.exists:
        return f"waiting for its group {gang.key} to be created"
    ready = [pod for pod in members_of(plane, gang) if pod.node or pod.key in plane.scheduler.queue]
    if short := gang.shortfall(ready):
        needed, count = short
        reason = f"gang {gang.key} needs {needed}, and has only {count:,} that can be scheduled"
        for owner in map(plane.store.owner, ready):
            is_ordered = isinstance(owner, StatefulSet) and owner.spec.pod_management_policy != "Parallel"
            if owner and is_ordered:
                return f"{reason}; without podManagementPolicy: Parallel, {owner.name} creates its pods one at a time"
        return reason
    return _lacking_resource(plane, gang)


def report_assumptions(plane: ControlPlane, pod: Pod, key: GroupKey) -> None:
    """Say what is assumed, or is not modelled, about the group of a pod that is being scheduled."""
    group, gang = plane.get(key.kind, key.namespace, key.name), gang_of(plane, pod)
    is_configured = _profile_spec(plane, pod) is not None
    if key.kind in (PodGroup, SchedulingWorkload) and not plane.behaviours.gang_scheduling:
        plane.warnings.add(_GATE_OFF, pod.key)
    elif group is None and gang is None and key.name != volcano_group_of_owner(pod):
        plane.warnings.add(_NO_GROUP, pod.key)
    elif key.kind is CoschedulingPodGroup and gang and not is_configured:
        plane.assume(AssumptionName.GANGS, "the scheduler of a PodGroup's pods runs the coscheduling plugin")
    if isinstance(group, PodGroup):
        spec = group.spec
        has_other_priority = spec.priority_class_name not in ("", pod.spec.priority_class_name)
        has_parent = bool(spec.parent_composite_pod_group_name)
        if has_other_priority or has_parent or spec.scheduling_constraints or spec.resource_claims:
            plane.warnings.add(_UNMODELLED, group.key)
    elif isinstance(group, VolcanoPodGroup) and (group.spec.network_topology or group.spec.sub_group_policy):
        plane.warnings.add(_UNMODELLED, group.key)
