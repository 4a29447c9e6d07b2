"""tie-break: whether all of the workload's pods run depends on how ties fall."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.pods import pods_in
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.words import counted, some

_MAX_NAMED = 3


def _placement(plane: ControlPlane) -> dict[Ref, dict[str, str]]:
    """Return, by workload, the node of each pod that the run placed. One that was deleted later may have mattered."""
    placed: dict[Ref, dict[str, str]] = {}
    last_versions = {pod.key: pod for pod in pods_in(plane.log)}
    for pod in last_versions.values():
        if pod.node and pod.status.phase != "Succeeded" and plane.loaded.lacks(pod):
            placed.setdefault(workload_of(plane.store, pod), {})[pod.key] = pod.node
    return placed


def _differences(bad: ControlPlane, good: ControlPlane, victim: Ref) -> dict[Ref, list[str]]:
    """Return the nodes in the bad run of each workload that the good run places elsewhere. The victim comes last."""
    usual = {ref: sorted(nodes.values()) for ref, nodes in _placement(good).items()}
    landed = {ref: sorted(nodes.values()) for ref, nodes in _placement(bad).items()}
    differing = {ref: nodes for ref, nodes in landed.items() if nodes != usual.get(ref)} or landed
    return dict(sorted(differing.items(), key=lambda item: item[0] == victim))


def _examine(context: CheckContext) -> Iterator[Violation]:
    if not context.is_first_shard:
        return
    apply_run, found = context.apply_run, context.apply_run.exploration
    context.add_checked(RULE.name, counted(found.states, "state") if found.states else "without a search")
    for ref in apply_run.subjects:
        if found.always("missing", ref):
            continue
        if apply_run.before or ref in apply_run.written or ("missing", ref) in found.counterexamples:
            context.add_verdict(RULE.name, ref, found.conclusion("missing", ref), found.states)
        if counterexample := found.counterexamples.get(("missing", ref)):
            bad, good = apply_run.resumable.run(counterexample.choices), apply_run.resumable.run(found.best_choices)
            landed = _differences(bad, good, ref)
            places = [f"{other} on {some(list(dict.fromkeys(nodes)), _MAX_NAMED)}" for other, nodes in landed.items()]
            cause = f"if ties put {'; '.join(places[:_MAX_NAMED])}" if places else "as ties may fall"
            nodes = list(dict.fromkeys(node for nodes in landed.values() for node in nodes))
            yield Violation(
                ref, f"{cause}, {counterexample.message}", choices=counterexample.choices, nodes=nodes, on_apply=True
            )


RULE = CheckRule(
    "tie-break", "error", "Pods stay Pending only if ties fall a certain way.", _examine, searches_for="missing"
)
