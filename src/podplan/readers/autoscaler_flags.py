"""Reads the cluster autoscaler's command line."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import durationpy
from msgspec import Struct, structs

from podplan.model.documents import DIGEST, Json
from podplan.model.paths import every

IMAGE = "cluster-autoscaler"
"""What the name of its image contains."""

_MINUTE = 60.0
_RENAMED = {"ignore-taint": "startup-taint", "max-empty-bulk-delete": "max-scale-down-parallelism"}
_PLAIN_START = re.compile(r"""[\w.,:/=$()"'-]+""")  # in a script, another command may follow with no space
_BOOLEANS = {**dict.fromkeys(("1", "t", "true"), True), **dict.fromkeys(("0", "f", "false"), False)}


class Seconds(float):
    """A flag's value that is written as a duration, such as `10m`."""


class Bounds(tuple[int, int]):
    """A flag's value that is written as `MIN:MAX`."""


class Flags(Struct, frozen=True, kw_only=True):
    """The flags that podplan follows, under their own names and with their defaults."""

    namespace: str = "kube-system"
    status_config_map_name: str = "cluster-autoscaler-status"
    nodes: tuple[str, ...] = ()
    expendable_pods_priority_cutoff: int = -10
    ok_total_unready_count: int = 3
    max_total_unready_percentage: float = 45
    max_nodes_total: int = 0
    cores_total: Bounds = Bounds((0, 320_000))
    memory_total: Bounds = Bounds((0, 6_400_000))
    """In GiB."""

    expander: str = ""
    """Empty for the default, which depends on the version."""
    max_nodes_per_scaleup: int = 1000
    enforce_node_group_min_size: bool = False
    scale_up_from_zero: bool = True
    startup_taint: tuple[str, ...] = ()
    startup_taint_prefix: tuple[str, ...] = ()
    status_taint: tuple[str, ...] = ()
    balance_similar_node_groups: bool = False
    balancing_label: tuple[str, ...] = ()
    balancing_ignore_label: tuple[str, ...] = ()
    memory_difference_ratio: float = 0.015
    max_allocatable_difference_ratio: float = 0.05
    max_free_difference_ratio: float = 0.05

    scale_down_enabled: bool = True
    scale_down_unready_enabled: bool = True
    scale_down_utilization_threshold: float = 0.5
    scale_down_gpu_utilization_threshold: float = 0.5
    ignore_daemonsets_utilization: bool = False
    ignore_mirror_pods_utilization: bool = False
    skip_nodes_with_system_pods: bool = True
    skip_nodes_with_local_storage: bool = True
    skip_nodes_with_custom_controller_pods: bool = True
    min_replica_count: int = 0
    blocking_system_pod_distruption_timeout: Seconds = Seconds(60 * _MINUTE)  # sic
    scale_down_unneeded_time: Seconds = Seconds(10 * _MINUTE)
    scale_down_unready_time: Seconds = Seconds(20 * _MINUTE)
    scale_down_delay_after_add: Seconds = Seconds(10 * _MINUTE)
    scale_down_delay_after_delete: Seconds = Seconds(0)
    scale_down_delay_after_failure: Seconds = Seconds(3 * _MINUTE)
    scale_down_delay_type_local: bool = False
    unremovable_node_recheck_timeout: Seconds = Seconds(5 * _MINUTE)
    max_pod_eviction_time: Seconds = Seconds(2 * _MINUTE)
    max_scale_down_parallelism: int = 10
    max_drain_parallelism: int = 1
    max_bulk_soft_taint_count: int = 10


def _bounds(text: str) -> Bounds:
    least, most = text.split(":")
    return Bounds((int(least), int(most)))


def _number(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{0,12}\.?[0-9]+", text):
        raise ValueError(text)
    return float(text)


_TYPES = {field.name.replace("_", "-"): field.type for field in structs.fields(Flags)}
_PARSERS: dict[Any, Callable[[str], Any]] = {
    str: str,
    int: int,
    float: _number,
    bool: lambda text: _BOOLEANS[text.lower()],
    Seconds: lambda text: Seconds(durationpy.from_str(text).total_seconds()),
    Bounds: _bounds,
}


def container_of(document: Json) -> Json | None:
    """Return the container of a pod or a Deployment that runs the cluster autoscaler, if one does."""
    containers = [*every(document, ".spec.template.spec.containers[*]"), *every(document, ".spec.containers[*]")]
    return next((each for each in containers if isinstance(each, dict) and IMAGE in str(each.get("image"))), None)


def words_of(container: Json) -> list[str]:
    """Return a container's command line. A shell's script, or a snapshot's digest and flag, is several words."""
    arguments = [*every(container, ".command[*]"), *every(container, ".args[*]")]
    return [word for argument in arguments for word in str(argument).split() if not DIGEST.fullmatch(word)]


def _flag_named(word: str) -> str | None:
    """Return the name of the flag of `Flags` that a word such as `--expander=random` sets, if it sets one."""
    name = word.partition("=")[0].removeprefix("--").replace("_", "-")
    name = _RENAMED.get(name, name)
    return name if word.startswith("--") and name in _TYPES else None


def followed_words(arguments: Iterable[str]) -> Iterator[list[str]]:
    """Yield, for each argument of a command line, its words that are a flag that podplan follows or its value."""
    previous = ""
    for argument in arguments:
        followed = []
        for word in argument.split():
            start = _PLAIN_START.match(word)
            if start and (_flag_named(word) or _takes_next_word(previous)):
                followed.append(start[0])
            previous = word
        yield followed


def _takes_next_word(word: str) -> bool:
    name = _flag_named(word)
    return name is not None and "=" not in word and _TYPES[name] is not bool


def _settings(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each flag that podplan follows. As in pflag, a value may be the next word."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if name := _flag_named(word):
            if _takes_next_word(word):
                yield name, following
            else:
                yield name, word.partition("=")[2] if "=" in word else "true"


def parse(words: Iterable[str], on_error: Callable[[str], None]) -> Flags:
    """Parse a command line. A flag whose value cannot be read keeps its default, and is passed to `on_error`."""
    values: dict[str, Any] = {}
    for name, quoted_text in _settings(list(words)):
        field, text = name.replace("-", "_"), quoted_text.strip("\"'")
        try:
            if _TYPES[name] in _PARSERS:
                values[field] = _PARSERS[_TYPES[name]](text)
            else:
                values[field] = (*values.get(field, ()), text)
        except (ValueError, KeyError, OverflowError):
            on_error(f"--{name}")
    return Flags(**values)
