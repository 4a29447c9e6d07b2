"""The result of `cost`. The fields are its JSON.

Every price is by the hour, in the currency of the user's prices, and is None if no node has one. `cpu` is in millicores
and `memory` in bytes.
"""

from typing import Literal

from msgspec import Struct

from podplan.analysis.summary import ClusterSummary, WarningSummary

FleetName = Literal["now", "without the manifests", "at rest", "first saving", "cheapest"]


class Total(Struct, frozen=True, kw_only=True):
    """Some nodes: what they cost, and their capacity."""

    nodes: int
    hourly: float | None
    cpu: int
    memory: int
    idle: float | None
    """The share of their cost, from 0 to 1, that no pod requests. None if the bill leaves them all out."""


class FleetTotal(Total, frozen=True, kw_only=True):
    """All of a cluster's nodes in one state."""

    name: FleetName
    types: dict[str, int]
    """The number of nodes of each instance type or, where a node names none, of each pool."""


class PoolTotal(Total, frozen=True, kw_only=True):
    pool: str | None
    change: float | None = None
    """What the manifests add to `hourly`."""


class NamespaceShare(Struct, frozen=True, kw_only=True):
    """What a namespace's pods request, and their share of the nodes that they run on."""

    namespace: str
    pods: int
    hourly: float | None
    cpu: int
    memory: int
    share: float
    """Of the whole bill, from 0 to 1."""
    change: float | None = None
    """What the manifests add to `hourly`."""


class BlockedNode(Struct, frozen=True, kw_only=True):
    """A node that its pods do not need, and what keeps its autoscaler from removing it."""

    node: str
    pool: str
    price: float | None
    reason: str
    message: str
    remedy: str
    risk: str | None = None
    """What would be lost if the node were then drained."""


class FleetNode(Struct, frozen=True, kw_only=True):
    type: str
    pool: str
    zone: str
    capacity_type: str | None
    price: float | None
    pods: dict[str, int]
    """By workload, as `default/Deployment/web`. DaemonSets and static pods are left out."""


class Cheapest(Struct, frozen=True, kw_only=True):
    """The cheapest fleet that was found, and how far from the best it can be."""

    hourly: float | None
    """Of `nodes` and `unchanged` together."""
    lower_bound: float | None
    """No fleet that has the `unchanged` nodes, and otherwise nodes that the pools offer, costs less."""
    gap: float
    """The most that a better fleet could save, as a share of this one. With no prices it is of cpu and memory."""
    nodes: list[FleetNode]
    unchanged: list[str]
    """The nodes that keep their pods: they are not autoscaled, have no price, or hold a pod that cannot move."""


class Saving(Struct, frozen=True, kw_only=True):
    """A change that lowered the bill in every run."""

    summary: str
    steps: list[str]
    hourly: float | None
    """The bill at rest, as `what-if` gives it for the same seed."""
    hourly_range: tuple[float, float] | None
    """The lowest and highest bill of all the runs, each of which has another seed."""
    saves: float
    """The share of the bill that it saves, from 0 to 1. With no prices it is of cpu and memory."""
    cpu: int
    memory: int
    runs: int
    moved: int
    """The most times that pods were evicted or replaced in one run."""
    unchecked: list[str] = []
    """The rules of `check` that take too long on a cluster of this size, and so may have a new finding."""
    risk: str | None = None
    """The safety that it gives up."""
    manual: str | None = None
    """What to do on a real cluster, if kubectl cannot do it. The steps are then only for `what-if`."""


class Rejected(Struct, frozen=True):
    """A change that was tried and is not advised."""

    summary: str
    because: str


class CostResult(Struct, frozen=True, kw_only=True):
    """All that one `cost` found. All but `now` is about the cluster with the manifests applied."""

    cluster: ClusterSummary
    now: float | None
    """The bill of the nodes as given."""
    hourly: float | None
    """The bill once the autoscalers have come to rest."""
    monthly: float | None
    """`hourly`, over a month of 730 hours."""
    change: float | None
    """What the manifests add to `hourly`."""
    cpu_change: int | None
    memory_change: int | None
    """What the manifests add to the nodes' capacity. None if there are no manifests."""
    idle: float
    idle_hourly: float | None
    """The part of `hourly` that no pod requests: `idle` is its share."""
    pending: int
    """The pods that have no node at rest. No fleet here holds them."""
    unpriced: list[str]
    """The nodes that `hourly` leaves out."""
    fleets: list[FleetTotal]
    pools: list[PoolTotal]
    namespaces: list[NamespaceShare]
    blocked: list[BlockedNode]
    cheapest: Cheapest
    savings: list[Saving]
    """The best first, but those with a `risk` after all others."""
    rejected: list[Rejected]
    untried: list[str]
    """The changes for which the work allowed was not enough."""
    warnings: list[WarningSummary]
