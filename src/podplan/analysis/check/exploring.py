"""What the endings of a course have wrong with them, and how sure it is that there is nothing else."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from podplan.analysis.check.bounds import Run, ties_do_not_matter
from podplan.analysis.check.course import Course
from podplan.analysis.check.likeness import family
from podplan.analysis.check.results import Conclusion
from podplan.analysis.check.search import Ending, Search
from podplan.analysis.check.states import pods_in
from podplan.analysis.check.symptoms import Ailment
from podplan.analysis.placement import active_pods
from podplan.analysis.spreads import hard_spreads, have_hard_spread, newest
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.workloads import Deployment

Ailments = dict[tuple[Ailment, Ref], str]


class Sighting(NamedTuple):
    """The first ending that had an ailment, and how many had it."""

    message: str
    choices: list[str]
    endings: int


@dataclass
class Exploration:
    sightings: dict[tuple[Ailment, Ref], Sighting] = field(default_factory=dict)
    endings: int = 0
    states: int = 0
    counts_are_settled: bool = False
    """No ending that was not seen could strand other pods."""
    spreads_are_settled: bool = False
    mildest: list[str] = field(default_factory=list)
    """The choices of the first ending with the fewest ailments."""
    _fewest: int | None = None

    def note(self, ailments: Ailments, choices: list[str]) -> None:
        self.endings += 1
        for key, message in ailments.items():
            first = self.sightings.get(key, Sighting(message, choices, 0))
            self.sightings[key] = first._replace(endings=first.endings + 1)
        if self._fewest is None or len(ailments) < self._fewest:
            self._fewest, self.mildest = len(ailments), choices

    def always(self, ailment: Ailment, ref: Ref) -> bool:
        sighting = self.sightings.get((ailment, ref))
        return sighting is not None and sighting.endings == self.endings

    def conclusion(self, ailment: Ailment, ref: Ref) -> Conclusion:
        if (ailment, ref) in self.sightings:
            return "found"
        settled = self.spreads_are_settled if ailment == "skewed" else self.counts_are_settled
        return "proved absent" if settled else "not found within the budget"


def _keeps_its_spread(run: Run, ref: Ref) -> bool:
    """A constraint holds to the end if it counts only pods that it has itself admitted, and none of those goes."""
    plane, workload = run.end, run.end.store.find(*ref)
    pods, table = active_pods(plane, workload), plane.scheduler.table
    for skew in hard_spreads(plane, newest(pods)) if pods else ():
        counted = {family(pod) for pod in run.arrivals if skew.counts.weight(table.shapes.of(pod))}
        gone = [pod for pod in run.departures if skew.counts.weight(table.shapes.of(pod))]
        recreated = isinstance(workload, Deployment) and workload.spec.strategy.type == "Recreate"
        own = family(newest(pods))
        alone = skew.counts.pods() == sum(family(pod) == own for pod in run.arrivals) and counted == {own}
        if not (alone and (recreated or not gone)) and not (len(skew.domains.codes) == 1 and not skew.too_few_domains):
            return False
    return True


def explore(
    course: Course,
    witness: ControlPlane,
    judge: Callable[[Ending], Ailments],
    budget: int,
    *,
    spreads: Collection[Ref] = (),
    enough: Callable[[Exploration], bool] = lambda _: False,
    progress: Callable[[int], None] | None = None,
) -> Exploration:
    """`witness` is one run of the course. `spreads` are the workloads whose final spread is in question."""
    found, run = Exploration(), Run(course.start, witness)
    touched = {family(pod): pod for pod in pods_in(witness.log)}
    found.note(judge(Ending(witness, list(witness.chooser.made), list(touched.values()))), list(witness.chooser.made))
    found.counts_are_settled = ties_do_not_matter(run)
    open_spreads = [
        ref
        for ref in (spreads if witness.chooser.made else ())
        if have_hard_spread(active_pods(witness, witness.store.find(*ref)))
        and not (found.counts_are_settled and _keeps_its_spread(run, ref))
    ]
    found.spreads_are_settled = not open_spreads

    def answered() -> bool:
        spreads_known = all(("skewed", ref) in found.sightings or found.always("stuck", ref) for ref in open_spreads)
        return (found.counts_are_settled and spreads_known) or enough(found)

    if not answered():
        search = Search(course, witness, budget, progress)
        for ending in search:
            found.note(judge(ending), ending.choices)
            if answered():
                break
        found.states = search.states
        if search.exhausted:
            found.counts_are_settled = found.spreads_are_settled = True
    return found
