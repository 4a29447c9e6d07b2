"""Finds the other workloads that a fix leaves running, but whose next pods would stay Pending.

Placement rules are ignored during execution, so nothing in a trial's change log shows this.
"""

from collections.abc import Iterator

from podplan.analysis.fixes.results import Impact, SideEffect
from podplan.analysis.fixes.side_effects import name_of, pod_changes
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers import scheduling
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodAffinityTerm, PodSpec, SpreadConstraint
from podplan.model.selectors import selects
from podplan.model.workloads import CronJob, DaemonSet, Job, Template, Workload
from podplan.scheduler.cache.matching import not_matching_affinity, required_node_affinity
from podplan.scheduler.simulation import Simulation

_MAX_PODS_PER_OWNER = 20


def _relabelled(after: ControlPlane) -> dict[str, set[str]]:
    """Return, by node, the label keys that the trial added, changed or removed."""
    keys: dict[str, set[str]] = {}
    for change in after.log:
        if isinstance(change.old, Node) and isinstance(change.new, Node):
            for key, _ in change.old.labels.items() ^ change.new.labels.items():
                keys.setdefault(change.new.name, set()).add(key)
    return keys


def _depends_on(pod: Pod, keys: set[str], moved: dict[str, list[Pod]]) -> bool:
    """Return True if a required inter-pod rule or hard spread uses one of the topology keys, or counts a moved pod.

    `moved` has those pods by namespace.
    """
    terms = (*pod.spec.affinity.pod_affinity.required, *pod.spec.affinity.pod_anti_affinity.required)
    spreads = [constraint for constraint in pod.spec.topology_spread_constraints if constraint.hard]
    counted = moved.get(pod.namespace, [])
    if any(term.namespaces or term.namespace_selector is not None for term in terms):
        counted = [other for pods in moved.values() for other in pods]
    rules: list[PodAffinityTerm | SpreadConstraint] = [*terms, *spreads]
    for rule in rules:
        if rule.topology_key in keys:
            return True
        if rule.label_selector and any(selects(rule.label_selector.requirements, other.labels) for other in counted):
            return True
    return False


def _pods_at_risk(after: ControlPlane, target: Ref, relabelled: dict[str, set[str]]) -> list[Pod]:
    """Return other workloads' running pods whose placement rules read something that the trial changed."""
    moved: dict[str, list[Pod]] = {}
    for ref, changes in pod_changes(after).items():
        moved.setdefault(ref.namespace, []).extend(changes.stopped[:1] + changes.started[:1])
    keys = {key for changed in relabelled.values() for key in changed}
    pods = {pod.key: pod for node in relabelled for pod in after.store.pods_on(node)}
    for owned in after.store.pods_by_owner():
        if owned and _depends_on(owned[0], keys, moved):
            pods |= {pod.key: pod for pod in owned[:_MAX_PODS_PER_OWNER]}
    at_risk = []
    for pod in pods.values():
        ref = workload_of(after.store, pod)
        if pod.node and pod.active and ref != target and ref.kind not in (Pod.KIND, DaemonSet.KIND):
            at_risk.append(pod)
    return at_risk


def _fail_to_reschedule(plane: ControlPlane, pods: list[Pod]) -> set[Ref]:
    """Take each pod off its node in turn and schedule it again. Return the workloads that find no node."""
    simulation, failed = Simulation(plane.scheduler), set()
    for pod in pods:
        present = plane.store.get(Pod, pod.namespace, pod.name)
        if present is None or not present.node:
            continue
        rows = simulation.scheduler.best_nodes(simulation.remove_pod(present))
        if len(rows):
            node = simulation.scheduler.nodes[rows[0]].name
            simulation.place_pod(scheduling.as_bound(plane, present, node), node)
        else:
            failed.add(workload_of(plane.store, pod))
            simulation.place_pod(present, present.node)
    return failed


def _templates(plane: ControlPlane) -> Iterator[tuple[Ref, PodSpec]]:
    """Yield the pod spec of every workload that may create pods later, including those that have none now."""
    for kind in plane.store.kinds():
        if kind == Pod.KIND:
            continue
        for obj in plane.store.list_kind(kind):
            if isinstance(obj, CronJob):
                yield ref_of(obj), Template.of(obj.spec.job_template.get("spec", {}).get("template", {})).spec
            elif isinstance(obj, Job) and obj.finishing:
                continue
            elif isinstance(obj, Workload) and not isinstance(plane.store.owner(obj), Workload):
                yield workload_of(plane.store, obj), obj.spec.template.spec


def _selects_a_node(plane: ControlPlane, spec: PodSpec) -> bool:
    return not not_matching_affinity(plane.scheduler.nodes, required_node_affinity(spec)).all()


def stranded_neighbours(before: ControlPlane, after: ControlPlane, target: Ref) -> list[SideEffect]:
    """Name the other workloads whose pods could be scheduled again before a trial, and cannot after it."""
    relabelled = _relabelled(after)
    pods = _pods_at_risk(after, target, relabelled)
    stranded = _fail_to_reschedule(after, pods) if pods else set()
    if stranded:
        stranded -= _fail_to_reschedule(before, pods)
    if relabelled:
        for ref, spec in _templates(after):
            if ref != target and not _selects_a_node(after, spec) and _selects_a_node(before, spec):
                stranded.add(ref)
    texts = (f"{name_of(ref, target)} could not restart: no node would take its next pod" for ref in sorted(stranded))
    return [SideEffect(text, Impact.DAMAGE) for text in texts]
