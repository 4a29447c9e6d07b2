"""Moves a custom owner's pods to a new template: one at a time, unless it is an Argo Rollout with a strategy."""

from podplan.apiserver import deletion
from podplan.cluster.owners import owned_metadata
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.workqueue import Sync
from podplan.controllers.workloads import ownership, pod_control, templates
from podplan.controllers.workloads.custom_owners import argo
from podplan.controllers.workloads.custom_owners.revisions import HASH_LABEL, defaulted, hash_of, scale
from podplan.model.workloads import ARGO_HASH_LABEL, CustomWorkload, ReplicaSet, Template


def advance(plane: ControlPlane, owner: CustomWorkload, template: Template, retry: Sync, *, may_adopt: bool) -> None:
    """Take one step towards the template's ReplicaSet, or create that.

    With `may_adopt`, a ReplicaSet that the real operator could have made from the template counts as its own.
    """
    replica_sets = ownership.replica_sets(plane, owner)
    active = [each for each in replica_sets if each.spec.replicas]
    written, template_hash = defaulted(plane, template), hash_of(template)
    for each in (*reversed(active), *replica_sets):
        labelled_hash = each.labels.get(HASH_LABEL)
        adopted = may_adopt and not labelled_hash and templates.could_make(written, each.spec.template.document(), "")
        if adopted or labelled_hash == template_hash:
            _roll(plane, owner, each, [other for other in active if other is not each])
            return
    _create_set(plane, owner, template, retry)


def _create_set(plane: ControlPlane, owner: CustomWorkload, template: Template, retry: Sync) -> None:
    """Create a template's ReplicaSet, with no replicas yet."""
    template_hash, document = hash_of(template), defaulted(plane, template)
    labels = document["metadata"]["labels"] = template.labels | {HASH_LABEL: template_hash}
    if rollout := argo.rollout_of(owner):
        labels[ARGO_HASH_LABEL] = template_hash
        argo.avoid_stable_pods(plane, owner, rollout, document)
    metadata = owned_metadata(owner, f"{owner.name[:242]}-{template_hash}") | {"labels": labels}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": document}
    spec["minReadySeconds"] = owner.spec.min_ready_seconds
    replica_set = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    pod_control.create_owned(plane, owner, replica_set, retry)


def _roll(plane: ControlPlane, owner: CustomWorkload, new: ReplicaSet, old: list[ReplicaSet]) -> None:
    """Take one step of a rollout: remove an old pod if enough new ones are ready, or else add a new one."""
    direct = [pod for pod in plane.store.pods_of(owner).values() if pod.active]
    remaining, wanted = sum(each.spec.replicas for each in old) + len(direct), owner.spec.replicas
    ready = plane.store.pod_counts(new)[1]
    if not direct and (rollout := argo.rollout_of(owner)):
        argo.follow_strategy(plane, owner, rollout, new, old)
    elif remaining > max(wanted - ready, 0):
        if old:
            scale(plane, old[0], old[0].spec.replicas - 1)
        else:
            deletion.delete(plane, direct[0], reason=WriteReason.ROLLOUT)
    else:
        scale(plane, new, min(wanted - remaining + 1, wanted))
