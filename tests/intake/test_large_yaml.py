import itertools
from unittest.mock import patch

import pytest

from podplan.intake import dumps, large_yaml
from podplan.intake.sources import Text
from tests.intake.samples import dump_documents, manifest_documents

HEAD = "- apiVersion: example.com/v1\n  kind: Example\n  metadata: {}\n"
AS_KUBECTL_WRITES = """\
  args:
  - --log_level=2
  - -v
  cpu: 100m
  env: []
  name: MAX_WORKERS
  podIP: 10.0.0.12
  priority: -10
  ready: true
  started: "2026-01-01T00:00:00Z"
  uid: 0e3f5a10-1234-4e56-8000-000000000012
"""


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(dumps, "PIECEWISE_FROM_BYTES", 0)


def a_list_of(items):
    return Text(f"apiVersion: v1\nitems:\n{''.join(HEAD + item for item in items)}kind: List\n")


def test_what_kubectl_writes_takes_the_fast_way():
    text = a_list_of([AS_KUBECTL_WRITES] * 3)
    with patch.object(large_yaml.yaml_rs, "loads", wraps=large_yaml.yaml_rs.loads) as fast:
        assert dump_documents(text) == manifest_documents(text)
    assert fast.call_count == 3


def test_every_short_scalar_is_read_as_in_a_small_file():
    words = ["".join(letters) for size in (1, 2, 3) for letters in itertools.product("08_.-exno", repeat=size)]
    text = a_list_of(f"  {word}: a\n" * (len(word) < 3) + f"  v: {word}\n" for word in words if word != "-")
    assert repr(dump_documents(text)) == repr(manifest_documents(text))


def test_an_alias_reaches_an_earlier_item():
    assert [item["v"] for item in dump_documents(a_list_of(["  v: &a [1]\n", "  v: *a\n"]))] == [[1], [1]]


def test_an_object_with_items_of_its_own_stays_whole():
    (basket,) = dump_documents(Text("apiVersion: example.com/v1\nitems:\n- a\n- b\nkind: Basket\n"))
    assert basket["items"] == ["a", "b"]


def test_a_unicode_line_separator_is_a_line_break():
    assert dump_documents(a_list_of(["  v: 'a\u2028    b'\n"]))[0]["v"] == "a\u2028b"
