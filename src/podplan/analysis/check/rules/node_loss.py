"""node-loss: one node fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterator

from podplan.analysis.check import failures
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.check.scene import Scene
from podplan.model.words import counted


def _suspects(scene: Scene, nodes: list[str]) -> list[str]:
    return [node for node in nodes if not scene.can_spare(node)]


def _examine(inspection: Inspection) -> Iterator[Harm]:
    scene = inspection.scene
    nodes = scene.nodes_of(scene.workloads)
    classes = scene.one_of_each_class(_suspects(scene, sorted(nodes)))
    losses = failures.sweep(inspection, "Failing nodes", map(failures.node_site, classes))
    inspection.cover(RULE.name, f"{counted(len(nodes), 'node')} with pods, of which {len(losses):,} needed a trial")
    return failures.harms(losses, lambda loss: loss.short, "if {site} fails, {outcome}", classes)


def _recurs(scene: Scene, harm: Harm) -> bool:
    if harm.workload not in scene.workloads:
        return False
    sites = map(failures.node_site, _suspects(scene, failures.nodes_to_retry(scene, harm)))
    return any(harm.workload in scene.recall(failures.try_failure, site).short for site in sites)


RULE = CheckRule("node-loss", "error", "One node's failure leaves the workload short of replicas.", _examine, _recurs)
