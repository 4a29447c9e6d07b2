"""What nodes cost, and how that is shared between pools, namespaces and what is idle."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import asdict

from podplan.analysis.check.steady_state import tied_to_node
from podplan.analysis.cost.results import FleetName, FleetTotal, NamespaceShare, PoolTotal, Total
from podplan.autoscaling.karpenter.offerings import size_in_cpus
from podplan.autoscaling.pools import pool_of, pools_of, price_of
from podplan.cluster.plane import ControlPlane
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, SPOT
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.scheduler.engine import Scheduler


def movable_pods(plane: ControlPlane, node: str) -> list[Pod]:
    """Return the pods that would need another node if this one went."""
    return [pod for pod in plane.store.pods_on(node) if pod.active and not tied_to_node(pod)]


class BilledNode(NamedTuple):
    """A node, and what each namespace requests of it."""

    node: Node
    pool: str | None
    price: float | None
    requests: dict[str, Counter[str]]

    @property
    def type(self) -> str:
        """The node's instance type or, if it names none, its pool."""
        return self.node.labels.get(INSTANCE_TYPE) or self.pool or "other"

    def shares(self) -> dict[str, float]:
        """Return the share of the node that each namespace requests."""
        sizes = {namespace: size_in_cpus(requests) for namespace, requests in self.requests.items()}
        whole = max(size_in_cpus(self.node.allocatable), sum(sizes.values())) or 1
        return {namespace: size / whole for namespace, size in sizes.items()}


def billed_nodes(plane: ControlPlane, scheduler: Scheduler | None = None) -> list[BilledNode]:
    """Return the plane's nodes, or those of `scheduler`, which belongs to a Simulation of the plane."""
    scheduler, pools, found = scheduler or plane.scheduler, pools_of(plane), []
    for row in scheduler.nodes.rows.values():
        node, requests = scheduler.nodes[row], defaultdict[str, Counter[str]](Counter)
        for shape in scheduler.pods_on(node.name).values():
            requests[shape.namespace].update(shape.requests)
            requests[shape.namespace]["pods"] += 1
        pool = pool_of(pools, node)
        found.append(BilledNode(node, pool.name if pool else None, price_of(plane, pool, node.labels), requests))
    return found


class CostMeasure(NamedTuple):
    """Counts nodes by their prices or, if the cluster has none, by their cpu and memory."""

    priced: bool

    def of(self, node: Node, price: float | None) -> float:
        """Return what one node counts for."""
        if self.priced:
            return price or 0
        return size_in_cpus(node.capacity)

    def sum(self, nodes: Iterable[BilledNode]) -> float:
        return sum(self.of(each.node, each.price) for each in nodes)

    def hourly(self, amount: float) -> float | None:
        """Return an amount as a price, or None if it is not one."""
        return round(amount, 6) + 0.0 if self.priced else None  # adding 0.0 turns -0.0 into 0.0

    def _by_namespace(self, nodes: Iterable[BilledNode]) -> dict[str, float]:
        found: dict[str, float] = defaultdict(float)
        for each in nodes:
            for namespace, share in each.shares().items():
                found[namespace] += share * self.of(each.node, each.price)
        return found

    def idle(self, nodes: list[BilledNode]) -> float:
        """Return the part of the nodes' sum that no pod requests."""
        return max(self.sum(nodes) - sum(self._by_namespace(nodes).values()), 0)

    def total(self, nodes: list[BilledNode]) -> Total:
        whole, capacities = self.sum(nodes), [each.node.capacity for each in nodes]
        has_price = not nodes or any(each.price is not None for each in nodes)
        idle = round(self.idle(nodes) / whole, 4) if whole else 0
        return Total(
            nodes=len(nodes),
            hourly=self.hourly(whole) if has_price else None,
            cpu=sum(capacity.get("cpu", 0) for capacity in capacities),
            memory=sum(capacity.get("memory", 0) for capacity in capacities),
            idle=idle if has_price or not self.priced else None,
        )

    def fleet(self, name: FleetName, nodes: list[BilledNode]) -> FleetTotal:
        types = Counter(
            f"{each.type} spot" if each.node.labels.get(CAPACITY_TYPE) == SPOT else each.type for each in nodes
        )
        fields = asdict(self.total(nodes))
        fields["hourly"] = self.hourly(self.sum(nodes))
        return FleetTotal(name=name, types=dict(sorted(types.items())), **fields)

    def pools(self, nodes: list[BilledNode], before: list[BilledNode] | None) -> list[PoolTotal]:
        """Return each pool's total, the most expensive first. `before` has the nodes without the manifests."""
        members = {each.pool: list[BilledNode]() for each in (*nodes, *(before or ()))}
        for each in nodes:
            members[each.pool].append(each)
        totals = []
        for pool, own in sorted(members.items(), key=lambda item: (-self.sum(item[1]), item[0] or "")):
            earlier = self.sum(each for each in before or () if each.pool == pool)
            change = None if before is None else self.hourly(self.sum(own) - earlier)
            totals.append(PoolTotal(pool=pool, change=change, **asdict(self.total(own))))
        return totals

    def namespaces(self, nodes: list[BilledNode], before: list[BilledNode] | None) -> list[NamespaceShare]:
        """Return each namespace's share, the most expensive first."""
        costs, earlier, whole = self._by_namespace(nodes), self._by_namespace(before or ()), self.sum(nodes)
        requests = {namespace: Counter[str]() for namespace in (*costs, *earlier)}
        for each in nodes:
            for namespace, requested in each.requests.items():
                requests[namespace].update(requested)
        return [
            NamespaceShare(
                namespace=namespace,
                pods=requests[namespace]["pods"],
                hourly=self.hourly(costs[namespace]),
                cpu=requests[namespace]["cpu"],
                memory=requests[namespace]["memory"],
                share=round(costs[namespace] / whole, 4) if whole else 0,
                change=None if before is None else self.hourly(costs[namespace] - earlier[namespace]),
            )
            for namespace in sorted(requests, key=lambda namespace: (-costs[namespace], namespace))
        ]
