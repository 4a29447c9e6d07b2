"""Uncordoning, of as few nodes as will do."""

from collections.abc import Iterator

from podplan.analysis.fixes.commands import sound
from podplan.analysis.fixes.remedy import Cost, Remedy, ladder
from podplan.analysis.fixes.situation import CORDON, Situation
from podplan.scheduler.rules import some
from podplan.verbs.shell import kubectl


def remedies(situation: Situation) -> Iterator[Remedy]:
    cordoned = situation.refused_by(CORDON)
    names = [node.key for node in situation.roomiest(situation.nearest(cordoned)) if sound(node.key)]
    yield from ladder(
        Remedy(
            family="uncordon",
            summary=f"uncordon {some(chosen, 3)}",
            cost=Cost.UNCORDON,
            obstacle=CORDON,
            distance=situation.distance_of(cordoned),
            before=(kubectl("uncordon", *chosen),),
        )
        for chosen in situation.more_and_more(names)
    )
