"""The groups of pods that are scheduled together: Kubernetes' own, the coscheduling plugin's and Volcano's."""

from typing import NamedTuple

from podplan.model.base import Count, Object, Part
from podplan.model.pods import Pod
from podplan.model.podspec import Present
from podplan.model.quantities import Quantity, amounts

COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
COSCHEDULING_SCHEDULER = "scheduler-plugins-scheduler"
"""The name that the Helm chart of scheduler-plugins gives its scheduler."""
VOLCANO_SCHEDULER = "volcano"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_TASK = "volcano.sh/task-spec"
VOLCANO_MIN_MEMBER = "scheduling.volcano.sh/group-min-member"


class GangPolicy(Part, frozen=True):
    min_count: Count = 0


class SchedulingPolicy(Part, frozen=True):
    gang: GangPolicy | None = None
    """None under the basic policy, which schedules pods one by one."""


class PodGroupSpec(Part, frozen=True):
    scheduling_policy: SchedulingPolicy = SchedulingPolicy()
    scheduling_constraints: Present | None = None
    parent_composite_pod_group_name: str = ""
    priority_class_name: str = ""
    resource_claims: tuple[Present, ...] = ()


class PodGroup(Object, frozen=True):
    """Kubernetes' own group, from 1.36."""

    KIND = "PodGroup.scheduling.k8s.io"

    spec: PodGroupSpec = PodGroupSpec()


class NamedPolicy(Part, frozen=True):
    name: str = ""
    policy: SchedulingPolicy = SchedulingPolicy()


class SchedulingWorkloadSpec(Part, frozen=True):
    pod_groups: tuple[NamedPolicy, ...] = ()


class SchedulingWorkload(Object, frozen=True):
    """Kubernetes' Workload, which in 1.35 holds the policies of its groups."""

    KIND = "Workload.scheduling.k8s.io"

    spec: SchedulingWorkloadSpec = SchedulingWorkloadSpec()


class CoschedulingSpec(Part, frozen=True):
    min_member: Count = 0
    min_resources: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.min_resources)  # raises if one is not a quantity


class CoschedulingPodGroup(Object, frozen=True):
    KIND = "PodGroup.scheduling.x-k8s.io"

    spec: CoschedulingSpec = CoschedulingSpec()


class VolcanoSpec(Part, frozen=True):
    min_member: Count = 0
    min_task_member: dict[str, Count] = {}
    network_topology: Present | None = None
    sub_group_policy: tuple[Present, ...] = ()


class VolcanoPodGroup(Object, frozen=True):
    KIND = "PodGroup.scheduling.volcano.sh"

    spec: VolcanoSpec = VolcanoSpec()


AnyPodGroup = PodGroup | SchedulingWorkload | CoschedulingPodGroup | VolcanoPodGroup


class GroupKey(NamedTuple):
    """The group that a pod names. Its object need not exist."""

    kind: type[AnyPodGroup]
    namespace: str
    name: str
    subgroup: tuple[str, ...] = ()
    """In a Workload: the name of one of its groups, and a replica key."""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.name, *self.subgroup)))


def volcano_group_of_owner(pod: Pod) -> str:
    """Return the name of the PodGroup that Volcano's controller makes for a pod that names none."""
    owner = pod.metadata.controller
    return f"podgroup-{owner.uid if owner else pod.metadata.uid}"


def volcano_task(pod: Pod) -> str:
    """Return the pod's role in its Volcano job, such as `worker`, or an empty string."""
    return pod.metadata.annotations.get(VOLCANO_TASK) or pod.metadata.labels.get(VOLCANO_TASK, "")


def group_key(pod: Pod) -> GroupKey | None:
    """Return the group that a pod belongs to, if any."""
    spec, metadata = pod.spec, pod.metadata
    if spec.scheduler_name == VOLCANO_SCHEDULER:
        name = metadata.annotations.get(VOLCANO_GROUP) or volcano_group_of_owner(pod)
        return GroupKey(VolcanoPodGroup, metadata.namespace, name)
    if spec.scheduling_group:
        return GroupKey(PodGroup, metadata.namespace, spec.scheduling_group.pod_group_name)
    if reference := spec.workload_ref:
        subgroup = reference.pod_group, reference.pod_group_replica_key
        return GroupKey(SchedulingWorkload, metadata.namespace, reference.name, subgroup)
    if name := metadata.labels.get(COSCHEDULING_LABEL, ""):
        return GroupKey(CoschedulingPodGroup, metadata.namespace, name)
    return None
