"""What each lesson of the tutorial teaches, asserted of the page's own commands, however ties fall."""

import re
import shlex
from collections import Counter

import pytest

from tests.test_docs import ROOT, commands_of

WORKERS = {"worker": 1, "worker2": 1, "worker3": 1}
_SECTIONS = re.split(r"^## ", (ROOT / "docs" / "tutorial.md").read_text(), flags=re.MULTILINE)[1:]
LESSONS = {
    section.partition("\n")[0]: [
        command
        for block in re.findall(r"```console\n(.*?)```", section, re.DOTALL)
        for command, _ in commands_of(block)
    ]
    for section in _SECTIONS
}


@pytest.fixture(params=[1, 2])
def lesson(request, podplan_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    options = "--seed", request.param, "-o", "json"
    return lambda title: [podplan_cli(*shlex.split(command)[1:], *options).json() for command in LESSONS[title]]


def places(result, name):
    """Pods by node, with the Pending ones under None."""
    pods = (pod for pod in result["pods"] if pod["workload"].endswith(f"/{name}") and pod["state"] != "Terminating")
    return Counter(pod["node"] for pod in pods)


def times(result, kind):
    return [entry["seconds"] for entry in result["timeline"] if entry["kind"] == kind]


def taints(result, name):
    return next(node["taints"] for node in result["nodes"] if node["name"] == name)


def test_the_three_effects(lesson):
    no_schedule, prefer, no_execute = lesson("The three taint effects")
    assert places(no_schedule, "web") == {"worker": 1, "worker2": 2, "worker3": 2}
    assert places(prefer, "web") == {"worker": 2, "worker2": 2, "worker3": 2}
    assert sorted(places(no_execute, "web").values()) == [1, 2]
    assert "worker" not in places(no_execute, "web")


def test_operators(lesson):
    [result] = lesson("Equal, Exists and the empty key")
    assert {pod["name"]: pod["state"] for pod in result["pods"]} == {"equal-red": "Pending", "empty-key": "Running"}
    assert {lost["pod"] for lost in result["lost"]} == {"equal-blue", "exists"}


def test_several_taints(lesson):
    [result] = lesson("Several taints on a node")
    assert set(times(result, "stopped")) == {2}
    assert set(places(result, "blue")) == {"worker2", "worker3"}


def test_toleration_seconds(lesson):
    once, for_ever, dead = lesson("tolerationSeconds and the two default tolerations")
    assert times(once, "stopped") == [1 + 60]
    assert times(for_ever, "stopped")[:3] == [61, 121, 181]
    assert [fault["kind"] for fault in for_ever["faults"]] == ["loop"]
    assert times(dead, "stopped") == [1 + 50 + 300]
    assert [pod["node"] for pod in dead["pods"] if pod["state"] == "Terminating"] == ["worker"]


def test_dedicated_node(lesson):
    tainted, untainted = lesson("A dedicated GPU node")
    assert places(tainted, "both-halves") == {"worker3": 3}
    assert places(tainted, "no-selector") == WORKERS
    assert places(tainted, "no-toleration") == {None: 3}
    assert set(places(tainted, "web")) == {"worker", "worker2"}
    assert places(untainted, "web") == WORKERS


def test_device_taints(lesson):
    reserved, overheated = lesson("A GPU reserved by a claim and a device taint")
    assert places(reserved, "inference") == {"worker3": 1, None: 1}
    assert places(reserved, "web") == WORKERS
    devices = next(node["devices"] for node in reserved["nodes"] if node["name"] == "worker3")
    assert devices[1]["pods"] == ["default/research"]
    assert places(overheated, "inference") == {None: 2}
    assert places(overheated, "research") == {"worker3": 1}


def test_condition_taints(lesson):
    pressed, by_hand = lesson("Condition taints")
    assert set(places(pressed, "web")) == {"worker2", "worker3"}
    assert taints(pressed, "worker") == []
    assert taints(by_hand, "worker") == ["node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"]


def test_daemon_sets(lesson):
    [result] = lesson("DaemonSets")
    assert result["settled"]
    assert places(result, "agent") == {"worker": 1, "worker2": 1}


def test_cordon_and_drain(lesson):
    [result] = lesson("Cordon and drain")
    assert [step["ok"] for step in result["steps"]] == [True, False, True, True]
    assert times(result, "stopped") == [3]
    assert places(result, "agent") == WORKERS
    assert set(places(result, "web")) == {"worker2", "worker3"}


def test_spread_against_anti_affinity(lesson):
    [result] = lesson("Topology spread or anti-affinity")
    assert places(result, "anti-affinity") == WORKERS | {None: 2}
    assert sorted(places(result, "spread").values()) == [1, 2, 2]
    assert None not in places(result, "spread")


def test_hard_zones_and_soft_nodes(lesson):
    [result] = lesson("DoNotSchedule with ScheduleAnyway")
    assert places(result, "zonal") == {"worker": 2, "worker2": 2, "worker3": 4}


def test_tainted_minimum(lesson):
    [result] = lesson("nodeTaintsPolicy")
    assert times(result, "started").count(0) == 3
    assert places(result, "payments").total() == 6
    assert set(places(result, "payments")) == set(WORKERS)


def test_min_domains(lesson):
    [result] = lesson("minDomains")
    assert times(result, "started") == [2, 2, 3, 3]
    assert places(result, "quorum")["worker4"] >= 1


def test_match_label_keys(lesson):
    [result] = lesson("matchLabelKeys")
    assert places(result, "keyed") == WORKERS
    assert sorted(places(result, "plain").values()) == [1, 2]
    assert "worker" not in places(result, "plain")


def test_preemption_and_budgets(lesson):
    [result] = lesson("Preemption and disruption budgets")
    assert [(b["budgets"], b["forever"]) for b in result["steps"][0]["blockers"]] == [(["batch"], True)]
    assert None not in places(result, "urgent")
    assert places(result, "batch")[None] == 1
