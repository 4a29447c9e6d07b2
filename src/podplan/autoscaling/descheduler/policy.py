"""Reads a DeschedulerPolicy, and refuses what the descheduler refuses."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from podplan.autoscaling.descheduler import default_evictor
from podplan.autoscaling.descheduler.args import PluginArgs
from podplan.autoscaling.descheduler.default_evictor import EvictorArgs
from podplan.autoscaling.descheduler.framework import EXTENSION_POINTS, DeschedulerPlugin
from podplan.autoscaling.descheduler.plugins.duplicates import Duplicates
from podplan.autoscaling.descheduler.plugins.high_node_utilization import HighNodeUtilization
from podplan.autoscaling.descheduler.plugins.low_node_utilization import LowNodeUtilization
from podplan.autoscaling.descheduler.plugins.node_affinity import ViolatingNodeAffinity
from podplan.autoscaling.descheduler.plugins.node_taints import ViolatingNodeTaints
from podplan.autoscaling.descheduler.plugins.pod_anti_affinity import ViolatingAntiAffinity
from podplan.autoscaling.descheduler.plugins.topology_spread import ViolatingTopologySpread
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Count, Int64, Part
from podplan.model.documents import Json, without_nulls
from podplan.model.errors import InputError
from podplan.model.limits import MAX_MANIFEST_BYTES
from podplan.model.selectors import Selector
from podplan.model.warnings import Warnings
from podplan.readers.dumps import field_error
from podplan.readers.objects import top_level_values
from podplan.readers.quoting import did_you_mean, printable, quoted
from podplan.readers.selectors import label_selector
from podplan.readers.source_map import Location
from podplan.readers.sources import Text, open_sources

Parsed = TypeVar("Parsed")

PLUGINS: tuple[type[DeschedulerPlugin], ...] = (
    ViolatingNodeTaints,
    ViolatingNodeAffinity,
    ViolatingAntiAffinity,
    ViolatingTopologySpread,
    Duplicates,
    LowNodeUtilization,
    HighNodeUtilization,
)

_API_VERSION, _KIND = "descheduler/v1alpha2", "DeschedulerPolicy"
_NOT_MODELLED = ("PodLifeTime", "RemoveFailedPods", "RemovePodsHavingTooManyRestarts")
ARGS_TYPES: dict[str, type[PluginArgs]] = {default_evictor.NAME: EvictorArgs} | {each.NAME: each for each in PLUGINS}
_NAMES_AT = {
    "deschedule": [*(each.NAME for each in PLUGINS if each.EXTENSION_POINT == "deschedule"), *_NOT_MODELLED],
    "balance": [each.NAME for each in PLUGINS if each.EXTENSION_POINT == "balance"],
    "filter": [default_evictor.NAME],
    "preevictionfilter": [default_evictor.NAME],
}


class _PluginSet(Part, frozen=True):
    """The descheduler also has a field `disabled`, which it never reads."""

    enabled: tuple[str, ...] = ()


class _Plugins(Part, frozen=True):
    deschedule: _PluginSet = _PluginSet()
    balance: _PluginSet = _PluginSet()
    filter: _PluginSet = _PluginSet()
    preevictionfilter: _PluginSet = _PluginSet()


class _PluginConfig(Part, frozen=True):
    name: str = ""
    args: Json = {}


class _ProfileSpec(Part, frozen=True):
    name: str = ""
    plugin_config: tuple[_PluginConfig, ...] = ()
    plugins: _Plugins = _Plugins()


class PolicySpec(Part, frozen=True):
    """A policy as it is written."""

    api_version: str = ""
    kind: str = ""
    profiles: tuple[_ProfileSpec, ...] = ()
    node_selector: str = ""
    max_no_of_pods_to_evict_per_node: Count | None = None
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    max_no_of_pods_to_evict_total: Count | None = None
    grace_period_seconds: Int64 | None = None
    eviction_failure_event_notification: bool = False
    metrics_collector: Json = {}
    metrics_providers: tuple[Json, ...] = ()


class DeschedulerProfile(NamedTuple):
    """One of a policy's `profiles`."""

    evictor: EvictorArgs
    plugins: list[DeschedulerPlugin]
    """Those that are enabled and modelled, as they are listed."""


class DeschedulerPolicy(NamedTuple):
    """A policy that the descheduler accepts."""

    document: Json
    spec: PolicySpec
    node_selector: Selector
    profiles: list[DeschedulerProfile]
    ignored: list[str]
    """What the descheduler ignores without an error, each with its file and line."""
    not_modelled: list[str]
    """The enabled plugins that podplan cannot run."""

    def check_priorities(self, plane: ControlPlane) -> None:
        """Raise InputError if a `priorityThreshold` names a PriorityClass that the descheduler could not use."""
        for profile in self.profiles:
            profile.evictor.priority_limit(plane)

    def warn(self, warnings: Warnings) -> None:
        for text in self.ignored:
            warnings.add(text)
        for name in self.not_modelled:
            warnings.add("the descheduler may evict more pods: podplan does not model these of its plugins", name)


