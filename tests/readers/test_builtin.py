import subprocess
import sys
from pathlib import Path

import msgspec
import yaml

from podplan.readers.builtin import builtin_cluster


def test_it_is_the_cluster_that_the_transcripts_were_recorded_on():
    recorded = yaml.safe_load_all((Path(__file__).parents[1] / "cases/kubectl/cluster.yaml").read_text())
    built_in = [msgspec.json.decode(node.document) for node in builtin_cluster()]
    # A kubelet adds this label, and the recording's nodes had no kubelet.
    assert [node["metadata"]["labels"].pop("kubernetes.io/arch") for node in built_in] == ["amd64"] * 4
    assert built_in == list(recorded)


def test_names_as_kind_gives_them():
    nodes = builtin_cluster("desktop")
    names = ["desktop-control-plane", "desktop-worker", "desktop-worker2", "desktop-worker3"]
    assert [node.name for node in nodes] == [node.labels["kubernetes.io/hostname"] for node in nodes] == names


def test_no_yaml_library_is_imported_until_yaml_is_read():
    code = """
import sys
from podplan.readers import builtin, dumps, manifests
from podplan.model.warnings import Warnings
pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x"}}
builtin.builtin_cluster(), dumps.read_dump([pod], Warnings()), manifests.read_manifests([pod], Warnings())
print({"yaml"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
