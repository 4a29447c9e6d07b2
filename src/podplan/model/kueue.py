"""Kueue's queues and flavors, in the fields that decide whether it admits a Job. v1beta1 and v1beta2 both decode."""

from podplan.model.base import Int32, Labels, Object, Part
from podplan.model.podspec import Present
from podplan.model.quantities import Quantity, amount
from podplan.model.selectors import LabelSelector
from podplan.model.taints import Taint, Toleration

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"


class ResourceFlavorSpec(Part, frozen=True):
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceFlavor(Object, frozen=True):
    KIND = "ResourceFlavor.kueue.x-k8s.io"
    NAMESPACED = False

    spec: ResourceFlavorSpec = ResourceFlavorSpec()


class QuotaEntry(Part, frozen=True):
    """One resource of one flavor: its `nominal_quota` in a spec, and its reserved `total` in a status."""

    name: str = ""
    nominal_quota: Quantity = "0"
    borrowing_limit: Quantity | None = None
    """How much more it may borrow in its cohort. None means that there is no limit."""
    total: Quantity = "0"

    def __post_init__(self) -> None:
        for quantity in (self.nominal_quota, self.borrowing_limit or 0, self.total):
            amount(self.name, quantity)  # raises if it is not a quantity


class FlavorQuotas(Part, frozen=True):
    name: str = ""
    resources: tuple[QuotaEntry, ...] = ()


class ResourceGroup(Part, frozen=True):
    """Resources that must all come from one flavor, and the flavors in the order in which they are tried."""

    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class QueuePreemption(Part, frozen=True):
    within_cluster_queue: str = "Never"


class ClusterQueueSpec(Part, frozen=True):
    resource_groups: tuple[ResourceGroup, ...] = ()
    namespace_selector: LabelSelector | None = None
    queueing_strategy: str = "BestEffortFIFO"
    stop_policy: str = "None"
    cohort: str = ""
    """v1beta1's name for `cohort_name`."""
    cohort_name: str = ""
    preemption: QueuePreemption = QueuePreemption()
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: Present | None = None


class ClusterQueueStatus(Part, frozen=True):
    flavors_reservation: tuple[FlavorQuotas, ...] = ()


class ClusterQueue(Object, frozen=True):
    KIND = "ClusterQueue.kueue.x-k8s.io"
    NAMESPACED = False

    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()

    @property
    def cohort(self) -> str:
        return self.spec.cohort_name or self.spec.cohort


class LocalQueueSpec(Part, frozen=True):
    cluster_queue: str = ""
    stop_policy: str = "None"


class LocalQueue(Object, frozen=True):
    KIND = "LocalQueue.kueue.x-k8s.io"

    spec: LocalQueueSpec = LocalQueueSpec()


class WorkloadPriorityClass(Object, frozen=True):
    KIND = "WorkloadPriorityClass.kueue.x-k8s.io"
    NAMESPACED = False

    value: Int32 = 0
