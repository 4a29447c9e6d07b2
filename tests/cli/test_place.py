import json
from collections import Counter
from pathlib import Path

import pytest

from tests.manifests import ZONE, node, pod, pod_spec, spread, workload

VERDICTS = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/admission.jsonl").read_text().splitlines()]


def test_each_kind_of_workload_makes_its_pods(podplan_cli, saved):
    job = {"parallelism": 2, "template": {"spec": pod_spec(restartPolicy="Never")}}
    controller = workload("rc", 2, "ReplicationController", {"selector": {"app": "rc"}}) | {"apiVersion": "v1"}
    run = podplan_cli(
        "place", "-o", "json", "-f",
        saved(
            pod("bare"), workload("web", 3), workload("rs", 2, "ReplicaSet"), controller,
            workload("db", 2, "StatefulSet"), workload("logs", None, "DaemonSet"),
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": job},
            {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
             "spec": {"schedule": "0 0 * * *", "jobTemplate": {"spec": job}}},
        ),
    )  # fmt: skip
    assert run.exit_code == 0
    assert Counter(p["workload"] for p in run.json()["pods"] if p["state"] == "Running" and p["new"]) == {
        "Pod/bare": 1, "Deployment/web": 3, "ReplicaSet/rs": 2, "ReplicationController/rc": 2,
        "StatefulSet/db": 2, "DaemonSet/logs": 3, "Job/once": 2, "CronJob/nightly": 2,
    }  # fmt: skip


def test_exit_2_and_the_field_for_just_what_the_api_server_refuses(podplan_cli, saved):
    for case in VERDICTS:
        run = podplan_cli("place", "-f", saved(case["object"]))
        assert (run.exit_code == 2) == (not case["accepted"]), case["name"]


def test_an_error_names_file_line_and_field(podplan_cli, tmp_path):
    path = tmp_path / "pod.yaml"
    path.write_text("apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  nodeselector: {a: b}\n  containers: []\n")
    run = podplan_cli("place", "-f", path)
    assert (run.exit_code, run.stdout) == (2, "")
    assert f"{path}:5: " in run.stderr
    assert "spec.nodeselector" in run.stderr


def test_only_a_new_fault_gives_exit_1(podplan_cli, saved):
    dump = saved(node("n", cpu="1"), pod("stuck", cpu="2"))

    def outcome(*manifests):
        run = podplan_cli("place", "-c", dump, "-o", "json", *(["-f", saved(*manifests)] if manifests else []))
        return run.exit_code, {fault["workload"]: fault["status"] for fault in run.json()["faults"]}

    assert outcome() == (1, {"Pod/stuck": "new"})
    assert outcome(pod("fine")) == (0, {"Pod/stuck": "already there"})
    assert outcome(pod("big", cpu="2")) == (1, {"Pod/stuck": "already there", "Pod/big": "new"})
    assert outcome(node("roomy")) == (0, {"Pod/stuck": "cured"})


def test_a_quota_refuses_pods_and_is_no_bad_input(podplan_cli, saved):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "2"}}}
    run = podplan_cli("place", "-o", "json", "-f", saved(quota, workload("web", 3), pod("late")))
    assert (run.exit_code, len(run.json()["pods"])) == (1, 2)
    assert {refusal["workload"] for refusal in run.json()["refused"]} == {"Deployment/web", "Pod/late"}
    for refusal in run.json()["refused"]:
        assert refusal["message"].endswith("exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2")


def test_an_undefined_namespace_is_created_with_a_warning(podplan_cli, saved):
    run = podplan_cli("place", "-o", "json", "-n", "shop", "-f", saved(pod("p")))
    assert [p["namespace"] for p in run.json()["pods"]] == ["shop"]
    assert "(shop)" in run.json()["warnings"][0]["message"]
    assert run.stderr.startswith("warning: ")


@pytest.mark.parametrize("command", [["place"], ["what-if"], ["what-if", "wait 1h"]])
def test_without_manifests_a_namespace_narrows_the_result(podplan_cli, saved, command):
    dump = saved(node("n"), pod("ours", metadata={"namespace": "shop"}), pod("theirs", cpu="99"))
    run = podplan_cli(*command, "-o", "json", "-n", "shop", "-c", dump)
    assert (run.exit_code, [p["name"] for p in run.json()["pods"]]) == (0, ["ours"])


def test_an_omitted_replicas_keeps_the_count(podplan_cli, saved):
    run = podplan_cli("place", "-o", "json", "-f", saved(workload("web", 5)), "-f", saved(workload("web", None)))
    assert len(run.json()["pods"]) == 5


def test_the_seed_alone_decides_ties(podplan_cli, saved):
    path = saved(pod("p"))
    runs = [podplan_cli("place", "-o", "json", "-f", path, "--seed", seed % 12) for seed in range(24)]
    assert runs[:12] == runs[12:]
    assert {run.json()["pods"][0]["node"] for run in runs} == {"worker", "worker2", "worker3"}


def test_the_text_stays_short_on_a_large_cluster(podplan_cli, saved):
    nodes = [node(f"n{number}", labels={ZONE: "abc"[number % 3]}) for number in range(600)]
    run = podplan_cli(
        "place", "-c", saved(*nodes), "-f", saved(workload("web", 300, topologySpreadConstraints=[spread("web")]))
    )
    assert "a 100, b 100, c 100" in run.stdout
    assert "300 nodes, 1 each" in run.stdout
    assert len(run.stdout.splitlines()) < 20


@pytest.mark.parametrize("command", ["place", "why"])
def test_no_control_character_reaches_the_terminal(podplan_cli, saved, command):
    hostile = node("n\x1b[2J", taints=[{"key": "k\x9b", "value": "\r\x07", "effect": "NoSchedule"}])
    run = podplan_cli(command, "-c", saved(hostile), "-f", saved(pod("p")))
    assert r"n\x1b[2J" in run.stdout
    assert (run.stdout + run.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "arguments", [[], ["-c", "-", "-f", "-"], ["-f", "absent.yaml"], ["-f", "examples", "--kube-version", "x"]]
)
def test_bad_usage_gives_exit_2(podplan_cli, arguments):
    run = podplan_cli("place", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert "rror" in run.stderr
