"""drift: a change to a NodePool or its node class makes Karpenter replace nodes, or leaves some that it cannot."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.steady_state import SteadyState
from podplan.autoscaling import node_pools
from podplan.cluster.store import Ref
from podplan.model.words import counted, some

if TYPE_CHECKING:
    from podplan.autoscaling.karpenter.drift_simulation import DriftedNode, DriftSimulation

_MOST_CAUSES = 3


def simulated_drift(state: SteadyState, _: None) -> "DriftSimulation":
    """Return what will come of the drifted nodes. Call it through `SteadyState.cached`."""
    from podplan.autoscaling.karpenter.drift_simulation import simulate_drift

    return simulate_drift(state.plane)


def _violation(pool: str, nodes: Sequence["DriftedNode"], at_once: int) -> Violation:
    """Describe the drifted nodes of a NodePool, whose budgets let `at_once` be replaced at a time."""
    pods = counted(sum(len(node.pods) for node in nodes), "pod")
    message = f"Karpenter is to replace {counted(len(nodes), 'node')} with {pods}, {at_once} at a time"
    if not at_once:
        message = f"{counted(len(nodes), 'node')} with {pods} will drift, and its budgets now let none be replaced"
    message += f". {nodes[0].name} drifts since {nodes[0].cause}"
    blocked: dict[str, list[str]] = {}
    for node in nodes:
        if node.blocked:
            blocked.setdefault(node.blocked.message, []).append(node.name)
    causes = list(blocked.items())
    for cause, names in causes[:_MOST_CAUSES]:
        message += f". It cannot replace {some(names)}: {cause}"
    if others := [name for _, names in causes[_MOST_CAUSES:] for name in names]:
        message += f". Nor can it replace {some(others)}; podplan why node/NAME says why"
    return Violation(
        Ref(node_pools.KIND, "", pool),
        message,
        nodes=[node.name for node in nodes],
        severity="warning" if blocked else None,
        replays=False,
        already_there=False,
    )


def _examine(context: CheckContext) -> Iterator[Violation]:
    run = context.apply_run
    if not context.is_first_shard or not run.before or not run.scope or not run.scope.changed_pools:
        return
    context.add_checked(RULE.name, counted(len(run.scope.changed_pools), "changed NodePool"))
    simulation = context.steady_state.cached(simulated_drift, None)
    earlier = {node.name for node in run.before.cached(simulated_drift, None).nodes}
    for pool, at_once in simulation.at_once.items():
        if nodes := [node for node in simulation.nodes if node.pool_name == pool and node.name not in earlier]:
            yield _violation(pool, nodes, at_once)


RULE = CheckRule(
    "drift",
    "note",
    "After a change to a NodePool, Karpenter replaces its nodes.",
    _examine,
    find_fix=lambda *_: None,  # the usual search fixes a workload, and these findings are about a NodePool
)
