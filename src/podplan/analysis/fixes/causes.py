"""Words the root cause of a Pending pod: why the nodes with the fewest obstacles still reject it."""

from collections.abc import Callable

import numpy as np

from podplan.analysis.fixes.blockers import (
    CORDON,
    DEVICES,
    NODE_AFFINITY,
    POD_AFFINITY,
    RESOURCES,
    SPREAD,
    TAINTS,
    VOLUMES,
    Blockers,
    FilterType,
)
from podplan.analysis.fixes.strategies import pod_affinity, rollout, volumes
from podplan.analysis.fixes.strategies.tolerations import is_control_plane_taint, is_transient, marks_its_device
from podplan.analysis.fixes.typos import node_label_typos, unmet_node_requirements
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.quantities import amounts, readable
from podplan.model.selectors import describe, equal_to
from podplan.model.words import some
from podplan.model.workloads import DaemonSet, Deployment
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import matching_requirement, matching_selector, with_taint
from podplan.scheduler.cache.node_arrays import allocatable, label_column
from podplan.scheduler.filters import (
    PodAffinityFilter,
    PodAntiAffinityFilter,
    ResourceFilter,
    Skew,
    SpreadFilter,
    Stage,
)


def _plugin_explanation(blockers: Blockers, obstacle: str, nodes: Mask) -> str:
    """Return the plugin's own explanation for one of the nodes."""
    row = int(nodes.argmax())
    first = next(
        one
        for one in blockers.rejections
        if one.plugin.name == obstacle and one.mask[row] and one.filter.stage is not Stage.NODE_NAMES
    )
    if first.filter.stage is Stage.PRE_FILTER:
        return first.explain(row)
    return f"on {blockers.nodes[row].key}, which comes nearest, {first.explain(row)}"


def _rejecting_most(blockers: Blockers, kind: type[FilterType], nodes: Mask) -> FilterType:
    """Return the filter of one type that rejects the most of these nodes."""
    filters = blockers.filters(kind)
    return max(filters, key=lambda one: int((filters[one] & nodes).sum()))


def _are(names: list[str], one: str = "is", several: str = "are") -> str:
    """Return a list of names and a verb that agrees with it: `a is`, `a, b are`."""
    return f"{some(names)} {several if len(names) > 1 else one}"


def _and_no_other(blockers: Blockers, nodes: Mask) -> str:
    return ", and no other node takes these pods" if blockers.distance_of(nodes) == 1 else ""


def _control_plane_nodes(blockers: Blockers) -> Mask:
    return with_taint(blockers.nodes, is_control_plane_taint)


def _cordon(blockers: Blockers, nodes: Mask) -> str:
    return f"{_are(blockers.names(nodes))} cordoned{_and_no_other(blockers, nodes)}"


def _taints(blockers: Blockers, nodes: Mask) -> str:
    def taints_of(node: Node) -> str:
        return ", ".join(map(str, blockers.blocking_taints(node.spec.taints)))

    workers = nodes & ~_control_plane_nodes(blockers)
    for_device = nodes & with_taint(blockers.nodes, lambda taint: marks_its_device(blockers, taint))
    tainted = blockers.nodes.where(next(mask for mask in (for_device, workers, nodes) if mask.any()))
    taints = taints_of(tainted[0])
    names = [node.key for node in tainted if taints_of(node) == taints]
    if all(map(is_transient, blockers.blocking_taints(tainted[0].spec.taints))):
        return f"{_are(names)} out of service ({taints}){_and_no_other(blockers, nodes)}"
    return f"{_are(names, 'has', 'have')} the untolerated taint {taints}{_and_no_other(blockers, nodes)}"


def _missing_label(blockers: Blockers) -> str | None:
    unmet = unmet_node_requirements(blockers)
    if not unmet:
        return None
    typos = node_label_typos(blockers, unmet[0])
    if not typos:
        return f"no node has the label {unmet[0]}"
    names = blockers.names(matching_requirement(blockers.nodes, typos[0].meant))
    return f"no node has the label {unmet[0]}, though {_are(names, 'has', 'have')} {typos[0].meant}"


def _node_affinity(blockers: Blockers, nodes: Mask) -> str | None:
    selector = equal_to(blockers.runtime_selector)
    if not selector or (nodes & matching_selector(blockers.nodes, selector)).any():
        return _missing_label(blockers)
    adds = f"its RuntimeClass {blockers.pod.spec.runtime_class_name} adds the nodeSelector {describe(selector)}"
    cause = f"{adds}, which {_are(blockers.names(nodes), 'lacks', 'lack')}"
    if isinstance(blockers.workload, DaemonSet):
        cause += "; the DaemonSet chooses its nodes without it"
    return cause


