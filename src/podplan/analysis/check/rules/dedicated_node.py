"""dedicated-node: a pool needs both a taint, to keep others out, and a selector, to keep its own pods in."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.proofs.fit_bound import could_fit_if_empty
from podplan.analysis.check.steady_state import SteadyState, take, tied_to_node
from podplan.analysis.place import active_pods
from podplan.analysis.spreads import newest
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from podplan.model.selectors import Requirement, describe
from podplan.model.taints import HARD_EFFECTS, Taint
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
    "CriticalAddonsOnly", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/capacity-type", "karpenter.sh/disrupted",
    "karpenter.sh/unregistered", "eks.amazonaws.com/capacityType", "eks.amazonaws.com/compute-type",
)  # fmt: skip
_SYSTEM_ROLES = ("control-plane", "master", "etcd", "controlplane", "worker")
_MOST_CORDONS = 50
_SPOT_WORDS = ("spot", "preemptible")
_POOL_WORDS = (
    "pool", "group", "dedicated", "reserved", "role", "purpose", "workload", "team", "tenant", "gpu", "accelerator",
)  # fmt: skip


def _dedicates(key: str, values: Iterable[str]) -> bool:
    """Whether a taint or label is someone's choice of a pool, rather than what a node is or how it is paid for."""
    domain, _, name = key.rpartition("/")
    if domain == "node-role.kubernetes.io":
        return name not in _SYSTEM_ROLES and "spot" not in name
    words = [word.lower() for word in (name, *values)]
    spot = any(spot_word in word.replace("hotspot", "") for word in words for spot_word in _SPOT_WORDS)
    return not spot and domain not in _SYSTEM_DOMAINS and key not in _SYSTEM_KEYS


class _Reach(NamedTuple):
    pod: Pod
    nodes: Mask
    """Those that would take the pod, were they empty."""


def _reaches(state: SteadyState, _: None) -> dict[Ref, _Reach]:
    plane, found = state.plane.fork(), {}
    for ref, pods in state.workloads.items():
        if pods and not tied_to_node(pod := newest(pods)):
            prepared = plane.scheduler.prepare(pod)
            nodes = could_fit_if_empty(prepared)
            if pod.spec.node_name:
                nodes &= plane.scheduler.nodes.named([pod.spec.node_name])
            for rejection in prepared.rejections(prepared.scope):
                # Required pod affinity or a user's filter may reject a node even if it is empty.
                if rejection.filter.bound(prepared.scope, None) is None:
                    nodes &= ~rejection.mask
            found[ref] = _Reach(pod, nodes)
    return found


def _named_taints(all_nodes: NodeArrays, pod: Pod) -> list[Taint]:
    taints = {str(taint): taint for taints in taint_column(all_nodes).values for taint in taints}.values()
    naming = [toleration for toleration in pod.spec.tolerations if toleration.key]
    hard = (taint for taint in taints if taint.effect in HARD_EFFECTS and _dedicates(taint.key, [taint.value]))
    return [taint for taint in hard if any(toleration.tolerates(taint) for toleration in naming)]


def _tainted(all_nodes: NodeArrays, wanted: Iterable[Taint]) -> Mask:
    names = set(map(str, wanted))
    return taint_column(all_nodes).where(lambda taints: not names.isdisjoint(map(str, taints or ())))


def _names(all_nodes: NodeArrays, mask: Mask) -> list[str]:
    return [node.key for node in all_nodes.where(mask)]


class _Leak(NamedTuple):
    harm: Violation
    mover: Ref
    astray: Mask
    """Where that workload's pods can go, and should not."""


def _strays(state: SteadyState, ref: Ref, pod: Pod) -> _Leak | None:
    all_nodes = state.plane.scheduler.nodes
    taints = _named_taints(all_nodes, pod)
    if not taints:
        return None
    reach, pool = state.recall(_reaches, None)[ref].nodes, _tainted(all_nodes, taints)
    if not ((reach & pool).any() and (reach & ~pool).any()):
        return None
    named = some([str(taint) for taint in taints if (reach & _tainted(all_nodes, [taint])).any()])
    inside, outside = _names(all_nodes, reach & pool), _names(all_nodes, reach & ~pool)
    message = f"it tolerates {named}, but nothing keeps it on {some(inside)}: it can also run on {some(outside)}"
    return _Leak(Violation(ref, message, nodes=inside), ref, ~pool)


