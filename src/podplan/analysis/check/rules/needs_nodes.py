"""needs-nodes: the pods run, but only once an autoscaler has added nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.forecast import can_grow
from podplan.autoscaling.base import ADDED_NODES
from podplan.cluster.plane import ControlPlane
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet


def added_since(before: ControlPlane | None, after: ControlPlane) -> dict[str, str]:
    """Return the nodes that an autoscaler has added between two states, each with its pool."""
    return {
        node: pool for node, pool in ADDED_NODES(after).items() if before is None or node not in ADDED_NODES(before)
    }


def describe_nodes(pools: Iterable[str]) -> str:
    """Return text like `2 more nodes of pool general`, given each node's pool."""
    return " and ".join(f"{counted(count, 'more node')} of pool {pool}" for pool, count in Counter(pools).items())


def _examine(context: CheckContext) -> Iterator[Violation]:
    apply_run, state = context.apply_run, context.steady_state
    if not context.is_first_shard or not can_grow(state.plane):
        return
    context.add_checked(RULE.name, counted(len(apply_run.subjects), "workload"))
    added = added_since(apply_run.before.plane if apply_run.before else None, state.plane)
    for ref in apply_run.subjects:
        nodes = [node for node in state.nodes_of([ref]) if node in added]
        if nodes and ref.kind != DaemonSet.KIND:
            yield Violation(ref, f"needs {describe_nodes(map(added.__getitem__, nodes))}", nodes=nodes)


RULE = CheckRule("needs-nodes", "note", "The workload runs only once an autoscaler has added nodes.", _examine)
