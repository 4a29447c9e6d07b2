"""The fields of a KubeSchedulerConfiguration, before any defaults for plugins are filled in."""

from podplan.model.base import Count, Int32, Object, Part
from podplan.model.podspec import DEFAULT_SCHEDULER, NodeAffinity, Present, SpreadConstraint


class Weighted(Part, frozen=True):
    """The name of a plugin or a resource, and its weight in a score."""

    name: str = ""
    weight: Int32 = 0


class PluginSet(Part, frozen=True):
    """The plugins that a profile enables and disables at one extension point."""

    enabled: tuple[Weighted, ...] = ()
    disabled: tuple[Weighted, ...] = ()


class ShapePoint(Part, frozen=True):
    """One point of RequestedToCapacityRatio's curve from utilization to score."""

    utilization: Count = 0
    score: Count = 0


class CapacityRatio(Part, frozen=True):
    shape: tuple[ShapePoint, ...] = ()


class ScoringStrategy(Part, frozen=True):
    type: str = "LeastAllocated"
    resources: tuple[Weighted, ...] = ()
    requested_to_capacity_ratio: CapacityRatio = CapacityRatio()


class PluginArgs(Part, frozen=True):
    """The arguments of all the built-in plugins together. Each plugin reads only its own."""

    scoring_strategy: ScoringStrategy = ScoringStrategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    resources: tuple[Weighted, ...] = ()
    defaulting_type: str = "System"
    default_constraints: tuple[SpreadConstraint, ...] = ()
    hard_pod_affinity_weight: Count = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    added_affinity: NodeAffinity = NodeAffinity()
    min_candidate_nodes_percentage: Count = 10
    min_candidate_nodes_absolute: Count = 100


class PluginConfig(Part, frozen=True):
    name: str = ""
    args: PluginArgs = PluginArgs()


class ProfileSpec(Part, frozen=True):
    """One entry of `profiles`. Its `plugins` are by extension point."""

    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: dict[str, PluginSet] = {}
    plugin_config: tuple[PluginConfig, ...] = ()


class SchedulerConfiguration(Object, frozen=True):
    KIND = "KubeSchedulerConfiguration.kubescheduler.config.k8s.io"
    NAMESPACED = False

    profiles: tuple[ProfileSpec, ...] = ()
    extenders: tuple[Present, ...] = ()
