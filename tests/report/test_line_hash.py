"""The fingerprint of a line. The expected values are those that GitHub's upload-sarif action computes."""

import pytest

from podplan.report.line_hash import line_hash


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("", 1, "c129715d7a2bc9a3:1"),
        ("a\nb\nc\nd", 1, "271789c17abda88f:1"),
        ("a \r\n\tb\rc\nd", 2, "54703d4cd895b18:1"),
        ("Lorem ipsum dolor sit amet.\n" * 10, 3, "a7f2ff13bc495cf2:3"),
        ("a\n", 3, None),
    ],
)
def test_line_hash(text, line, expected):
    assert line_hash(text, line) == expected
