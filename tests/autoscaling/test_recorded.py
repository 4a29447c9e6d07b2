"""what-if against what the real cluster autoscaler and Karpenter did in each recorded case."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.test_scenarios import SEEDS, ZONE, checks_of, facts

FOLDER = Path(__file__).parents[1] / "cases"
CASES = sorted(
    path.parent for name in ("cluster-autoscaler", "karpenter") for path in FOLDER.glob(f"{name}/*/steps.txt")
)
GROUP, NODE_POOL = "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool"
LAUNCHED_AS = (NODE_POOL, "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type")
# The recorded cluster autoscaler has an older scheduler built in, with other words for two reasons.
NEWER_WORDS = {
    r"untolerated taint \{.*\}": "untolerated taint",
    "had volume node affinity conflict": "didn't match PersistentVolume",
}


def phrases(message):
    """The parts of a recorded message that podplan's must hold: no names, and no list of requirements."""
    head, _, reasons = message.partition("pod didn't trigger scale-up: ")
    if head:
        return [re.split(r", requirements=|, key | \(", message)[0]]
    for old, new in NEWER_WORDS.items():
        reasons = re.sub(old, new, reasons)
    return re.split(r", (?=[0-9]+ )", reasons)


def check_fleet(expected, result):
    nodes = {node["name"]: node for node in result["nodes"]}
    launched = [node for node in nodes.values() if NODE_POOL in node["labels"]]
    sizes = Counter(node["labels"].get(GROUP) for node in nodes.values())
    found = facts("# check", result) | {
        "pools": {pool: sizes[pool] for pool in expected.get("pools", ())},
        "nodes": Counter("/".join(node["labels"][key] for key in LAUNCHED_AS) for node in launched),
        "zones": sorted(Counter(node["labels"][ZONE] for node in launched).values(), reverse=True),
        "gone": [name for name in expected.get("gone", ()) if name not in nodes],
        "hourly": pytest.approx(sum(node["price"] for node in launched), abs=0.002),
    }
    compared = expected.keys() - {"kept", "events"}
    assert {key: found.get(key) for key in compared} == {key: expected[key] for key in compared}


def check_words(expected, result):
    kept = {node["name"]: node["kept"] for node in result["nodes"]}
    for name, reason in expected.get("kept", {}).items():
        if reason == "NotAutoscaled":
            assert kept[name] is None
        else:
            assert all(part in " ".join(kept[name].values()) for part in phrases(reason)), (name, reason, kept[name])
    for workload, message in expected.get("events", {}).items():
        pods = [pod for pod in result["pods"] if f"{pod['namespace']}/{pod['workload']}" == workload]
        said = " ".join(pod["autoscaler"] or "" for pod in pods)
        assert workload.startswith("NodePool/") or all(part in said for part in phrases(message)), (message, said)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_what_if_agrees_with_the_autoscaler(case, podplan_cli, monkeypatch):
    monkeypatch.chdir(case)
    recorded = json.loads((case / "expect.json").read_text())["checks"]
    options = ["-c", "cluster.yaml", "--script", "-", "--for", "0s", "-o", "json"]
    if case.parent.name == "karpenter":
        options += ["--instance-types", str(FOLDER / "instance-types.json")]
    for (_, steps), expected in zip(checks_of(case), recorded, strict=True):
        for seed in SEEDS:
            result = podplan_cli("what-if", *options, "--seed", seed, stdin="\n".join(steps)).json()
            check_fleet(expected, result)
            check_words(expected, result)
