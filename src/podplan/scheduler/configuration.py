"""Builds scheduler profiles from KubeSchedulerConfiguration objects."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from podplan.model.base import Part
from podplan.model.configuration import PluginSet, ProfileSpec, SchedulerConfiguration
from podplan.model.warnings import Warnings
from podplan.scheduler import registry
from podplan.scheduler.framework import SchedulerPlugin
from podplan.scheduler.profile import PreemptionArgs, Profile

Args = TypeVar("Args", bound=Part)

_PREEMPTION = "DefaultPreemption"
_OUTSIDE_THE_REGISTRY = {
    _PREEMPTION,
    "SchedulingGates",
    "PrioritySort",
    "NodeName",
    "DefaultBinder",
    "GangScheduling",
    "Coscheduling",
}
"""kube-scheduler's plugins that need no warning, since podplan does their work elsewhere or warns of the pods."""


def _args(spec: ProfileSpec, name: str, args_type: type[Args]) -> Args:
    """Return a plugin's arguments from a profile's pluginConfig. Raise ValueError if they are not of its type."""
    written = {config.name: config.args for config in spec.plugin_config}
    try:
        return msgspec.convert(written.get(name, {}), args_type)
    except msgspec.ValidationError as error:
        raise ValueError(f"the args of plugin {name} are not valid: {error}".replace(" - at `$.", " in `")) from None


def _enabled_at(spec: ProfileSpec, extension_point: str, defaults: dict[str, int]) -> dict[str, int]:
    """Return the plugins that are enabled at an extension point, with their weights, in the order of the defaults."""
    weights = defaults
    for point in ("multiPoint", extension_point):
        changes = spec.plugins.get(point, PluginSet())
        disabled = {plugin.name for plugin in changes.disabled}
        weights = {name: weight for name, weight in weights.items() if name not in disabled and "*" not in disabled}
        weights |= {plugin.name: plugin.weight or 1 for plugin in changes.enabled}
    return {name: weights[name] for name in defaults if name in weights}


def profile_of(spec: ProfileSpec, extra_plugins: Sequence[SchedulerPlugin] = ()) -> Profile:
    """Return the profile that a spec describes. The extra plugins come last, whatever it disables."""
    built_in = {plugin.name: plugin(_args(spec, plugin.name, plugin.args_type)) for plugin in registry.PLUGINS}
    defaults = {name: plugin.default_weight for name, plugin in built_in.items()}
    weights = {built_in[name]: weight for name, weight in _enabled_at(spec, "score", defaults).items()}
    written_weights = {plugin.name: plugin.weight for point in spec.plugins.values() for plugin in point.enabled}
    for plugin in extra_plugins:
        weights[plugin] = written_weights.get(plugin.name) or plugin.default_weight
    preempts = _enabled_at(spec, "postFilter", {_PREEMPTION: 1})
    return Profile(
        filter_plugins=[*(built_in[name] for name in _enabled_at(spec, "filter", defaults)), *extra_plugins],
        score_weights=weights,
        reserve_plugins=[
            plugin
            for plugin in (*built_in.values(), *extra_plugins)
            if type(plugin).reserve is not SchedulerPlugin.reserve
        ],
        post_filter_plugins=[
            built_in[name]
            for name in _enabled_at(spec, "postFilter", defaults)
            if type(built_in[name]).post_filter is not SchedulerPlugin.post_filter
        ],
        preemption=_args(spec, _PREEMPTION, PreemptionArgs) if preempts else None,
    )


def check_configuration(configuration: SchedulerConfiguration) -> None:
    """Raise ValueError if a plugin's arguments are not of its type."""
    for spec in configuration.profiles:
        profile_of(spec)


def profiles_of(
    configurations: Iterable[SchedulerConfiguration], warnings: Warnings, extra_plugins: Sequence[SchedulerPlugin] = ()
) -> dict[str, Profile]:
    """Return the profiles by scheduler name. The default scheduler has one even if no configuration names it."""
    specs = [ProfileSpec()]
    for configuration in configurations:
        specs += configuration.profiles
        if configuration.extenders:
            warnings.add("scheduler extenders are not modelled, so pods may be placed where they would refuse them")
    known = _OUTSIDE_THE_REGISTRY | {plugin.name for plugin in profile_of(ProfileSpec(), extra_plugins).plugins}
    for spec in specs:
        for point in spec.plugins.values():
            for plugin in point.enabled:
                if plugin.name not in known:
                    warnings.add("scheduler plugins from outside Kubernetes are not modelled", plugin.name)
    return {spec.scheduler_name: profile_of(spec, extra_plugins) for spec in specs}
