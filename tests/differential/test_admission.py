"""The admission plugins that read a pod's namespace, compared with kube-apiserver."""

import pytest

from tests.differential.admission import answered, by_podplan, read_cases, real_cluster


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: case["name"])
def test_podplan_agrees_with_a_recorded_answer(case):
    assert by_podplan(case) == case["expect"]


def test_podplan_agrees_with_a_live_api_server(real_programs):
    with real_cluster(real_programs) as cluster:
        cases = answered(range(600, 700), cluster)
    assert {case["name"]: by_podplan(case) for case in cases} == {case["name"]: case["expect"] for case in cases}
