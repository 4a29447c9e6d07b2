"""kubectl_yaml.jsonl holds what kubectl 1.34.3 made of the key `v` in each fragment."""

import json
import subprocess
import textwrap
from pathlib import Path

import pytest

from podplan.model.errors import InputError
from podplan.readers.sources import Text
from podplan.readers.yaml import parse_value
from tests.readers.samples import manifest_documents, refusal, warnings_from

RECORDED = [json.loads(line) for line in Path(__file__).with_name("kubectl_yaml.jsonl").read_text().splitlines()]
ACCEPTED = [case for case in RECORDED if "value" in case]
HEAD = "apiVersion: example.com/v1\nkind: Example\nmetadata:\n  name: x\n"


def comparable(value):
    """JSON has one kind of number, but true is not 1."""
    whole_or_float = lambda text: int(text) if abs(int(text)) < 2**63 else float(text)  # noqa: E731
    return repr(json.loads(json.dumps(value, sort_keys=True), parse_int=whole_or_float))


def test_values_are_what_kubectl_reads(read):
    for case in ACCEPTED:
        (document,) = read(Text(HEAD + case["yaml"] + "\n"))
        assert comparable(document["v"]) == comparable(case["value"]), case["yaml"]


def test_values_are_the_same_inside_a_list(read):
    cases = [case for case in ACCEPTED if "\u2028" not in case["yaml"]]  # which textwrap takes for a line break
    items = ("- " + textwrap.indent(HEAD + case["yaml"] + "\n", "  ")[2:] for case in cases)
    documents = read(Text(f"apiVersion: v1\nitems:\n{''.join(items)}kind: List\n"))
    assert [comparable(document["v"]) for document in documents] == [comparable(case["value"]) for case in cases]


@pytest.mark.parametrize("fragment", [case["yaml"] for case in RECORDED if "refused" in case])
def test_what_kubectl_refuses_is_refused_at_its_line(fragment):
    assert refusal(manifest_documents, Text(HEAD + fragment + "\n")).origin.line >= 5


def test_the_record_is_true_of_kubectl(real_programs, tmp_path):
    def ask(text):
        command = [real_programs / "kubectl", "patch", "--local", "-f-", "--type=merge", "-p={}", "-o=json"]
        command.append(f"--kubeconfig={tmp_path / 'empty'}")
        return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)

    (tmp_path / "empty").touch()
    printed = ask("---\n".join(HEAD + case["yaml"] + "\n" for case in ACCEPTED)).stdout
    answers = json.loads("[" + printed.replace("}\n{", "},{") + "]")
    assert [answer.get("v") for answer in answers] == [case["value"] for case in ACCEPTED]
    assert all(ask(HEAD + case["yaml"] + "\n").returncode for case in RECORDED if "refused" in case)


def test_an_alias_reaches_an_earlier_item(read):
    head = "- " + textwrap.indent(HEAD, "  ")[2:]
    text = f"apiVersion: v1\nitems:\n{head}  v: &a [1]\n{head}  v: *a\nkind: List\n"
    assert [item["v"] for item in read(Text(text))] == [[1], [1]]


def test_an_object_with_items_of_its_own_stays_whole(read):
    (basket,) = read(Text(f"{HEAD}items:\n- a\n- {{b: 1}}\n"))
    assert basket["items"] == ["a", {"b": 1}]


def test_each_alias_is_a_copy():
    value = parse_value("a: &a {p: [1]}\nb: *a\nc: {<<: *a}")
    value["a"]["p"].append(2)
    assert value["b"] == value["c"] == {"p": [1]}


def test_an_anchor_ends_with_its_document():
    assert "no anchor" in refusal(manifest_documents, Text(f"{HEAD}a: &a 1\n---\n{HEAD}b: *a\n")).cause


def test_a_repeated_key_warns_but_an_overridden_merge_does_not():
    assert warnings_from(manifest_documents, Text(HEAD + "a: &a {p: 1}\nb: {<<: *a, p: 2}\n")) == []
    assert warnings_from(manifest_documents, Text(HEAD + "a: 1\na: 2\n")) == [
        "a key is written twice, and the last wins, as with kubectl ('a' at <text>:6)"
    ]


def test_a_non_breaking_space_in_prose_is_kept():
    assert parse_value("a: ten\u00a0pods, or more") == {"a": "ten\u00a0pods, or more"}
    (warning,) = warnings_from(manifest_documents, Text(HEAD + "a: web\u00a0\n"))
    assert "non-breaking" in warning


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('[{"op": "remove", "path": "\\/spec"}]', [{"op": "remove", "path": "/spec"}]),
        ('{"a":\t"\\ud83d\\ude00"}', {"a": "\U0001f600"}),
        ("{spec: {paused: yes}}", {"spec": {"paused": True}}),
        ("spec:\n  replicas: 3", {"spec": {"replicas": 3}}),
        ("", None),
    ],
)
def test_parse_value(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize("text", ['{"a": ', "a: 1\n---\nb: 2", "[" * 5000 + "]" * 5000, "\udcff"])
def test_parse_value_refuses_without_naming_a_file(text):
    with pytest.raises(InputError) as caught:
        parse_value(text)
    assert caught.value.origin is None
