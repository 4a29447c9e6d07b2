"""Finds the pods that the live scheduler leaves Pending, because it could place them wrongly."""

from podplan.model.claims import waits_for_consumer
from podplan.model.podgroups import VOLCANO_GROUP, group_key
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.taints import COMPARISONS
from podplan.model.view import ClusterView


def why_unsupported(view: ClusterView, pod: Pod) -> str | None:
    """Return the message for a pod that podplan must not bind, or None for any other."""
    for name in pod.claim_names():
        claim = view.get(PersistentVolumeClaim, pod.namespace, name)
        if claim and waits_for_consumer(view, claim):
            return f'persistentvolumeclaim "{name}" waits for its first consumer, and podplan does not bind volumes'
    if pod.spec.resource_claims:
        feature = "resource claims"
    elif any(toleration.operator not in ("", "Equal", "Exists", *COMPARISONS) for toleration in pod.spec.tolerations):
        feature = "a new toleration operator"
    elif group_key(pod) or VOLCANO_GROUP in pod.metadata.annotations:
        feature = "gang scheduling"
    else:
        return None
    return f"the pod uses {feature}, which podplan does not model"
