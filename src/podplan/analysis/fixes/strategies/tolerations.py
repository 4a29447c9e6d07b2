"""Proposes a toleration, with a nodeSelector that keeps the pods in the tainted pool, or else to remove the taint."""

from collections.abc import Iterator, Sequence

from podplan.analysis.fixes.blockers import NODE_AFFINITY, TAINTS, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.analysis.fixes.commands import is_safe_label, is_safe_name
from podplan.model.base import Labels
from podplan.model.documents import Json
from podplan.model.nodes import CONTROL_PLANE, HOSTNAME, ZONE
from podplan.model.pods import Pod
from podplan.model.selectors import equal_to
from podplan.model.taints import TO_BE_DELETED, Taint
from podplan.model.words import some
from podplan.readers.node_groups import GROUP_LABEL
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import matching_selector
from podplan.scheduler.cache.node_arrays import NodeArrays, taint_column
from podplan.steps.parsing.shell import kubectl

_MAX_POOLS = 3
_CONTROL_PLANE_TAINTS = (CONTROL_PLANE, "node-role.kubernetes.io/master", "CriticalAddonsOnly")
_TRANSIENT = (
    "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/", "karpenter.sh/",
    TO_BE_DELETED, "cloud.google.com/impending-node-termination", "aws-node-termination-handler/",
)  # fmt: skip


def is_transient(taint: Taint) -> bool:
    """Return True if the taint marks a node as unhealthy, starting or being removed. No fix tolerates such a taint."""
    return taint.key.startswith(_TRANSIENT) or taint.key.endswith("not-ready")


def is_control_plane_taint(taint: Taint) -> bool:
    return taint.key in _CONTROL_PLANE_TAINTS


def marks_its_device(blockers: Blockers, taint: Taint) -> bool:
    """Return True if the taint is named after an extended resource that the pod requests, and so is meant for it."""
    devices = [name for name in blockers.requests if "/" in name]
    return any(name == taint.key or name.rpartition("/")[2] in (taint.key, taint.value) for name in devices)


def _tolerate(taints: Sequence[Taint], selector: Labels) -> Edit:
    def edit(spec: Json) -> None:
        for taint in taints:
            match = {"value": taint.value} if taint.value else {"operator": "Equal"}  # Exists would allow any value
            spec.setdefault("tolerations", []).append({"key": taint.key, **match, "effect": taint.effect})
        if selector:
            spec.setdefault("nodeSelector", {}).update(selector)

    return edit


def pool_label(nodes: NodeArrays, pool: Mask, taints: Sequence[Taint]) -> Labels:
    """Return a label that exactly the pool's nodes have, preferring one with the key of its taint. Empty if none."""
    labels, keys = nodes[int(pool.argmax())].labels, {taint.key for taint in taints}
    lasting = labels.keys() - {HOSTNAME, ZONE, GROUP_LABEL}  # no real node has podplan's own
    for key in sorted(lasting, key=lambda key: (key not in keys, "pool" not in key, "kubernetes.io" in key, key)):
        if (matching_selector(nodes, equal_to({key: labels[key]})) == pool).all():
            return {key: labels[key]}
    return {}


def _pools(blockers: Blockers) -> list[tuple[list[Taint], Mask]]:
    """Group the nodes by their untolerated taints. Leave out those that lack a device, and put the nearest first."""
    column = taint_column(blockers.nodes)
    pools: dict[tuple[str, ...], tuple[list[Taint], Mask]] = {}
    for code, carried in enumerate(column.values):
        taints = blockers.blocking_taints(carried)
        if taints and not any(map(is_transient, taints)):
            _, pool = pools.setdefault(tuple(sorted(map(str, taints))), (taints, blockers.nodes.full(False)))
            pool |= column.codes == code

    def rank(pool: tuple[list[Taint], Mask]) -> tuple[int, bool, bool]:
        taints, nodes = pool
        for_others = not all(marks_its_device(blockers, taint) for taint in taints)
        return blockers.distance_of(nodes), any(map(is_control_plane_taint, taints)), for_others

    return sorted((pool for pool in pools.values() if (pool[1] & ~blockers.lacking_resource).any()), key=rank)


def _remove_taints(blockers: Blockers, taints: Sequence[Taint], pool: Mask) -> list[FixCandidate]:
    if not all(is_safe_label(taint.key, taint.value) and is_safe_name(taint.effect) for taint in taints):
        return []
    return escalation(
        FixCandidate(
            group="untaint",
            summary=f"take the taint {', '.join(map(str, taints))} off {some(chosen)}",
            cost=Cost.REPURPOSE_NODE,
            obstacle=TAINTS,
            distance=blockers.distance_of(pool),
            steps_before=(kubectl("taint", "node", *chosen, *(f"{taint}-" for taint in taints)),),
            caveats=("any other pod may then be placed there too",),
        )
        for chosen in blockers.growing_subsets(blockers.nodes_to_change(pool))
    )


def _for_pool(blockers: Blockers, taints: Sequence[Taint], pool: Mask) -> Iterator[FixCandidate]:
    """Propose a way onto the nodes with these taints. It costs less if the pods could run nowhere else."""
    control_plane = any(map(is_control_plane_taint, taints))
    if not blockers.editable and not (pool & ~blockers.too_small).any():
        return
    if not blockers.editable and not isinstance(blockers.workload, Pod):
        if not control_plane:
            yield from _remove_taints(blockers, taints, pool)
        return
    closed = pool | blockers.rejected_by(NODE_AFFINITY) | blockers.rejected_by(TAINTS) | blockers.too_small
    only_option = bool((closed | blockers.ruled_out_by_name).all())
    if control_plane:
        cost = Cost.CONTROL_PLANE
    elif all(marks_its_device(blockers, taint) for taint in taints):
        cost = Cost.DEVICE_POOL
    elif only_option:
        cost = Cost.OWN_POOL
    else:
        cost = Cost.OTHER_POOL
    summary = f"tolerate {', '.join(map(str, taints))}"

    def candidate(summary: str, selector: Labels) -> FixCandidate:
        return FixCandidate(
            group=f"tolerate {taints[0].key}",
            summary=summary,
            cost=cost,
            obstacle=TAINTS if only_option else "",
            nodes=pool if only_option else None,
            distance=blockers.distance_of(pool),
            edit_pod=_tolerate(taints, selector),
        )

    variants = []
    if blockers.editable and not only_option and not control_plane:
        for key, value in pool_label(blockers.nodes, pool, taints).items():
            present = blockers.pod.spec.node_selector.get(key, value)
            instead = f" in place of {key}={present}" if present != value else ""
            variants.append(candidate(f"{summary} and select {key}={value}{instead}", {key: value}))
    yield from escalation([*variants, candidate(summary, {})])


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if blockers.rejected_by(TAINTS).any():
        for taints, pool in _pools(blockers)[:_MAX_POOLS]:
            yield from _for_pool(blockers, taints, pool)
