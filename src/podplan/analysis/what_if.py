"""Plays steps on a cluster, and says what followed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from podplan.analysis import aftermath, change
from podplan.analysis.aftermath import Availability, Lost, Moved, Whose
from podplan.analysis.faults import troubles
from podplan.analysis.placement import NodeState, Placement, PodState, node_states, placement_of, pod_states
from podplan.analysis.pools import hindrances
from podplan.analysis.spreads import skew_of
from podplan.analysis.timeline import Entry, timeline_of
from podplan.cluster import clock
from podplan.cluster.chance import Chooser
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import stamp
from podplan.intake.manifests import Manifest
from podplan.verbs import steps as verbs
from podplan.verbs.steps import Step, StepResult

_OTHER_FAULTS = {"failed": "some Failed", "refused": "some refused", "loop": "never settles"}


class Plan(NamedTuple):
    steps: Sequence[Step] = ()
    manifests: Sequence[Manifest] = ()
    namespace: str | None = None
    afterwards: float | None = None
    """The seconds to run on after the last step. With None, until nothing is due."""
    choices: Sequence[str] = ()


class Start(Struct, frozen=True):
    """What the timeline changes, as it was before. All other pods and nodes were as they are at the end."""

    pods: list[PodState]
    nodes: list[NodeState]


class Outcome(Struct, frozen=True):
    text: str
    seeds: list[int]


class Chance(Struct, frozen=True):
    """A workload or step that fares differently as ties fall."""

    namespace: str | None
    subject: str
    outcomes: list[Outcome]


class Runs(Struct, frozen=True):
    count: int
    failing_seeds: list[int]
    chances: list[Chance]


class WhatIf(Placement, frozen=True):
    """Times are in seconds from the first step or, if there are manifests, from when those are applied."""

    steps: list[StepResult]
    timeline: list[Entry]
    seconds: float
    settled: bool
    """Whether nothing more was due at the end."""
    start: Start
    moved: list[Moved]
    lost: list[Lost]
    availability: list[Availability]
    hindrances: list[str]
    """Why pools that would help did not grow, in sentences."""
    runs: Runs | None = None

    @property
    def well(self) -> bool:
        unlucky = self.runs is not None and bool(self.runs.failing_seeds)
        return super().well and all(step.ok for step in self.steps) and not unlucky


class _Chronicle:
    """Tells the timeline a step at a time, so that each entry follows the step that brought it."""

    def __init__(self, plane: ControlPlane, since: datetime) -> None:
        self._plane, self._since = plane, since
        self._changes, self._events = len(plane.log), len(plane.events)
        self.entries: list[Entry] = []

    @property
    def seconds(self) -> float:
        return max((self._plane.now - self._since).total_seconds(), 0.0)

    def catch_up(self) -> None:
        plane = self._plane
        changes, events = plane.log[self._changes :], plane.events[self._events :]
        self.entries += timeline_of(plane, changes, events, since=self._since)
        self._changes, self._events = len(plane.log), len(plane.events)

    def run(self, step: Step) -> StepResult:
        plane = self._plane
        clock.run_until(plane, plane.after(1 if step.action else 0))
        self.catch_up()
        start = self.seconds
        self.entries.append(Entry(start, stamp(plane.now), "step", step.command))
        return replace(verbs.run(plane, step, at_once=True), start=start, end=self.seconds)


def what_if(plane: ControlPlane, plan: Plan) -> WhatIf:
    """`plane` has just been loaded."""
    acts = bool(plan.manifests or any(step.action for step in plan.steps))
    # With nothing else to do, the ties are those of the dump's own waiting pods.
    plane.chooser.script = () if acts else tuple(plan.choices)
    change.bring_up(plane)
    plane.log, plane.events = [], []
    earlier = plane.fork()
    since = plane.after(1 if acts else 0)
    chronicle = _Chronicle(plane, since)
    if acts:
        plane.chooser.script = tuple(plan.choices)
    if plan.manifests:
        made = change.begin(plane, plan.manifests, plan.namespace)
        clock.settle(plane)
    else:
        made = change.Change(troubles(plane), {}) if acts else change.NO_CHANGE
    results = [chronicle.run(step) for step in plan.steps]
    clock.run_until(plane, None if plan.afterwards is None else plane.after(plan.afterwards))
    chronicle.catch_up()
    if unused := plane.chooser.script:
        plane.warnings.add("there were fewer ties than --choices, and some were not used", ",".join(unused[:5]))

    timeline = chronicle.entries
    affected = aftermath.entries_by_workload(timeline)
    thinned = {whose for whose, entries in affected.items() if any(map(aftermath.removed_on_purpose, entries))}
    timeline += _skews(plane, thinned, chronicle.seconds)
    at_start = _pods_of(earlier, list(affected))
    fates = [fate for whose, entries in affected.items() for fate in aftermath.fates(whose, at_start[whose], entries)]
    touched = {entry.node for entry in timeline if entry.kind == "node"}
    return WhatIf(
        **asdict(placement_of(plane, made)),
        steps=results,
        timeline=timeline,
        seconds=chronicle.seconds,
        settled=plane.agenda.next_due() is None,
        start=Start(
            [pod for pods in at_start.values() for pod in pods],
            [node for node in node_states(earlier) if node.name in touched] if touched else [],
        ),
        moved=[fate for fate in fates if isinstance(fate, Moved)],
        lost=[fate for fate in fates if not isinstance(fate, Moved)],
        availability=aftermath.availability(plane, plane.log, since, at_start),
        hindrances=hindrances(plane),
    )


def _skews(plane: ControlPlane, thinned: Collection[Whose], seconds: float) -> Iterator[Entry]:
    """A spread is checked only when a pod is placed, so a rollout or a scaling down breaks it with no event."""
    for ref in pods_by_workload(plane.store) if thinned else ():
        if (ref.namespace, str(ref)) in thinned and (skew := skew_of(plane, ref)):
            yield Entry(seconds, stamp(plane.now), "workload", f"is left with {skew}", ref.namespace, str(ref))


def _pods_of(plane: ControlPlane, workloads: Sequence[Whose]) -> dict[Whose, list[PodState]]:
    found: dict[Whose, list[PodState]] = {whose: [] for whose in workloads}
    for ref, pods in pods_by_workload(plane.store).items() if workloads else ():
        if (ref.namespace, str(ref)) in found:
            found[ref.namespace, str(ref)] = pod_states(plane, ref, pods)
    return found


def _step_subject(number: int, command: str) -> str:
    return f"step {number}: {command}"


def redacted(result: WhatIf) -> WhatIf:
    """Return the result with each step's command and output replaced by what a shared report may show."""
    steps = [replace(step, command=step.redacted_command, output=step.redacted_errors) for step in result.steps]
    commands = (step.command for step in steps)
    timeline = [replace(entry, text=next(commands)) if entry.kind == "step" else entry for entry in result.timeline]
    runs = result.runs
    if runs:
        subjects = {
            _step_subject(number, step.command): _step_subject(number, step.redacted_command)
            for number, step in enumerate(result.steps, 1)
        }
        chances = [replace(each, subject=subjects.get(each.subject, each.subject)) for each in runs.chances]
        runs = replace(runs, chances=chances)
    return replace(result, steps=steps, timeline=timeline, runs=runs)


