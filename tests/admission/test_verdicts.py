"""kube-apiserver's recorded verdicts on single objects."""

import json
import re
from pathlib import Path

import pytest

from podplan.model.errors import ApiError
from tests.admission.views import View, create

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/admission.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_verdict(case):
    if case["accepted"]:
        assert create(case["object"], View())["kind"] == case["object"]["kind"]
        return
    with pytest.raises(ApiError) as refusal:
        create(case["object"], View())
    assert refusal.value.message == case["message"]
    if case["field"]:
        # Go's decoder names a field without list indices or map keys.
        field = refusal.value.causes[0].field
        assert field == case["field"] or re.sub(r"\[\d+\]", "", field).startswith(case["field"])
