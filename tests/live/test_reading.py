"""Paging, retries, credentials and files, against a stand-in server."""

import gzip
import json
import os
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from podplan.cli import cli
from tests.live.stand_in import DROP, status, write_kubeconfig
from tests.manifests import node, pod, stored


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("podplan.live.client.reading.time", type("Clock", (), {"sleep": taken.append}))
    return taken


def names(snapshot, kind):
    return [item["metadata"]["name"] for item in snapshot["items"] if item["kind"] == kind]


def first(count, matches, answer):
    answers = iter([answer] * count)
    return lambda request: next(answers, None) if matches(request) else None


def later_page(request):
    return "continue" in request.query


@pytest.mark.parametrize(
    ("faults", "answer", "starts"),
    [
        (0, None, 1),
        (2, DROP, 1),
        (2, status(503), 1),
        (1, (200, b'{"items": [', {"Content_Length": 99, "Connection": "close"}), 1),
        (1, status(410, "The provided continue parameter is too old"), 2),
        (9, status(410, "The provided continue parameter is too old"), 3),
    ],
)
def test_each_pod_is_saved_once_whatever_befalls_a_page(podplan_cli, server, faults, answer, starts):
    server.items["pods"] = [stored(pod(f"p{number}", cpu="1")) for number in range(1100)]
    server.interfere = first(faults, later_page, answer)
    assert names(podplan_cli("snapshot", "--live").json(), "Pod") == [f"p{number}" for number in range(1100)]
    assert sum(not later_page(request) for request in server.asked("/pods")) == starts


def test_429_waits_as_long_as_the_server_says(podplan_cli, server, pauses):
    server.interfere = first(7, lambda request: request.path.endswith("/nodes"), status(429, Retry_After=3))
    assert podplan_cli("snapshot", "--live").exit_code == 0
    assert pauses == [3] * 7


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (DROP, "cannot be reached"),
        (status(500, "etcd is down"), "services cannot be listed: etcd is down"),
        (status(429, "too many", Retry_After=1), "too many"),
        ((200, b"<html>Sign in</html>", {}), "not that of a Kubernetes API server"),
    ],
)
def test_a_failure_leaves_the_old_file_and_no_other(podplan_cli, server, tmp_path, answer, words):
    (folder := tmp_path / "out").mkdir()
    earlier = podplan_cli("snapshot", "--live").stdout
    (file := folder / "cluster.json").write_text(earlier)
    server.interfere = lambda request: answer if request.path.endswith("/services") else None
    for run in (podplan_cli("snapshot", "--live", file), podplan_cli("snapshot", "--live")):
        assert (run.exit_code, run.stdout) == (2, "")
        assert words in run.stderr
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("cluster.json", earlier)]


def test_a_bad_path_fails_before_anything_is_read(podplan_cli, server, tmp_path):
    for path in (tmp_path / "absent" / "cluster.json", tmp_path):
        run = podplan_cli("snapshot", "--live", path)
        assert run.exit_code == 2
        assert str(path) in run.stderr
    assert not server.requests


def test_a_snapshot_knows_the_servers_version_and_which_kinds_are_empty(podplan_cli, server, tmp_path):
    server.items.update(nodes=[stored(node("n"))], pods=[stored(pod("p", cpu="1"))])
    file = tmp_path / "cluster.json.gz"
    assert podplan_cli("snapshot", "--live", file).exit_code == 0
    snapshot = json.loads(gzip.decompress(file.read_bytes()))
    answer = podplan_cli("place", "-c", file, "-o", "json").json()
    assert (answer["cluster"]["kubernetes"], answer["warnings"]) == ("1.33.5", [])
    snapshot["items"][0]["formatVersion"] += 1
    assert "upgrade podplan" in podplan_cli("place", "-c", "-", stdin=json.dumps(snapshot)).stderr