def _unknown_keys(value: Any, expected: inspect.Type, location: Location) -> Iterator[tuple[str, Location]]:
    """Yield each key that a type lacks, with advice, and where it is."""
    if isinstance(expected, inspect.UnionType):
        for member in expected.types:
            yield from _unknown_keys(value, member, location)
    elif isinstance(expected, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, expected.item_type, location.child(index))
    elif isinstance(expected, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, item in value.items():
            if key in fields:
                yield from _unknown_keys(item, fields[key], location.child(key))
            else:
                known = [name for name in fields if name not in ("apiVersion", "kind")]
                yield f"the key {quoted(key)}; {did_you_mean(key, known)}", location.child(key)


def _convert(value: Json, expected: type[Parsed], location: Location, subject: str) -> Parsed:
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        raise field_error(str(error), subject, location) from None


def _read_args(config: _PluginConfig, location: Location) -> PluginArgs | None:
    """Return a plugin's arguments, or None if podplan does not model it. Unlike other keys, these are strict."""
    if config.name in _NOT_MODELLED:
        return None
    if config.name not in ARGS_TYPES:
        advice = did_you_mean(config.name, [*ARGS_TYPES, *_NOT_MODELLED])
        raise InputError(f"there is no plugin {quoted(config.name)}; {advice}", location.origin)
    args_type, location = ARGS_TYPES[config.name], location.child("args")
    for text, where in _unknown_keys(config.args, inspect.type_info(args_type), location):
        raise InputError(f"{config.name} does not take {text}", where.origin)
    return _convert(config.args, args_type, location, config.name)


class _PolicyReader:
    """Reads the profiles of one policy, and collects what is ignored or not modelled."""

    def __init__(self) -> None:
        self.ignored: list[str] = []
        self.not_modelled: list[str] = []

    def ignore(self, what: str, location: Location) -> None:
        self.ignored.append(f"{location.origin}: the descheduler ignores {what}")

    def profile(self, spec: _ProfileSpec, location: Location) -> DeschedulerProfile:
        enabled = [*spec.plugins.deschedule.enabled, *spec.plugins.balance.enabled]
        configured: dict[str, PluginArgs | None] = {}
        for index, config in enumerate(spec.plugin_config):
            where = location.child("pluginConfig").child(index)
            args = _read_args(config, where)
            if config.name in configured:
                self.ignore(f"a second pluginConfig for {config.name}", where)
            elif config.name not in (*enabled, default_evictor.NAME):
                self.ignore(f"the pluginConfig for {config.name}, which `plugins` does not enable", where)
            elif args:
                for what in args.ignored():
                    self.ignore(what, where)
            configured.setdefault(config.name, args)
        evictor = configured.setdefault(default_evictor.NAME, EvictorArgs())
        assert isinstance(evictor, EvictorArgs)
        _check_enabled(spec.plugins, list(configured), location.child("plugins"))
        plugins = []
        for name in enabled:
            args = configured[name]
            if isinstance(args, LowNodeUtilization) and args.metrics_utilization is not None:
                self.not_modelled.append(f"{name} with metricsUtilization")
            elif isinstance(args, DeschedulerPlugin):
                plugins.append(args)
            else:
                self.not_modelled.append(name)
        return DeschedulerProfile(evictor, plugins)


def _check_enabled(plugins: _Plugins, configured: list[str], location: Location) -> None:
    """Raise InputError for a plugin that is enabled at the wrong extension point, or without a pluginConfig."""
    for point, allowed in _NAMES_AT.items():
        for index, name in enumerate(getattr(plugins, point).enabled):
            origin = location.child(point).child("enabled").child(index).origin
            if name not in allowed:
                right = next((other for other in EXTENSION_POINTS if name in _NAMES_AT[other]), None)
                advice = f"enable it under {right}" if right else did_you_mean(name, allowed)
                raise InputError(f"{quoted(name)} is not a {point} plugin; {advice}", origin)
            if name not in configured:
                raise InputError(f"{name} is enabled, so it needs an entry in pluginConfig", origin)


def parse_policy(document: Any, location: Location) -> DeschedulerPolicy:
    """Return the policy that a document describes. Raise InputError if the descheduler would refuse it."""
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise InputError(f"this is not a {_KIND}", location.origin)
    if document.get("apiVersion") != _API_VERSION:
        raise InputError(f"the descheduler reads only apiVersion {_API_VERSION}", location.locate("apiVersion"))
    document, reader = without_nulls(document), _PolicyReader()
    spec = _convert(document, PolicySpec, location, "")
    for text, where in _unknown_keys(document, inspect.type_info(PolicySpec), location):
        reader.ignore(text, where)
    try:
        node_selector = label_selector(spec.node_selector)
    except InputError as error:
        raise InputError(f"nodeSelector: {error.cause}", location.locate("nodeSelector")) from None
    profiles = [reader.profile(each, location.child("profiles").child(n)) for n, each in enumerate(spec.profiles)]
    return DeschedulerPolicy(document, spec, node_selector, profiles, reader.ignored, reader.not_modelled)


def _documents(text: str, name: str) -> Iterator[tuple[Any, Location]]:
    file = next(open_sources([Text(text, name)], MAX_MANIFEST_BYTES, Warnings()))
    return (each for each in top_level_values(file, Warnings()) if each[0] is not None)


def read_policy(text: str, name: str) -> DeschedulerPolicy:
    """Return the policy in a file's text. Like the descheduler, read only its first document."""
    return parse_policy(*next(_documents(text, name), (None, Location(name))))


def read_policy_file(text: str, name: str) -> DeschedulerPolicy:
    """Return the policy that `--policy` names: the file itself, or the one that a ConfigMap in it holds."""
    held = []
    for document, location in _documents(text, name):
        if not isinstance(document, dict) or document.get("kind") == _KIND:
            break
        if "deschedulerPolicy" in document:  # the chart's defaults would be missing
            raise InputError("these are a Helm chart's values; give the output of `helm template`", location.origin)
        if document.get("kind") == "ConfigMap" and isinstance(document.get("data"), dict):
            values = document["data"].items()
            held += [(value, key) for key, value in values if isinstance(value, str) and _KIND in value]
    if len(held) > 1:
        raise InputError(f"its ConfigMaps hold {len(held)} policies; give only one", Location(name).origin)
    if held:
        text, key = held[0]
        name = f"{printable(str(key))} in {name}"
    return read_policy(text, name)
