"""zone-loss: one zone fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterable

from podplan.analysis.check import failures
from podplan.analysis.check.inspection import Harm, Inspection, Rule, counted
from podplan.analysis.check.scene import Scene


def _examine(inspection: Inspection) -> Iterable[Harm]:
    sites = failures.zone_sites(inspection.scene)
    if not sites:
        inspection.skip(RULE.name, "the cluster has no second zone")
        return ()
    losses = failures.sweep(inspection, "Failing zones", sites)
    inspection.cover(RULE.name, counted(len(losses), "zone"))
    return failures.harms(losses, lambda loss: loss.short, "if {site} fails, {outcome}", {})


def _recurs(scene: Scene, harm: Harm) -> bool:
    sites = failures.zone_sites(scene) if harm.workload in scene.workloads else ()
    return any(harm.workload in scene.recall(failures.try_failure, site).short for site in sites)


RULE = Rule("zone-loss", "error", "One zone's failure leaves the workload short of replicas.", _examine, _recurs)