def test_a_forbidden_kind_is_a_warning_now_and_whenever_the_snapshot_is_read(podplan_cli, server):
    server.items.update(nodes=[stored(node("n"))], pods=[stored(pod("p", cpu="1"))])
    server.interfere = lambda request: status(403) if request.path.endswith("budgets") else None
    taken = podplan_cli("snapshot", "--live")
    assert "PodDisruptionBudget.policy" not in taken.json()["items"][0]["kinds"]
    for run in (taken, podplan_cli("place", "--live"), podplan_cli("place", "-c", "-", stdin=taken.stdout)):
        assert run.exit_code == 0
        assert "would not list PodDisruptionBudget.policy: no budget holds back a drain" in run.stderr


@pytest.mark.parametrize("command", ["why", "audit"])
def test_pods_that_cannot_be_listed_are_not_said_to_be_none(podplan_cli, server, command):
    server.items.update(nodes=[stored(node("n"))])
    server.interfere = lambda request: status(403) if request.path.endswith("/pods") else None
    run = podplan_cli(command, "--live")
    assert run.exit_code == 2
    assert "would not list the pods" in run.stderr


def test_no_right_to_nodes_or_pods_is_an_error(podplan_cli, server):
    server.interfere = lambda request: status(403) if "limit" in request.query else None
    run = podplan_cli("why", "--live")
    assert run.exit_code == 2
    assert "may list neither" in run.stderr


@pytest.mark.parametrize(
    "words",
    [("snapshot",), ("scheduler",), ("why",), ("audit",), ("why", "--live", "-c", "x"), ("why", "--context", "")],
)
def test_no_server_is_contacted_unasked(podplan_cli, server, words):
    assert podplan_cli(*words).exit_code == 2
    assert not server.requests


def plugin(tmp_path, script, **settings):
    (file := tmp_path / "plugin.py").write_text(script)
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": [str(file)]}
        | settings
    }


