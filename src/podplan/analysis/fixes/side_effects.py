"""Reads a trial's change log for everything that a fix did besides making its own workload run."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from podplan.analysis.fixes.results import Impact, SideEffect
from podplan.analysis.place import active_pods
from podplan.analysis.timeline import is_serving
from podplan.cluster.budgets import current_budgets
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, to_json
from podplan.cluster.store import Ref
from podplan.model.nodes import Node
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.words import counted, some
from podplan.model.workloads import DaemonSet, Job


@dataclass
class PodChanges:
    """The net change to one workload's pods during a trial."""

    stopped: list[Pod] = field(default_factory=list)
    """The pods that had a node before and are gone now, as they were before."""
    preempted: int = 0
    started: list[Pod] = field(default_factory=list)
    more_pending: int = 0


def name_of(ref: Ref, target: Ref) -> str:
    """Name a workload, with its namespace if that is not the target's."""
    return str(ref) if ref.namespace == target.namespace else f"{ref} in {ref.namespace}"


def _is_placed(pod: Pod | None) -> bool:
    return bool(pod and pod.active and pod.node)


def _is_pending(pod: Pod | None) -> bool:
    return bool(pod and pod.active and not pod.node)


def _pod_writes(plane: ControlPlane) -> Iterator[tuple[Pod | None, Pod | None]]:
    for change in plane.log:
        old = change.old if isinstance(change.old, Pod) else None
        new = change.new if isinstance(change.new, Pod) else None
        if old or new:
            yield old, new


def pod_changes(plane: ControlPlane) -> dict[Ref, PodChanges]:
    """Return, by workload, what has happened to pods since the plane was forked."""
    first: dict[str, Pod | None] = {}
    last: dict[str, Pod | None] = {}
    preempted = set()
    for old, new in _pod_writes(plane):
        pod = new or old
        assert pod is not None
        first.setdefault(pod.uid, old)
        last[pod.uid] = new
        if pod.status.disruption == PREEMPTED:
            preempted.add(pod.uid)
    by_workload: dict[Ref, PodChanges] = defaultdict(PodChanges)
    for uid, old in first.items():
        new = last[uid]
        pod = old or new
        if pod is None:
            continue
        changes = by_workload[workload_of(plane.store, pod)]
        changes.more_pending += _is_pending(new) - _is_pending(old)
        if _is_placed(old) and not _is_placed(new):
            changes.stopped.append(pod)
            changes.preempted += uid in preempted
        elif new and _is_placed(new) and not _is_placed(old):
            changes.started.append(new)
    return dict(by_workload)


def lasting_losses(plane: ControlPlane, target: Ref, changed: dict[Ref, PodChanges]) -> list[str]:
    """Name the other workloads that lose a pod, or a Job's work. A change that does this is not offered as a fix."""
    losses = []
    for ref, changes in changed.items():
        if ref == target:
            continue
        name, missing = name_of(ref, target), len(changes.stopped) - len(changes.started)
        owner = plane.store.owner(changes.stopped[0]) if changes.stopped else None
        if isinstance(owner, Job) and owner.finishing:
            losses.append(f"makes {name} fail")
        elif isinstance(owner, Job):
            losses.append(f"throws away the work of {counted(len(changes.stopped), 'pod')} of {name}")
        elif changes.more_pending > 0:
            losses.append(f"leaves {counted(changes.more_pending, 'pod')} of {name} Pending")
        elif missing > 0:
            losses.append(f"takes {counted(missing, 'pod')} from {name} for good")
    return losses


def _lowest_ready(plane: ControlPlane, ready_now: int, counts: Callable[[Pod], bool]) -> tuple[int, int]:
    """Return how many of some pods were ready at the start of the trial, and the fewest at any moment of it."""
    change, lowest = 0, 0
    for old, new in _pod_writes(plane):
        change += bool(new and is_serving(new) and counts(new)) - bool(old and is_serving(old) and counts(old))
        lowest = min(lowest, change)
    at_start = ready_now - change
    return at_start, at_start + lowest


def _lost_data(plane: ControlPlane, ref: Ref, changes: PodChanges, whose: str) -> Iterator[str]:
    """Name the volumes whose contents are deleted with the stopped pods, or stay behind on their nodes."""
    volumes = [volume for pod in changes.stopped for volume in pod.spec.volumes]
    if names := sorted({volume.name for volume in volumes if volume.empty_dir is not None}):
        yield f"deletes the data in emptyDir {some(names)} of {whose}"
    if names := sorted({volume.name for volume in volumes if volume.ephemeral is not None}):
        yield f"deletes the data in ephemeral volume {some(names)} of {whose}"
    nodes = {pod.node for pod in changes.started}
    moved = next((pod for pod in changes.stopped if pod.node not in nodes), None)
    if moved and ref.kind != DaemonSet.KIND:
        written = render(plane, moved)["spec"].get("volumes") or []
        if names := [str(volume.get("name")) for volume in written if volume.get("hostPath")]:
            yield f"leaves the data in hostPath {some(names)} of {whose} behind on {moved.node}"


