"""The plugins in kube-scheduler's order, and the profiles that change them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from podplan.model.configuration import PluginArgs, PluginSet, ProfileSpec, SchedulerConfiguration
from podplan.model.warnings import Warnings
from podplan.scheduler.plugins import (
    imagelocality,
    interpodaffinity,
    nodeaffinity,
    nodeports,
    noderesourcesbalancedallocation,
    noderesourcesfit,
    nodeunschedulable,
    nodevolumelimits,
    podtopologyspread,
    tainttoleration,
    volumebinding,
    volumerestrictions,
    volumezone,
)
from podplan.scheduler.rules import ResourceScorer, Rule, Scorer, Subject

# NodeName is absent: a pod that names its node never reaches a scheduler.
FILTERS: dict[str, Callable[[Subject], Iterable[Rule]]] = {
    "NodeUnschedulable": nodeunschedulable.rules,
    "TaintToleration": tainttoleration.rules,
    "NodeAffinity": nodeaffinity.rules,
    "NodePorts": nodeports.rules,
    "NodeResourcesFit": noderesourcesfit.rules,
    "VolumeRestrictions": volumerestrictions.rules,
    "NodeVolumeLimits": nodevolumelimits.rules,
    "VolumeBinding": volumebinding.rules,
    "VolumeZone": volumezone.rules,
    "PodTopologySpread": podtopologyspread.rules,
    "InterPodAffinity": interpodaffinity.rules,
}
GIVE_EVERY_REASON = frozenset({"NodeResourcesFit", "VolumeBinding"})
"""Other plugins report only a node's first failure."""

FIT = "NodeResourcesFit"
"""No other filter looks at a pod's requests."""

# The scorers, by what they read.
NODE_SCORERS: dict[str, Callable[[Subject], Scorer | None]] = {
    "TaintToleration": tainttoleration.scorer,
    "NodeAffinity": nodeaffinity.scorer,
    "ImageLocality": imagelocality.scorer,
}
NEIGHBOUR_SCORERS: dict[str, Callable[[Subject], Scorer | None]] = {
    "PodTopologySpread": podtopologyspread.scorer,
    "InterPodAffinity": interpodaffinity.scorer,
}
RESOURCE_SCORERS: dict[str, Callable[[Subject], ResourceScorer | None]] = {
    FIT: noderesourcesfit.scorer,
    "NodeResourcesBalancedAllocation": noderesourcesbalancedallocation.scorer,
}
_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    FIT: 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}

PREEMPTION = "DefaultPreemption"
_OTHERS = {PREEMPTION, "SchedulingGates", "PrioritySort", "NodeName", "DynamicResources", "DefaultBinder"}
_STRATEGIES = ("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")


class Profile(NamedTuple):
    filters: tuple[str, ...]
    weights: dict[str, int]
    preempts: bool
    arguments: dict[str, PluginArgs]


def _switch(weights: dict[str, int], changes: PluginSet, known: Iterable[str]) -> dict[str, int]:
    off = {plugin.name for plugin in changes.disabled}
    kept = {} if "*" in off else {name: weight for name, weight in weights.items() if name not in off}
    kept |= {plugin.name: plugin.weight or 1 for plugin in changes.enabled}
    return {name: kept[name] for name in known if name in kept}


def profile_of(spec: ProfileSpec) -> Profile:
    def at(point: str, defaults: dict[str, int]) -> dict[str, int]:
        everywhere = _switch(defaults, spec.plugins.get("multiPoint", PluginSet()), defaults)
        return _switch(everywhere, spec.plugins.get(point, PluginSet()), defaults)

    return Profile(
        filters=tuple(at("filter", dict.fromkeys(FILTERS, 1))),
        weights=at("score", _WEIGHTS),
        preempts=bool(at("postFilter", {PREEMPTION: 1})),
        arguments={config.name: config.args for config in spec.plugin_config},
    )


def profiles_of(configurations: Iterable[SchedulerConfiguration], warnings: Warnings) -> dict[str, Profile]:
    """By scheduler name. The default scheduler is there even if the configurations are all for others."""
    specs = [ProfileSpec()]
    for configuration in configurations:
        specs += configuration.profiles
        if configuration.extenders:
            warnings.add("scheduler extenders are not modelled, so pods may be placed where they would refuse them")
    for spec in specs:
        for plugin in (plugin for point in spec.plugins.values() for plugin in point.enabled):
            if plugin.name not in {*FILTERS, *_WEIGHTS, *_OTHERS}:
                warnings.add("scheduler plugins from outside Kubernetes are not modelled", plugin.name)
        for config in spec.plugin_config:
            if config.args.scoring_strategy.type not in _STRATEGIES:
                warnings.add("an unknown scoring strategy acts as MostAllocated", config.args.scoring_strategy.type)
    return {spec.scheduler_name: profile_of(spec) for spec in specs}
