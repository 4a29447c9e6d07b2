"""Tolerations, with the nodeSelector that keeps the pods in a dedicated pool."""

from collections.abc import Iterator, Sequence

from podplan.analysis.fixes.commands import sound, sound_label
from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import LABELS, TAINTS, Situation
from podplan.intake.node_groups import GROUP_LABEL
from podplan.model.base import Labels
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.pods import Pod
from podplan.model.selectors import equal_to
from podplan.model.taints import Taint
from podplan.scheduler.arrays import Mask
from podplan.scheduler.facts import NodeFacts, selected, taint_column
from podplan.scheduler.rules import some
from podplan.verbs.shell import kubectl

_MOST_POOLS = 3
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly")
_PASSING = (
    "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/", "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler", "cloud.google.com/impending-node-termination", "aws-node-termination-handler/",
)  # fmt: skip


def passing(taint: Taint) -> bool:
    """Whether it says that the node is sick, starting or leaving. No pod should be told to tolerate that."""
    return taint.key.startswith(_PASSING) or taint.key.endswith("not-ready")


def of_control_plane(taint: Taint) -> bool:
    return taint.key in _CONTROL_PLANE


def _tolerating(taints: Sequence[Taint], selector: Labels) -> Edit:
    def edit(spec: Json) -> None:
        for taint in taints:
            match = {"value": taint.value} if taint.value else {"operator": "Exists"}
            spec.setdefault("tolerations", []).append({"key": taint.key, **match, "effect": taint.effect})
        if selector:
            spec.setdefault("nodeSelector", {}).update(selector)

    return edit


def pool_label(facts: NodeFacts, pool: Mask, taints: Sequence[Taint]) -> Labels:
    """A label that the pool's nodes have and no others do: one named like its taint, if there is one."""
    labels, keys = facts.nodes[int(pool.argmax())].labels, {taint.key for taint in taints}
    lasting = labels.keys() - {HOSTNAME, ZONE, GROUP_LABEL}  # no real node has podplan's own
    for key in sorted(lasting, key=lambda key: (key not in keys, "pool" not in key, "kubernetes.io" in key, key)):
        if (selected(facts, equal_to({key: labels[key]})) == pool).all():
            return {key: labels[key]}
    return {}


def _pools(situation: Situation) -> list[tuple[list[Taint], Mask]]:
    """The nodes by the taints that are in the way, nearest first."""
    column, pools = taint_column(situation.facts), dict[tuple[str, ...], tuple[list[Taint], Mask]]()
    for code, carried in enumerate(column.values):
        if (taints := situation.in_the_way(carried)) and not any(map(passing, taints)):
            pool = pools.setdefault(tuple(sorted(map(str, taints))), (taints, situation.facts.full(False)))[1]
            pool |= column.codes == code
    return sorted(
        pools.values(), key=lambda pool: (situation.distance_of(pool[1]), any(map(of_control_plane, pool[0])))
    )


def _untainting(situation: Situation, taints: Sequence[Taint], pool: Mask) -> list[Remedy]:
    names = [node.key for node in situation.roomiest(situation.nearest(pool)) if sound(node.key)]
    if not all(sound_label(taint.key, taint.value) and sound(taint.effect) for taint in taints):
        return []
    return ladder(
        Remedy(
            family="untaint",
            summary=f"take the taint {', '.join(map(str, taints))} off {some(chosen)}",
            cost=Cost.NODE_SURGERY,
            obstacle=TAINTS,
            distance=situation.distance_of(pool),
            before=(kubectl("taint", "node", *chosen, *(f"{taint}-" for taint in taints)),),
        )
        for chosen in situation.more_and_more(names)
    )


def _for_pool(situation: Situation, taints: Sequence[Taint], pool: Mask) -> Iterator[Remedy]:
    reserved = any(map(of_control_plane, taints))
    if not situation.editable and not (pool & ~situation.too_small).any():
        return
    if not situation.editable and not isinstance(situation.workload, Pod):
        yield from () if reserved else _untainting(situation, taints, pool)
        return
    closed = pool | situation.refused_by(LABELS) | situation.refused_by(TAINTS) | situation.too_small
    confined = bool((closed | situation.unnamed).all())
    summary = f"tolerate {', '.join(map(str, taints))}"

    def remedy(summary: str, selector: Labels) -> Remedy:
        return Remedy(
            family=f"tolerate {taints[0].key}",
            summary=summary,
            cost=Cost.CONTROL_PLANE if reserved else Cost.OWN_POOL if confined else Cost.OTHER_POOL,
            obstacle=TAINTS if confined else "",
            distance=situation.distance_of(pool),
            pod=_tolerating(taints, selector),
        )

    label = {} if confined or reserved or not situation.editable else pool_label(situation.facts, pool, taints)
    kept_in = [remedy(f"{summary} and select {key}={value}", label) for key, value in label.items()]
    yield from ladder([*kept_in, remedy(summary, {})])


def remedies(situation: Situation) -> Iterator[Remedy]:
    if situation.refused_by(TAINTS).any():
        for taints, pool in _pools(situation)[:_MOST_POOLS]:
            yield from _for_pool(situation, taints, pool)
