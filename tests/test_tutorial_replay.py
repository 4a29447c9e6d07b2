"""Replays each command of the tutorial on the real control plane, and compares the clusters after every step.

Only what no tie or race decides is compared. The real timers are shortened, so times are not compared.
"""

import shlex
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from podplan.cluster.rendering import render
from podplan.controllers import hot_loops
from podplan.model.view import Assumptions
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from podplan.steps.parsing.flags import duration
from tests.reference.control_plane import PATCH, RefCluster, read_objects, scheduling_message, wait_for
from tests.test_docs import ROOT
from tests.test_tutorial import LESSONS

SEEDS = range(12)
NODES = read_objects(ROOT / "tests/cases/kubectl/cluster.yaml")
PODS = "/api/v1/namespaces/default/pods"
CONTENTS = (
    *(f"/apis/apps/v1/namespaces/default/{kind}" for kind in ("deployments", "daemonsets", "replicasets")),
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    PODS,
    *(f"/apis/resource.k8s.io/v1/namespaces/default/{kind}" for kind in ("resourceclaims", "resourceclaimtemplates")),
    *(
        f"/apis/resource.k8s.io/{path}"
        for path in ("v1/deviceclasses", "v1/resourceslices", "v1alpha3/devicetaintrules")
    ),
)
GATE = "DRADeviceTaints"
COMMANDS = {f"{title} {n}": each for title, commands in LESSONS.items() for n, each in enumerate(commands, 1)}


class TutorialCluster(RefCluster):
    """The built-in cluster, with timers of seconds, and with kubelets that can be held to mimic a slow start."""

    def __init__(self):
        super().__init__(node_grace_s=8, api_flags=["--default-unreachable-toleration-seconds=1"], gates=f"{GATE}=true")
        self.kubelets_run = threading.Event()

    def _run_pods(self):
        if self.kubelets_run.is_set():
            super()._run_pods()

    def reset(self):
        def emptied():
            return not any([self.call("DELETE", path, {"gracePeriodSeconds": 0})["items"] for path in CONTENTS])  # noqa: C419

        wait_for(emptied, "the last command's objects to go")
        self.call("DELETE", "/api/v1/nodes")
        self.failed_nodes.clear()
        for node in NODES:
            self.create(node)

    def report(self, node, condition, status):
        patch = {"status": {"conditions": [{"type": condition, "status": status}]}}
        self.call("PATCH", f"/api/v1/nodes/{node}/status", patch, PATCH)

    def run(self, line, *, succeeds):
        """Run a step, and return whether it succeeded."""
        match words := shlex.split(line):
            case ["wait", _]:
                self.kubelets_run.set()
            case ["fail", "node", node]:
                self.failed_nodes.add(node)
            case ["fail", "node", node, "--condition", condition]:
                self.report(node, condition, "True")
            case ["recover", "node", node]:
                self.report(node, "DiskPressure", "False")
            case ["add", "node", node, "--like", "worker", "--zone", zone]:
                labels = {"kubernetes.io/hostname": node, "topology.kubernetes.io/zone": zone}
                self.create(NODES[1] | {"metadata": {"name": node, "labels": labels}})
            case ["drain", *_] if not succeeds:
                return self.kubectl(*words, "--timeout=2s").returncode == 0
            case _:
                return self.kubectl(*map(self.with_short_tolerations, words)).returncode == 0
        return True

    def with_short_tolerations(self, word):
        if not word.endswith(".yaml"):
            return word
        copy = self.dir / Path(word).name
        copy.write_text(Path(word).read_text().replace("tolerationSeconds: 60", "tolerationSeconds: 2"))
        return str(copy)

    def facts(self):
        return facts(self.items(PODS), self.items("/api/v1/nodes"))


def state_of(pod):
    if "deletionTimestamp" in pod["metadata"]:
        return "terminating"
    if not pod["spec"].get("nodeName"):
        return "unschedulable" if scheduling_message(pod) else "new"
    conditions = pod["status"].get("conditions", [])
    return "ready" if any((c["type"], c["status"]) == ("Ready", "True") for c in conditions) else "not ready"


