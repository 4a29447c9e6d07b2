"""The root cause, in a sentence: why the nodes that come nearest still refuse."""

from collections.abc import Callable

import numpy as np

from podplan.analysis.fixes.families import neighbours, rollout
from podplan.analysis.fixes.families.tolerations import of_control_plane, passing
from podplan.analysis.fixes.situation import CORDON, LABELS, NEIGHBOURS, ROOM, SPREAD, TAINTS, Situation
from podplan.analysis.fixes.spelling import node_slips, unmet_by_nodes
from podplan.model.nodes import HOSTNAME
from podplan.model.quantities import readable
from podplan.model.workloads import Deployment
from podplan.scheduler.arrays import Mask
from podplan.scheduler.facts import allocatable, label_column, meeting, taint_column
from podplan.scheduler.plugins.podtopologyspread import Skew
from podplan.scheduler.rules import Stage, some
from podplan.scheduler.shapes import Term


def _in_words(situation: Situation, obstacle: str, nodes: Mask) -> str:
    """The scheduler's own explanation, for one of the nodes."""
    row = int(nodes.argmax())
    rules = [rule for rule, mask in situation.rules(obstacle) if mask[row] and rule.stage is not Stage.NARROWING]
    where = "" if rules[0].stage is Stage.PREFILTER else f"on {situation.facts.nodes[row].key}, which comes nearest, "
    return where + rules[0].explain(row)


def _are(names: list[str], one: str = "is", several: str = "are") -> str:
    return f"{some(names)} {several if names[1:] else one}"


def _and_no_other(situation: Situation, nodes: Mask) -> str:
    return ", and no other node takes these pods" * (situation.distance_of(nodes) == 1)


def _control_plane(situation: Situation) -> Mask:
    return taint_column(situation.facts).where(lambda taints: any(map(of_control_plane, taints or ())))


def _cordon(situation: Situation, nodes: Mask) -> str:
    return f"{_are(situation.names(nodes))} cordoned{_and_no_other(situation, nodes)}"


def _taints(situation: Situation, nodes: Mask) -> str:
    def in_the_way(node: int) -> str:
        return ", ".join(map(str, situation.in_the_way(situation.facts.nodes[node].spec.taints)))

    reserved = _control_plane(situation)
    rows = (nodes & ~reserved if (nodes & ~reserved).any() else nodes).nonzero()[0].tolist()
    names = [situation.facts.nodes[row].key for row in rows if in_the_way(row) == in_the_way(rows[0])]
    if all(map(passing, situation.in_the_way(situation.facts.nodes[rows[0]].spec.taints))):
        return f"{_are(names)} out of service ({in_the_way(rows[0])}){_and_no_other(situation, nodes)}"
    return f"{_are(names, 'has', 'have')} the untolerated taint {in_the_way(rows[0])}{_and_no_other(situation, nodes)}"


def _unmet(situation: Situation) -> str | None:
    for requirement in unmet_by_nodes(situation)[:1]:
        for slip in node_slips(situation, requirement)[:1]:
            names = situation.names(meeting(situation.facts, slip.meant))
            return f"no node has the label {requirement}, though {_are(names, 'has', 'have')} {slip.meant}"
        return f"no node has the label {requirement}"
    return None


def _room(situation: Situation, nodes: Mask) -> str:
    rule = max(situation.rules(ROOM), key=lambda found: int((found[1] & nodes).sum()))[0]
    resource, facts = rule.about, situation.facts
    if resource == "pods":
        return "every node that these pods may use holds as many pods as it is allowed"
    usable = nodes | situation.clear_but_for(ROOM)
    asked, whole = situation.requests[resource], allocatable(facts, resource)[usable]
    opening = f"each pod asks for {readable(resource, asked)} {resource}"
    if whole.max() < asked:
        largest = f"the largest node that it may use has {readable(resource, int(whole.max()))}"
        return f"{opening}, and {largest if whole.any() else 'no node that it may use has any'}"
    free = (whole - situation.table.used(resource)[usable]).clip(0)
    if free.max() >= asked:
        return f"{opening}, and the nodes that have so much free are short of something else"
    if not free.any():
        return f"{opening}, and none is free on a node that it may use"
    pieces = f", though {readable(resource, int(free.sum()))} {resource} is free in all" * bool(free.sum() >= asked)
    return f"{opening}, and at most {readable(resource, int(free.max()))} is free on a node that it may use{pieces}"


