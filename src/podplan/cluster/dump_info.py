"""What is known about the dump that a control plane was loaded from."""

from collections.abc import Mapping
from typing import NamedTuple

from podplan.cluster.inventory import Inventory
from podplan.cluster.store import Ref
from podplan.model.nodes import Node

WorkloadImages = tuple[Ref, tuple[str, ...]]
"""A workload, and the images of its pods' containers."""


class DumpInfo(NamedTuple):
    """What a dump leaves out, and what its pods show of that."""

    source: str = ""
    """The dump's name for people: `built-in`, or its files."""
    inventory: Inventory = Inventory()
    has_pods: bool = False
    unknown_kinds: frozenset[str] = frozenset()
    """The kinds of which the cluster may have objects that the dump lacks."""
    namespaces: frozenset[str] = frozenset()
    """Those that the dump has as objects. The labels of any other are unknown."""
    priorities: Mapping[str, tuple[int, str]] = {}
    """The priority and preemption policy of each PriorityClass that a pod names."""
    claim_zones: Mapping[tuple[str, str], str] = {}
    """By a claim's namespace and name, the zone of the pods that use it."""
    never_ready: frozenset[WorkloadImages] = frozenset()
    """Those whose pods are taken never to become ready."""
    deleted_nodes: tuple[Node, ...] = ()
    """The nodes that a saved sandbox had deleted. They still show what their pools' new nodes would be like."""
