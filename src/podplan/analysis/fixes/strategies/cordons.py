"""Proposes to uncordon as few nodes as possible."""

from collections.abc import Iterator

from podplan.analysis.fixes.blockers import CORDON, Blockers
from podplan.analysis.fixes.candidate import Cost, FixCandidate, escalation
from podplan.model.words import some
from podplan.steps.parsing.shell import kubectl


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    cordoned = blockers.rejected_by(CORDON)
    yield from escalation(
        FixCandidate(
            group="uncordon",
            summary=f"uncordon {some(chosen, 3)}",
            cost=Cost.UNCORDON,
            obstacle=CORDON,
            distance=blockers.distance_of(cordoned),
            steps_before=(kubectl("uncordon", *chosen),),
        )
        for chosen in blockers.growing_subsets(blockers.nodes_to_change(cordoned))
    )
