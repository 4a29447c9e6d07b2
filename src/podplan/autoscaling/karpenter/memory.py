"""What Karpenter remembers from one decision to the next."""

from collections.abc import Mapping
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from podplan.autoscaling.base import MEMORY, NewNode
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod

NAME = "karpenter"


class DisruptionMethod(IntEnum):
    """In the order in which Karpenter tries them."""

    EMPTINESS = 1
    DRIFT = 2
    MULTI_NODE = 3
    SINGLE_NODE = 4


class Proposal(NamedTuple):
    """A consolidation that is carried out if it is still valid at a later time."""

    method: DisruptionMethod
    nodes: tuple[str, ...]
    replacements: int
    valid_at: datetime


class PodOutcome(NamedTuple):
    """What Karpenter says of a pod that waits."""

    is_placed: bool
    message: str


class PodEvents(NamedTuple):
    """A node's pods, and when one last came or went. DaemonSets' pods do not count."""

    pods: Mapping[str, Pod]
    changed_at: datetime


class KarpenterMemory(Struct, frozen=True, eq=False):
    """Karpenter's state between decisions. Forks share it, so none of its mappings is ever modified."""

    proposal: Proposal | None = None
    destinations: Mapping[str, str | NewNode] = {}
    """By the key of a pod on a node that is being removed, the node or the replacement that was planned for it."""
    nominated_until: Mapping[str, datetime] = {}
    """By name, the nodes to which a recent command means to move pods. They are not disrupted until then."""
    pod_events: Mapping[str, PodEvents] = {}
    """By the node's name."""
    moved_at: Mapping[str, datetime] = {}
    """By the UID of an owner, when consolidation last moved one of its pods."""
    relaunches: Mapping[str, int] = {}
    """By the UID of an owner, how often a node had to be launched for pods that consolidation had just moved."""
    last_outcomes: Mapping[str, PodOutcome] = {}
    last_messages: Mapping[str, str] = {}
    """By a pod's UID or a node's name, what the last Event said, so that it is not recorded again."""
    unconsolidatable_at: Mapping[str, datetime] = {}
    """By a node's name, when an Event last gave the result of simulating its removal."""


def memory_of(plane: ControlPlane) -> KarpenterMemory:
    """Return what Karpenter remembers in this plane."""
    memory = MEMORY(plane).get(NAME)
    return memory if isinstance(memory, KarpenterMemory) else KarpenterMemory()
