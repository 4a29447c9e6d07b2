"""No input gives anything but objects or an InputError that a terminal can print."""

import io
import json
import sys
from unittest.mock import patch

import yaml
from hypothesis import given
from hypothesis import strategies as st

from podplan.model.errors import InputError
from podplan.model.warnings import Warnings
from podplan.readers.manifests import read_manifests
from podplan.readers.sources import Text
from tests.readers.samples import NODE, OBJECTS, POD, as_json, as_yaml, dump_documents, listed, manifest_documents

GROUP = {
    "apiVersion": "podplan.dev/v1",
    "kind": "NodeGroup",
    "metadata": {"name": "web"},
    "spec": {"count": 2, "max": 3, "zones": ["a"], "cpu": 4, "memory": "8Gi", "resources": {"a.b/c": 1}}
    | {"labels": {"a": "b"}, "taints": ["a:NoExecute", {"key": "b", "value": "c", "effect": "NoSchedule"}]},
}
ALL = listed([*OBJECTS, GROUP])
SYNTAX = [*"{}[]:,-?&*!|>'\"#\t\n\r\0\x1b\u00a0\ufeff", "<<: ", "\n---\n", "&a ", "*a", "!!int ", "\n```\n", "1e999"]

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5)
edits = st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(SYNTAX).map(str.encode) | st.binary(max_size=3))


def located(*sources, warnings):
    return [manifest.locate("spec.containers[0].name") for manifest in read_manifests(sources, warnings)]


def check(content):
    for read in (located, dump_documents):
        warnings = Warnings()
        with patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(content))):
            try:
                read("-", warnings=warnings)
                said = warnings.grouped()
            except InputError as error:
                said = [error]
        assert all(str(message).isprintable() for message in said)


def containers_in(value):
    if isinstance(value, dict | list) and value:
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers_in(item)


@given(st.sampled_from([as_yaml(ALL), as_json(ALL), as_yaml(NODE, POD, GROUP)]), st.lists(edits, max_size=3))
def test_damaged_text(text, changes):
    content = text.encode()
    for share, removed, inserted in changes:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + removed :]
    check(content)


@given(st.data(), values)
def test_any_value_in_any_field(data, value):
    document = json.loads(json.dumps(ALL))
    parent = data.draw(st.sampled_from(list(containers_in(document))))
    parent[data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))] = value
    check(json.dumps(document).encode())


def test_a_dump_cut_anywhere_never_loses_objects_silently():
    for text in (as_yaml(listed(OBJECTS)), as_json(listed(OBJECTS))):
        for end in range(len(text)):
            try:
                found = dump_documents(Text(text[:end]))
            except InputError:
                continue
            assert found == OBJECTS, text[:end]


@given(st.dictionaries(st.text("abyn01.", min_size=1), st.text("0189abefnoxy_.-+:~ #\n", max_size=8) | st.integers()))
def test_the_items_of_a_dump_are_read_as_those_of_a_manifest(fields):
    item = {"apiVersion": "example.com/v1", "kind": "Example", "metadata": {}, "spec": fields}
    text = Text(yaml.safe_dump(listed([item])))
    assert dump_documents(text) == manifest_documents(text)
