"""What Karpenter remembers from one decision to the next."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from podplan.autoscaling.base import MEMORY
from podplan.autoscaling.node_pools import DisruptionReason
from podplan.cluster.plane import ControlPlane

NAME = "karpenter"


class Proposal(NamedTuple):
    """A consolidation that is carried out if it is still valid at a later time."""

    reason: DisruptionReason
    nodes: tuple[str, ...]
    valid_at: datetime


class Memory(Struct, frozen=True, eq=False):
    """Forks share it, so none of its mappings is ever modified."""

    proposal: Proposal | None = None
    pod_events: Mapping[str, tuple[frozenset[str], datetime]] = {}
    """By node, the UIDs of its pods and when that set last changed."""
    moved_at: Mapping[str, datetime] = {}
    """By the UID of an owner, when consolidation last moved one of its pods."""
    relaunches: Mapping[str, int] = {}
    """By the UID of an owner, how often a node had to be launched for pods that consolidation had just moved."""
    said_of_pods: Mapping[str, str] = {}
    said_of_nodes: Mapping[str, str] = {}
    """By a pod's UID or a node's name, the last Event's message, so that it is not recorded again."""


def recall(plane: ControlPlane) -> Memory:
    memory = MEMORY(plane).get(NAME)
    return memory if isinstance(memory, Memory) else Memory()
