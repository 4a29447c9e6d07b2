"""`podplan why` gives every verdict that was recorded from kube-scheduler."""

import pytest

from tests.reference.decisions import RECORDED, disagreements, read_cases

FILES = sorted(RECORDED.glob("*.jsonl.gz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name.removesuffix(".jsonl.gz"))
def test_podplan_agrees_with_the_record(path):
    cases = read_cases(path)
    assert all(case["expect"] for case in cases)
    found = [str(disagreement) for case in cases for disagreement in disagreements(case)]
    assert not found, f"{len(found)} decisions differ, first:\n" + "\n".join(found[:5])
