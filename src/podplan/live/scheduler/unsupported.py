"""Finds the pods that the live scheduler leaves Pending, because it could place them wrongly."""

import msgspec

from podplan.model.claims import waits_for_consumer
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.view import ClusterView

_GANG_FIELDS = ("workloadRef", "schedulingGroup")


def _is_in_a_gang(pod: Pod) -> bool:
    spec = msgspec.json.decode(pod.document)["spec"]
    return any(spec.get(field) for field in _GANG_FIELDS)


def why_unsupported(view: ClusterView, pod: Pod) -> str | None:
    """Return the message for a pod that podplan must not bind, or None for any other."""
    for name in pod.claim_names():
        claim = view.get(PersistentVolumeClaim, pod.namespace, name)
        if claim and waits_for_consumer(view, claim):
            return f'persistentvolumeclaim "{name}" waits for its first consumer, and podplan does not bind volumes'
    if pod.spec.resource_claims:
        feature = "resource claims"
    elif any(toleration.operator not in ("", "Equal", "Exists") for toleration in pod.spec.tolerations):
        feature = "tolerations that compare numbers"
    elif _is_in_a_gang(pod):
        feature = "gang scheduling"
    else:
        return None
    return f"the pod uses {feature}, which podplan does not model"
