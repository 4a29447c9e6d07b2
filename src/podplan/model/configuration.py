"""The fields of a KubeSchedulerConfiguration, before any defaults for plugins are filled in."""

from typing import Any

from podplan.model.base import Int32, Object, Part
from podplan.model.podspec import DEFAULT_SCHEDULER, Present


class Weighted(Part, frozen=True):
    """The name of a plugin or a resource, and its weight in a score."""

    name: str = ""
    weight: Int32 = 0


class PluginSet(Part, frozen=True):
    """The plugins that a profile enables and disables at one extension point."""

    enabled: tuple[Weighted, ...] = ()
    disabled: tuple[Weighted, ...] = ()


class PluginConfig(Part, frozen=True):
    name: str = ""
    args: dict[str, Any] = {}
    """Each plugin has its own type for these."""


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
