"""Takes an Argo Rollout's ReplicaSets through its strategy. Argo's own rules are imported only once one is seen."""

from typing import TYPE_CHECKING

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.controllers.workloads import ownership, replicaset
from podplan.controllers.workloads.custom_owners.revisions import HASH_LABEL, hash_of, scale, template_of
from podplan.model.base import Object
from podplan.model.custom_kinds import ROLLOUT
from podplan.model.documents import Json
from podplan.model.rollout import RolloutStatus
from podplan.model.workloads import ARGO_HASH_LABEL, CustomWorkload, ReplicaSet

if TYPE_CHECKING:
    from podplan.controllers.workloads.operators.argo_rollouts import Rollout


def rollout_of(owner: Object) -> "Rollout | None":
    """Return the fields of an Argo Rollout that has a strategy."""
    if owner.group_kind != ROLLOUT:
        return None
    from podplan.controllers.workloads.operators import adapter, argo_rollouts

    try:
        rollout = adapter.read(owner, argo_rollouts.Rollout)
    except msgspec.ValidationError:
        return None
    return rollout if rollout.spec.strategy.canary or rollout.spec.strategy.blue_green else None


def rollout_progress(plane: ControlPlane, owner: Object | None) -> RolloutStatus | None:
    """Return how far podplan has taken an Argo Rollout to its template. Return None if it is not following one."""
    rollout = rollout_of(owner) if owner else None
    if not isinstance(owner, CustomWorkload) or rollout is None or rollout.spec.paused:
        return None
    template, replica_sets = template_of(plane, owner), plane.store.owned(ReplicaSet, owner)
    new = [each for each in replica_sets if template and each.labels.get(HASH_LABEL) == hash_of(template)]
    if not new:
        return None
    wanted, ready = owner.spec.replicas, plane.store.pod_counts(new[0])[1]
    has_old_pods = any(each.spec.replicas for each in replica_sets if each is not new[0])
    return RolloutStatus(wanted, min(ready, wanted), has_old_pods, ready >= wanted and not has_old_pods, "")


def avoid_stable_pods(plane: ControlPlane, owner: CustomWorkload, rollout: "Rollout", template: Json) -> None:
    """Add the strategy's antiAffinity to a new template. The stable ReplicaSet is the oldest that has replicas."""
    from podplan.controllers.workloads.operators import pod_templates

    stable = next((each for each in ownership.replica_sets(plane, owner) if each.spec.replicas), None)
    rule = rollout.spec.strategy.anti_affinity
    if stable and rule and (stable_hash := stable.spec.template.labels.get(ARGO_HASH_LABEL)):
        term, preferred = pod_templates.affinity_term({ARGO_HASH_LABEL: stable_hash}), rule.preferred
        pod_templates.add_pod_affinity(template, "podAntiAffinity", term, preferred.weight if preferred else None)


def follow_strategy(
    plane: ControlPlane, owner: CustomWorkload, rollout: "Rollout", new: ReplicaSet, old: list[ReplicaSet]
) -> None:
    """Take one step of a canary or blue-green rollout. The stable ReplicaSet, which is the oldest, shrinks last."""
    from podplan.controllers.workloads.operators.argo_rollouts import ReplicaSetSizes, next_sizes

    if rollout.spec.paused and old:
        return
    present = ReplicaSetSizes(new.spec.replicas, sum(each.spec.replicas for each in old))
    sizes = next_sizes(rollout.spec.strategy, owner.spec.replicas, present, replicaset.available(plane, new))
    surplus = present.old - sizes.old
    for each in reversed(old):
        removed = min(surplus, each.spec.replicas)
        scale(plane, each, each.spec.replicas - removed)
        surplus -= removed
    scale(plane, new, sizes.new)
