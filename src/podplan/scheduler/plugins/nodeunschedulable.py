"""NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterator

import numpy as np

from podplan.model.taints import NO_SCHEDULE, UNSCHEDULABLE, Taint, first_match
from podplan.scheduler.arrays import Mask
from podplan.scheduler.facts import Aspect, NodeFacts, derived
from podplan.scheduler.rules import Rule, Subject

_CORDON = Taint(key=UNSCHEDULABLE, effect=NO_SCHEDULE)


@derived(Aspect.TAINTS)
def _cordoned(facts: NodeFacts) -> Mask | None:
    cordoned = np.array([node.spec.unschedulable for node in facts.nodes], np.bool_)
    return cordoned if cordoned.any() else None


def rules(subject: Subject) -> Iterator[Rule]:
    cordoned = _cordoned(subject.facts)
    if cordoned is not None and not first_match(subject.shape.spec.tolerations, _CORDON):
        yield Rule(reason="node(s) were unschedulable", fixed=cordoned, explain=lambda _: "the node is cordoned")