def _held_down(situation: Situation, skew: Skew) -> str:
    """Why the domains that hold the minimum take no pod."""
    column, key = skew.domains.column, skew.constraint.topology_key
    emptiest = skew.emptiest()
    inside = skew.domains.nodes & np.isin(column.codes, [column.code_of[value] for value in emptiest])
    unit = key.rpartition("/")[2]
    names = [value if key == HOSTNAME or unit in value.lower() else f"{unit} {value}" for value in emptiest]
    closed = situation.refused_by(TAINTS) | situation.refused_by(LABELS)
    if not (inside & ~closed).any():
        counts = _are(names, "counts as a domain", "count as domains")
        sick = taint_column(situation.facts).where(lambda taints: any(map(passing, taints or ())))
        return f"{counts}, though these pods can{'not' if (inside & sick).any() else ' never'} run there"
    if not (inside & ~closed & ~situation.refused_by(CORDON)).any():
        state = f"{_are(names)} cordoned"
    elif not (inside & ~closed & ~situation.refused_by(CORDON) & ~situation.refused_by(ROOM)).any():
        state = f"{_are(names, 'has', 'have')} no room for more than {skew.minimum()}"
    else:
        state = f"other rules keep {some(names)} at {skew.minimum()}"
    return (
        f"{state}, and maxSkew {skew.constraint.max_skew} holds the rest to {skew.minimum() + skew.constraint.max_skew}"
    )


def _spread(situation: Situation, nodes: Mask) -> str | None:
    rule = max(situation.rules(SPREAD), key=lambda found: int((found[1] & nodes).sum()))[0]
    skew, constraint = rule.about, rule.about.constraint
    if not rule.test:
        lacking = f"the nodes that would take these pods lack {constraint.topology_key}, which they are spread over"
        return _unmet(situation) or lacking
    if skew.too_few_domains:
        return (
            f"minDomains is {constraint.min_domains or 1} and {constraint.topology_key} has {len(skew.domains.codes)}, "
            f"so each domain takes at most {constraint.max_skew}"
        )
    return _held_down(situation, skew)


def _neighbours(situation: Situation, nodes: Mask) -> str | None:
    for rule, mask in situation.rules(NEIGHBOURS):
        about = rule.about
        if isinstance(about, tuple) and (slips := neighbours.companion_slips(situation, about)):
            written, meant = slips[0]
            return f"these pods must be near one with {written}, and none has that, though one has {meant}"
        if isinstance(about, Term) and (mask & nodes).any() and neighbours.apart_from_itself(situation, about):
            domains = len(np.unique(label_column(situation.facts, about.key).codes[nodes]))
            unit = "node" if about.key == HOSTNAME else about.key.rpartition("/")[2]
            return f"anti-affinity allows one of these pods per {unit}, and all {domains} that they may use have one"
    return None


_WORDS: dict[str, Callable[[Situation, Mask], str | None]] = {
    CORDON: _cordon,
    TAINTS: _taints,
    LABELS: lambda situation, _: _unmet(situation),
    ROOM: _room,
    SPREAD: _spread,
    NEIGHBOURS: _neighbours,
}


def _likeliest(situation: Situation) -> str:
    """The obstacle on the nodes that the pod was most plainly meant for."""
    for rule, _ in situation.refusals:
        if rule.stage is Stage.PREFILTER:
            return rule.plugin
    reserved = _control_plane(situation)
    unmeant = situation.refused_by(TAINTS) * (1 + 2 * reserved) + 2 * (
        situation.refused_by(LABELS) | situation.too_small
    )
    remoteness = 4 * situation.distance + unmeant
    nearest = remoteness == remoteness.min()
    found = [obstacle for obstacle, mask in situation.obstacles.items() if (mask & nearest).any()]
    return SPREAD if SPREAD in found else next(iter(found), "")


def _rollout(situation: Situation) -> str:
    if isinstance(situation.workload, Deployment) and situation.workload.spec.paused:
        return "the rollout is paused"
    if stuck := rollout.stuck_pods(situation):
        return f"{_are([pod.name for pod in stuck])} from an earlier template, and will not be replaced unasked"
    return f"the rollout waits for a new pod that the old ones leave no place for: {cause_of(situation)}"


def cause_of(situation: Situation, obstacle: str = "") -> str:
    """With no obstacle named, it takes the one that matters most."""
    if not situation.facts.size:
        return "the cluster has no nodes"
    if obstacle == rollout.OBSTACLE:
        return _rollout(situation)
    likeliest = _likeliest(situation)
    if not obstacle or (obstacle == CORDON and likeliest == SPREAD):
        obstacle = likeliest
    nodes = situation.nearest(situation.refused_by(obstacle))
    if not nodes.any():
        return "the node that it is meant for is not in the cluster"
    words = _WORDS.get(obstacle)
    return (words and words(situation, nodes)) or _in_words(situation, obstacle, nodes)