def _names_pool(key: str, pod: Pod) -> bool:
    """Whether a label says whom a node is for. One that says what it has, such as disk=ssd, asks nobody to keep out."""
    name = key.rpartition("/")[2].lower()
    expects_taint = any(toleration.key == key for toleration in pod.spec.tolerations)
    return expects_taint or key.startswith("node-role.") or name == "tier" or any(word in name for word in _POOL_WORDS)


def _pool_requirements(pod: Pod) -> list[Requirement]:
    every = required_node_affinity(pod.spec).requirements
    chosen = (r for r in every if r.operator in ("In", "Exists") and _dedicates(r.key, r.values))
    return [r for r in chosen if _names_pool(r.key, pod)]


def _intruded(state: SteadyState, ref: Ref, pod: Pod) -> _Leak | None:
    """A pool that has most of another workload's nodes is the general one, and is not held against anyone."""
    all_nodes, requirements = state.plane.scheduler.nodes, _pool_requirements(pod)
    if not requirements:
        return None
    untainted = taint_column(all_nodes).where(lambda taints: all(t.effect not in HARD_EFFECTS for t in taints or ()))
    pool, keys = (
        ~not_matching_affinity(all_nodes, required_node_affinity(pod.spec)) & untainted,
        {r.key for r in requirements},
    )
    strangers = [
        other
        for other, reach in (state.recall(_reaches, None).items() if pool.any() else ())
        if 0 < 2 * np.count_nonzero(reach.nodes & pool) <= np.count_nonzero(reach.nodes)
        and keys.isdisjoint(r.key for r in _pool_requirements(reach.pod))
    ]
    if not strangers:
        return None
    names = _names(all_nodes, pool)
    inside = set(names)
    strangers.sort(key=lambda other: all(one.node not in inside for one in state.workloads[other]))
    message = (
        f"its pool {describe(tuple(requirements))} has no taint, so {some(list(map(str, strangers)))} can run there too"
    )
    return _Leak(Violation(ref, message, nodes=names), strangers[0], pool)


def _leak(state: SteadyState, ref: Ref) -> _Leak | None:
    pods = state.workloads.get(ref)
    if not pods or tied_to_node(pod := newest(pods)):
        return None
    return _strays(state, ref, pod) or _intruded(state, ref, pod)


def _shown(state: SteadyState, leak: _Leak) -> Violation:
    """With the steps that put a pod astray, unless one is already: its other nodes are cordoned, and it is deleted."""
    all_nodes, pods = state.plane.scheduler.nodes, state.workloads[leak.mover]
    astray = set(_names(all_nodes, leak.astray))
    if any(pod.node in astray for pod in pods):
        return leak.harm
    others = _names(all_nodes, state.recall(_reaches, None)[leak.mover].nodes & ~leak.astray)
    if 0 < len(others) <= _MOST_CORDONS:
        plane = state.plane.fork()
        steps = [kubectl("cordon", *others), kubectl("delete", "pod", pods[0].name, "-n", pods[0].namespace)]
        for step in steps:
            take(plane, step)
        if any(pod.node in astray for pod in active_pods(plane, plane.store.find(*leak.mover))):
            return leak.harm._replace(steps=steps, choices=plane.chooser.made)
    return leak.harm._replace(replays=False)


def _examine(context: CheckContext) -> Iterator[Violation]:
    if not context.leads:
        return
    state, subjects = context.steady_state, set(context.apply_run.subjects)
    context.cover(RULE.name, counted(len(state.workloads), "workload"))
    for leak in filter(None, (_leak(state, ref) for ref in state.workloads)):
        # A newcomer cannot taint another team's pool, so that must not fail its build.
        anothers = leak.mover != leak.harm.workload and leak.harm.workload not in subjects
        yield _shown(state, leak)._replace(severity="note" if anothers else None)


def _remedies(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    """A nodeSelector, if some label marks out exactly the tainted nodes."""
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
    lambda state, violation: _leak(state, violation.workload) is not None,
    _remedies,
)
