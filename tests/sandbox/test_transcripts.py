"""Real kubectl prints what it printed against real Kubernetes."""

from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases/kubectl"


@pytest.mark.podplan_cluster(CASES / "cluster.yaml")
@pytest.mark.parametrize("transcript", sorted(CASES.glob("*.txt")), ids=lambda path: path.stem)
def test_transcript(shell, transcript):
    entries = [entry.partition("\n") for entry in ("\n" + transcript.read_text("utf-8")).split("\n$ ")[1:]]
    printed = [(command, shell(command, cwd=CASES)) for command, _, _ in entries]
    assert printed == [(command, output.strip("\n")) for command, _, output in entries]
