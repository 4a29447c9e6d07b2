"""what-if against what the real control plane did in each recorded scenario."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases" / "scenarios").glob("*/steps.txt"))
ZONE = "topology.kubernetes.io/zone"
SEEDS = (0, 1, 2)


def checks_of(case):
    """Each `# check` line, with the steps before it."""
    steps = []
    for line in map(str.strip, (case / "steps.txt").read_text().splitlines()):
        if line.split()[:2] == ["#", "check"]:
            yield line, list(steps)
        elif line and not line.startswith("#"):
            steps.append(line)


def facts(check, result):
    """What a `# check` line asks about a result in the shape of `what-if -o json`."""
    asked = {key: names.split(",") for key, _, names in (word.partition("=") for word in check.split()[2:])}
    zones = {node["name"]: node["labels"].get(ZONE) for node in result["nodes"]}
    groups = defaultdict(list)
    for pod in result["pods"]:
        groups[f"{pod['namespace']}/{pod['workload']}"].append(pod)
    found = {"failed_steps": [step["command"] for step in result["steps"] if not step["ok"]]}
    for workload, pods in groups.items():
        nodes = Counter(pod["node"] for pod in pods if pod["state"] == "Running")
        details = {
            "nodes": dict(nodes),
            "spread": sorted(nodes.values(), reverse=True),
            "zones": sorted(Counter(zones.get(node) for node in nodes.elements()).values(), reverse=True),
            "messages": sorted({pod["message"] for pod in pods if pod["state"] == "Pending" and pod["message"]}),
        }
        name = workload.rsplit("/", 1)[1]
        found[workload] = dict(Counter(pod["state"] for pod in pods))
        found[workload] |= {key: value for key, value in details.items() if name in asked.get(key, ())}
    for node in result["nodes"]:
        if node["name"] in asked.get("taints", ()):
            found[f"taints of {node['name']}"] = sorted(node["taints"])
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_what_if_agrees_with_kubernetes(case, podplan_cli, monkeypatch):
    monkeypatch.chdir(case)
    recorded = json.loads((case / "expect.json").read_text())["checks"]
    since = 0
    for (check, steps), expected in zip(checks_of(case), recorded, strict=True):
        for seed in SEEDS:
            options = "-c", "cluster.yaml", "--script", "-", "--for", "0s", "--seed", seed, "-o", "json"
            result = podplan_cli("what-if", *options, stdin="\n".join(steps)).json()
            found = facts(check, result)
            if "evicted" in expected:  # by the descheduler, since the last check
                found["evicted"] = sum((Counter(step["evicted"]) for step in result["steps"][since:]), Counter())
            assert found == expected, f"after step {len(steps)}, with seed {seed}"
        since = len(steps)
