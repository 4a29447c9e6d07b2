"""The cheapest fleet that holds a cluster's pods: found by the solver, and then checked by the scheduler's filters."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from podplan.analysis.check.steady_state import tied_to_node
from podplan.analysis.cost.bill import BilledNode, CostMeasure, billed_nodes, movable_pods
from podplan.analysis.cost.formulation import Formulation, Supply, formulate
from podplan.analysis.cost.offers import Offer, limits_of, offers_of
from podplan.analysis.cost.packing.problem import Fleet
from podplan.analysis.cost.packing.solver import solve
from podplan.analysis.cost.pod_groups import RuleType, group_pods, needs_of, selected_shapes
from podplan.analysis.cost.results import Cheapest, FleetNode
from podplan.autoscaling.estimator import bind_daemon_pods
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import NodeTemplate, free_names, register_node
from podplan.controllers.workloads.daemonset_nodes import node_of
from podplan.model.instance_types import CAPACITY_TYPE
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.simulation import Simulation

_MOST_REPAIRS = 4
_ROUNDING = 1e-9
_NEW_NODE = NodeTemplate("cheapest-", {})

PodsByNode = dict[str, list[Pod]]
"""By node, the pods that could move."""


class CheapestFleet(NamedTuple):
    result: Cheapest
    nodes: list[BilledNode]
    """All of its nodes, the unchanged ones included."""


def _with_nodes(plane: ControlPlane, offers: Sequence[Offer]) -> tuple[ControlPlane, list[str]]:
    """Return a fork that has a node of each offer with its DaemonSets' pods, and the names of those nodes."""
    fork = plane.fork()
    names = list(islice(free_names(plane, _NEW_NODE), len(offers)))
    for offer, name in zip(offers, names, strict=True):
        register_node(fork, offer.template, name)
    bind_daemon_pods(fork, set(names))
    return fork, names


def _without_nodes(plane: ControlPlane, names: Collection[str]) -> Simulation:
    simulation = Simulation(plane.scheduler)
    for node in plane.all(Node):
        if node.name in names:
            for pod in plane.store.pods_on(node.name):
                simulation.remove_pod(pod)
            simulation.remove_node(node)
    return simulation


class _Search:
    """One search. A kind of node is an offer or, after those, one of the nodes that stay, for its spare room."""

    def __init__(self, plane: ControlPlane, measure: CostMeasure, nodes: list[BilledNode]) -> None:
        self._plane, self._measure, self._nodes = plane, measure, nodes
        offers = [offer for offer in offers_of(plane) if offer.price is not None or not measure.priced]
        self._probe, names = _with_nodes(plane, offers)
        too_small = {node_of(pod) for pod in self._probe.all(Pod) if not pod.node and tied_to_node(pod)}
        self._offers = {name: offer for name, offer in zip(names, offers, strict=True) if name not in too_small}
        offered = {offer.pool.name for offer in self._offers.values()}
        self.replaced: PodsByNode = {
            each.node.name: movable_pods(plane, each.node.name)
            for each in nodes
            if each.pool in offered and (each.price is not None or not measure.priced)
        }
        self._kinds: list[str] = []

    def formulation(self) -> Formulation | None:
        """State the problem. A node is first taken out of `replaced` if one of its pods is tied to it."""
        while True:
            pods: dict[PodShape, list[Pod]] = defaultdict(list)
            for on_node in self.replaced.values():
                for pod in on_node:
                    pods[self._plane.scheduler.shape(pod)].append(pod)
            if not pods:
                return None
            supply = self._supply()
            needs = {shape: needs_of(supply.scheduler, alike[0], supply.rows) for shape, alike in pods.items()}
            tied = [
                shape
                for shape, own in needs.items()
                if shape.spec.resource_claims
                or not own.allowed[: len(self._offers)].any()
                or any(rule.type is RuleType.AFFINITY and rule.key == HOSTNAME for rule in own.rules)
            ]
            if not tied:
                selected = selected_shapes(self._plane, (rule for own in needs.values() for rule in own.rules))
                return formulate(self._plane, group_pods(pods, needs, selected), selected, supply)
            for shape in tied:
                for pod in pods[shape]:
                    self.replaced.pop(pod.node, None)

    def _supply(self) -> Supply:
        staying = [each for each in self._nodes if each.node.name not in self.replaced]
        self._kinds = [*self._offers, *(each.node.name for each in staying)]
        scheduler = _without_nodes(self._probe, self.replaced).scheduler
        rows = np.array([scheduler.nodes.rows[name] for name in self._kinds], np.int64)
        offered = [(offer, scheduler.nodes[scheduler.nodes.rows[name]]) for name, offer in self._offers.items()]
        prices = np.zeros(len(rows))
        prices[: len(offered)] = [self._measure.of(node, offer.price) for offer, node in offered]
        by_pool, limits = limits_of(self._plane, offered, staying)
        # There is only one of each node that stays.
        usage = np.zeros((len(rows), len(limits) + len(staying)))
        usage[: len(offered), : len(limits)] = by_pool
        usage[len(offered) :, len(limits) :] = np.eye(len(staying))
        return Supply(scheduler, rows, prices, usage, np.concatenate([limits, np.ones(len(staying))]))

    def checked(self, stated: Formulation, fleet: Fleet, seed: int) -> tuple[list[BilledNode], PodsByNode] | None:
        """Place the pods on a fleet through the filters. Return None if they cannot all be placed.

        The solver does not know every filter, such as a node's limit of volumes. So a pod that its node rejects goes
        to any other, and nodes are added for those that none takes.
        """
        fleet = fleet.copy()
        for _ in range(_MOST_REPAIRS):
            fork, simulation, planned = self._plan(stated, fleet)
            placement = _place(simulation, planned)
            placed = {pod.key for pods in placement.values() for pod in pods}
            left = np.array([sum(pod.key not in placed for pod in group.pods) for group in stated.groups])
            if not left.any():
                return billed_nodes(fork, simulation.scheduler), placement
            problem = stated.strict
            limits = problem.limits - sum(problem.usage[node.kind] for node in fleet.elements())
            most = np.zeros_like(problem.most) + left[:, None]
            rest = replace(problem, replicas=left, least=np.zeros_like(most), most=most, limits=limits)
            if not (more := solve(rest, rest, seed=seed, work=0).fleet):
                break
            fleet += more
        return None

    def _plan(self, stated: Formulation, fleet: Fleet) -> tuple[ControlPlane, Simulation, list[tuple[Pod, str]]]:
        """Return a cluster with the fleet's nodes, and each pod with the node that the solver has given it."""
        nodes = list(fleet.elements())
        offers = [self._offers.get(self._kinds[node.kind]) for node in nodes]
        fork, names = _with_nodes(self._plane, [offer for offer in offers if offer])
        new_names, waiting = iter(names), [iter(group.pods) for group in stated.groups]
        turns, planned = Counter[tuple[int, int]](), []
        for node, offer in zip(nodes, offers, strict=True):
            name = next(new_names) if offer else self._kinds[node.kind]
            for group, count in node.pods:
                for pod in islice(waiting[group], count):
                    # A spread lets a zone have another pod only once the other zones have had theirs.
                    key = group, int(stated.strict.zones[node.kind])
                    turns[key] += 1
                    planned.append(((group, turns[key]), pod, name))
        planned.sort(key=lambda each: each[0])
        return fork, _without_nodes(fork, self.replaced), [(pod, name) for _, pod, name in planned]


