"""Runs a fix's very steps on a fork, and sees what they do to the workload and to its neighbours."""

from collections import Counter
from collections.abc import Sequence

from podplan.analysis.fixes.patient import placed_and_wanted, shortfall
from podplan.analysis.fixes.results import Trial
from podplan.analysis.forecast import MOST_NODES, hasten, new_nodes_under
from podplan.analysis.placement import active_pods
from podplan.cluster import clock
from podplan.cluster.chance import Chooser
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import timing
from podplan.cluster.production.growth import ADDED
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.errors import PodplanError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.model.workloads import Workload
from podplan.scheduler.rules import some

_SPARE_SECONDS = 60
_MOST_SHARES = 6


def _run_steps(plane: ControlPlane, steps: Sequence[str]) -> str | None:
    """Changes the plane. Returns the error of the first step that fails."""
    from podplan.verbs.steps import parse, run

    for line in steps:
        try:
            done = run(plane, parse(line))
        except PodplanError as error:
            return str(error)
        if not done.ok:
            return " ".join(done.output[-1:])
    return None


def wait_for(plane: ControlPlane, patient: Ref) -> None:
    """Runs the clock until the workload is whole, or for as long as a rollout of one pod at a time could take."""
    workload, assumed, pace = plane.store.find(*patient), plane.assumptions, 0.0
    if isinstance(workload, Workload):
        grace = workload.spec.template.spec.termination_grace_period_seconds * assumed.use_grace_periods
        startups = (timing.startup_seconds(plane, pod) for pod in active_pods(plane, workload))
        each = workload.spec.min_ready_seconds + next(startups, assumed.startup_seconds) + grace
        pace = each * (placed_and_wanted(plane, workload)[1] + 1)
    end = plane.after(pace + _SPARE_SECONDS * assumed.use_grace_periods)
    clock.run_until(plane, end, lambda: not shortfall(plane, patient))


def grow_for(plane: ControlPlane, patient: Ref) -> int:
    """Lets the autoscaler add nodes until the workload is whole or it has no more to give. Says how many it added."""
    total = 0
    while shortfall(plane, patient) and (added := hasten(plane, MOST_NODES - total)):
        total += added
        wait_for(plane, patient)
    return total


def _touched(plane: ControlPlane) -> list[tuple[Pod, bool, Pod | None]]:
    """Each pod that was written to since the fork: as first seen, whether it was there before, and as it is."""
    pods: dict[str, tuple[Pod, bool, Pod | None]] = {}
    for change in plane.log:
        if isinstance(pod := change.old or change.new, Pod):
            first, existed, _ = pods.get(pod.uid, (pod, change.old is not None, None))
            pods[pod.uid] = first, existed, change.new if isinstance(change.new, Pod) else None
    return list(pods.values())


def _side_effects(plane: ControlPlane, own: Ref) -> tuple[list[str], list[str]]:
    """The harm done to other workloads since the fork, and all that was moved."""
    stopped: Counter[Ref] = Counter()
    started: Counter[Ref] = Counter()
    waiting: Counter[Ref] = Counter()
    for first, existed, new in _touched(plane):
        ref, old = workload_of(plane.store, first), first if existed else None
        ran, runs = (bool(pod and pod.active and pod.node) for pod in (old, new))
        waited, waits = (bool(pod and pod.active and not pod.node) for pod in (old, new))
        stopped[ref] += ran and not runs
        started[ref] += runs and not ran
        waiting[ref] += waits - waited
    harm, moves = [], []
    for ref, lost in stopped.items():
        name = str(ref) if ref.namespace == own.namespace else f"{ref} in {ref.namespace}"
        if ref == own:
            moves += [f"replaces {counted(lost, 'running pod')}"] * bool(lost)
        elif waiting[ref] > 0:
            harm.append(f"leaves {counted(waiting[ref], 'pod')} of {name} Pending")
        elif lost > started[ref]:
            harm.append(f"takes {counted(lost - started[ref], 'pod')} from {name} for good")
        elif lost:
            moves.append(f"moves {counted(lost, 'pod')} of {name}")
        elif started[ref]:
            moves.append(f"starts {counted(started[ref], 'pod')} of {name}")
    return harm, moves


def _whereabouts(plane: ControlPlane, workload: Object) -> str:
    """`6 of 6 run, 2/2/2`: by node, or by the widest domain that its pods are spread over."""
    pods = [pod for pod in active_pods(plane, workload) if pod.node]
    running = "{} of {} run".format(*placed_and_wanted(plane, workload))
    nodes = Counter(pod.node for pod in pods)
    if len(nodes) <= 1:
        return f"{running}, on {pods[0].node}" if pods else running
    key = next((c.topology_key for c in pods[-1].spec.topology_spread_constraints if c.topology_key != HOSTNAME), "")
    found = (plane.get(Node, "", pod.node) for pod in pods)
    domains = Counter(node and node.labels.get(key) for node in found)
    shares, by = (nodes, "") if None in domains else (domains, f" by {key.rpartition('/')[2]}")
    if len(shares) > _MOST_SHARES:
        return f"{running}, on {len(nodes):,} nodes"
    return f"{running}, {'/'.join(map(str, sorted(shares.values(), reverse=True)))}{by}"


def verdict(plane: ControlPlane, patient: Ref, *, growing: bool = False) -> Trial:
    """Judges a fork by all that has happened on it. If it is `growing`, the autoscaler has its turn first."""
    wait_for(plane, patient)
    known = set(ADDED(plane))
    if growing:
        grow_for(plane, patient)
    workload = plane.store.find(*patient)
    if (lack := shortfall(plane, patient)) or workload is None:
        return Trial(False, lack or "", plane)
    harm, moves = _side_effects(plane, workload_of(plane.store, workload))
    if harm:
        return Trial(False, f"it {some(harm)}")
    if nodes := new_nodes_under(plane, active_pods(plane, workload), known):
        # What else starts on new nodes is not this change's doing.
        moves = [f"the autoscaler adds {nodes}", *(move for move in moves if not move.startswith("starts"))]
    return Trial(True, _whereabouts(plane, workload), plane, moves)


def try_steps(
    plane: ControlPlane, patient: Ref, steps: Sequence[str], *, repeats: int = 0, growing: bool = False
) -> Trial:
    """The steps work if the workload ends whole, its rollout ends, and no neighbour is the worse for it.

    Success that met a tie is repeated with other draws, so that a fix does not rest on luck.
    """

    def once(seed: int | None) -> tuple[Trial, bool]:
        fork = plane.fork()
        if seed is not None:
            fork.chooser = Chooser(seed)
        error = _run_steps(fork, steps)
        trial = Trial(False, f"refused: {error}") if error else verdict(fork, patient, growing=growing)
        return trial, bool(fork.chooser.made)

    first, tied = once(None)
    for seed in range(1, 1 + repeats * (first.works and tied)):
        again, _ = once(seed)
        if not again.works:
            return again._replace(result=f"as ties may fall, {again.result}")
    return first
