import re
from pathlib import Path

import pytest

from podplan.model.warnings import Warnings
from podplan.readers import node_groups
from podplan.readers.dumps import read_dump
from podplan.readers.manifests import read_manifests
from podplan.readers.sources import Text
from tests.readers.samples import dump_documents, manifest_documents, refusal, warnings_from

DOCUMENTED = re.findall(r"(?s)```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/input.md").read_text("utf-8"))[0]
HEAD = "apiVersion: podplan.dev/v1\nkind: NodeGroup\nmetadata: {name: web}\nspec:\n"


def group(**spec):
    fields = {"count": 2, "cpu": 4, "memory": "16Gi"} | spec
    return {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": "web"}, "spec": fields}


def test_the_documented_example():
    *nodes, itself = read_dump([Text(DOCUMENTED)], Warnings())
    assert (itself.kind, itself.name) == ("NodeGroup", "gpu")
    assert [(node.name, node.zone) for node in nodes] == [("gpu-1", "zone-a"), ("gpu-2", "zone-b"), ("gpu-3", "zone-a")]
    assert nodes[1].allocatable == {"cpu": 7910, "memory": 30 * 2**30, "pods": 110, "nvidia.com/gpu": 2}
    assert list(map(str, nodes[1].spec.taints)) == ["nvidia.com/gpu=present:NoSchedule", "spot:PreferNoSchedule"]
    assert nodes[1].labels == {
        "kubernetes.io/hostname": "gpu-2",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": "zone-b",
        "podplan.dev/node-group": "gpu",
        "accelerator": "l4",
    }


def test_as_manifests_a_group_is_its_nodes():
    manifests = read_manifests([Text("# nodes\n" + DOCUMENTED)], Warnings())
    assert [(manifest.document["kind"], manifest.origin.line) for manifest in manifests] == [("Node", 2)] * 3
    assert manifests[0].document["status"]["allocatable"] is not manifests[1].document["status"]["allocatable"]


def test_names_and_overridden_labels():
    nodes = manifest_documents(group(count=None, names=["a", "b"], labels={"kubernetes.io/arch": "arm64"}))
    assert [node["metadata"]["name"] for node in nodes] == ["a", "b"]
    assert nodes[0]["metadata"]["labels"]["kubernetes.io/arch"] == "arm64"
    assert "topology.kubernetes.io/zone" not in nodes[0]["metadata"]["labels"]


def test_a_group_may_start_empty_and_gives_a_node_on_demand():
    empty = group(count=0, max=5)
    assert [obj.kind for obj in read_dump([empty], Warnings())] == ["NodeGroup"]
    parsed = node_groups.parse(empty)
    labels = node_groups.node_document(parsed, "web-9", "b")["metadata"]["labels"]
    assert (parsed.max, labels["kubernetes.io/hostname"], labels["topology.kubernetes.io/zone"]) == (5, "web-9", "b")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("zone: [a]", "spec.zone: unknown field; did you mean zones?"),
        ("zones: a", "must be a list"),
        ("zones: [1]", "quote"),
        ("zones: ['']", "not a valid value"),
        ("pods: 1.5", "whole number"),
        ("pods: -1", "negative"),
        ("pods: true", "not a quantity"),
        ("pods: Gi", "not a quantity"),
        ("min: 1", "only a group that has a max"),
        ("price: $0.19", "no currency"),
        ("price: -1", "spec.price"),
        ("max: 1", "less than the 2 nodes"),
        ("resources: {ephemeral-storage: 20GB}", "did you mean 20Gi?"),
        ("resources: {gpu: 1}", "nvidia.com/gpu"),
        ("resources: {cpu: 1}", "spec.cpu"),
        ("labels: {spot: true}", "quote"),
        ("labels: {a b: c}", "not a valid key"),
        ("labels: {a: b/c}", "not a valid value"),
        ("labels: {kubernetes.io/hostname: a}", "names"),
        ("taints: [a=b:NoSchedul]", "did you mean NoSchedule?"),
        ("taints: [a=b]", "key=value:Effect"),
        ("taints: [{key: a}]", "effect: it is required"),
        ("taints: [{key: a, efect: NoExecute}]", "did you mean effect?"),
        ("taints: ['a:NoExecute', a=b:NoExecute]", "same key and effect"),
    ],
)
def test_a_bad_field_is_refused_at_its_line(read, line, words):
    error = refusal(read, Text(f"{HEAD}  count: 2\n  cpu: 4\n  {line}\n  memory: 8Gi\n"))
    assert words in error.cause
    assert error.origin.line == 7


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (group() | {"apiVersion": "podplan.dev/v2"}, "did you mean podplan.dev/v1?"),
        (group() | {"apiVersion": "v1"}, "podplan.dev/v1"),
        (group() | {"kind": "Nodegroup"}, "did you mean NodeGroup?"),
        (group() | {"metadata": {"name": "Web"}}, "not a valid name"),
        (group() | {"metadata": {"name": "w" * 62}}, "at most 63"),
        (group() | {"metadata": {"name": "web", "labels": {"a": "b"}}}, "spec.labels"),
        (group(min=5, max=4), "more than the max of 4"),
        (group(count=0), "needs a max"),
        (group(count=10**12), "from 0 to 20,000"),
        (group(names=["a"]), "either count or names"),
        (group(count=None, names=["a", "a"]), "node a is already"),
        (group(cpu=None), "spec.cpu: it is required"),
    ],
)
def test_a_bad_group_is_refused(read, document, words):
    assert words in refusal(read, document).cause


def test_groups_are_limited_together(read, monkeypatch):
    monkeypatch.setattr(node_groups, "MAX_GROUP_NODES", 3)
    assert "together" in refusal(read, group(), group() | {"metadata": {"name": "db"}}).cause


def test_another_projects_node_group_passes(read):
    other = group() | {"apiVersion": "example.com/v1"}
    assert read(other) == [other]


def test_memory_with_no_unit_warns_but_many_cores_do_not():
    (warning,) = warnings_from(dump_documents, group(memory=16, cpu=448))
    assert "in bytes" in warning
