"""Random scheduler profiles."""

from tests.differential import constraints
from tests.differential.dice import GPU, HUGE_PAGES, Dice, present
from tests.reference.control_plane import Obj
from tests.reference.kube_scheduler import CONFIG

SCORERS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
)
# Not NodePorts: a pod placed on a held port would free it on being forgotten, and change the later answers.
_FILTERS = (*SCORERS[:5], "NodeUnschedulable", "VolumeRestrictions", "NodeVolumeLimits")
_RESOURCES = ("cpu", "memory", "ephemeral-storage", GPU, HUGE_PAGES)


def configuration(dice: Dice, names: list[str], nodes: list[str]) -> Obj:
    profiles = [{"schedulerName": name, **_profile(dice, nodes)} for name in names]
    return {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": CONFIG, "profiles": profiles}


def _profile(dice: Dice, nodes: list[str]) -> Obj:
    arguments: Obj = {"NodeResourcesFit": {"scoringStrategy": _strategy(dice)}}
    if dice.chance(0.3):
        arguments["NodeResourcesFit"] |= dice.pick(
            {"ignoredResources": [GPU]}, {"ignoredResourceGroups": ["gpus.test"]}
        )
    if dice.chance(0.7):
        resources = ["cpu", "memory"][: dice.pick(1, 2, 2, 2)] + dice.some(_RESOURCES[2:], 2)
        arguments["NodeResourcesBalancedAllocation"] = {
            "resources": [{"name": name, "weight": 1} for name in resources]
        }
    if dice.chance(0.4):
        defaults = constraints.spread_constraints(dice, None) if dice.chance(0.85) else []
        arguments["PodTopologySpread"] = {"defaultingType": "List", "defaultConstraints": defaults}
    if dice.chance(0.5):
        arguments["InterPodAffinity"] = present(
            hardPodAffinityWeight=dice.pick(None, 0, 7, 100), ignorePreferredTermsOfExistingPods=dice.pick(None, True)
        )
    if not dice.uses("nominees") and dice.chance(0.35):  # it could shut a nominee out of its node
        arguments["NodeAffinity"] = {"addedAffinity": constraints.node_affinity(dice, nodes)}
    return {
        "plugins": _plugins(dice),
        "pluginConfig": [{"name": name, "args": args} for name, args in arguments.items()],
    }


def _strategy(dice: Dice) -> Obj:
    strategy: Obj = {"type": dice.pick("LeastAllocated", "MostAllocated", *["RequestedToCapacityRatio"] * 2)}
    if dice.chance(0.7):
        weights = (None, 1, 2, 5)
        strategy["resources"] = [present(name=name, weight=dice.choice(weights)) for name in dice.some(_RESOURCES, 4)]
    if strategy["type"] == "RequestedToCapacityRatio":
        steps = sorted(dice.some((0, 10, 25, 40, 60, 85, 100), 4))
        shape = [{"utilization": step, "score": dice.pick(0, 0, 3, 7, 10)} for step in steps]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    return strategy


def _plugins(dice: Dice) -> Obj:
    def weighted(names: list[str]) -> list[Obj]:
        return [present(name=name, weight=dice.pick(None, 0, 2, 5, 11)) for name in names]

    names = dice.sample(SCORERS, len(SCORERS))
    disabled = ["*"] if dice.chance(0.1) else names[3 : dice.randint(3, 5)]
    plugins = {"score": {"enabled": weighted(names[: dice.randint(1, 3)]), "disabled": [{"name": n} for n in disabled]}}
    if dice.chance(0.25):
        plugins["multiPoint"] = {"enabled": weighted(names[5:6])}
    if not dice.uses("nominees") and dice.chance(0.3):  # with a filter off, a nominee might fit
        off = [{"name": name} for name in dice.some(_FILTERS, 2) if name not in {*names[:3], names[5]}]
        plugins.setdefault(dice.pick("multiPoint", "filter"), {})["disabled"] = off
    if not dice.uses("nominees") and dice.chance(0.1):
        plugins["postFilter"] = {"disabled": [{"name": "DefaultPreemption"}]}
    return plugins
