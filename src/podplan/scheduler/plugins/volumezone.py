"""VolumeZone: a node must be in the zone and region that a bound volume's labels name."""

from collections.abc import Iterator

from podplan.model.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE
from podplan.model.selectors import Requirement
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.scheduler.facts import NodeFacts, label_column, meeting
from podplan.scheduler.rules import Rule, Subject, rejection

_CURRENT_KEY = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def _rule(facts: NodeFacts, claim: PersistentVolumeClaim, key: str, values: tuple[str, ...]) -> Rule:
    exact, current = (
        meeting(facts, Requirement(key=k, operator="In", values=values)) for k in (key, _CURRENT_KEY[key])
    )
    inside = exact | (current & ~label_column(facts, key).present)
    located = facts.full(False)
    for any_key in _CURRENT_KEY:
        located |= label_column(facts, any_key).present
    return Rule(
        reason="node(s) had no available volume zone",
        fixed=located & ~inside,
        explain=lambda _: f"the volume of claim {claim.name} is in {key}={' or '.join(values)}",
        about=claim,
    )


def rules(subject: Subject) -> Iterator[Rule]:
    shape, view = subject.shape, subject.view
    for name in (v.persistent_volume_claim.claim_name for v in shape.spec.volumes if v.persistent_volume_claim):
        claim = view.get(PersistentVolumeClaim, shape.namespace, name)
        if claim is None or not claim.spec.volume_name:
            continue
        volume = view.get(PersistentVolume, "", claim.spec.volume_name)
        if volume:
            for key in _CURRENT_KEY:
                values = tuple(value.strip() for value in volume.labels.get(key, "").split("__"))
                if all(values):
                    yield _rule(subject.facts, claim, key, values)
        elif not view.unknown(PersistentVolume):
            lost = f"claim {name} is bound to volume {claim.spec.volume_name}, which does not exist"
            yield rejection(subject.facts, f'persistentvolume "{claim.spec.volume_name}" not found', lost, claim)
