"""What kube-apiserver and kubectl made of creates, updates, patches and applies."""

import copy

import pytest

from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.readers import redaction, redaction_v1
from tests.admission.writes import by_podplan, read_cases


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: case["name"])
def test_write(case):
    untouched = copy.deepcopy(case)
    assert by_podplan(case) == case["expect"]
    assert case == untouched


ACCEPTED_PODS = [case for case in read_cases() if case["object"]["kind"] == "Pod" and "object" in case["expect"]]
IN_A_SNAPSHOT = {
    "redacted": lambda pod: redaction.redact(pod, b"key"),
    "version-1": lambda pod: redaction_v1.redact(pod, "salt"),
    "anonymized": lambda pod: Anonymizer().document(redaction.redact(pod, b"key")),
}


@pytest.mark.parametrize("form", IN_A_SNAPSHOT)
def test_a_valid_pod_stays_valid_in_a_snapshot(form):
    pods = {case["name"]: case["object"] for case in ACCEPTED_PODS if case.keys() == {"name", "object", "expect"}}
    assert len(pods) > 10
    answers = {name: by_podplan({"object": IN_A_SNAPSHOT[form](pod)}) for name, pod in pods.items()}
    assert {name: answer for name, answer in answers.items() if answer.get("code") == 422} == {}
