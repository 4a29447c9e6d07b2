"""outage: all the ready replicas are on one node, or in one zone."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from podplan.analysis.check import failures
from podplan.analysis.check.failures import Site
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.check.scene import Scene
from podplan.cluster.store import Ref
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.words import counted
from podplan.model.workloads import TEMPLATE_HASH, Deployment, Scalable

if TYPE_CHECKING:
    from podplan.analysis.fixes import Remedy


def _replicated(scene: Scene, refs: Iterable[Ref]) -> list[Ref]:
    found = ((ref, scene.plane.store.find(*ref)) for ref in refs)
    return [ref for ref, workload in found if isinstance(workload, Scalable) and workload.spec.replicas > 1]


def _sites_holding_all(scene: Scene, refs: Iterable[Ref]) -> Iterator[Site]:
    """For each workload that has one, the smallest site that holds all its ready pods."""
    zone_of = {node: site for site in failures.zone_sites(scene) for node in site.nodes}
    for ref in refs:
        nodes = list({pod.node: None for pod in scene.workloads.get(ref, ()) if pod.status.ready})
        if len(nodes) == 1 and nodes[0] in scene.plane.scheduler.nodes.rows:
            yield failures.node_site(nodes[0])
        elif nodes and (zone := zone_of.get(nodes[0])) and all(zone_of.get(node) is zone for node in nodes):
            yield zone


def _examine(inspection: Inspection) -> Iterable[Harm]:
    workloads = inspection.scene.workloads
    serving = (ref for ref in inspection.arrival.subjects if any(pod.status.ready for pod in workloads.get(ref, ())))
    refs = _replicated(inspection.scene, serving)
    if not refs:
        inspection.skip(RULE.name, "no running workload has several replicas")
        return ()
    sites = sorted(set(_sites_holding_all(inspection.scene, refs)), key=lambda site: (len(site.nodes), site.title))
    losses, judged = failures.sweep(inspection, "Failing nodes and zones", sites), set(refs)
    inspection.cover(RULE.name, f"{counted(len(refs), 'workload')} of several replicas")
    harms = failures.harms(losses, lambda loss: loss.dark, "if {site} fails, no replica is ready {outcome}", {})
    return [harm for harm in harms if harm.workload in judged]


def _recurs(scene: Scene, harm: Harm) -> bool:
    return any(_sites_holding_all(scene, _replicated(scene, [harm.workload])))


def _remedies(scene: Scene, harm: Harm) -> list["Remedy"]:
    from podplan.analysis.fixes import Cost, Remedy
    from podplan.cluster.rendering import plain

    workload = scene.plane.store.find(*harm.workload)
    selector = getattr(workload.spec, "selector", None) if isinstance(workload, Scalable) else None
    if not selector or isinstance(selector, dict):
        return []
    key = ZONE if failures.zone_sites(scene) else HOSTNAME
    spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": plain(selector)}
    if isinstance(workload, Deployment):
        spread["matchLabelKeys"] = [TEMPLATE_HASH]
    return [
        Remedy(
            group="spread",
            summary=f"spread its pods over {key}",
            cost=Cost.SPREAD_INSTEAD,
            pod=lambda spec: spec.setdefault("topologySpreadConstraints", []).append(spread),
        )
    ]


RULE = CheckRule(
    "outage",
    "error",
    "One node's or zone's failure leaves none of several replicas ready.",
    _examine,
    _recurs,
    _remedies,
)
