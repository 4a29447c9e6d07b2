import gzip
import io
import os
import sys
from pathlib import Path

import pytest

from podplan.readers.sources import Text
from tests.readers.samples import (
    NODE,
    OBJECTS,
    POD,
    as_json,
    as_yaml,
    listed,
    manifest_documents,
    refusal,
    warnings_from,
)


def test_a_folder_is_read_in_name_order(read, saved, tmp_path):
    saved(gzip.compress(as_json(POD).encode()), "b.json.gz")
    saved(as_yaml(NODE), "a.yml")
    saved("# Notes", "README.md")
    saved(b"\0\5\26\7", "._a.yml")
    saved(as_yaml(NODE), "c/deeper.yaml")
    assert read(tmp_path) == [NODE, POD]
    assert read(str(tmp_path), recursive=True) == [NODE, POD, NODE]


def test_a_folder_with_only_subfolders_says_how_to_read_them(saved, tmp_path):
    saved(as_yaml(NODE), "base/node.yaml")
    assert "subfolders" in refusal(manifest_documents, tmp_path).cause


@pytest.mark.parametrize(
    ("marker", "command"), [("Chart.yaml", "helm template"), ("kustomization.yml", "kubectl kustomize")]
)
def test_a_folder_that_needs_rendering_gives_the_command(read, saved, tmp_path, monkeypatch, marker, command):
    saved("", f"-my app/{marker}")
    monkeypatch.chdir(tmp_path)
    assert f"{command} './-my app' | podplan" in refusal(read, "-my app").cause
    assert command in refusal(read, ".", recursive=True).cause


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_yaml(*OBJECTS).encode()))))
    assert read("-") == OBJECTS
    assert "twice" in refusal(read, "-", "-").cause


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="no /dev/fd here")
def test_a_pipe(read):
    reading, writing = os.pipe()
    os.write(writing, as_json(POD).encode())
    os.close(writing)
    try:
        assert read(f"/dev/fd/{reading}") == [POD]
    finally:
        os.close(reading)


def test_text_and_objects(read):
    documents = read(Text(as_yaml(NODE)), listed([POD]))
    assert documents == OBJECTS
    assert documents[1]["metadata"] is not POD["metadata"]
    assert refusal(read, Text("kind: Pod", "pasted")).origin == ("pasted", 1)
    assert refusal(read, {"kind": "Pod"}).origin == ("<object>", None)
    assert "JSON" in refusal(read, POD | {"spec": object()}).cause


def test_what_cannot_be_opened(read, tmp_path):
    assert "no URL" in refusal(read, "https://example.invalid/app.yaml").cause
    assert refusal(read, tmp_path / "gone.yaml").origin.file == str(tmp_path / "gone.yaml")
    assert str(refusal(read, tmp_path / "\x1b[2J")).isprintable()
    assert "name" in refusal(read, "").cause


def test_an_empty_file_among_others_only_warns(read):
    assert warnings_from(read, NODE, Text("# off\n", "off.yaml")) == [
        "a file is empty, or has only comments (off.yaml)"
    ]


def test_an_empty_list_is_no_fault(read):
    assert read(listed([])) == read(Text(as_yaml(listed([])))) == []
