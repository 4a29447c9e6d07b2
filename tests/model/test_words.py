import pytest

from podplan.model.words import close_matches, counted, some, span

NAMES = ["alpha", "beta", "gamma", "delta"]


def test_a_count_agrees_with_its_noun():
    assert [counted(count, "pod") for count in (0, 1, 1200)] == ["0 pods", "1 pod", "1,200 pods"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "alpha, beta and 2 more"),
        ({"count": 4}, "alpha, beta, gamma, delta"),
        ({"width": 18}, "alpha, beta, gamma and 1 more"),
        ({"width": 2}, "alpha and 3 more"),
        ({"width": 2, "every": True}, "alpha, beta, gamma, delta"),
    ],
)
def test_some_names_are_listed_and_the_rest_counted(options, text):
    assert some(NAMES, **options) == text
    assert some([], **options) == ""


def test_close_matches_ignore_case_and_keep_the_known_spelling():
    assert close_matches("noschedul", ["NoExecute", "NoSchedule"]) == ["NoSchedule"]
    assert close_matches("xyz", NAMES) == []


def test_a_span_leaves_out_the_units_that_are_zero():
    assert [span(seconds) for seconds in (0, 1.5, 350, 3600, 3601)] == ["0s", "1.5s", "5m50s", "1h", "1h1s"]
