"""Proposes fixes for nodeSelector and node affinity: correct a typo, label nodes, or make the rule a preference."""

from collections.abc import Iterator

from msgspec.structs import replace

from podplan.analysis.fixes.blockers import NODE_AFFINITY, SPREAD, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.analysis.fixes.commands import is_safe_label
from podplan.analysis.fixes.target import can_be_recreated
from podplan.analysis.fixes.typos import PLATFORM_LABELS, Typo, node_label_typos, unmet_node_requirements
from podplan.cluster.rendering import to_json
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.model.selectors import Requirement, Selector, describe, equal_to
from podplan.model.words import some
from podplan.model.workloads import DaemonSet
from podplan.scheduler.cache.matching import matching_requirement, required_node_affinity
from podplan.scheduler.cache.node_arrays import label_column
from podplan.steps.parsing.shell import kubectl


def correct_typo(labels: Json, expressions: list[Json], typo: Typo) -> None:
    """Correct a selector in place, whether the typo is in its labels or in its expressions."""
    written, meant = typo
    if (labels.get(written.key),) == written.values:
        del labels[written.key]
        labels[meant.key] = meant.values[0]
    expressions[:] = [to_json(meant) if expression == to_json(written) else expression for expression in expressions]


def _correct_typo_edit(typo: Typo) -> Edit:
    def edit(spec: Json) -> None:
        correct_typo(spec.get("nodeSelector", {}), [], typo)
        for term in spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", []):
            correct_typo({}, term.get("matchExpressions", []), typo)
        for constraint in spec.get("topologySpreadConstraints", []):
            if not typo.written.values and constraint.get("topologyKey") == typo.written.key:
                constraint["topologyKey"] = typo.meant.key

    return edit


def _obstacle(blockers: Blockers, unmet: Requirement) -> str:
    """Return the plugin that needs this label."""
    spread = any(skew.constraint.topology_key == unmet.key for skew in blockers.skews())
    return SPREAD if spread and not unmet.values else NODE_AFFINITY


def _correct_typos(blockers: Blockers, unmet: Requirement) -> list[FixCandidate]:
    return escalation(
        FixCandidate(
            group=f"label {unmet.key}",
            summary=typo.summary,
            cost=Cost.SPELLING,
            obstacle=_obstacle(blockers, unmet),
            distance=blockers.distance_of(matching_requirement(blockers.nodes, typo.meant)),
            edit_pod=_correct_typo_edit(typo),
        )
        for typo in node_label_typos(blockers, unmet)[:2]
    )


def _selected_by_its_pods(blockers: Blockers, node: str, key: str) -> bool:
    """Return True if a pod on the node has a rule about this label, so that changing the label may strand it."""
    affinities = (required_node_affinity(pod.spec) for pod in blockers.plane.store.pods_on(node))
    return any(need.key == key for affinity in affinities for need in affinity.requirements)


def _label_nodes(blockers: Blockers, unmet: Requirement) -> list[FixCandidate]:
    """Propose to give nodes the label that the pod asks for.

    A label is overwritten, or one that Kubernetes or the cloud sets is invented, only if the pod cannot be changed.
    """
    key, value, obstacle = unmet.key, next(iter(unmet.values), "true"), _obstacle(blockers, unmet)
    well_known = obstacle == SPREAD or key.partition("/")[0].endswith(("kubernetes.io", "k8s.io"))
    if key in (*PLATFORM_LABELS, HOSTNAME) or not unmet.allows(value) or not is_safe_label(key, value):
        return []
    unlabelled = ~label_column(blockers.nodes, key).present
    overwrite = blockers.distance_of(unlabelled) > blockers.distance_of(~unlabelled)
    if blockers.editable and (overwrite or (well_known and not key.startswith("node-role."))):
        return []
    among = ~unlabelled if overwrite else unlabelled
    names = sorted(blockers.nodes_to_change(among), key=lambda name: _selected_by_its_pods(blockers, name, key))
    flags = ["--overwrite"] if overwrite else []
    return escalation(
        FixCandidate(
            group=f"node label {key}",
            summary=f"label {some(chosen, 3)} {key}={value}",
            cost=Cost.REPURPOSE_NODE if overwrite or well_known else Cost.NODE_LABEL,
            obstacle=obstacle,
            distance=blockers.distance_of(among),
            steps_before=(kubectl("label", "node", *chosen, f"{key}={value}", *flags),),
        )
        for chosen in blockers.growing_subsets(names)
    )


def _make_preferred(spec: Json) -> None:
    """Turn nodeSelector and required node affinity into preferences, except for the architecture and the OS."""
    selector, affinity = spec.get("nodeSelector", {}), spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    given_up = {key: selector.pop(key) for key in list(selector) if key not in PLATFORM_LABELS}
    terms = affinity.pop(REQUIRED, {}).get("nodeSelectorTerms", [])
    kept = [[need for need in term.get("matchExpressions", []) if need.get("key") in PLATFORM_LABELS] for term in terms]
    if kept and all(kept):
        affinity[REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": needs} for needs in kept]}
    if given_up:
        terms.append({"matchExpressions": [to_json(need) for need in equal_to(given_up)]})
    affinity.setdefault(PREFERRED, []).extend({"weight": 100, "preference": term} for term in terms)


def _prefer_nodes(blockers: Blockers, unmet: Selector, group: str) -> Iterator[FixCandidate]:
    selector, required = required_node_affinity(blockers.pod.spec)
    if not blockers.rejected_by(NODE_AFFINITY).any() or any(need.key in PLATFORM_LABELS for need in unmet):
        return
    rules = ["its node affinity"] if required else []
    if labels := tuple(need for need in selector if need.key not in PLATFORM_LABELS):
        rules.append(describe(labels))
    if rules:
        yield FixCandidate(
            group=group,
            summary=f"make {' and '.join(rules)} a preference",
            cost=Cost.ANY_NODE,
            distance=blockers.distance_of(blockers.rejected_by(NODE_AFFINITY)),
            edit_pod=_make_preferred,
        )


def _select_runtime_nodes(blockers: Blockers) -> Iterator[FixCandidate]:
    """Propose that a DaemonSet selects the nodes of its RuntimeClass, which its controller does not look at."""
    selector = blockers.runtime_selector
    if selector and blockers.editable and blockers.rejected_by(NODE_AFFINITY).any():
        yield FixCandidate(
            group="runtime class",
            summary=f"select {describe(equal_to(selector))}, as its RuntimeClass does",
            cost=Cost.OWN_POOL,
            obstacle=NODE_AFFINITY,
            edit_pod=lambda spec: spec.setdefault("nodeSelector", {}).update(selector),
        )


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if isinstance(blockers.workload, DaemonSet):  # it makes pods only for the nodes that it selects
        yield from _select_runtime_nodes(blockers)
        return
    unmet, preference_group = unmet_node_requirements(blockers), "soft node affinity"
    for requirement in unmet:
        corrections = _correct_typos(blockers, requirement)
        found = corrections or _label_nodes(blockers, requirement)  # a typo is never written onto a node
        if corrections:  # if correcting the typo works, the preference is not worth showing
            preference_group = corrections[0].group
            if not blockers.editable and not can_be_recreated(blockers.plane, blockers.workload):
                continue
        # Two labels that are wrong are one obstacle, but take two changes.
        changes = 2 if sum(_obstacle(blockers, other) == NODE_AFFINITY for other in unmet) > 1 else 1
        yield from (replace(candidate, distance=max(candidate.distance, changes)) for candidate in found)
    if blockers.editable:
        yield from _prefer_nodes(blockers, unmet, preference_group)
