"""Reads a descheduler's command line from a pod's spec, and finds the ConfigMap that holds its policy."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from podplan.model.base import Part
from podplan.model.documents import Json, pod_spec_in, without_nulls

SUMMARY = "podplan.dev/descheduler"
"""The annotation in which a snapshot keeps a descheduler's command, since it hides arguments and mounts."""

_FLAGS = re.compile(r"--(policy-config-file|descheduling-interval)[= ]+[\"']?([\w./-]+)|--(dry-run)(?:=(\w+))?(?!\S)")
_IMAGE = re.compile(r"(^|/)descheduler(-\w+)?([:@]|$)")


class _Item(Part, frozen=True):
    key: str = ""
    path: str = ""


class _ConfigMapSource(Part, frozen=True):
    name: str = ""
    items: tuple[_Item, ...] = ()


class _Source(Part, frozen=True):
    config_map: _ConfigMapSource | None = None


class _Projected(Part, frozen=True):
    sources: tuple[_Source, ...] = ()


class _Volume(_Source, frozen=True):
    name: str = ""
    projected: _Projected = _Projected()


class _Mount(Part, frozen=True):
    name: str = ""
    mount_path: str = ""
    sub_path: str = ""


class _Container(Part, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()


class _PodSpec(Part, frozen=True):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class PolicyFile(NamedTuple):
    """A key of a ConfigMap."""

    config_map: str
    key: str


class DeschedulerCommand(NamedTuple):
    """What podplan reads of a descheduler's command line."""

    policy_files: list[PolicyFile]
    """Where the policy may be. Only a projected volume gives more than one place."""
    interval: str
    dry_run: bool

    @property
    def summary(self) -> str:
        """The value of the annotation `SUMMARY`: `NAME/KEY;INTERVAL;0`. It has no word that anonymizing must keep."""
        return f"{','.join(map('/'.join, self.policy_files))};{self.interval};{int(self.dry_run)}"


def _policy_files(spec: _PodSpec, container: _Container, path: str) -> Iterator[PolicyFile]:
    """Yield the keys of ConfigMaps that the container has mounted at a path."""
    path = posixpath.normpath(path)
    holding = [mount for mount in container.volume_mounts if f"{path}/".startswith(f"{mount.mount_path.rstrip('/')}/")]
    if not holding:
        return
    mount = max(holding, key=lambda mount: len(mount.mount_path))
    within = posixpath.normpath(mount.sub_path + path.removeprefix(mount.mount_path.rstrip("/"))).lstrip("/")
    for volume in (volume for volume in spec.volumes if volume.name == mount.name):
        for source in filter(None, (each.config_map for each in (volume, *volume.projected.sources))):
            keys = [item.key for item in source.items if item.path == within] if source.items else [within]
            yield from (PolicyFile(source.name, key) for key in keys)


def _command_in(pod_spec: object) -> DeschedulerCommand | None:
    try:
        spec = msgspec.convert(without_nulls(pod_spec), _PodSpec)
    except msgspec.ValidationError:
        return None
    for container in spec.containers:
        found = _FLAGS.findall(" ".join(container.command + container.args))
        flags = {name or switch: value or setting for name, value, switch, setting in found}
        is_descheduler = "descheduler" in " ".join([container.image, *container.command])
        if _IMAGE.search(container.image) or (is_descheduler and "policy-config-file" in flags):
            files = list(_policy_files(spec, container, flags.get("policy-config-file", "")))
            dry_run = flags.get("dry-run", "false").lower() not in ("false", "f", "0")
            return DeschedulerCommand(files, flags.get("descheduling-interval", ""), dry_run)
    return None


def command_of(document: Json) -> DeschedulerCommand | None:
    """Return the command line of the descheduler that a workload or a pod runs, if it runs one."""
    command = _command_in(pod_spec_in(document))
    metadata = document.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    parts = str(annotations.get(SUMMARY)).split(";") if isinstance(annotations, dict) else []
    if len(parts) != 3 or (command and command.policy_files):
        return command
    listed, interval, dry_run = parts
    files = (file.partition("/") for file in listed.split(","))
    return DeschedulerCommand([PolicyFile(name, key) for name, _, key in files if name], interval, dry_run == "1")
