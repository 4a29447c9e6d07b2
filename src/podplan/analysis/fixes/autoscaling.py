"""Fixes for a cluster with an autoscaler: wait, raise a pool's maximum, or change the pods to suit a new node."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.fixes import strategies
from podplan.analysis.fixes.blockers import blockers_in
from podplan.analysis.fixes.candidate import Cost, FixCandidate
from podplan.analysis.fixes.results import Attempt, Fix, FixKind
from podplan.analysis.fixes.trial import judge_fork
from podplan.analysis.forecast import MAX_FORECAST_NODES, new_nodes_under
from podplan.autoscaling import controller
from podplan.autoscaling.base import ADDED_NODES, ExpansionOption
from podplan.autoscaling.estimator import add_nodes
from podplan.autoscaling.pools import members, pools_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.nodes.registration import free_names
from podplan.model.limits import MAX_GROUP_NODES

WAIT = "wait for the autoscaler"

_MAX_POOLS, _MAX_NODES_OF_A_POOL = 3, 8


class ScaleUpAdvice(NamedTuple):
    """What the autoscaler can do for a workload."""

    falls_short: bool = False
    """Whether growth is known not to be enough. Only then are changes tried with it: otherwise any might pass."""
    fixes: Sequence[Fix] = ()
    tried: Sequence[Attempt] = ()
    candidates: Sequence[FixCandidate] = ()
    """Changes that only new nodes suggest."""


def _higher_maximums(plane: ControlPlane, target: Ref, full: list[str]) -> list[Fix]:
    """Return the fix of raising these pools' maximum sizes, if that works."""
    fork = plane.fork()
    fork.assumptions = replace(fork.assumptions, grow=(*fork.assumptions.grow, *((p, MAX_GROUP_NODES) for p in full)))
    trial = judge_fork(fork, target, growing=True)
    sizes = [(pool, len(members(fork, pool))) for pool in pools_of(plane) if pool.name in full]
    raised = [f"pool {pool.name} from {pool.max_size} to {size}" for pool, size in sizes if size > (pool.max_size or 0)]
    summary = f"raise the maximum of {' and '.join(raised)}"
    return [Fix(summary, [], trial.result, trial.moves, FixKind.NODES)] if trial.works and raised else []


def _for_new_nodes(
    plane: ControlPlane, target: Ref, options: list[ExpansionOption], missing: int
) -> list[FixCandidate]:
    """Return the changes to the pods that would let them use new nodes of the pools that come nearest."""
    fork = plane.fork()
    for option in sorted(options, key=lambda option: len(option.refusals))[:_MAX_POOLS]:
        headroom = (option.pool.max_size or MAX_GROUP_NODES) - len(members(fork, option.pool))
        count = max(min(missing, headroom, _MAX_NODES_OF_A_POOL), 0)
        add_nodes(fork, option.template, list(islice(free_names(fork, option.template), count)))
    blockers = blockers_in(fork, target)
    proposed = strategies.candidates(blockers) if blockers else []
    # The obstacle is dropped since no present node may have it, and a step cannot name a node that is yet to come.
    edits = (candidate for candidate in proposed if candidate.edit_pod and not candidate.steps_before)
    return [replace(candidate, obstacle="", nodes=None) for candidate in edits if candidate.cost < Cost.CONTROL_PLANE]


def scale_up_advice(plane: ControlPlane, target: Ref) -> ScaleUpAdvice:
    """Let the autoscaler act on a fork, and return what that shows. The plane is not changed."""
    grown = plane.fork()
    trial = judge_fork(grown, target, growing=True)
    if trial.works:
        return ScaleUpAdvice(fixes=[Fix(WAIT, [], trial.result, trial.moves, FixKind.WAIT)])
    blockers, known = blockers_in(grown, target), ADDED_NODES(plane)
    added = len(ADDED_NODES(grown)) - len(known)
    if blockers is None or added >= MAX_FORECAST_NODES:  # the forecast stopped, where the autoscaler would go on
        return ScaleUpAdvice()
    options = [o for pool in pools_of(grown) if pool.grows and (o := controller.best_option(grown, pool, blockers.pod))]
    helps = new_nodes_under(grown, blockers.placed_pods, known) or not all(option.refusals for option in options)
    tried = [Attempt(WAIT, trial.result, FixKind.WAIT)] if added and helps else []
    suitable = (option.pool for option in options if not option.refusals)
    full = [pool.name for pool in suitable if pool.max_size and len(members(grown, pool)) >= pool.max_size]
    refusing = [option for option in options if option.refusals and not option.limit]
    fixes = _higher_maximums(plane, target, full) if full else []
    candidates = _for_new_nodes(grown, target, refusing, blockers.missing) if refusing or tried else []
    return ScaleUpAdvice(True, fixes, tried, candidates)
