"""needs-nodes: the pods run, but only once an autoscaler has added nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.forecast import can_grow
from podplan.autoscaling.controller import ADDED_NODES
from podplan.cluster.plane import ControlPlane
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet


def added_since(before: ControlPlane | None, after: ControlPlane) -> dict[str, str]:
    """Each new node's pool."""
    return {
        node: pool for node, pool in ADDED_NODES(after).items() if before is None or node not in ADDED_NODES(before)
    }


def in_words(pools: Iterable[str]) -> str:
    return " and ".join(f"{counted(count, 'more node')} of pool {pool}" for pool, count in Counter(pools).items())


def _examine(context: CheckContext) -> Iterator[Violation]:
    apply_run, state = context.apply_run, context.steady_state
    if not context.leads or not can_grow(state.plane):
        return
    context.cover(RULE.name, counted(len(apply_run.subjects), "workload"))
    added = added_since(apply_run.before.plane if apply_run.before else None, state.plane)
    for ref in apply_run.subjects if added else ():
        if ref.kind != DaemonSet.KIND and (nodes := [node for node in state.nodes_of([ref]) if node in added]):
            yield Violation(ref, f"needs {in_words(map(added.__getitem__, nodes))}", nodes=nodes)


RULE = CheckRule("needs-nodes", "note", "The workload runs only once an autoscaler has added nodes.", _examine)
