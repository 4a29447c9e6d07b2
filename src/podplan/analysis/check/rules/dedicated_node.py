"""dedicated-node: a pool needs both a taint, to keep others out, and a selector, to keep its own pods in."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.proofs.fit_bound import could_fit_if_empty
from podplan.analysis.check.steady_state import SteadyState, tied_to_node
from podplan.analysis.place import active_pods
from podplan.analysis.spreads import newest
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from podplan.model.selectors import Requirement, describe
from podplan.model.taints import HARD_EFFECTS, KARPENTER_DISRUPTED, TO_BE_DELETED, Taint
from podplan.model.words import counted, some
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import not_matching_affinity, required_node_affinity
from podplan.scheduler.cache.node_arrays import NodeArrays, taint_column
from podplan.steps.parsing.shell import kubectl

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate

_SYSTEM_DOMAINS = (
    "kubernetes.io", "node.kubernetes.io", "node-role.kubernetes.io", "node.cloudprovider.kubernetes.io",
    "beta.kubernetes.io", "topology.kubernetes.io", "failure-domain.beta.kubernetes.io", "node.cluster.x-k8s.io",
    "karpenter.k8s.aws", "node.cilium.io",
)  # fmt: skip
_SYSTEM_KEYS = (
    "CriticalAddonsOnly", TO_BE_DELETED, "karpenter.sh/capacity-type", KARPENTER_DISRUPTED,
    "karpenter.sh/unregistered", "eks.amazonaws.com/capacityType", "eks.amazonaws.com/compute-type",
)  # fmt: skip
_SYSTEM_ROLES = ("control-plane", "master", "etcd", "controlplane", "worker")
_MAX_CORDONS = 50
_SPOT_WORDS = ("spot", "preemptible")
_POOL_WORDS = (
    "pool", "group", "dedicated", "reserved", "role", "purpose", "workload", "team", "tenant", "gpu", "accelerator",
)  # fmt: skip


def _marks_a_pool(key: str, values: Iterable[str]) -> bool:
    """Return False for Kubernetes' own taints and labels, and for those of spot capacity."""
    domain, _, name = key.rpartition("/")
    if domain == "node-role.kubernetes.io":
        return name not in _SYSTEM_ROLES and "spot" not in name
    words = [word.lower() for word in (name, *values)]
    spot = any(spot_word in word.replace("hotspot", "") for word in words for spot_word in _SPOT_WORDS)
    return not spot and domain not in _SYSTEM_DOMAINS and key not in _SYSTEM_KEYS


def _usable_nodes(state: SteadyState, ref: Ref) -> Mask:
    """Return the nodes that would take the workload's newest pod, if they were empty."""
    scheduler, pod = state.plane.scheduler, newest(state.workloads[ref])
    prepared = scheduler.prepare(pod)
    nodes = could_fit_if_empty(prepared)
    if pod.spec.node_name:
        nodes &= scheduler.nodes.named([pod.spec.node_name])
    for rejection in prepared.rejections(prepared.scope):
        # Required pod affinity or a user's filter may reject a node even if it is empty.
        if rejection.filter.bound(prepared.scope, None) is None:
            nodes &= ~rejection.mask
    return nodes


def _named_taints(all_nodes: NodeArrays, pod: Pod) -> list[Taint]:
    """Return the pools' taints that the pod tolerates by their keys."""
    taints = {str(taint): taint for taints in taint_column(all_nodes).values for taint in taints}.values()
    naming = [toleration for toleration in pod.spec.tolerations if toleration.key]
    hard = (taint for taint in taints if taint.effect in HARD_EFFECTS and _marks_a_pool(taint.key, [taint.value]))
    return [taint for taint in hard if any(toleration.tolerates(taint) for toleration in naming)]


def _tainted(all_nodes: NodeArrays, wanted: Iterable[Taint]) -> Mask:
    names = set(map(str, wanted))
    return taint_column(all_nodes).where(lambda taints: not names.isdisjoint(map(str, taints or ())))


def _names(all_nodes: NodeArrays, mask: Mask) -> list[str]:
    return [node.key for node in all_nodes.where(mask)]


class _Misplacement(NamedTuple):
    """A violation, with the workload whose pods can run on the wrong nodes."""

    violation: Violation
    workload: Ref
    wrong_nodes: Mask


def _missing_selector(state: SteadyState, ref: Ref, pod: Pod) -> _Misplacement | None:
    """Find whether a workload that tolerates a pool's taint can run both in and outside the pool."""
    all_nodes = state.plane.scheduler.nodes
    taints = _named_taints(all_nodes, pod)
    if not taints:
        return None
    usable, pool = state.cached(_usable_nodes, ref), _tainted(all_nodes, taints)
    if not ((usable & pool).any() and (usable & ~pool).any()):
        return None
    named = some([str(taint) for taint in taints if (usable & _tainted(all_nodes, [taint])).any()])
    inside, outside = _names(all_nodes, usable & pool), _names(all_nodes, usable & ~pool)
    message = f"it tolerates {named}, but nothing keeps it on {some(inside)}: it can also run on {some(outside)}"
    return _Misplacement(Violation(ref, message, nodes=inside), ref, ~pool)


