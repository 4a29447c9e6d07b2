"""Rollouts: the one that the manifests start or, for every other workload, a restart."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check import symptoms
from podplan.analysis.check.course import Course, Stage, run_out
from podplan.analysis.check.exploring import Ailments, Exploration, explore
from podplan.analysis.check.inspection import Harm, Inspection
from podplan.analysis.check.scene import Scene
from podplan.analysis.check.search import Ending
from podplan.analysis.check.symptoms import Ailment
from podplan.analysis.spreads import have_hard_spread
from podplan.cluster import clock
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import timing
from podplan.cluster.store import Ref
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet
from podplan.verbs import steps
from podplan.verbs.shell import kubectl

RULES: dict[Ailment, str] = {"stuck": "rollout-stuck", "skewed": "rollout-skew"}

_SECOND_LOOK = 300
"""The states for a restart before the manifests, or after a fix."""
_FROM_ONE_PLACEMENT = "the restart begins from one placement"
_READY_AT_ONCE = "pods are ready at once"
_SKEWS_WITH_SLOW_STARTS = (
    "a restart can end outside its hard spread if pods take time to start, as real ones do; "
    "--startup-time 10s shows how"
)


class Restart(NamedTuple):
    workload: Ref
    budget: int
    sought: tuple[Ailment, ...]


def restart_step(ref: Ref) -> str:
    return kubectl("rollout", "restart", "-n", ref.namespace, f"{ref.kind.partition('.')[0].lower()}/{ref.name}")


def obstacle(scene: Scene, ref: Ref) -> str | None:
    """Why a restart would show nothing."""
    workload = scene.plane.store.find(*ref)
    if not isinstance(workload, symptoms.Rolling) or symptoms.held_back(workload):
        return symptoms.held_back(workload)
    _, due, complete = symptoms.progress_of(workload)
    return "it has no pods to replace" if not due else None if complete else "it is not whole to begin with"


def _cannot_go_wrong(scene: Scene, restart: Restart) -> bool:
    pods = scene.workloads.get(restart.workload, [])
    if "skewed" in restart.sought and have_hard_spread(pods):
        return False
    if "stuck" not in restart.sought:
        return True
    return scene.headroom.holds(pods)


def _ailments(ref: Ref, ending: Ending) -> Ailments:
    ailing = symptoms.rollout_ailment(ending.plane, ref, symptoms.stranded(ending.plane, ending.pods).get(ref))
    return {(ailing[0], ref): ailing[1]} if ailing else {}


def try_restart(scene: Scene, restart: Restart) -> Exploration:
    if _cannot_go_wrong(scene, restart):
        return Exploration(counts_are_settled=True, spreads_are_settled=True)
    ref, step = restart.workload, steps.parse(restart_step(restart.workload))

    def begin(plane: ControlPlane) -> None:
        steps.run(plane, step, at_once=True)
        run_out(plane)

    second = partial(clock.run_until, end=scene.plane.after(1))
    course = Course(scene.plane, [Stage(second, second), Stage(begin, run_out)])
    witness = course.run()
    spread = have_hard_spread(scene.workloads[ref])
    sought = [ailment for ailment in restart.sought if ailment == "stuck" or spread]
    return explore(
        course,
        witness,
        partial(_ailments, ref),
        restart.budget,
        spreads=[ref] * ("skewed" in sought),
        enough=lambda found: all((ailment, ref) in found.sightings for ailment in sought),
    )


def _skews_with_slow_starts(scene: Scene, restart: Restart) -> bool:
    """Pods that are ready at once replace the old ones one by one, and real ones come in batches."""
    plane = scene.plane.fork()
    plane.assumptions = replace(plane.assumptions, startup_seconds=1)
    return ("skewed", restart.workload) in try_restart(Scene(plane), restart).sightings


def _start_at_once(scene: Scene, ref: Ref) -> bool:
    return not any(timing.startup_seconds(scene.plane, pod) for pod in scene.workloads.get(ref, [])[:1])


def _warn_of_slow_starts(inspection: Inspection, spared: list[Restart]) -> None:
    scene = inspection.scene
    doubted = [
        Restart(ref, min(budget, _SECOND_LOOK), ("skewed",))
        for ref, budget, _ in spared
        if have_hard_spread(scene.workloads[ref]) and _start_at_once(scene, ref)
    ]
    for restart, skews in zip(doubted, inspection.sweep("Restarting", _skews_with_slow_starts, doubted), strict=True):
        if skews:
            scene.plane.warnings.add(_SKEWS_WITH_SLOW_STARTS, f"{restart.workload.namespace}/{restart.workload}")


def _neighbours(inspection: Inspection) -> Iterator[Ref]:
    """Those that a lack of room could stop: a DaemonSet that does not surge makes its own."""
    scene, subjects = inspection.scene, set(inspection.arrival.subjects)
    for ref in scene.workloads:
        workload = scene.plane.store.find(*ref)
        in_place = isinstance(workload, DaemonSet) and not workload.spec.update_strategy.rolling_update.max_surge
        if ref not in subjects and not in_place and not obstacle(scene, ref):
            yield ref


def _harm(found: Exploration, ailment: Ailment, ref: Ref, *, on_arrival: bool) -> Iterator[Harm]:
    if sighting := found.sightings.get((ailment, ref)):
        luck = "as ties may fall, " * (ailment == "stuck" and not found.always(ailment, ref))
        message = f"{luck}{'its rollout' if on_arrival else 'a restart'} {sighting.message}"
        yield Harm(ref, message, [] if on_arrival else [restart_step(ref)], sighting.choices, on_arrival=on_arrival)


def examine(ailment: Ailment, inspection: Inspection) -> Iterator[Harm]:
    arrival, scene, rule = inspection.arrival, inspection.scene, RULES[ailment]
    started = arrival.rolling if inspection.leads else []

    def conclude(ref: Ref, found: Exploration, *assumed: str) -> None:
        spread = ailment == "skewed" and have_hard_spread(scene.workloads.get(ref, []))
        pace = [_READY_AT_ONCE] * (spread and _start_at_once(scene, ref))
        inspection.conclude(rule, ref, found.conclusion(ailment, ref), found.states, *assumed, *pace)

    for ref in started:
        conclude(ref, arrival.exploration)
        yield from _harm(arrival.exploration, ailment, ref, on_arrival=True)
    restartable = []
    for ref in arrival.subjects:
        if ref not in arrival.rolling and isinstance(scene.plane.store.find(*ref), symptoms.Rolling):
            if reason := obstacle(scene, ref):
                inspection.skip(rule, reason, ref)
            else:
                restartable.append(ref)
    sought = tuple(one for one, name in RULES.items() if name in inspection.rules)
    restarts = inspection.share(Restart(ref, inspection.budget // len(restartable), sought) for ref in restartable)
    outcomes = dict(zip(restarts, inspection.sweep("Restarting", try_restart, restarts), strict=True))
    for restart, found in outcomes.items():
        conclude(restart.workload, found, _FROM_ONE_PLACEMENT)
        yield from _harm(found, ailment, restart.workload, on_arrival=False)
    if ailment == "skewed":
        _warn_of_slow_starts(inspection, [restart for restart, found in outcomes.items() if not found.sightings])
    others = inspection.share(Restart(ref, 0, ("stuck",)) for ref in _neighbours(inspection) if ailment == "stuck")
    for restart, found in zip(others, inspection.sweep("Restarting neighbours", try_restart, others), strict=True):
        yield from _harm(found, ailment, restart.workload, on_arrival=False)
    tried = {"rollout": len(started), "restart": len(restarts), "neighbour's restart": len(others)}
    if any(tried.values()):
        inspection.cover(rule, ", ".join(counted(count, noun) for noun, count in tried.items() if count))
    elif all(skipped.rule != rule for skipped in inspection.skipped):
        inspection.skip(rule, "there is no rollout to try")


def recurs(ailment: Ailment, scene: Scene, harm: Harm) -> bool:
    """A rollout that the manifests start is new, whatever a restart would have done."""
    if harm.on_arrival or obstacle(scene, harm.workload):
        return False
    found = scene.recall(try_restart, Restart(harm.workload, _SECOND_LOOK, (ailment,)))
    return (ailment, harm.workload) in found.sightings