def _outcomes(result: WhatIf) -> dict[tuple[str | None, str], str]:
    """Where pods land always depends on chance, so only how workloads and steps fare is compared."""
    dips = {(a.namespace, a.workload): a.lowest for a in result.availability if a.lowest_seconds is not None}
    faults = {(f.namespace, f.workload, f.kind) for f in result.faults if f.status != "cured"}
    said: dict[tuple[str | None, str], str] = {
        (None, _step_subject(number, step.command)): "succeeds" if step.ok else "fails"
        for number, step in enumerate(result.steps, 1)
    }
    for each in result.workloads:
        whose = each.namespace, each.workload
        parts = [f"{each.ready} ready", *([f"{each.pending} Pending"] if each.pending else [])]
        parts += [word for kind, word in _OTHER_FAULTS.items() if (*whose, kind) in faults]
        parts += [f"down to {dips[whose]} on the way"] if dips.get(whose, each.ready) < each.ready else []
        said[whose] = ", ".join(parts)
    return said


def what_if_over_seeds(plane: ControlPlane, plan: Plan, seeds: Sequence[int]) -> WhatIf:
    """The result for the first seed, with what differs among them all."""
    first: WhatIf | None = None
    failing, seen = [], {}
    for seed in seeds:
        twin = plane.fork()
        twin.chooser = Chooser(seed)
        result = what_if(twin, plan)
        first, seen[seed] = first or result, _outcomes(result)
        failing += [] if result.well else [seed]
    chances = []
    for subject in dict.fromkeys(subject for said in seen.values() for subject in said):
        tally: dict[str, list[int]] = defaultdict(list)
        for seed, said in seen.items():
            tally[said.get(subject, "no pods")].append(seed)
        if len(tally) > 1:
            commonest_first = sorted(tally.items(), key=lambda item: -len(item[1]))
            chances.append(Chance(*subject, [Outcome(*item) for item in commonest_first]))
    assert first is not None
    return replace(first, runs=Runs(len(seeds), failing, chances))