def _names_pool(key: str, pod: Pod) -> bool:
    """Return True if a label says whom a node is for, rather than what it has, as disk=ssd does."""
    name = key.rpartition("/")[2].lower()
    expects_taint = any(toleration.key == key for toleration in pod.spec.tolerations)
    return expects_taint or key.startswith("node-role.") or name == "tier" or any(word in name for word in _POOL_WORDS)


def _pool_requirements(pod: Pod) -> list[Requirement]:
    """Return the parts of the pod's node selector and required node affinity that select a pool."""
    every = required_node_affinity(pod.spec).requirements
    chosen = (r for r in every if r.operator in ("In", "Exists") and _marks_a_pool(r.key, r.values))
    return [r for r in chosen if _names_pool(r.key, pod)]


def _missing_taint(state: SteadyState, ref: Ref, pod: Pod) -> _Misplacement | None:
    """Find whether other workloads can run in an untainted pool that this one selects."""
    all_nodes, requirements = state.plane.scheduler.nodes, _pool_requirements(pod)
    if not requirements:
        return None
    untainted = taint_column(all_nodes).where(lambda taints: all(t.effect not in HARD_EFFECTS for t in taints or ()))
    pool = ~not_matching_affinity(all_nodes, required_node_affinity(pod.spec)) & untainted
    if not pool.any():
        return None
    keys, others = {requirement.key for requirement in requirements}, []
    for other, pods in state.workloads.items():
        if pods and not tied_to_node(pods[0]) and keys.isdisjoint(r.key for r in _pool_requirements(newest(pods))):
            usable = state.cached(_usable_nodes, other)
            # A pool that has most of the other workload's nodes is the general one.
            if 0 < 2 * np.count_nonzero(usable & pool) <= np.count_nonzero(usable):
                others.append(other)
    if not others:
        return None
    names = _names(all_nodes, pool)
    others.sort(key=lambda other: set(state.nodes_of([other])).isdisjoint(names))  # those already there come first
    message = (
        f"its pool {describe(tuple(requirements))} has no taint, so {some(list(map(str, others)))} can run there too"
    )
    return _Misplacement(Violation(ref, message, nodes=names), others[0], pool)


def _misplacement(state: SteadyState, ref: Ref) -> _Misplacement | None:
    pods = state.workloads.get(ref)
    if not pods or tied_to_node(pod := newest(pods)):
        return None
    return _missing_selector(state, ref, pod) or _missing_taint(state, ref, pod)


def _with_steps(state: SteadyState, found: _Misplacement) -> Violation:
    """Add steps that put a pod on a wrong node, if none is there: cordon its other nodes, and delete it."""
    all_nodes, pods = state.plane.scheduler.nodes, state.workloads[found.workload]
    wrong = set(_names(all_nodes, found.wrong_nodes))
    if any(pod.node in wrong for pod in pods):
        return found.violation
    others = _names(all_nodes, state.cached(_usable_nodes, found.workload) & ~found.wrong_nodes)
    if 0 < len(others) <= _MAX_CORDONS:
        steps = [kubectl("cordon", *others), kubectl("delete", "pod", pods[0].name, "-n", pods[0].namespace)]
        plane = state.replay(steps, ())
        if any(pod.node in wrong for pod in active_pods(plane, plane.store.find(*found.workload))):
            return found.violation._replace(steps=steps, choices=plane.chooser.made)
    return found.violation._replace(replays=False)


def _examine(context: CheckContext) -> Iterator[Violation]:
    if not context.is_first_shard:
        return
    state, subjects = context.steady_state, set(context.apply_run.subjects)
    context.add_checked(RULE.name, counted(len(context.apply_run.affected), "workload"))
    for ref in context.apply_run.affected:
        if found := _misplacement(state, ref):
            # The manifests' author cannot taint another team's pool, so that must not fail the build.
            is_anothers_pool = found.workload != ref and ref not in subjects
            yield _with_steps(state, found)._replace(severity="note" if is_anothers_pool else None)


def _fix_candidates(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    """Suggest a nodeSelector, if some label marks out exactly the tainted nodes."""
    from podplan.analysis.fixes import Cost, FixCandidate
    from podplan.analysis.fixes.strategies.tolerations import pool_label

    all_nodes = state.plane.scheduler.nodes
    taints = _named_taints(all_nodes, newest(state.workloads[violation.workload]))
    label = pool_label(all_nodes, _tainted(all_nodes, taints), taints) if taints else {}
    return [
        FixCandidate(
            group="pool",
            summary=f"select the pool with {key}={value}",
            cost=Cost.OWN_POOL,
            edit_pod=lambda spec: spec.setdefault("nodeSelector", {}).update(label),
        )
        for key, value in label.items()
    ]


RULE = CheckRule(
    "dedicated-node",
    "warning",
    "A pool has a taint and its workload no selector, or a selector and no taint.",
    _examine,
    lambda state, violation: _misplacement(state, violation.workload) is not None,
    _fix_candidates,
)
