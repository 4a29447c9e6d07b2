"""The GitHub Action: actionlint accepts the docs' workflow, and the action's script runs as a runner would run it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.test_docs import ROOT, blocks_of

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
(WORKFLOW,) = [block for _, block in blocks_of(ROOT / "docs" / "check.md", "yaml") if "runs-on" in block]


@pytest.mark.parametrize(("typo", "complaint"), [("manifests:", ""), ("manifest:", 'input "manifest" is not defined')])
def test_actionlint_checks_the_documented_workflow_against_the_action(actionlint, tmp_path, typo, complaint):
    workflow, count = re.subn(r"uses: PODPLAN_REPOSITORY@COMMIT", "uses: ./", WORKFLOW.replace("manifests:", typo))
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github" / "workflows").mkdir(parents=True)
    (tmp_path / ".github" / "workflows" / "placement.yml").write_text(workflow)
    shutil.copy(ROOT / "action.yml", tmp_path)
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (count, done.returncode, complaint in done.stdout) == (1, int(bool(complaint)), True), done.stdout


def test_no_expression_is_part_of_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step["run"]]


@pytest.fixture
def action(tmp_path):
    """Runs the step that checks, with this podplan in place of the installed one. Gives its status and the summary."""
    if os.name != "posix" or not shutil.which("bash"):
        pytest.skip("it needs bash")
    program = tmp_path / "podplan" / "bin" / "podplan"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m podplan "$@"\n')
    program.chmod(0o755)
    summary, outputs, step = tmp_path / "summary", tmp_path / "outputs", ACTION["runs"]["steps"][-1]

    def run(inputs):
        values = {name: declared.get("default", "") for name, declared in ACTION["inputs"].items()} | inputs
        env = {name: values[re.fullmatch(r"\${{ inputs\.(\S+) }}", value)[1]] for name, value in step["env"].items()}
        env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(outputs)}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        status = subprocess.run(command, cwd=tmp_path, env=os.environ | env, check=False).returncode
        if not summary.exists():
            return status, ""
        assert Path(outputs.read_text().strip().removeprefix("report=")).read_text() == summary.read_text()
        return status, summary.read_text()

    return run


def test_a_finding_fails_the_step_and_a_path_is_never_run(action, tmp_path):
    name = "a b $(touch ran); '.yaml"
    shutil.copy(ROOT / "examples" / "cache.yaml", tmp_path / name)
    status, summary = action({"manifests": f"{name}\n", "rules": "rollout-stuck", "sarif-file": "out.sarif"})
    assert (status, summary.splitlines()[0], (tmp_path / "ran").exists()) == (1, "## podplan check failed", False)
    (result,) = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert result["ruleId"] == "rollout-stuck"


def test_the_inputs_reach_the_command(action):
    inputs = {"namespace": "shop", "fail-on": "never", "rules": "-node-loss", "arguments": "--no-fixes\n--seed=3"}
    status, summary = action({"manifests": str(ROOT / "examples" / "cache.yaml"), **inputs})
    assert (status, summary.splitlines()[0]) == (0, "## podplan check passed")
    assert [text in summary for text in ("cache in shop", "--seed 3", "Fix:", "node-loss")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("manifests", "said"), [("missing.yaml", "could not run"), ("\n", "")])
def test_bad_input_fails_the_step(action, manifests, said):
    status, summary = action({"manifests": manifests, "fail-on": "never"})
    assert (status, said in summary) == (2, True)
