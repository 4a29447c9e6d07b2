"""Fixes where pools grow: to wait, to raise a maximum, or to change the pods so that a new node will do."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.fixes import families
from podplan.analysis.fixes.remedy import Cost, Remedy
from podplan.analysis.fixes.results import Attempt, Fix, FixKind
from podplan.analysis.fixes.situation import situation_in
from podplan.analysis.fixes.trial import verdict
from podplan.analysis.forecast import MOST_NODES, new_nodes_under
from podplan.cluster.controllers.registration import free_names
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import growth
from podplan.cluster.production.autoscaler import ExpansionOption
from podplan.cluster.production.estimator import add_nodes
from podplan.cluster.production.pools import members, pools_of
from podplan.cluster.store import Ref
from podplan.model.limits import MAX_GROUP_NODES

WAIT = "wait for the autoscaler"

_MOST_POOLS, _MOST_NODES_OF_A_POOL = 3, 8


class Prospects(NamedTuple):
    falls_short: bool = False
    """Whether growth is known not to be enough. Only then are changes tried with it: otherwise any might pass."""
    fixes: Sequence[Fix] = ()
    tried: Sequence[Attempt] = ()
    remedies: Sequence[Remedy] = ()
    """Changes that only new nodes suggest."""


def _higher_maximums(plane: ControlPlane, patient: Ref, full: list[str]) -> list[Fix]:
    fork = plane.fork()
    fork.assumptions = replace(fork.assumptions, grow=(*fork.assumptions.grow, *((p, MAX_GROUP_NODES) for p in full)))
    trial = verdict(fork, patient, growing=True)
    sizes = [(pool, len(members(fork, pool))) for pool in pools_of(plane) if pool.name in full]
    raised = [f"pool {pool.name} from {pool.max_size} to {size}" for pool, size in sizes if size > (pool.max_size or 0)]
    summary = f"raise the maximum of {' and '.join(raised)}"
    return [Fix(summary, [], trial.result, trial.moves, FixKind.NODES)] if trial.works and raised else []


def _for_new_nodes(plane: ControlPlane, patient: Ref, options: list[ExpansionOption], missing: int) -> list[Remedy]:
    """Derived with the nearest pools' new nodes in place, and no waiting pod on them."""
    fork = plane.fork()
    for option in sorted(options, key=lambda option: len(option.refusals))[:_MOST_POOLS]:
        headroom = (option.pool.max_size or MAX_GROUP_NODES) - len(members(fork, option.pool))
        count = max(min(missing, headroom, _MOST_NODES_OF_A_POOL), 0)
        add_nodes(fork, option.template, list(islice(free_names(fork, option.template), count)))
    situation = situation_in(fork, patient)
    # The obstacle is dropped since no present node may have it, and a step cannot name a node that is yet to come.
    return [
        replace(remedy, obstacle="")
        for remedy in (families.remedies(situation) if situation else ())
        if remedy.pod and not remedy.before and remedy.cost < Cost.CONTROL_PLANE
    ]


def prospects(plane: ControlPlane, patient: Ref) -> Prospects:
    """The plane is not changed."""
    grown = plane.fork()
    trial = verdict(grown, patient, growing=True)
    if trial.works:
        return Prospects(fixes=[Fix(WAIT, [], trial.result, trial.moves, FixKind.WAIT)])
    situation, known = situation_in(grown, patient), growth.ADDED(plane)
    added = len(growth.ADDED(grown)) - len(known)
    if situation is None or added >= MOST_NODES:  # the forecast stopped, where the autoscaler would go on
        return Prospects()
    options = [o for pool in pools_of(grown) if pool.grows and (o := growth.best_option(grown, pool, situation.pod))]
    helps = new_nodes_under(grown, situation.own, known) or not all(option.refusals for option in options)
    tried = [Attempt(WAIT, trial.result, FixKind.WAIT)] if added and helps else []
    full = [
        o.pool.name
        for o in options
        if not o.refusals and o.pool.max_size and len(members(grown, o.pool)) >= o.pool.max_size
    ]
    refusing = [option for option in options if option.refusals and not option.limit]
    return Prospects(
        True,
        _higher_maximums(plane, patient, full) if full else [],
        tried,
        _for_new_nodes(grown, patient, refusing, situation.missing) if refusing or tried else [],
    )
