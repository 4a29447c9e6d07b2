"""drain-blocked: `kubectl drain` of some node would wait for one of the workload's pods for ever."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from podplan.analysis.check.failures import nodes_to_retry
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.check.scene import Scene, take
from podplan.analysis.check.workload_status import stranded
from podplan.cluster.budgets import budgets_over
from podplan.cluster.controllers import kubelet
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.model.pods import Pod
from podplan.model.words import counted, some
from podplan.verbs.shell import kubectl

if TYPE_CHECKING:
    from podplan.analysis.fixes import Remedy


class _Drain(NamedTuple):
    steps: list[str]
    choices: list[str]
    reason: str


def _step(node: str, *flags: str) -> str:
    return kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", *flags)


def _attempt(scene: Scene, step: str) -> Iterator[tuple[Ref, _Drain]]:
    plane = scene.plane.fork()
    blockers = take(plane, step).blockers
    waiting = stranded(plane) if blockers else {}
    for blocker in blockers:
        if pod := plane.store.get(Pod, blocker.namespace, blocker.pod):
            ref = workload_of(plane.store, pod)
            why = blocker.reason + (f"; {waiting[ref][1]}" if ref in waiting and blocker.budgets else "")
            yield ref, _Drain([step], plane.chooser.made, why)


def _try_drain(scene: Scene, node: str) -> dict[Ref, _Drain]:
    """A bare pod stops a drain before it begins, so what else would block it shows only with --force."""
    blocked = dict(_attempt(scene, _step(node)))
    if any(pod.metadata.controller is None for pod in scene.movable(node)):
        return dict(_attempt(scene, _step(node, "--force"))) | blocked
    return blocked


def _could_block(scene: Scene, scratch: ControlPlane, node: str) -> bool:
    """A budget with one eviction to spare gives it back with each replacement that becomes ready."""
    pods = scene.movable(node)
    if any(pod.metadata.controller is None or pod.metadata.finalizers for pod in pods):
        return True
    budgets = [over for pod in pods if (over := budgets_over(scratch, pod))]
    if any(over[1:] or over[0].status.disruptions_allowed <= 0 for over in budgets):
        return True
    return bool(budgets) and not scene.can_spare(node)


def _suspects(scene: Scene, nodes: list[str]) -> list[str]:
    scratch = scene.plane.fork()
    return [node for node in nodes if node not in kubelet.SILENT(scratch) and _could_block(scene, scratch, node)]


def _examine(inspection: Inspection) -> Iterator[Harm]:
    scene = inspection.scene
    nodes = scene.nodes_of(scene.workloads)
    classes = scene.one_of_each_class(_suspects(scene, sorted(nodes)))
    tried = inspection.share(classes)
    blocked: dict[Ref, list[tuple[str, _Drain]]] = {}
    for node, drains in zip(tried, inspection.sweep("Draining nodes", _try_drain, tried), strict=True):
        for ref, drain in drains.items():
            blocked.setdefault(ref, []).append((node, drain))
    inspection.cover(RULE.name, f"{counted(len(nodes), 'node')} with pods, of which {len(tried):,} needed a trial")
    for ref, found in blocked.items():
        drain, every = found[0][1], [like for node, _ in found for like in classes[node]]
        also = f" (likewise {some(every[1:])})" * bool(every[1:])
        message = f"a drain of {every[0]}{also} never finishes: {drain.reason}"
        yield Harm(ref, message, drain.steps, drain.choices, every)


def _recurs(scene: Scene, harm: Harm) -> bool:
    holding = set(scene.nodes_of([harm.workload]))
    nodes = _suspects(scene, [node for node in nodes_to_retry(scene, harm) if node in holding])
    return any(harm.workload in scene.recall(_try_drain, node) for node in nodes)


def _remedies(scene: Scene, harm: Harm) -> list["Remedy"]:
    from podplan.analysis.fixes import Cost, Remedy
    from podplan.analysis.fixes.commands import is_safe_name

    scratch, pods = scene.plane.fork(), scene.workloads.get(harm.workload, [])
    budgets = {budget.name: budget for pod in pods for budget in budgets_over(scratch, pod)}
    patch = '{"spec":{"minAvailable":null,"maxUnavailable":1}}'
    return [
        Remedy(
            group="budget",
            summary=f"give budget {name} maxUnavailable: 1",
            cost=Cost.STRATEGY,
            before=(kubectl("patch", "pdb", name, "-n", budget.namespace, "-p", patch),),
        )
        for name, budget in budgets.items()
        if budget.status.disruptions_allowed <= 0 and is_safe_name(name)
    ]


def _budgets(scene: Scene, harm: Harm) -> list[Ref]:
    scratch, pods = scene.plane.fork(), scene.workloads.get(harm.workload, [])
    return [ref_of(budget) for pod in pods[:1] for budget in budgets_over(scratch, pod)]


RULE = CheckRule(
    "drain-blocked",
    "error",
    "The workload blocks a node's drain for ever.",
    _examine,
    _recurs,
    _remedies,
    blame=_budgets,
)