def _volumes(blockers: Blockers, nodes: Mask) -> str | None:
    for claim, affinity in volumes.unreachable_volumes(blockers):
        place = describe(tuple(affinity.requirements))
        return f"the volume of claim {claim} is tied to {place}, and no node in the cluster has that"
    return None


def _devices(blockers: Blockers, nodes: Mask) -> str:
    row = blockers.nearest_for_devices(nodes)[0]
    return _plugin_explanation(blockers, DEVICES, blockers.nodes.named([blockers.nodes[row].key]))


def _resources(blockers: Blockers, nodes: Mask) -> str | None:
    if not any((mask & nodes).any() for mask in blockers.filters(ResourceFilter).values()):
        return None  # it is a resource that a class backs on other nodes
    resource = _rejecting_most(blockers, ResourceFilter, nodes).resource
    if resource == "pods":
        return "every node that these pods may use holds as many pods as it is allowed"
    usable = nodes | blockers.rejected_only_by(RESOURCES)
    asked, whole = blockers.requests[resource], allocatable(blockers.nodes, resource)[usable]
    opening = f"each pod asks for {readable(resource, asked)} {resource}"
    if overhead := amounts(blockers.pod.spec.overhead or {}).get(resource):
        runtime = blockers.pod.spec.runtime_class_name
        opening += f" ({readable(resource, overhead)} of it is the overhead of RuntimeClass {runtime})"
    if whole.max() < asked:
        largest = f"the largest node that it may use has {readable(resource, int(whole.max()))}"
        return f"{opening}, and {largest if whole.any() else 'no node that it may use has any'}"
    free = (whole - blockers.scheduler.scope.used(resource)[usable]).clip(0)
    if free.max() >= asked:
        return f"{opening}, and the nodes that have so much free are short of something else"
    if not free.any():
        return f"{opening}, and none is free on a node that it may use"
    cause = f"{opening}, and at most {readable(resource, int(free.max()))} is free on a node that it may use"
    if free.sum() >= asked:
        cause += f", though {readable(resource, int(free.sum()))} {resource} is free in all"
    return cause


def _emptiest_domains(blockers: Blockers, skew: Skew) -> str:
    """Say why the domains with the fewest pods, which set a spread's global minimum, take no more."""
    column, key = skew.domains.column, skew.constraint.topology_key
    emptiest = skew.emptiest()
    inside = skew.domains.counted & np.isin(column.codes, [column.code_of[value] for value in emptiest])
    unit = key.rpartition("/")[2]
    names = [value if key == HOSTNAME or unit in value.lower() else f"{unit} {value}" for value in emptiest]
    closed = blockers.rejected_by(TAINTS) | blockers.rejected_by(NODE_AFFINITY)
    if not (inside & ~closed).any():
        counts = _are(names, "counts as a domain", "count as domains")
        unhealthy = with_taint(blockers.nodes, is_transient)
        cannot = "cannot" if (inside & unhealthy).any() else "can never"
        return f"{counts}, though these pods {cannot} run there"
    if not (inside & ~closed & ~blockers.rejected_by(CORDON)).any():
        state = f"{_are(names)} cordoned"
    elif not (inside & ~closed & ~blockers.rejected_by(CORDON) & ~blockers.rejected_by(RESOURCES)).any():
        state = f"{_are(names, 'has', 'have')} no room for more than {skew.minimum()}"
    else:
        state = f"other rules keep {some(names)} at {skew.minimum()}"
    max_skew = skew.constraint.max_skew
    return f"{state}, and maxSkew {max_skew} holds the rest to {skew.minimum() + max_skew}"


def _spread(blockers: Blockers, nodes: Mask) -> str | None:
    spread = _rejecting_most(blockers, SpreadFilter, nodes)
    skew = spread.skew(blockers.scheduler.scope)
    constraint = skew.constraint
    if spread.static_mask is not None:
        lacking = f"the nodes that would take these pods lack {constraint.topology_key}, which they are spread over"
        return _missing_label(blockers) or lacking
    if skew.too_few_domains:
        return (
            f"minDomains is {constraint.min_domains or 1} and {constraint.topology_key} has {len(skew.domains.codes)}, "
            f"so each domain takes at most {constraint.max_skew}"
        )
    return _emptiest_domains(blockers, skew)


