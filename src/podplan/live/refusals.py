"""The pods that the live scheduler will not place, since it could place them wrongly."""

import msgspec

from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.view import ClusterView
from podplan.scheduler.plugins.volumebinding import waits_for_consumer

_GANG_FIELDS = (b'"workloadRef"', b'"schedulingGroup"')


def _in_a_gang(pod: Pod) -> bool:
    text = bytes(pod.document)
    named = [field.decode().strip('"') for field in _GANG_FIELDS if field in text]
    return any(msgspec.json.decode(text)["spec"].get(field) for field in named)


def refusal_of(view: ClusterView, pod: Pod) -> str | None:
    for name in pod.claim_names():
        claim = view.get(PersistentVolumeClaim, pod.namespace, name)
        if claim and waits_for_consumer(view, claim):
            return f'persistentvolumeclaim "{name}" waits for its first consumer, and podplan does not bind volumes'
    unmodelled = {
        "resource claims": pod.spec.resource_claims,
        "tolerations that compare numbers": any(
            t.operator not in ("", "Equal", "Exists") for t in pod.spec.tolerations
        ),
        "gang scheduling": _in_a_gang(pod),
    }
    return next(
        (f"the pod uses {what}, which podplan does not model" for what, used in unmodelled.items() if used), None
    )