def _on_target(plane: ControlPlane, target: Ref, changes: PodChanges) -> Iterator[SideEffect]:
    if not changes.stopped:
        return
    yield SideEffect(f"replaces {counted(len(changes.stopped), 'running pod')}")
    for text in _lost_data(plane, target, changes, "its pods"):
        yield SideEffect(text, Impact.DISRUPTION)
    ready = sum(map(is_serving, active_pods(plane, plane.store.find(*target))))
    at_start, lowest = _lowest_ready(plane, ready, lambda pod: workload_of(plane.store, pod) == target)
    if at_start > 0 and lowest == 0:
        yield SideEffect("leaves it with no ready pod for a time", Impact.DISRUPTION)


def _on_neighbour(plane: ControlPlane, ref: Ref, changes: PodChanges, name: str) -> Iterator[SideEffect]:
    if not changes.stopped:
        if changes.started:
            yield SideEffect(f"starts {counted(len(changes.started), 'pod')} of {name}")
        return
    pods, impact = counted(len(changes.stopped), "pod"), Impact.DAMAGE
    if changes.preempted:
        yield SideEffect(f"preempts {counted(changes.preempted, 'pod')} of {name}", Impact.DISRUPTION)
        if plane.unknown(PodDisruptionBudget):
            yield SideEffect("may break a disruption budget, as the dump shows none", Impact.DISRUPTION)
    elif changes.more_pending < 0:
        impact = Impact.NONE  # its owner asked for this
        yield SideEffect(f"lets the rollout of {name} replace {pods}")
    else:
        yield SideEffect(f"restarts {pods} of {name}", Impact.DISRUPTION)
    for text in _lost_data(plane, ref, changes, name):
        yield SideEffect(text, impact)


def _broken_budget(plane: ControlPlane, budget: PodDisruptionBudget) -> str | None:
    """Say so if the budget's healthy pods fell below its minimum. Only evictions obey a budget, and a fix uses none."""

    def covered(pod: Pod) -> bool:
        return pod.namespace == budget.namespace and selects(budget.spec.requirements, pod.labels)

    at_start, lowest = _lowest_ready(plane, budget.status.current_healthy, covered)
    needed = budget.status.desired_healthy
    if lowest < min(at_start, needed):
        return f"breaks the disruption budget {budget.name} ({lowest} healthy, {needed} needed)"
    return None


def _on_budgets(plane: ControlPlane, target: Ref, changed: dict[Ref, PodChanges]) -> Iterator[SideEffect]:
    checked = set()
    # The target comes last, so that a budget which it shares with a neighbour counts as the neighbour's.
    for ref in sorted(changed, key=lambda ref: ref == target):
        for pod in {tuple(pod.labels.items()): pod for pod in changed[ref].stopped}.values():
            for budget in current_budgets(plane, pod):
                if budget.key not in checked and (text := _broken_budget(plane, budget)):
                    yield SideEffect(text, Impact.DISRUPTION if ref == target else Impact.DAMAGE)
                checked.add(budget.key)


def _overwritten(plane: ControlPlane, target: Ref) -> Iterator[SideEffect]:
    """Name the node labels and disruption budgets whose values the steps replaced, and the claims they deleted."""
    labels: dict[str, list[str]] = defaultdict(list)
    for change in plane.log:
        old, new = change.old, change.new
        if isinstance(old, Node) and isinstance(new, Node):
            for key, value in sorted(old.labels.items() - new.labels.items()):
                labels[f"{key}={value}"].append(old.name)
        elif isinstance(old, PersistentVolumeClaim) and new is None and old.metadata.controller is None:
            yield SideEffect(f"deletes the claim {old.name}, and gives up its data", Impact.DISRUPTION)
        elif isinstance(old, PodDisruptionBudget) and isinstance(new, PodDisruptionBudget) and old.spec != new.spec:
            spec = to_json(old.spec)
            limits = [f"{field}: {spec[field]}" for field in ("minAvailable", "maxUnavailable") if field in spec]
            if (old.spec.min_available, old.spec.max_unavailable) != (new.spec.min_available, new.spec.max_unavailable):
                yield SideEffect(f"overwrites {some(limits)} in the disruption budget {old.name}", Impact.DISRUPTION)
            pods = plane.store.select(new.namespace, new.spec.requirements)
            if others := sorted(map(str, {workload_of(plane.store, pod) for pod in pods} - {target})):
                yield SideEffect(f"changes the protection of {some(others)} too", Impact.DAMAGE)
    for label, nodes in labels.items():
        yield SideEffect(f"overwrites the label {label} on {some(nodes)}", Impact.DISRUPTION)


def side_effects(
    plane: ControlPlane, target: Ref, changed: dict[Ref, PodChanges], *, scaled_up: bool
) -> list[SideEffect]:
    """Return what the trial did besides starting the target's pods.

    If the autoscaler has `scaled_up`, other pods that merely started are left out: the new nodes brought them.
    """
    effects: list[SideEffect] = []
    for ref, changes in changed.items():
        if ref == target:
            effects += _on_target(plane, target, changes)
        elif changes.stopped or not scaled_up:
            effects += _on_neighbour(plane, ref, changes, name_of(ref, target))
    return [*effects, *_on_budgets(plane, target, changed), *_overwritten(plane, target)]
