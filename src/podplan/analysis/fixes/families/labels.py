"""A pod's choice of nodes: a misspelt label, one that the nodes lack, or a requirement made a preference."""

from collections.abc import Iterator

from msgspec.structs import replace

from podplan.analysis.fixes.commands import sound, sound_label
from podplan.analysis.fixes.remedy import PREFERRED, REQUIRED, Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import LABELS, SPREAD, Situation
from podplan.analysis.fixes.spelling import HARDWARE, Slip, node_slips, unmet_by_nodes
from podplan.cluster.rendering import plain
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME
from podplan.model.selectors import Requirement, Selector, describe, equal_to
from podplan.model.workloads import DaemonSet
from podplan.scheduler.facts import label_column, meeting
from podplan.scheduler.plugins.nodeaffinity import selection_of
from podplan.scheduler.rules import some
from podplan.verbs.shell import kubectl


def respell(labels: Json, expressions: list[Json], slip: Slip) -> None:
    """Mends a selector, in whichever of its two forms it has the slip."""
    written, meant = slip
    if (labels.get(written.key),) == written.values:
        del labels[written.key]
        labels[meant.key] = meant.values[0]
    expressions[:] = [plain(meant) if expression == plain(written) else expression for expression in expressions]


def _respelling(slip: Slip) -> Edit:
    def edit(spec: Json) -> None:
        respell(spec.get("nodeSelector", {}), [], slip)
        for term in spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", []):
            respell({}, term.get("matchExpressions", []), slip)
        for constraint in () if slip.written.values else spec.get("topologySpreadConstraints", []):
            if constraint.get("topologyKey") == slip.written.key:
                constraint["topologyKey"] = slip.meant.key

    return edit


def _obstacle(situation: Situation, unmet: Requirement) -> str:
    spread = any(rule.about.constraint.topology_key == unmet.key for rule, _ in situation.rules(SPREAD))
    return SPREAD if spread and not unmet.values else LABELS


def _spellings(situation: Situation, unmet: Requirement) -> list[Remedy]:
    return ladder(
        Remedy(
            family=f"label {unmet.key}",
            summary=f"change {slip.written} to {slip.meant}",
            cost=Cost.SPELLING,
            obstacle=_obstacle(situation, unmet),
            distance=situation.distance_of(meeting(situation.facts, slip.meant)),
            pod=_respelling(slip),
        )
        for slip in node_slips(situation, unmet)[:2]
    )


def _labelling(situation: Situation, unmet: Requirement, *, misspelt: bool) -> list[Remedy]:
    """A label that Kubernetes or the cloud sets states a fact, and is made up only if the pod cannot be changed."""
    key, value, obstacle = unmet.key, next(iter(unmet.values), "true"), _obstacle(situation, unmet)
    factual = obstacle == SPREAD or key.partition("/")[0].endswith(("kubernetes.io", "k8s.io"))
    if key in (*HARDWARE, HOSTNAME) or not unmet.allows(value) or not sound_label(key, value):
        return []
    bare = ~label_column(situation.facts, key).present
    overwrite = situation.distance_of(bare) > situation.distance_of(~bare)
    if situation.editable and (overwrite or (factual and not key.startswith("node-role."))):
        return []
    among = ~bare if overwrite else bare
    names = [node.key for node in situation.roomiest(situation.nearest(among)) if sound(node.key)]
    return ladder(
        Remedy(
            family=f"label {key}" if misspelt else f"node label {key}",
            summary=f"label {some(chosen, 3)} {key}={value}",
            cost=Cost.NODE_SURGERY if misspelt or overwrite or factual else Cost.NODE_LABEL,
            obstacle=obstacle,
            distance=situation.distance_of(among),
            before=(kubectl("label", "node", *chosen, f"{key}={value}", *["--overwrite"] * overwrite),),
        )
        for chosen in situation.more_and_more(names)
    )


def _preferring(spec: Json) -> None:
    selector, affinity = spec.get("nodeSelector", {}), spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    given_up = {key: selector.pop(key) for key in list(selector) if key not in HARDWARE}
    terms = affinity.pop(REQUIRED, {}).get("nodeSelectorTerms", [])
    kept = [[need for need in term.get("matchExpressions", []) if need.get("key") in HARDWARE] for term in terms]
    if kept and all(kept):
        affinity[REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": needs} for needs in kept]}
    terms += [{"matchExpressions": [plain(need) for need in equal_to(given_up)]}] * bool(given_up)
    affinity.setdefault(PREFERRED, []).extend({"weight": 100, "preference": term} for term in terms)


def _preference(situation: Situation, unmet: Selector, family: str) -> Iterator[Remedy]:
    selector, required = selection_of(situation.pod.spec)
    if situation.refused_by(LABELS).any() and not any(requirement.key in HARDWARE for requirement in unmet):
        chosen = tuple([requirement for requirement in selector if requirement.key not in HARDWARE])
        if chosen or required:
            yield Remedy(
                family=family,
                summary=f"make {'its node affinity' if required else describe(chosen)} a preference",
                cost=Cost.ANY_NODE,
                distance=situation.distance_of(situation.refused_by(LABELS)),
                pod=_preferring,
            )


def remedies(situation: Situation) -> Iterator[Remedy]:
    if isinstance(situation.workload, DaemonSet):  # it makes pods only for the nodes that it selects
        return
    unmet, softened = unmet_by_nodes(situation), "soft node affinity"
    for requirement in unmet:
        spellings = _spellings(situation, requirement)
        found = [*spellings * situation.editable, *_labelling(situation, requirement, misspelt=bool(spellings))]
        # Where mending the spelling works, nothing else need be said about that label.
        softened = spellings[0].family if spellings else softened
        # Two labels that are wrong are one obstacle, but take two changes.
        others = sum(_obstacle(situation, other) == LABELS for other in unmet) > 1
        yield from (replace(remedy, distance=max(remedy.distance, 1 + others)) for remedy in found)
    if situation.editable:
        yield from _preference(situation, unmet, softened)
