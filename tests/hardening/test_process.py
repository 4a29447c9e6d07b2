"""The real process: its limits, its streams and how it ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hardening.mutants import SOUND

PODPLAN = [sys.executable, "-m", "podplan"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def run(command, stdin=b"", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    return subprocess.run(list(map(str, command)), input=stdin, **options)


def deployments(count, replicas):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    head = {"apiVersion": "apps/v1", "kind": "Deployment"}
    return json.dumps([head | {"metadata": {"name": f"d{n}"}, "spec": spec} for n in range(count)])


GROUP = "{apiVersion: podplan.dev/v1, kind: NodeGroup, metadata: {name: g}, spec: {count: 20001, cpu: 1, memory: 1Gi}}"
PAST_A_LIMIT = {
    "replicas in a dump": (["place", "-c", "-"], deployments(1, 2 * 10**9), "200,000"),
    "replicas in a manifest": (["place", "-f", "-"], deployments(1, 2 * 10**9), "200,000"),
    "replicas in a step": (["what-if", "create deploy a --image=i --replicas=2000000000"], "", "200,000"),
    "pods in a dump": (["place", "-c", "-"], deployments(100, 150_000), "500,000"),
    "pods in manifests": (["place", "-f", "-"], deployments(100, 150_000), "500,000"),
    "nodes in a group": (["place", "-c", "-"], GROUP, "20,000"),
    "nodes in a step": (["what-if", "add node --like worker --count 2000000000"], "", "20,000"),
    "steps": (["what-if", "--script", "-"], "wait 1s\n" * 10_001, "10,000"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_the_refusal_is_quick(case):
    resource = pytest.importorskip("resource")
    words, text, limit = PAST_A_LIMIT[case]

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
        if sys.platform == "linux":  # macOS refuses this one
            resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    done = run([*PODPLAN, *words], text.encode(), preexec_fn=cap)
    assert done.returncode == 2
    assert limit.encode() in done.stderr


def test_pods_that_no_file_counts_are_refused_too(podplan_cli, monkeypatch):
    monkeypatch.setattr("podplan.controllers.workloads.pod_control.MAX_PODS", 500)
    steps = [f"create deploy {name} --image=i --replicas=600" for name in "ab"]
    assert "podplan models at most 500 pods" in podplan_cli("what-if", *steps, "-o", "json").stdout


@pytest.mark.parametrize(("encoding", "form"), [("ascii", "text"), ("cp1252", "text"), ("cp1252", "json")])
def test_any_encoding_of_the_output(encoding, form):
    dump = SOUND.read_text(encoding="utf-8").replace("n1", "n☃").encode()
    done = run([*PODPLAN, "place", "-c", "-", "-o", form], dump, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert done.returncode == 1
    assert b"n\\u2603" in done.stdout or "n☃".encode() in done.stdout


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = run([*PODPLAN, "place", "-f", "-"], deployments(1, 1).encode(), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
def test_a_pipe_closed_in_the_middle_of_an_unbuffered_write_is_noticed(tmp_path):
    (tmp_path / "app.yaml").write_text(deployments(1, 2000))
    command = [*PODPLAN, "place", "-f", tmp_path / "app.yaml", "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": "1"}) as process:
        process.stdout.read(1)
        process.stdout.close()
    assert process.returncode == 141


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("wb") as full:
        done = run([*PODPLAN, "place", "-f", "-"], deployments(1, 1).encode(), stdout=full)
    assert (done.returncode, done.stderr) == (2, b"error: [Errno 28] No space left on device\n")


def interrupted(script):
    """Its pipes close only when its workers have ended too."""
    prelude = "import os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    done = run([sys.executable, "-c", prelude + script], start_new_session=True)
    return done.returncode, done.stderr


@posix
@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_an_import_is_quiet(module):
    script = f"""
sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and os.killpg(0, signal.SIGINT))
sys.argv[1:] = ["what-if", "wait 1s"]
from podplan.__main__ import main
main()
"""
    assert interrupted(script) == (-signal.SIGINT, b"")


@posix
def test_ctrl_c_ends_the_workers_quietly():
    script = """
import time
from podplan import __main__, cli
from podplan.analysis.check import parallel

parallel._WORTH_SHARING_SECONDS = 0

def trial(number):
    if number == 2:
        os.killpg(0, signal.SIGINT)
    time.sleep(600 if number else 0.1)

cli.main = lambda: list(parallel.results_of(trial, range(20), 2))
__main__.main()
"""
    assert interrupted(script) == (-signal.SIGINT, b"")


def test_a_log_gets_no_progress(podplan_cli, monkeypatch):
    monkeypatch.setattr("podplan.cli.check._SECONDS_BETWEEN_REPORTS", 0)
    lines = podplan_cli("check", "-c", SOUND, "--budget", 3, "--no-fixes").stderr.splitlines()
    assert [line for line in lines if not line.startswith("warning: ")] == []


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_completion_in_bash():
    script = """
        eval "$(_PODPLAN_COMPLETE=bash_source podplan)"
        COMP_WORDS=(podplan wh) COMP_CWORD=1; _podplan_completion podplan
        COMP_WORDS=(podplan check -o sa) COMP_CWORD=3; _podplan_completion podplan
        echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert run(["bash", "-c", script], env=os.environ | {"PATH": path}).stdout.split() == [b"why", b"what-if", b"sarif"]