def facts(pods, nodes):
    """Each node's taints, and each workload's pods: by state, on each node, and as counts without the nodes' names."""
    found, workloads = {}, defaultdict(list)
    for node in nodes:
        taints = node.get("spec", {}).get("taints") or []
        found[node["metadata"]["name"], "taints"] = sorted((taint["key"], taint["effect"]) for taint in taints)
    for pod in pods:
        workloads[pod["metadata"].get("labels", {}).get("app", pod["metadata"]["name"])].append(pod)
    found["workloads"] = sorted(workloads)
    for name, members in workloads.items():
        places = Counter(pod["spec"]["nodeName"] for pod in members if pod["spec"].get("nodeName"))
        found[name, "states"] = Counter(map(state_of, members))
        found[name, "counts"] = sorted(places.values())
        found |= {(name, node["metadata"]["name"]): places[node["metadata"]["name"]] for node in nodes}
    return found


def certain_facts(planes):
    """The facts on which all seeds agree, and that no race decides."""
    first, *others = (
        facts(*([render(plane, obj) for obj in plane.store.list_kind(kind)] for kind in ("Pod", "Node")))
        for plane in planes
    )
    agreed = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    for name in rolling_workloads(planes[0]):
        # The scheduler races with the removal of old pods, so only the nodes that get none are certain.
        raced = [(name, "counts"), *((name, node.name) for node in planes[0].store.list_kind("Node"))]
        agreed = {key: value for key, value in agreed.items() if key not in raced or value == 0}
    return agreed


def rolling_workloads(plane):
    """The Deployments that have rolled out, unless a startup time kept their old pods until the new were placed."""
    if plane.assumptions.startup_seconds:
        return []
    revisions = Counter(each.labels["app"] for each in plane.store.list_kind("ReplicaSet.apps"))
    return [name for name, count in revisions.items() if count > 1]


def assert_reaches(real, expected, step, stays_for=0.0):
    def seen():
        found = real.facts()
        return {key: found.get(key) for key in expected}

    def holds():
        if seen() != expected:
            return False
        time.sleep(stays_for)
        return seen() == expected

    try:
        wait_for(holds, step, 30)
    except TimeoutError:
        assert seen() == expected, step


def parsed(command):
    """The command's steps, with one `apply` for its files, and its startup time."""
    steps, files, startup = [], [], 0
    words = iter(shlex.split(command)[2:])
    for word in words:
        if word == "-f":
            files += ["-f", next(words)]
        elif word == "--feature-gates":
            assert next(words) == f"{GATE}=true"
        elif word == "--startup-time":
            startup = duration(next(words))
        else:
            steps.append(word)
    if files:
        steps.insert(0, shlex.join(["apply", *files]))
    return steps, startup


@pytest.fixture(scope="module")
def real(real_programs):
    with TutorialCluster() as cluster:
        yield cluster


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_the_real_control_plane_agrees(real, command, monkeypatch):
    monkeypatch.chdir(ROOT)
    real.reset()
    steps, startup = parsed(command)
    assumptions = Assumptions(startup_seconds=startup)
    planes = [
        open_cluster([], Settings(seed=seed, assumptions=assumptions, feature_gates={GATE: True})) for seed in SEEDS
    ]
    for plane in planes:
        start_cluster(plane)
    real.kubelets_run.set()
    assert_reaches(real, certain_facts(planes), "the start")
    for step in steps:
        if startup:
            real.kubelets_run.clear()
        [succeeds] = {runner.run(plane, runner.parse(step)).ok for plane in planes}
        assert real.run(step, succeeds=succeeds) == succeeds, step
        assert_reaches(real, certain_facts(planes), step)
    real.kubelets_run.set()
    for plane in planes:
        clock.run_until(plane, None)
    if any(hot_loops.endless(planes[0])):
        evicted = set()

        def loops():
            evicted.update(pod["metadata"]["uid"] for pod in real.items(f"{PODS}?fieldSelector=spec.nodeName=worker"))
            return len(evicted) >= 3

        wait_for(loops, "a third pod on the tainted node", 30)
    else:
        assert_reaches(real, certain_facts(planes), "the end", stays_for=0.5)
