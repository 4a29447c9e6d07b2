"""zone-loss: one zone fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterable

from podplan.analysis.check import failures
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.check.scene import Scene
from podplan.model.words import counted


def _suspects(scene: Scene) -> list[failures.Site]:
    return [site for site in failures.zone_sites(scene) if not scene.can_spare(*site.nodes)]


def _examine(inspection: Inspection) -> Iterable[Harm]:
    sites = failures.zone_sites(inspection.scene)
    if not sites:
        inspection.skip(RULE.name, "the cluster has no second zone")
        return ()
    losses = failures.sweep(inspection, "Failing zones", _suspects(inspection.scene))
    inspection.cover(RULE.name, f"{counted(len(sites), 'zone')}, of which {len(losses)} needed a trial")
    return failures.harms(losses, lambda loss: loss.short, "if {site} fails, {outcome}", {})


def _recurs(scene: Scene, harm: Harm) -> bool:
    if harm.workload not in scene.workloads:
        return False
    sites = sorted(_suspects(scene), key=lambda site: list(site.nodes) != list(harm.nodes))
    return any(harm.workload in scene.recall(failures.try_failure, site).short for site in sites)


RULE = CheckRule("zone-loss", "error", "One zone's failure leaves the workload short of replicas.", _examine, _recurs)
