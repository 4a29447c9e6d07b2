"""Plays steps on a cluster, and reports what follows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from podplan.analysis import aftermath, baseline, change
from podplan.analysis.aftermath import Availability, Lost, Moved, WorkloadKey
from podplan.analysis.baseline import ScaledNode
from podplan.analysis.faults import observe_faults
from podplan.analysis.place import NodeState, Placement, PodState, node_states, placement_of, pod_states
from podplan.analysis.pools import hindrances
from podplan.analysis.spreads import skews_since
from podplan.analysis.timeline import TimelineEntry, timeline_of
from podplan.autoscaling.descheduler import controller as descheduler
from podplan.cluster.choices import Chooser
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import timestamp
from podplan.cluster.store import Ref
from podplan.readers.manifests import Manifest
from podplan.simulator import clock
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from podplan.steps.redaction import VERBS_WITH_SHOWN_OUTPUT
from podplan.steps.runner import Step, StepResult

_OTHER_FAULTS = {"failed": "some Failed", "refused": "some refused", "loop": "never settles"}


class Scenario(NamedTuple):
    """What to play: the manifests to apply first, and then the steps."""

    steps: Sequence[Step] = ()
    manifests: Sequence[Manifest] = ()
    namespace: str | None = None
    afterwards: float | None = None
    """The seconds to run on after the last step. With None, until nothing is due."""
    choices: Sequence[str] = ()
    """The choices to make at the first ties, as `check` reports them."""


class InitialState(Struct, frozen=True):
    """The pods and nodes that the timeline changes, as they were before it. All others were as they are at the end."""

    pods: list[PodState]
    nodes: list[NodeState]


class SeedOutcome(Struct, frozen=True):
    """One way in which a workload or step can end, and the seeds that lead to it."""

    text: str
    seeds: list[int]


class SeedDependent(Struct, frozen=True):
    """A workload or step whose outcome depends on how ties are broken."""

    namespace: str | None
    subject: str
    outcomes: list[SeedOutcome]


class Runs(Struct, frozen=True):
    """The result of --runs: what differed between seeds."""

    count: int
    failing_seeds: list[int]
    chances: list[SeedDependent]


class WhatIf(Placement, frozen=True):
    """The result of `what-if`: the final placement, and how it came about.

    Times are in seconds from the first step or, if there are manifests, from when those are applied.
    """

    steps: list[StepResult]
    timeline: list[TimelineEntry]
    seconds: float
    settled: bool
    """Whether nothing more was due at the end."""
    start: InitialState
    moved: list[Moved]
    lost: list[Lost]
    availability: list[Availability]
    hindrances: list[str]
    """Why pools that would help did not grow, in sentences."""
    runs: Runs | None = None
    nodes_added: list[ScaledNode] = []
    nodes_removed: list[ScaledNode] = []
    """Both are by the autoscalers. The pods that would have been moved `anyway` are not in `moved` or `lost`."""
    broken_budgets: list[str] = []
    """The PodDisruptionBudgets that `--force-after-timeout` violated, each as `namespace/name`."""

    @property
    def ok(self) -> bool:
        """True if no fault is new, every step succeeded, no budget was broken, and no other seed failed."""
        fails_with_a_seed = self.runs is not None and bool(self.runs.failing_seeds)
        steps_are_ok = all(step.ok for step in self.steps) and not self.broken_budgets
        return super().ok and steps_are_ok and not fails_with_a_seed


class _Recorder:
    """Runs steps and builds the timeline between them, so that each entry follows the step that caused it."""

    def __init__(self, plane: ControlPlane, since: datetime) -> None:
        self._plane, self._since = plane, since
        self._changes, self._events = len(plane.log), len(plane.events)
        self.entries: list[TimelineEntry] = []
        self.deleted: set[tuple[str, str]] = set()
        """The namespace and name of each pod that a `delete` step removed, itself or with its owner or namespace."""

    @property
    def seconds(self) -> float:
        return max((self._plane.now - self._since).total_seconds(), 0.0)

    def catch_up(self) -> None:
        """Add the entries for all that has happened since the last call."""
        plane = self._plane
        changes, events = plane.log[self._changes :], plane.events[self._events :]
        self.entries += timeline_of(plane, changes, events, since=self._since)
        self._changes, self._events = len(plane.log), len(plane.events)

    def run(self, step: Step) -> StepResult:
        plane = self._plane
        clock.run_until(plane, plane.after(0 if step.read_only else 1))
        self.catch_up()
        start = self.seconds
        self.entries.append(TimelineEntry(start, timestamp(plane.now), "step", step.command))
        result = runner.run(plane, step, at_once=True)
        if step.verb == "delete":
            self.deleted.update(aftermath.deleted_pods(plane.log[self._changes :]))
        return replace(result, start=start, end=self.seconds)


def what_if(plane: ControlPlane, scenario: Scenario) -> WhatIf:
    """Play the steps on `plane`, which has just been loaded, and leave it in its final state."""
    changes_something = bool(scenario.manifests or not all(step.read_only for step in scenario.steps))
    # With nothing else to do, the ties are those of the dump's own waiting pods.
    plane.chooser.script = () if changes_something else tuple(scenario.choices)
    if scenario.choices:  # they are those of a run of `check`, in which no pass takes up a tie
        descheduler.hold(plane)
    start_cluster(plane)
    plane.log = []
    earlier = plane.fork()
    since = plane.after(1 if changes_something else 0)
    recorder = _Recorder(plane, since)
    if changes_something:
        plane.chooser.script = tuple(scenario.choices)
    if scenario.manifests:
        applied = change.apply(plane, scenario.manifests, scenario.namespace)
        clock.settle(plane)
    else:
        applied = change.ApplyResult(observe_faults(plane), {}) if changes_something else change.NO_CHANGE
    results = [recorder.run(step) for step in scenario.steps]
    clock.run_until(plane, None if scenario.afterwards is None else plane.after(scenario.afterwards))
    recorder.catch_up()
    if unused := plane.chooser.script:
        plane.warnings.add("there were fewer ties than --choices, and some were not used", ",".join(unused[:5]))

    # If the steps only wait, the run is its own baseline, and what the autoscalers did is what was asked about.
    only_waits = not scenario.manifests and all(s.read_only or s.verb in ("wait", "sleep") for s in scenario.steps)
    unprompted = None if only_waits else baseline.without_steps(earlier, plane)
    added, removed = baseline.scaled_nodes(earlier, plane, unprompted)
    evicted = baseline.evicted_anyway(plane, plane if only_waits else unprompted)
    if applied.before is not None and (unprompted or (only_waits and (removed or evicted))):
        applied = applied._replace(before=baseline.faults_anyway(applied.before, unprompted or plane, plane))
    timeline, bystanders = baseline.mark_anyway(
        plane, recorder.entries, added, removed, set() if only_waits else evicted
    )
    touched_workloads = aftermath.entries_by_workload(timeline)
    affected = {key: entries for key, entries in touched_workloads.items() if key not in bystanders}
    skews = skews_since(unprompted or earlier, plane, affected)
    skews = {ref: skew for ref, skew in skews.items() if (ref.namespace, str(ref)) not in bystanders}
    timeline += _skew_entries(plane, skews, recorder.seconds)
    at_start = _pods_of(earlier, list(touched_workloads))
    moved_anyway = {
        (entry.namespace, entry.pod, entry.node) for entry in timeline if entry.anyway and entry.kind == "stopped"
    }
    disrupted = [
        pod
        for key in affected
        for pod in aftermath.moved_and_lost(key, at_start[key], affected[key])
        if (pod.namespace, pod.pod, pod.node) not in moved_anyway
    ]
    touched = {entry.node for entry in timeline if entry.kind == "node"}
    placement, began_with = placement_of(plane, applied), {key: at_start[key] for key in affected}
    return WhatIf(
        **asdict(placement),
        steps=results,
        timeline=timeline,
        seconds=recorder.seconds,
        settled=plane.workqueue.next_due() is None,
        start=InitialState(
            [pod for pods in at_start.values() for pod in pods],
            [node for node in node_states(earlier, kept={}) if node.name in touched] if touched else [],
        ),
        moved=[pod for pod in disrupted if isinstance(pod, Moved)],
        lost=[pod for pod in disrupted if isinstance(pod, Lost) and (pod.namespace, pod.pod) not in recorder.deleted],
        availability=aftermath.availability(plane, plane.log, since, began_with, placement.workloads),
        hindrances=hindrances(plane),
        nodes_added=added,
        nodes_removed=removed,
        broken_budgets=sorted({key for step in results for key in _budgets_broken_by(step)}),
    )


def _budgets_broken_by(step: StepResult) -> list[str]:
    return [f"{pod.namespace}/{budget}" for pod in step.forced for budget in pod.budgets]


def _skew_entries(plane: ControlPlane, skews: Mapping[Ref, str], seconds: float) -> Iterator[TimelineEntry]:
    for ref, skew in skews.items():
        yield TimelineEntry(seconds, timestamp(plane.now), "workload", f"is left with {skew}", ref.namespace, str(ref))


def _pods_of(plane: ControlPlane, workloads: Sequence[WorkloadKey]) -> dict[WorkloadKey, list[PodState]]:
    found: dict[WorkloadKey, list[PodState]] = {key: [] for key in workloads}
    if not workloads:
        return found
    for ref, pods in pods_by_workload(plane.store).items():
        if (ref.namespace, str(ref)) in found:
            found[ref.namespace, str(ref)] = pod_states(plane, ref, pods)
    return found


def _step_subject(number: int, command: str) -> str:
    return f"step {number}: {command}"


def _redacted_step(step: StepResult) -> StepResult:
    shown = [line for line in step.output if line not in step.errors] if step.verb in VERBS_WITH_SHOWN_OUTPUT else []
    errors = step.redacted_errors
    return replace(step, command=step.redacted_command, output=[*shown, *errors], errors=errors)


def redacted(result: WhatIf) -> WhatIf:
    """Return the result with each step's command and output replaced by what a shared report may show."""
    steps = [_redacted_step(step) for step in result.steps]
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


