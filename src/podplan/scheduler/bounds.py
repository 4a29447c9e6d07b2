"""What a filter guarantees while other pods are placed and removed. The proofs of `check` rest on nothing else.

A filter that gives no bound takes part in no proof, so `check` searches instead.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from podplan.model.nodes import REGION, ZONE
from podplan.model.selectors import Selector
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.cache.topology import Domains

MovingPods = Collection[PodShape] | None
"""The pods that may be placed or removed. None stands for any pod."""

# These stand in place of a topology key. Neither is a valid label key.
SAME_NODE = "<same node>"
EVERY_NODE = "<every node>"


class CapacityBound(NamedTuple):
    """A node passes until other pods take more than its spare amount of a resource. Removing pods never hurts."""

    resource: str
    spare: Ints
    """Each node's free amount, less the pod's own request."""


class ConflictBound(NamedTuple):
    """Placing another pod makes nodes fail only in that pod's own domain. Removing pods never hurts."""

    keys_against: Callable[[PodShape], Collection[str]]
    """Takes another pod, and returns the topology keys of the domains that it may close by being placed there."""


class SpreadBound(NamedTuple):
    """The filter limits how far the counts of these domains may differ."""

    domains: Domains
    always_open: bool
    """True if one domain passes as a whole, whatever is placed or removed. It may be any one of them."""


FilterBound = CapacityBound | ConflictBound | SpreadBound

UNAFFECTED = ConflictBound(lambda _: ())
"""The moving pods do not change the filter's verdict."""


def conflict_on_node(conflicts: Callable[[PodShape], object]) -> ConflictBound:
    """Return the bound of a filter that each conflicting pod can make fail on its own node alone."""
    return ConflictBound(lambda other: [SAME_NODE] if conflicts(other) else [])


def depends_on_binding(view: ClusterView, selector: Selector | None) -> bool:
    """Return True if which pods a selector matches depends on their nodes.

    Newer versions copy the node's zone and region labels to a pod when it is bound.
    """
    if not view.behaviours.topology_labels_copied_to_pods:
        return False
    return any(requirement.key in (ZONE, REGION) for requirement in selector or ())
