"""How many copies of the cluster's nodes a workload needs for all its pods to run.

Each kind of node is treated as a pool with no maximum. The autoscalers' estimator says whether a copy would take a
pod, and the copies are then really added, on a fork.
"""

from collections import Counter
from collections.abc import Container, Hashable
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from podplan.analysis.fixes.blockers import CORDON, DEVICES, NODE_AFFINITY, RESOURCES, TAINTS, Blockers, blockers_in
from podplan.analysis.fixes.strategies.pod_affinity import selects_own_pods
from podplan.analysis.fixes.target import shortfall
from podplan.analysis.fixes.trial import wait_for
from podplan.autoscaling.estimator import add_nodes, estimate
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.nodes.registration import free_names, permanent_taints, template_from
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.node_arrays import allocatable, label_column
from podplan.scheduler.cache.shapes import TermType
from podplan.scheduler.filters import DeviceFilter

_DEPEND_ON_SIZE = {RESOURCES, DEVICES, "NodeVolumeLimits"}
_MAX_FAILED_BATCHES = 3


class Addition(Struct, frozen=True):
    count: int
    like: str
    zone: str | None

    def __str__(self) -> str:
        where = f" in zone {self.zone}" if self.zone else ""
        return f"{counted(self.count, 'node')} like {self.like}{where}"


class AddedCopies(NamedTuple):
    additions: list[Addition]
    end: ControlPlane
    """Its log has all that happened since the plane that was given."""


def _most_pods_each(blockers: Blockers) -> Ints:
    """Return an upper bound on the number of the workload's pods that an empty copy of each node would take."""
    shape = blockers.scheduler.shape(blockers.pod)
    alone = bool(shape.host_ports) or any(
        term.type is TermType.ANTI_AFFINITY and selects_own_pods(blockers, term) for term in shape.terms
    )
    bounds = [allocatable(blockers.nodes, name) // size for name, size in (shape.requests | {"pods": 1}).items()]
    if any(claim.devices and not claim.extended for claim in shape.device_claims):
        bounds += [one.closeness(blockers.scheduler.scope) for one in blockers.filters(DeviceFilter)]
    most: Ints = np.minimum.reduce(bounds).clip(1, 1 if alone else blockers.missing)
    return most


def _topology_keys(pod: Pod) -> list[str]:
    """Return the keys, other than the hostname, over which the pod must spread or keep apart from other pods."""
    keys = {constraint.topology_key for constraint in pod.spec.topology_spread_constraints if constraint.hard}
    keys |= {term.topology_key for term in pod.spec.affinity.pod_anti_affinity.required}
    return sorted(keys - {HOSTNAME})


def _ranked_rows(blockers: Blockers) -> list[int]:
    """Return the nodes that might be copied, best first.

    Those in the emptiest domain lead, then those that take the most pods, then the smallest, then the healthy.
    """
    rows = (~(blockers.too_small | blockers.ruled_out_by_name | blockers.rejected_by(NODE_AFFINITY))).nonzero()[0]
    wide = [skew for skew in blockers.skews() if skew.constraint.topology_key != HOSTNAME]
    crowding = sum((skew.counter.by_node() for skew in wide), np.zeros(len(blockers.nodes), np.int64))
    most, size = _most_pods_each(blockers), allocatable(blockers.nodes, "cpu")
    unhealthy = blockers.rejected_by(CORDON) | blockers.rejected_by(TAINTS)
    ranked: list[int] = rows[np.lexsort((unhealthy[rows], size[rows], -most[rows], crowding[rows]))].tolist()
    return ranked


def _kind_of(blockers: Blockers, row: int) -> Hashable:
    """Return a value that is equal for nodes of one zone, size and set of taints, if their devices suit alike."""
    node = blockers.nodes[row]
    return node.zone, frozenset(node.allocatable.items()), permanent_taints(node), bool(blockers.too_small[row])


def _row_to_copy(blockers: Blockers, originals: Container[str], useless: Container[Hashable]) -> int | None:
    """Return the best node whose copy would take the waiting pod. Of nodes that are alike, only one is estimated."""
    plane, keys = blockers.plane, _topology_keys(blockers.pod)
    masks = [mask for plugin, mask in blockers.obstacles.items() if plugin != RESOURCES]
    rejected: set[Hashable] = set()
    for row in _ranked_rows(blockers):
        node = blockers.nodes[row]
        kind = _kind_of(blockers, row)
        domains = tuple(node.labels.get(key) for key in keys)
        at_any_size = node.zone, domains, permanent_taints(node), tuple(mask[row] for mask in masks)
        if node.name not in originals or kind in useless or at_any_size in rejected or (at_any_size, kind) in rejected:
            continue
        if blockers.rejected_by(TAINTS)[row] and blockers.blocking_taints(permanent_taints(node)):
            continue  # its copy would have the same taint
        plugins = estimate(plane, template_from(plane, node), blockers.pod).plugins
        if not plugins:
            return row
        rejected.add((at_any_size, kind) if plugins <= _DEPEND_ON_SIZE else at_any_size)
    return None


def _batch_size(blockers: Blockers, row: int) -> int:
    """Return as many copies of a node as are sure to be needed, and at least one."""
    keys = _topology_keys(blockers.pod)
    domains = max((2 * len(label_column(blockers.nodes, key).values) for key in keys), default=1)
    pods_each = int(_most_pods_each(blockers)[row])
    return max((blockers.wanted - len(blockers.placed_pods)) // (pods_each * max(domains, 1)), 1)


def _is_closer(after: Blockers, before: Blockers) -> bool:
    """Return True if more of the workload's pods have a node, or more of its gang would."""
    if after.gang_attempt and before.gang_attempt:
        return after.gang_attempt.fitting > before.gang_attempt.fitting
    return after.missing < before.missing or len(after.placed_pods) > len(before.placed_pods)


def nodes_needed(plane: ControlPlane, target: Ref, *, rounds: int) -> AddedCopies | None:
    """Add batches of copies to a fork until all the workload's pods run. The plane is not changed.

    Return None if new nodes do not help, or if `rounds` batches are not enough.
    """
    added: Counter[tuple[str, str]] = Counter()
    originals = {node.name for node in plane.all(Node)}
    useless: set[Hashable] = set()
    log = []
    plane, blockers = plane.fork(), blockers_in(plane, target)
    while shortfall(plane, target):
        if blockers is None or isinstance(blockers.workload, DaemonSet):
            return None
        if rounds == 0 or len(useless) == _MAX_FAILED_BATCHES:
            return None
        row = _row_to_copy(blockers, originals, useless)
        if row is None:
            return None
        rounds -= 1
        node, count = blockers.nodes[row], _batch_size(blockers, row)
        template, grown = template_from(plane, node), plane.fork()
        add_nodes(grown, template, list(islice(free_names(grown, template), count)))
        wait_for(grown, target)
        after = blockers_in(grown, target)
        if after is None or _is_closer(after, blockers):
            added[node.key, node.zone] += count
            plane, blockers = grown, after
            log += grown.log
        else:
            useless.add(_kind_of(blockers, row))
    plane.log = log
    return AddedCopies([Addition(count, like, zone or None) for (like, zone), count in added.items()], plane)
