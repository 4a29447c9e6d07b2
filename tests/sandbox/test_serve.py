"""`podplan serve` and `podplan step`, and what they refuse."""

import json
import stat
from pathlib import Path

import pytest

from tests.manifests import config_map, pod, workload
from tests.sandbox.wire import APPLY, DEPLOYMENTS, MAPS, PODS, serving

WEB = Path(__file__).parents[1] / "cases/kubectl/web.yaml"
FOREIGN = {
    "clusters": [{"name": "podplan", "cluster": {"server": "http://127.0.0.1:1"}}],
    "users": [{"name": "podplan", "user": {"token": "theirs"}}],
    "contexts": [],
    "current-context": "podplan",
}
FAULTY_PLUGIN = """from podplan import Plugin


class Faulty(Plugin):
    def filter(self, pod, node):
        if pod.name == "db-1":
            return pod.labels["licence"]
"""


def test_a_saved_sandbox_goes_on_where_it_was(tmp_path, podplan_cli):
    path, state = tmp_path / "kubeconfig", tmp_path / "state.json"
    with serving(path, "-f", WEB, "--speed", "0", "--save", state) as wire:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert podplan_cli("step", "--kubeconfig", path, "wait 1h").exit_code == 0
        drained = podplan_cli("step", "--kubeconfig", path, "drain", "worker", "--ignore-daemonsets")
        assert (drained.exit_code, drained.stdout.splitlines()[-1]) == (0, "node/worker drained")
        wire.must("POST", MAPS, config_map("kept", a="b"))
        before = wire.get(PODS, headers={"Accept": "application/json;as=Table"})["rows"]
        open_watch = wire.watch(PODS)
    open_watch.close()
    assert not path.exists()
    assert stat.S_IMODE(state.stat().st_mode) == 0o600
    assert podplan_cli("place", "-c", state).stderr == ""
    with serving(path, "-c", state, "--speed", "0", "--save", state) as wire:
        after = wire.get(PODS, headers={"Accept": "application/json;as=Table"})["rows"]
        assert [row["cells"] for row in after] == [row["cells"] for row in before]
        assert wire.get(f"{MAPS}/kept")["data"] == {"a": "b"}


@pytest.mark.parametrize("dump", ["tests/hardening/cluster.yaml", "examples/production/cluster"])
def test_a_saved_node_group_keeps_its_pool_and_revives_no_node(dump, tmp_path, podplan_cli):
    def nodes(source):
        return [node["name"] for node in podplan_cli("place", "-c", source, "-o", "json").json()["nodes"]]

    path, group, state = tmp_path / "kubeconfig", tmp_path / "group.json", tmp_path / "state.json"
    spec = {"count": 2, "max": 7, "cpu": 4, "memory": "8Gi"}
    head = {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": "extra"}}
    group.write_text(json.dumps(head | {"spec": spec}))
    with serving(path, "-c", Path(__file__).parents[2] / dump, "-c", group, "--speed", "0", "--save", state) as wire:
        wire.must("DELETE", "/api/v1/nodes/extra-2")
        left = wire.names("/api/v1/nodes")
    with serving(path, "-c", state, "--speed", "0", "--save", state):
        pass
    assert sorted(nodes(state)) == sorted(left)
    assert "extra (to 7)" in podplan_cli("place", "-c", state).stdout


def test_a_saved_sandbox_knows_what_each_manager_applied(tmp_path):
    def apply(wire, manager, labels):
        document = workload("web", 1, cpu=None) | {"metadata": {"name": "web", "labels": labels}}
        return wire.must("PATCH", f"{DEPLOYMENTS}/web?fieldManager={manager}", document, APPLY)["metadata"]["labels"]

    path, state = tmp_path / "kubeconfig", tmp_path / "state.json"
    with serving(path, "--save", state) as wire:
        apply(wire, "one", {"a": "1", "b": "1"})
        apply(wire, "two", {"c": "2"})
    with serving(path, "-c", state) as wire:
        assert "podplan.dev" not in json.dumps([wire.get(DEPLOYMENTS), wire.get("/apis/apps/v1/replicasets")])
        assert apply(wire, "one", {"a": "3"}) == {"a": "3", "c": "2"}


def test_exit_codes_of_step(podplan_sandbox, podplan_cli, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(podplan_sandbox.kubeconfig))
    monkeypatch.chdir(WEB.parent)
    steps = ("apply -f web.yaml", "fail node nowhere", "frobnicate", "wait 1s --kubeconfig=other")
    assert [podplan_cli("step", step).exit_code for step in steps] == [0, 1, 2, 2]


def test_anothers_kubeconfig_is_neither_overwritten_nor_obeyed(tmp_path, podplan_cli, podplan_sandbox):
    merged = json.loads(podplan_sandbox.kubeconfig.read_text())
    merged["clusters"] += FOREIGN["clusters"]
    for content in (json.dumps(FOREIGN), json.dumps(merged), "not: [yaml"):
        (path := tmp_path / "config").write_text(content)
        served = podplan_cli("serve", "--port", "0", "--write-kubeconfig", path)
        assert (served.exit_code, "will not overwrite" in served.stderr) == (2, True)
        stepped = podplan_cli("step", "--kubeconfig", path, "wait 1s")
        assert (stepped.exit_code, "did not write" in stepped.stderr) == (2, True)
        assert path.read_text() == content


def test_a_kubeconfig_that_kubectl_rewrote_is_still_ours(shell, podplan_sandbox, wire):
    shell("kubectl create namespace shop && kubectl config set-context --current --namespace shop")
    assert podplan_sandbox.step("run solo --image=app:1").ok
    assert wire.names("/api/v1/namespaces/shop/pods") == ["solo"]


def test_bad_options_are_refused_before_it_starts(tmp_path, podplan_cli, wire):
    for options in (("--save", tmp_path / "no/state.json"), ("--speed", "nan"), ("--port", wire.connection.port)):
        assert podplan_cli("serve", "--port", "0", "--write-kubeconfig", tmp_path / "k", *options).exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_a_large_body_is_refused(wire):
    code, status = wire.send("POST", MAPS, config_map("big", bulk="x" * 3 * 2**20))
    assert (code, status["reason"]) == (413, "RequestEntityTooLarge")
    assert wire.names(MAPS) == []


@pytest.mark.parametrize("cause", ["a request", "a timer"])
def test_a_plugins_error_ends_the_sandbox_and_its_state_is_saved(cause, tmp_path, capfd):
    path, plugin, state = tmp_path / "kubeconfig", tmp_path / "plugin.py", tmp_path / "state.json"
    plugin.write_text(FAULTY_PLUGIN)
    options = ("--plugin", plugin, "--save", state, "--startup-time", "1s")
    with serving(path, *options, exit_code=2, ends_itself=True) as wire:
        wire.must("POST", MAPS, config_map("kept", a="b"))
        if cause == "a request":
            assert wire.send("POST", PODS, pod("db-1"))[0] == 500
        else:  # the second pod is created only once the first is ready
            ordered = workload("db", 2, "StatefulSet")
            wire.must("POST", DEPLOYMENTS.replace("deployments", "statefulsets"), ordered)
    printed = capfd.readouterr().err
    assert f"{plugin}:7: Faulty.filter raised KeyError: 'licence'" in printed
    assert "Traceback" not in printed
    assert not path.exists()
    assert "kept" in [item["metadata"]["name"] for item in json.loads(state.read_text())["items"] if "data" in item]