def _step_outcome(step: StepResult) -> str:
    if not step.ok:
        return "fails"
    return "breaks a disruption budget" if _budgets_broken_by(step) else "succeeds"


def _outcomes(result: WhatIf) -> dict[tuple[str | None, str], str]:
    """Describe how each step and workload ended. Nodes are left out, since they always depend on the seed."""
    dips = {(a.namespace, a.workload): a.lowest for a in result.availability if a.lowest_seconds is not None}
    faults = {(f.namespace, f.workload, f.kind) for f in result.faults if f.status != "cured"}
    outcomes: dict[tuple[str | None, str], str] = {
        (None, _step_subject(number, step.command)): _step_outcome(step) for number, step in enumerate(result.steps, 1)
    }
    for each in result.workloads:
        key = each.namespace, each.workload
        parts = [f"{each.ready} ready"]
        if each.pending:
            parts.append(f"{each.pending} Pending")
        parts += [word for kind, word in _OTHER_FAULTS.items() if (*key, kind) in faults]
        if dips.get(key, each.ready) < each.ready:
            parts.append(f"down to {dips[key]} on the way")
        outcomes[key] = ", ".join(parts)
    return outcomes


def what_if_over_seeds(plane: ControlPlane, scenario: Scenario, seeds: Sequence[int]) -> WhatIf:
    """Play the steps once with each seed. Return the first seed's result, with what differs between them all."""
    first: WhatIf | None = None
    failing, seen = [], {}
    for seed in seeds:
        fork = plane.fork()
        fork.chooser = Chooser(seed)
        result = what_if(fork, scenario)
        first, seen[seed] = first or result, _outcomes(result)
        if not result.ok:
            failing.append(seed)
    chances = []
    for subject in dict.fromkeys(subject for outcomes in seen.values() for subject in outcomes):
        seeds_by_outcome: dict[str, list[int]] = defaultdict(list)
        for seed, outcomes in seen.items():
            seeds_by_outcome[outcomes.get(subject, "no pods")].append(seed)
        if len(seeds_by_outcome) > 1:
            commonest_first = sorted(seeds_by_outcome.items(), key=lambda item: -len(item[1]))
            chances.append(SeedDependent(*subject, [SeedOutcome(*item) for item in commonest_first]))
    assert first is not None
    return replace(first, runs=Runs(len(seeds), failing, chances))
