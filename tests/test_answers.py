"""Users' own questions, each with the answer that reasoning from Kubernetes' source or docs gives."""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.reference.in_process import Run

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases/answers").glob("*/case.yaml"))


def run_as_process(*words, stdin):
    done = subprocess.run([sys.executable, "-m", "podplan", *words], input=stdin, capture_output=True, text=True)
    return Run(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_the_answer_is_right(folder, podplan_cli, monkeypatch):
    monkeypatch.chdir(folder)
    case = yaml.safe_load(Path("case.yaml").read_text())
    # A credential plugin writes to the process's own streams.
    run = run_as_process if folder.name.startswith("client-") else podplan_cli
    result = run(*shlex.split(case["run"]), stdin=Path(case["stdin"]).read_text() if "stdin" in case else "")
    names = {
        "code": result.exit_code,
        "text": result.stdout + result.stderr,
        "out": json.loads(result.stdout) if result.stdout.startswith("{") else {},
        "re": re,
        "Counter": Counter,
    }
    for claim in case["expect"]:
        assert eval(claim, names), f"{claim}\n{names['text'][:3000]}"
