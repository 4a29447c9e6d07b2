"""needs-nodes: the pods run, but only once an autoscaler has added nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.forecast import can_grow
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production.growth import ADDED
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet


def added_since(before: ControlPlane | None, after: ControlPlane) -> dict[str, str]:
    """Each new node's pool."""
    return {node: pool for node, pool in ADDED(after).items() if before is None or node not in ADDED(before)}


def in_words(pools: Iterable[str]) -> str:
    return " and ".join(f"{counted(count, 'more node')} of pool {pool}" for pool, count in Counter(pools).items())


def _examine(inspection: Inspection) -> Iterator[Harm]:
    arrival, scene = inspection.arrival, inspection.scene
    if not inspection.leads or not can_grow(scene.plane):
        return
    inspection.cover(RULE.name, counted(len(arrival.subjects), "workload"))
    added = added_since(arrival.before.plane if arrival.before else None, scene.plane)
    for ref in arrival.subjects if added else ():
        if ref.kind != DaemonSet.KIND and (nodes := [node for node in scene.nodes_of([ref]) if node in added]):
            yield Harm(ref, f"needs {in_words(map(added.__getitem__, nodes))}", nodes=nodes)


RULE = CheckRule("needs-nodes", "note", "The workload runs only once an autoscaler has added nodes.", _examine)