def _place(simulation: Simulation, planned: list[tuple[Pod, str]]) -> PodsByNode:
    """Put each pod on its planned node once the filters allow that, and the rest on any node that they allow."""
    placement: PodsByNode = defaultdict(list)
    nodes = simulation.scheduler.nodes
    waiting = [(simulation.remove_pod(pod), node) for pod, node in planned]
    for anywhere in (False, True):
        while waiting:
            rejected = []
            for pod, node in waiting:
                feasible = simulation.feasible(pod)
                if feasible[nodes.rows[node]] or (anywhere and feasible.any()):
                    chosen = node if feasible[nodes.rows[node]] else nodes[int(feasible.argmax())].name
                    simulation.place_pod(pod, chosen)
                    placement[chosen].append(pod)
                else:
                    rejected.append((pod, node))
            if len(rejected) == len(waiting):
                break
            waiting = rejected
    return placement


def _describe(plane: ControlPlane, billed: BilledNode, pods: Sequence[Pod]) -> FleetNode:
    workloads = Counter(f"{pod.namespace}/{workload_of(plane.store, pod)}" for pod in pods)
    return FleetNode(
        type=billed.type,
        pool=billed.pool or "",
        zone=billed.node.zone,
        capacity_type=billed.node.labels.get(CAPACITY_TYPE),
        price=billed.price,
        pods=dict(sorted(workloads.items())),
    )


def cheapest_fleet(plane: ControlPlane, measure: CostMeasure, present: list[BilledNode], seed: int) -> CheapestFleet:
    """Return the cheapest fleet found for the pods that run on the `present` nodes. It may be those nodes."""
    search = _Search(plane, measure, present)
    stated = search.formulation()
    staying = [each for each in present if each.node.name not in search.replaced]
    nodes, placement, bound = staying, PodsByNode(), measure.sum(staying)
    if stated:
        packing = solve(stated.strict, stated.relaxed, seed=seed)
        bound += packing.lower_bound
        found = search.checked(stated, packing.fleet, seed) if packing.fleet else None
        # Present nodes that cost less than the bound break a rule, or are not on offer any more.
        if found is None or bound <= measure.sum(present) <= measure.sum(found[0]) + _ROUNDING:
            found = present, search.replaced
        nodes, placement = found
    cost, unchanged = measure.sum(nodes), {each.node.name for each in staying}
    bound = min(bound, cost)
    described = [
        _describe(plane, each, placement.get(each.node.name, ())) for each in nodes if each.node.name not in unchanged
    ]
    result = Cheapest(
        hourly=measure.hourly(cost),
        lower_bound=measure.hourly(bound),
        gap=round(1 - bound / cost, 4) if cost else 0,
        nodes=sorted(described, key=lambda node: (node.pool, node.type, node.zone)),
        unchanged=sorted(unchanged),
    )
    return CheapestFleet(result, nodes)
