"""What kube-apiserver and kubectl made of creates, updates, patches and applies."""

import copy

import pytest

from tests.admission.writes import by_podplan, read_cases


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: case["name"])
def test_write(case):
    untouched = copy.deepcopy(case)
    assert by_podplan(case) == case["expect"]
    assert case == untouched
