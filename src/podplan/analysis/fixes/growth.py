"""How many more nodes, like which ones, make a workload whole. The nodes are really added, on a fork."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from podplan.analysis.fixes.families.neighbours import apart_from_itself
from podplan.analysis.fixes.families.spread import skews_of
from podplan.analysis.fixes.families.tolerations import passing
from podplan.analysis.fixes.patient import shortfall
from podplan.analysis.fixes.situation import CORDON, PORTS, ROOM, TAINTS, Situation, situation_in
from podplan.analysis.fixes.trial import wait_for
from podplan.cluster import clock
from podplan.cluster.controllers import scheduling
from podplan.cluster.controllers.daemonset import node_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.errors import ApiError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import allocatable, label_column, taint_column
from podplan.scheduler.plugins.podtopologyspread import Skew
from podplan.scheduler.rules import Rule
from podplan.scheduler.shapes import Role, Term
from podplan.scheduler.tallies import Tally

_OF_THE_NODE_ALONE = (CORDON, TAINTS, ROOM, PORTS, "NodeVolumeLimits")
_MOST_MISSES = 3


class Addition(Struct, frozen=True):
    count: int
    like: str
    zone: str | None

    def __str__(self) -> str:
        where = f" in zone {self.zone}" if self.zone else ""
        return f"{counted(self.count, 'node')} like {self.like}{where}"


class Growth(NamedTuple):
    additions: list[Addition]
    end: ControlPlane
    """Its log has all that happened since the plane that was given."""


def _spares_a_twin(situation: Situation, rule: Rule) -> bool:
    """Whether a new node beside a refused one would escape the rule, since it comes from the pods on that one."""
    match rule.about:
        case Skew(constraint=constraint):
            return rule.test is not None and constraint.topology_key == HOSTNAME
        case Term(key=key):
            return key == HOSTNAME
        case Tally(column=column):
            return column is label_column(situation.facts, HOSTNAME)
    return rule.plugin in _OF_THE_NODE_ALONE


def _worth_copying(situation: Situation) -> Mask:
    barred = taint_column(situation.facts).where(
        lambda taints: not all(map(passing, situation.in_the_way(taints or ())))
    )
    for rule, mask in situation.refusals:
        if not _spares_a_twin(situation, rule):
            barred |= mask
    return ~(barred | situation.too_small)


def _most_pods_each(situation: Situation) -> Ints:
    """An upper bound on what an empty copy of each node would take."""
    shape = situation.table.shapes.of(situation.pod)
    alone = bool(shape.host_ports) or any(
        term.role is Role.REPELS and apart_from_itself(situation, term) for term in shape.terms
    )
    bounds = [allocatable(situation.facts, name) // size for name, size in (shape.requests | {"pods": 1}).items()]
    most: Ints = np.minimum.reduce(bounds).clip(1, 1 if alone else situation.missing)
    return most


def _next_batch(situation: Situation, allowed: Mask) -> tuple[int, int] | None:
    """The row of the node to copy, and as many copies as are sure to be needed."""
    rows = (_worth_copying(situation)[: len(allowed)] & allowed).nonzero()[0]
    if not len(rows):
        return None
    wide = [skew for skew in skews_of(situation) if skew.constraint.topology_key != HOSTNAME]
    crowding = sum((skew.counts.by_node() for skew in wide), np.zeros(situation.facts.size, np.int64))
    most, size = _most_pods_each(situation), allocatable(situation.facts, "cpu")
    unwell = situation.refused_by(CORDON) | situation.refused_by(TAINTS)
    row = int(rows[np.lexsort((unwell[rows], size[rows], -most[rows], crowding[rows]))[0]])
    spec = situation.pod.spec
    keys = {c.topology_key for c in spec.topology_spread_constraints if c.hard}
    keys |= {term.topology_key for term in spec.affinity.pod_anti_affinity.required}
    domains = max((2 * len(label_column(situation.facts, key).values) for key in keys - {HOSTNAME}), default=1)
    return row, max((situation.wanted - len(situation.own)) // (int(most[row]) * max(domains, 1)), 1)


def _alike(situation: Situation, model: Node, count: int) -> Mask:
    sizes = model.status.allocatable, model.status.capacity
    nodes = situation.facts.nodes[:count]
    return np.array([n.zone == model.zone and (n.status.allocatable, n.status.capacity) == sizes for n in nodes])


def _add_copies(plane: ControlPlane, model: Node, count: int) -> None:
    """Their daemons are placed first, or the waiting pods would take room that is not theirs to count on."""
    from podplan.verbs.machines import add_node

    with suppress(ApiError):  # a dump may hold a node that the API would refuse a copy of
        for _ in range(count):
            add_node(plane, model)
    clock.run_controllers(plane)
    for made in [change.new for change in plane.log if change.old is None]:
        pod = plane.store.at(Pod, made.key) if isinstance(made, Pod) else None
        daemon = pod and not pod.node and workload_of(plane.store, pod).kind == DaemonSet.KIND
        if pod and daemon and len(plane.scheduler.best_nodes(pod)):
            scheduling.bind(plane, pod, node_of(pod))


def nodes_needed(plane: ControlPlane, patient: Ref, *, rounds: int) -> Growth | None:
    """Adds the node that takes the most of its pods, in the domain that holds it back, until the workload is whole.

    None if new nodes do not help, or so many `rounds` of adding are not enough. The plane is not changed.
    """
    added: Counter[tuple[str, str]] = Counter()
    allowed, misses, log = plane.scheduler.table.facts.full(True), 0, []
    plane, situation = plane.fork(), situation_in(plane, patient)
    while shortfall(plane, patient):
        if situation is None or isinstance(situation.workload, DaemonSet) or rounds == 0 or misses == _MOST_MISSES:
            return None
        if (batch := _next_batch(situation, allowed)) is None:
            return None
        model, count, grown, rounds = situation.facts.nodes[batch[0]], batch[1], plane.fork(), rounds - 1
        _add_copies(grown, model, count)
        wait_for(grown, patient)
        after = situation_in(grown, patient)
        if after is None or after.missing < situation.missing or len(after.own) > len(situation.own):
            added[model.key, model.zone] += count
            plane, situation = grown, after
            log += grown.log
        else:
            allowed &= ~_alike(situation, model, len(allowed))
            misses += 1
    plane.log = log
    return Growth([Addition(count, like, zone or None) for (like, zone), count in added.items()], plane)
