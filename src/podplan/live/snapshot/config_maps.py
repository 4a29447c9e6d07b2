"""Gets, by name, the few ConfigMaps that podplan reads, and reduces each to what it reads. None is ever listed."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from podplan.live.client.connection import Connection, RefusedError
from podplan.live.client.reading import fetch, parsed
from podplan.model import kinds
from podplan.model.kinds import ApiKind
from podplan.readers import autoscaler_flags, autoscaler_maps, descheduler

CONFIG_MAP = ApiKind(
    "v1", "ConfigMap", "configmaps", "what an autoscaler or descheduler is configured to do is partly unknown"
)


class Wanted(NamedTuple):
    """One key of a ConfigMap."""

    namespace: str
    name: str
    key: str
    reduce: Callable[[str], str]
    """Returns the text without all that podplan does not read, such as comments."""
    is_expected: bool
    """Whether something in the cluster is known to use it, so that a refusal is worth a warning."""


class _ConfigMap(Struct):
    data: dict[str, str] | None = None


def _reduced_status(text: str) -> str:
    return autoscaler_maps.status_with(autoscaler_maps.group_sizes(text))


def _reduced_priorities(text: str) -> str:
    priorities = autoscaler_maps.priorities(text).items()
    return msgspec.json.encode({priority: [each.pattern for each in found] for priority, found in priorities}).decode()


def _of_the_cluster_autoscaler(items: Mapping[ApiKind, list[Raw]]) -> Iterator[Wanted]:
    """Yield its two ConfigMaps. They are asked for even with no pod in sight, since GKE and AKS hide that."""
    mentioning = (raw for raw in items.get(kinds.POD, ()) if autoscaler_flags.IMAGE.encode() in bytes(raw))
    container = next(filter(None, (autoscaler_flags.container_of(parsed(raw, dict)) for raw in mentioning)), None)
    flags = autoscaler_flags.parse(autoscaler_flags.words_of(container or {}), on_error=lambda flag: None)
    runs, namespace = container is not None, flags.namespace
    yield Wanted(namespace, flags.status_config_map_name, autoscaler_maps.STATUS_KEY, _reduced_status, runs)
    uses_priorities = "priority" in flags.expander.split(",")
    yield Wanted(
        namespace, autoscaler_maps.PRIORITY_MAP, autoscaler_maps.PRIORITY_KEY, _reduced_priorities, uses_priorities
    )


def _of_deschedulers(items: Mapping[ApiKind, list[Raw]]) -> Iterator[Wanted]:
    """Yield the policy that each descheduler's pod mounts."""
    for kind in (kind for kind in items if kind.kind in ("CronJob", "Deployment")):
        for document in (parsed(raw, dict) for raw in items[kind] if b"descheduler" in bytes(raw)):
            from podplan.autoscaling.descheduler.reducing import reduced_policy

            command = descheduler.command_of(document)
            if command is None:
                continue
            for name, key in command.policy_files:
                yield Wanted(document["metadata"]["namespace"], name, key, reduced_policy, is_expected=True)


def get_config_maps(connection: Connection, items: Mapping[ApiKind, list[Raw]], forbidden: dict[str, str]) -> list[Raw]:
    """Return the ConfigMaps that the listed objects call for. A refusal that matters is added to `forbidden`."""
    found: dict[tuple[str, str], dict[str, str]] = {}
    for wanted in dict.fromkeys([*_of_the_cluster_autoscaler(items), *_of_deschedulers(items)]):
        path = f"/api/v1/namespaces/{quote(wanted.namespace, safe='')}/configmaps/{quote(wanted.name, safe='')}"
        try:
            text = (fetch(connection, path, _ConfigMap).data or {}).get(wanted.key)
        except RefusedError as error:
            if error.code != 404 and wanted.is_expected:
                forbidden[CONFIG_MAP.group_kind] = CONFIG_MAP.if_missing
            continue
        if text is not None:
            found.setdefault((wanted.namespace, wanted.name), {})[wanted.key] = wanted.reduce(text)
    return [
        Raw(msgspec.json.encode({"metadata": {"name": name, "namespace": namespace}, "data": data}))
        for (namespace, name), data in found.items()
    ]
