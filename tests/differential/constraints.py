"""Random taints, tolerations, selectors, affinities and spread constraints."""

from tests.differential.dice import APPS, HOST, NAMESPACES, REGION, ZONE, ZONES, Dice, present, requirement
from tests.reference.control_plane import Obj

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_TAINT_KEYS = ("dedicated", "spot", "example.com/repair")
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
_TOPOLOGY_KEYS = (HOST, HOST, ZONE, ZONE, ZONE, "rack", REGION)


def taints(dice: Dice) -> list[Obj]:
    slots = [(key, effect) for key in _TAINT_KEYS for effect in _EFFECTS]
    if dice.chance(0.4):
        slots = [(key, "PreferNoSchedule") for key in _TAINT_KEYS]
    return [present(key=key, value=dice.pick(None, "x", "y"), effect=effect) for key, effect in dice.some(slots, 3)]


def toleration(dice: Dice) -> Obj:
    key = dice.pick(*_TAINT_KEYS, *_TAINT_KEYS, None, "node.kubernetes.io/unschedulable")
    effect = dice.pick(None, None, *_EFFECTS)
    if key is None or dice.chance(0.5):
        return present(key=key, operator="Exists", effect=effect)
    return present(key=key, operator=dice.pick(None, "Equal"), value=dice.pick(None, "x", "y"), effect=effect)


def _node_requirement(dice: Dice) -> Obj:
    return dice.pick(
        requirement(ZONE, dice.pick("In", "NotIn"), *dice.some(ZONES, 2)),
        requirement(ZONE, "In", *dice.some(ZONES, 3, 2)),
        requirement("disk", dice.pick("In", "NotIn"), dice.pick("ssd", "hdd", "")),
        requirement(dice.pick("disk", "rack", "gen"), dice.pick("Exists", "DoesNotExist")),
        requirement("gen", dice.pick("Gt", "Lt"), dice.pick("0", "3", "4", "07")),
    )


def _node_term(dice: Dice, nodes: list[str]) -> Obj:
    if dice.chance(0.05):
        return {}
    term = {}
    if dice.uses("name terms", 0.6):
        names = dice.some([*nodes, "gone"], dice.pick(1, 2))
        term["matchFields"] = [requirement("metadata.name", dice.pick("In", "In", "In", "NotIn"), n) for n in names]
    if not term or dice.chance(0.3):
        term["matchExpressions"] = [_node_requirement(dice) for _ in range(dice.pick(1, 1, 2))]
    return term


def node_affinity(dice: Dice, nodes: list[str]) -> Obj:
    affinity: Obj = {}
    if dice.chance(0.55):
        affinity[REQUIRED] = {"nodeSelectorTerms": [_node_term(dice, nodes) for _ in range(dice.pick(1, 1, 2, 3))]}
    if not affinity or dice.chance(0.4):
        terms = [_node_term(dice, nodes) for _ in range(dice.randint(1, 3))]
        affinity[PREFERRED] = [{"weight": dice.randint(1, 100), "preference": term} for term in terms]
    return affinity


def pod_selector(dice: Dice, app: str) -> Obj | None:
    """Most often it selects `app`."""
    if dice.chance(0.6):
        return {"matchLabels": {"app": dice.pick(app, app, *APPS)}}
    return dice.pick(
        None,
        {},
        {},
        {"matchLabels": {"tier": "front"}},
        {"matchLabels": {"app": app}, "matchExpressions": [requirement("tier", dice.pick("Exists", "DoesNotExist"))]},
        {"matchExpressions": [requirement("app", "In", *dice.some(APPS, 2))]},
        {"matchExpressions": [requirement("app", "NotIn", dice.choice(APPS))]},
    )


def _pod_term(dice: Dice, app: str) -> Obj:
    term = present(topologyKey=dice.choice(_TOPOLOGY_KEYS), labelSelector=pod_selector(dice, app))
    if dice.uses("namespaces", 0.2):
        term["namespaces"] = dice.some(NAMESPACES, 2)
    if dice.uses("namespaces", 0.3):
        term["namespaceSelector"] = dice.pick(
            {},
            {"matchLabels": {"env": "test"}},
            {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            {"matchExpressions": [requirement("env", "NotIn", "test")]},
            {"matchExpressions": [requirement("env", dice.pick("Exists", "DoesNotExist"))]},
        )
    if "labelSelector" in term and dice.uses("label keys", 0.3):
        term[dice.pick("matchLabelKeys", "mismatchLabelKeys")] = ["rev"]
    return term


def pod_affinity(dice: Dice, app: str, required: float) -> Obj:
    """Serves as anti-affinity too."""
    affinity: Obj = {}
    if dice.chance(required):
        affinity[REQUIRED] = [_pod_term(dice, app) for _ in range(dice.pick(1, 1, 1, 2))]
    if not affinity or dice.chance(0.3):
        terms = [_pod_term(dice, app) for _ in range(dice.randint(1, 3))]
        affinity[PREFERRED] = [{"weight": dice.randint(1, 100), "podAffinityTerm": term} for term in terms]
    return affinity


def spread_constraints(dice: Dice, app: str | None) -> list[Obj]:
    """With no `app` they have no selectors, as a profile's defaults must not."""
    slots = [(dice.choice(_TOPOLOGY_KEYS), dice.pick("DoNotSchedule", "ScheduleAnyway")) for _ in range(3)]
    constraints = []
    for key, when in dict.fromkeys(slots[: dice.pick(1, 1, 2, 3)]):
        selector = pod_selector(dice, app) if app else None
        constraint = present(
            maxSkew=dice.pick(1, 1, 1, 2, 4),
            topologyKey=key,
            whenUnsatisfiable=when,
            labelSelector=selector,
            minDomains=dice.pick(None, None, None, 2, 4, 30) if when == "DoNotSchedule" else None,
            nodeAffinityPolicy=dice.pick(None, None, "Honor", "Ignore"),
            nodeTaintsPolicy=dice.pick(None, None, "Honor", "Ignore"),
            matchLabelKeys=["rev"] if selector is not None and dice.uses("label keys", 0.4) else None,
        )
        constraints.append(constraint)
    return constraints