def _pod_affinity(blockers: Blockers, nodes: Mask) -> str | None:
    for affinity in blockers.filters(PodAffinityFilter):
        if typos := pod_affinity.affinity_typos(blockers, affinity.terms):
            written, meant = typos[0]
            return f"these pods must be near one with {written}, and none has that, though one has {meant}"
    for anti_affinity, mask in blockers.filters(PodAntiAffinityFilter).items():
        term = anti_affinity.term
        if (mask & nodes).any() and pod_affinity.selects_own_pods(blockers, term):
            domains = len(np.unique(label_column(blockers.nodes, term.key).codes[nodes]))
            unit = "node" if term.key == HOSTNAME else term.key.rpartition("/")[2]
            return f"anti-affinity allows one of these pods per {unit}, and all {domains} that they may use have one"
    return None


_DESCRIBE: dict[str, Callable[[Blockers, Mask], str | None]] = {
    CORDON: _cordon,
    TAINTS: _taints,
    NODE_AFFINITY: _node_affinity,
    VOLUMES: _volumes,
    DEVICES: _devices,
    RESOURCES: _resources,
    SPREAD: _spread,
    POD_AFFINITY: _pod_affinity,
}


def _main_obstacle(blockers: Blockers) -> str:
    """Return the obstacle on the nodes that the pod was most likely meant for."""
    for rejection in blockers.rejections:
        if rejection.filter.stage is Stage.PRE_FILTER:
            return rejection.plugin.name
    # The number of obstacles counts most. Then come the signs that the pod was never meant for a node.
    tainted = blockers.rejected_by(TAINTS)
    penalty = 4 * blockers.distance + tainted
    penalty += 2 * (tainted & _control_plane_nodes(blockers))
    penalty += 2 * (blockers.rejected_by(NODE_AFFINITY) | blockers.rejected_by(VOLUMES) | blockers.too_small)
    nearest = penalty == penalty.min()
    found = [obstacle for obstacle, mask in blockers.obstacles.items() if (mask & nearest).any()]
    return SPREAD if SPREAD in found else next(iter(found), "")


def _rollout(blockers: Blockers) -> str:
    if isinstance(blockers.workload, Deployment) and blockers.workload.spec.paused:
        return "the rollout is paused"
    if stuck := rollout.stuck_pods(blockers):
        return f"{_are([pod.name for pod in stuck])} from an earlier template, and will not be replaced unasked"
    return f"the rollout waits for a new pod that the old ones leave no place for: {cause_of(blockers)}"


def _awaited_victims(blockers: Blockers) -> str | None:
    """Name the terminating pods on the node that the pod is nominated for, and what keeps them there."""
    node, priority = blockers.pod.status.nominated_node, blockers.pod.priority
    victims = [pod for pod in blockers.plane.store.pods_on(node) if pod.terminating and pod.priority < priority]
    if not victims:
        return None
    cause = f"it has preempted on {node}, where {_are([pod.key for pod in victims])} still terminating"
    if finalizers := sorted({name for pod in victims for name in pod.metadata.finalizers}):
        cause += f", held by the finalizer {some(finalizers)}"
    return f"{cause}; it preempts nothing else in the meantime"


def cause_of(blockers: Blockers, obstacle: str = "", among: Mask | None = None) -> str:
    """Describe an obstacle in a sentence, on all its nodes or `among` some. By default, describe the main one."""
    tried = blockers.gang_attempt
    if tried is None or tried.obstacle is None:
        return _cause_for_one_pod(blockers, obstacle, among)
    if tried.stuck is None or not blockers.distance.all():
        return tried.obstacle
    return f"{tried.obstacle}; for the next, {_cause_for_one_pod(blockers, obstacle, among)}"


def _cause_for_one_pod(blockers: Blockers, obstacle: str, among: Mask | None) -> str:
    if not blockers.nodes:
        return "the cluster has no nodes"
    if victims := _awaited_victims(blockers):
        return victims
    if obstacle == rollout.OBSTACLE:
        return _rollout(blockers)
    if error := blockers.scheduler.prepare(blockers.pod).error(blockers.scheduler.nominated_pods(blockers.pod)):
        return f"an error on one node keeps these pods off all: {error}"
    likeliest = _main_obstacle(blockers)
    if not obstacle or (obstacle == CORDON and likeliest == SPREAD):
        obstacle = likeliest
    nodes = blockers.rejected_by(obstacle)
    if among is None and obstacle != RESOURCES:
        among = ~blockers.lacking_resource  # opening a node that has no such device would not help
    nodes = blockers.nearest(nodes & among if among is not None and (nodes & among).any() else nodes)
    if not nodes.any():
        return "the node that it is meant for is not in the cluster"
    if obstacle in _DESCRIBE and (cause := _DESCRIBE[obstacle](blockers, nodes)):
        return cause
    return _plugin_explanation(blockers, obstacle, nodes)