COUNTING = """
import json, pathlib
calls = pathlib.Path(__file__).with_name("calls")
calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
status = {"token": calls.read_text()}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def test_a_plugin_is_run_again_when_its_token_expires(podplan_cli, server, tmp_path):
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, COUNTING))
    server.interfere = lambda r: (
        status(401) if len(server.requests) > 5 and r.headers["Authorization"] == "Bearer x" else None
    )
    assert podplan_cli("snapshot", "--live").exit_code == 0
    assert [request.headers["Authorization"] for request in server.requests[4:7]] == ["Bearer x"] * 2 + ["Bearer xx"]
    assert (tmp_path / "calls").read_text() == "xx"


@pytest.mark.parametrize(
    ("script", "settings", "words"),
    [
        ("raise SystemExit('your session has expired')", {}, "your session has expired"),
        ("print('hello')", {}, "failed to decode"),
        (COUNTING.replace('"token"', '"other"'), {}, "missing token"),
        ("", {"command": "./no-such-plugin", "installHint": "Ask your admin for it."}, "Ask your admin for it."),
    ],
)
def test_a_failing_plugin_says_so(podplan_cli, server, tmp_path, script, settings, words):
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, script, **settings))
    run = podplan_cli("why", "--live")
    assert run.exit_code == 2
    assert "the credential plugin" in run.stderr
    assert words in run.stderr
    assert not server.requests


def test_a_token_file_and_impersonation(podplan_cli, server, tmp_path):
    (tmp_path / "token").write_text("from-a-file\n")
    write_kubeconfig(server.kubeconfig, server.url, {"tokenFile": "token", "as": "viewer"})
    assert podplan_cli("snapshot", "--context", "test").exit_code == 0
    assert {(r.headers["Authorization"], r.headers["Impersonate-User"]) for r in server.requests} == {
        ("Bearer from-a-file", "viewer")
    }


def test_the_first_of_several_kubeconfigs_chooses_the_context(podplan_cli, server, tmp_path, monkeypatch):
    second = write_kubeconfig(tmp_path / "second", server.url, {"token": "second"}, name="other")
    monkeypatch.setenv("KUBECONFIG", f"{server.kubeconfig}{os.pathsep}{second}")
    for flags, token in ((["--live"], "first"), (["--context", "other"], "second")):
        assert podplan_cli("snapshot", *flags).exit_code == 0
        assert server.requests[-1].headers["Authorization"] == f"Bearer {token}"
    assert "one of: test, other" in podplan_cli("snapshot", "--context", "typo").stderr


CONTEXT = "current-context: a\ncontexts: [{name: a, context: {cluster: b}}]\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "no such kubeconfig"),
        ("", "empty"),
        ("users:\n- user: {token: hunter2\n", "not valid YAML"),
        ("- hunter2", "not a kubeconfig"),
        ("kind: Pod", "no context is current"),
        (CONTEXT + "users: [{name: u, user: {token: hunter2}}]", "cannot be used"),
        (CONTEXT + "clusters: [{name: b, cluster: {x: y}}]", "has no server"),
    ],
)  # fmt: skip
def test_a_bad_kubeconfig_is_named_and_not_quoted(podplan_cli, tmp_path, text, words):
    if text is not None:
        (tmp_path / "bad").write_text(text)
    run = podplan_cli("why", "--kubeconfig", tmp_path / "bad")
    assert run.exit_code == 2
    assert words in run.stderr
    assert "hunter2" not in run.stderr


def test_without_the_client_the_error_says_how_to_get_it(podplan_cli, server, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("podplan.live.")]:
        if name != "podplan.live.client.reading":
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("podplan.live.client")  # importing it again rebinds this, which must be undone too
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    run = podplan_cli("why", "--live")
    assert run.exit_code == 2
    assert "pip install 'kubernetes>=37'" in run.stderr


def test_the_plugin_uses_the_contexts_namespace(server):
    def pods(*words, stdin=None):
        run = CliRunner().invoke(
            cli, [*words, "-o", "json"], stdin, catch_exceptions=False, prog_name="kubectl podplan"
        )
        return sorted((found["namespace"], found["name"]) for found in json.loads(run.stdout)["pods"])

    def placed_in(namespace, name):
        made = stored(pod(name, cpu="9"))
        return made | {"metadata": made["metadata"] | {"namespace": namespace, "uid": namespace}}

    write_kubeconfig(server.kubeconfig, server.url, namespace="shop")
    server.items.update(nodes=[stored(node("n"))], pods=[placed_in("default", "p"), placed_in("shop", "p")])
    assert pods("why", "p", "--no-fixes") == pods("why", "--no-fixes") == [("shop", "p")]
    assert pods("why", "p", "--no-fixes", "-n", "default") == [("default", "p")]
    assert pods("why", "-A", "--no-fixes") == [("default", "p"), ("shop", "p")]
    manifests = json.dumps([placed_in(None, "unplaced"), placed_in("default", "placed")])
    assert {("shop", "unplaced"), ("default", "placed")} < set(pods("place", "-f", "-", stdin=manifests))


def test_the_plugins_replay_reads_the_same_cluster(server):
    server.items.update(nodes=[stored(node("n"))], pods=[stored(pod("bare", cpu="1", nodeName="n"))])
    run = CliRunner().invoke(cli, ["check", "--rules", "drain-blocked"], prog_name="kubectl podplan")
    assert "podplan what-if --live 'kubectl drain n " in run.stdout


def test_the_manuals_examples_run(podplan_cli, server, tmp_path, monkeypatch):
    examples = re.findall(r"(?m)^podplan (\w+ -.*)$", (Path(__file__).parents[2] / "docs/live.md").read_text())
    server.items.update(nodes=[stored(node("n"))], pods=[stored(pod("p", cpu="1", nodeName="n"))])
    monkeypatch.chdir(tmp_path)
    assert [podplan_cli(*example.split()).exit_code for example in examples] == [0] * 4
