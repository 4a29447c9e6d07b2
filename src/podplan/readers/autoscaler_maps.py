"""Reads the cluster autoscaler's two ConfigMaps: its status, and the priority expander's configuration."""

import re
from typing import NamedTuple

import msgspec

from podplan.model.base import Count, Part
from podplan.model.errors import InputError
from podplan.readers.yaml import parse_value

STATUS_KEY = "status"
PRIORITY_MAP, PRIORITY_KEY = "cluster-autoscaler-priority-expander", "priorities"

Priorities = dict[int, list[re.Pattern[str]]]
"""By priority, the patterns of the names of the node groups that have it."""

# Before 1.30 the status was text for people, with a `Name:` line and then a `Health:` line for each group.
_OLD_STATUS = re.compile(r"Name: +(\S+)\s+Health:[^\n]*\(minSize=([0-9]{1,6}), maxSize=([0-9]{1,6})\)")


class GroupSize(NamedTuple):
    """The least and the most nodes of a cloud's node group."""

    min: int
    max: int


class _GroupHealth(Part, frozen=True):
    min_size: Count = 0
    max_size: Count = 0


class _GroupStatus(Part, frozen=True):
    name: str = ""
    health: _GroupHealth | None = None


class _AutoscalerStatus(Part, frozen=True):
    node_groups: tuple[_GroupStatus, ...] | None = None


def group_sizes(status: str) -> dict[str, GroupSize]:
    """Return the bounds of each node group in the text of the status. There are none if it cannot be read."""
    if old := _OLD_STATUS.findall(status):
        return {name: GroupSize(int(least), int(most)) for name, least, most in old}
    try:
        groups = msgspec.convert(parse_value(status), _AutoscalerStatus).node_groups or ()
    except (InputError, ValueError):
        return {}
    return {group.name: GroupSize(group.health.min_size, group.health.max_size) for group in groups if group.health}


def status_with(sizes: dict[str, GroupSize]) -> str:
    """Return a status that gives these bounds and nothing else."""
    groups = [{"name": name, "health": {"minSize": size.min, "maxSize": size.max}} for name, size in sizes.items()]
    return msgspec.json.encode({"nodeGroups": groups}).decode()


def priorities(text: str) -> Priorities:
    """Parse the priority expander's configuration. As for the autoscaler, one with any error counts as none."""
    try:
        patterns = msgspec.convert(parse_value(text), dict[int, list[str]], str_keys=True)
        return {priority: [re.compile(each) for each in listed] for priority, listed in patterns.items()}
    except (InputError, ValueError, OverflowError, RecursionError, re.error):
        return {}
