"""A scheduler profile: the plugins that one schedulerName runs."""

from functools import cached_property

from podplan.model.base import Count, Part
from podplan.scheduler.framework import PodField, SchedulerPlugin


class PreemptionArgs(Part, frozen=True):
    """The arguments of the DefaultPreemption plugin."""

    min_candidate_nodes_percentage: Count = 10
    min_candidate_nodes_absolute: Count = 100


class Profile:
    """The plugins of one schedulerName, at each extension point. It is immutable."""

    def __init__(
        self,
        filter_plugins: list[SchedulerPlugin],
        score_weights: dict[SchedulerPlugin, int],
        reserve_plugins: list[SchedulerPlugin],
        post_filter_plugins: list[SchedulerPlugin],
        preemption: PreemptionArgs | None,
    ) -> None:
        self.filter_plugins = filter_plugins
        self.score_weights = score_weights
        self.reserve_plugins = reserve_plugins
        self.post_filter_plugins = post_filter_plugins
        self.preemption = preemption
        """None if the profile does not preempt."""
        self.plugins = list(dict.fromkeys([*filter_plugins, *score_weights]))

    def without_preemption(self) -> "Profile":
        return Profile(self.filter_plugins, self.score_weights, self.reserve_plugins, self.post_filter_plugins, None)

    @cached_property
    def plugins_by_class(self) -> list[SchedulerPlugin]:
        """The plugins whose work serves a whole equivalence class."""
        return [plugin for plugin in self.plugins if plugin.reads.pod_fields == PodField.TEMPLATE]

    @cached_property
    def plugins_by_shape(self) -> list[SchedulerPlugin]:
        """The plugins that read requests or names, and so prepare for each shape."""
        return [plugin for plugin in self.plugins if plugin.reads.pod_fields != PodField.TEMPLATE]
