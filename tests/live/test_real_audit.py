"""`audit` finds no difference once the real control plane has settled a scenario."""

import shlex
from pathlib import Path

import pytest

from tests.live.running import kubectl
from tests.reference.control_plane import RefCluster, read_objects, wait_for

SCENARIOS = Path(__file__).parents[1] / "cases/scenarios"


@pytest.fixture(scope="module")
def cluster(real_programs):
    with RefCluster() as real:
        yield real


def play(cluster, folder):
    kubectl(cluster, "delete", "deploy,sts,ds,rs,pdb,limits,pods", "--all", "--force", "--wait=false")
    wait_for(lambda: not cluster.items("/api/v1/pods"), "the last scenario's pods to go")
    kubectl(cluster, "delete", "nodes", "--all", "--wait=false")
    cluster.load(read_objects(folder / "cluster.yaml"))
    for line in (folder / "steps.txt").read_text().splitlines():
        if words := shlex.split(line, comments=True):
            cluster.kubectl(*words[1:], cwd=folder) if words[0] == "kubectl" else cluster.step(words)
            cluster.settle(1)
    cluster.restate_messages()


@pytest.mark.parametrize(
    "name", ["preemption", "cordoned-node-is-a-domain", "tainted-node-is-a-domain", "namespace-selector-not-in"]
)
def test_no_difference(cluster, podplan_cli, name):
    play(cluster, SCENARIOS / name)
    found = podplan_cli("audit", "--kubeconfig", cluster.kubeconfig, "-o", "json").json()
    assert found["differences"] == []
    assert found["checked"]["pending"] + found["checked"]["running"] == len(cluster.items("/api/v1/pods")) > 0
