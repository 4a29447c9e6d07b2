"""Namespaces, PriorityClasses, RuntimeClasses, LimitRanges, quotas, disruption budgets, HPAs and Services."""

from msgspec import field

from podplan.model.base import Condition, Count, Int32, Int64, Labels, Object, OwnerReference, Part, Phase, Time
from podplan.model.quantities import Quantity, amounts
from podplan.model.selectors import LabelSelector, Selector
from podplan.model.taints import Toleration
from podplan.model.workloads import IntOrPercent

NAMESPACE_NAME = "kubernetes.io/metadata.name"
# A namespace's annotations for the PodNodeSelector and PodTolerationRestriction admission plugins.
NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
TOLERATIONS_WHITELIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
SYSTEM_PRIORITIES = {"system-cluster-critical": 2 * 10**9, "system-node-critical": 2 * 10**9 + 1000}


class Namespace(Object, frozen=True):
    KIND = "Namespace"
    NAMESPACED = False

    status: Phase = Phase()


class PriorityClass(Object, frozen=True):
    KIND = "PriorityClass.scheduling.k8s.io"
    NAMESPACED = False

    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class RuntimeOverhead(Part, frozen=True):
    pod_fixed: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.pod_fixed)


class RuntimeScheduling(Part, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    KIND = "RuntimeClass.node.k8s.io"
    NAMESPACED = False

    overhead: RuntimeOverhead | None = None
    scheduling: RuntimeScheduling | None = None


class LimitRangeItem(Part, frozen=True):
    type: str = ""
    min: dict[str, Quantity] = {}
    max: dict[str, Quantity] = {}
    default: dict[str, Quantity] = {}
    default_request: dict[str, Quantity] = {}
    max_limit_request_ratio: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        for quantities in (self.min, self.max, self.default, self.default_request, self.max_limit_request_ratio):
            amounts(quantities)


class LimitRangeSpec(Part, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True):
    KIND = "LimitRange"

    spec: LimitRangeSpec = LimitRangeSpec()


class ScopeRequirement(Part, frozen=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class ScopeSelector(Part, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(Part, frozen=True):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()

    def __post_init__(self) -> None:
        amounts(self.hard)


class QuotaStatus(Part, frozen=True, omit_defaults=False):
    hard: dict[str, Quantity] = {}
    used: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.used)


class ResourceQuota(Object, frozen=True):
    KIND = "ResourceQuota"

    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class BudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None
    min_available: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"

    @property
    def requirements(self) -> Selector | None:
        return None if self.selector is None else self.selector.requirements


class BudgetStatus(Part, frozen=True, omit_defaults=False):
    observed_generation: Int64 = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    expected_pods: Int32 = 0
    disrupted_pods: dict[str, Time] = {}
    conditions: tuple[Condition, ...] = ()


class PodDisruptionBudget(Object, frozen=True):
    KIND = "PodDisruptionBudget.policy"

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


class ScalerSpec(Part, frozen=True):
    scale_target_ref: OwnerReference = OwnerReference()
    min_replicas: Count = 1
    max_replicas: Count = 1


class HorizontalPodAutoscaler(Object, frozen=True):
    KIND = "HorizontalPodAutoscaler.autoscaling"

    spec: ScalerSpec = ScalerSpec()


class ServicePort(Part, frozen=True):
    node_port: Int32 = 0


class ServiceSpec(Part, frozen=True):
    type: str = "ClusterIP"
    selector: Labels | None = None
    cluster_ip: str = field(default="", name="clusterIP")
    ports: tuple[ServicePort, ...] = ()


class Service(Object, frozen=True):
    KIND = "Service"

    spec: ServiceSpec = ServiceSpec()
