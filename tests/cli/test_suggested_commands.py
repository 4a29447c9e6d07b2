"""Every command that podplan prints is for the cluster that it was asked about."""

import json
import os
import shlex
import subprocess

import pytest
import yaml

from tests.manifests import workload

CONTEXT = "shop's prod"


@pytest.fixture
def flags(podplan_sandbox, podplan_cli, tmp_path):
    """The flags for a sandbox in which Deployment/shop is Pending. Both of their values need quoting."""
    config = yaml.safe_load(podplan_sandbox.kubeconfig.read_text())
    config["contexts"][0]["name"] = CONTEXT
    del config["current-context"]
    path = tmp_path / "kube config"
    path.write_text(json.dumps(config))
    assert podplan_sandbox.step(f"apply -f - <<END\n{json.dumps(workload('shop', cpu='99'))}\nEND").ok
    return ["--kubeconfig", str(path), "--context", CONTEXT]


def first_fix(podplan_cli, flags):
    return podplan_cli("why", *flags, "-o", "json").json()["pods"][0]["fixes"][0]["steps"]


def test_a_fix_repeats_the_flags_and_still_runs_as_a_step(podplan_cli, podplan_sandbox, flags):
    (step,) = first_fix(podplan_cli, flags)
    assert shlex.split(step)[:6] == ["kubectl", *flags, "patch"]
    assert podplan_cli("what-if", *flags, step).exit_code == 0
    assert podplan_sandbox.step(step).ok
    assert podplan_cli("why", *flags).exit_code == 0


@pytest.mark.parametrize(
    "command", ["why", "why -o html", "check", "check -o json", "check -o html", "check -o sarif", "check -o junit"]
)
def test_no_format_prints_a_command_without_them(podplan_cli, flags, command):
    printed = podplan_cli(*command.split(), *flags).stdout
    assert "kubectl --kubeconfig " in printed
    assert "kubectl patch" not in printed


def test_a_replay_and_its_steps_repeat_them(podplan_cli, podplan_sandbox, flags):
    assert podplan_sandbox.step("run bare --image=app:1").ok
    (finding,) = podplan_cli("check", *flags, "--rules", "drain-blocked", "-o", "json").json()["findings"]
    assert shlex.split(finding["steps"][0])[:6] == ["kubectl", *flags, "drain"]
    text = podplan_cli("check", *flags, "--rules", "drain-blocked", "--all").stdout
    replay = shlex.split(next(line for line in text.splitlines() if "Replay" in line))[2:]
    assert replay[:5] == ["what-if", *flags[2:], *flags[:2]]
    assert "The step failed" in podplan_cli(*replay).stdout


@pytest.mark.real
def test_a_pasted_fix_reaches_that_cluster_whatever_the_shell_points_at(podplan_cli, real_programs, flags, tmp_path):
    (step,) = first_fix(podplan_cli, flags)
    environment = {"PATH": f"{real_programs}{os.pathsep}{os.defpath}", "HOME": str(tmp_path)}
    subprocess.run(["sh", "-c", step], env=environment, check=True, timeout=60)
    assert podplan_cli("why", *flags).exit_code == 0
