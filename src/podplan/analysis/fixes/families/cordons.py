"""Proposes to uncordon as few nodes as possible."""

from collections.abc import Iterator

from podplan.analysis.fixes.commands import is_safe_name
from podplan.analysis.fixes.remedy import Cost, Remedy, escalation
from podplan.analysis.fixes.situation import CORDON, Situation
from podplan.model.words import some
from podplan.verbs.shell import kubectl


def candidates(blockers: Situation) -> Iterator[Remedy]:
    cordoned = blockers.refused_by(CORDON)
    names = [node.key for node in blockers.by_free_cpu(blockers.nearest(cordoned)) if is_safe_name(node.key)]
    yield from escalation(
        Remedy(
            group="uncordon",
            summary=f"uncordon {some(chosen, 3)}",
            cost=Cost.UNCORDON,
            obstacle=CORDON,
            distance=blockers.distance_of(cordoned),
            before=(kubectl("uncordon", *chosen),),
        )
        for chosen in blockers.growing_subsets(names)
    )
