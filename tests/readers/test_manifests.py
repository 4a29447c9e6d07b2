import gc

import pytest

from podplan.model.warnings import Warnings
from podplan.readers.manifests import read_manifests
from podplan.readers.sources import Text
from tests.readers.samples import NODE, POD, as_json, as_yaml, listed, manifest_documents, refusal, warnings_from

GPU_POD = {
    **POD,
    "spec": {
        "containers": [{"name": "first"}, {"name": "app", "resources": {"limits": {"cpu": 1, "nvidia.com/gpu": 7}}}],
        "tolerations": [{"key": "a"}, {"key": "b", "operator": "Exists"}],
    },
}


@pytest.mark.parametrize("spell", [as_yaml, as_json])
@pytest.mark.parametrize(
    ("field", "written"),
    [
        ("spec.tolerations[1].operator", "Exists"),
        ("spec.containers[1].resources.limits[nvidia.com/gpu]", "nvidia.com/gpu"),
        ("spec.containers[1].resources.limits.nvidia.com/gpu", "nvidia.com/gpu"),
        ("spec.containers[1].resources.requests[cpu]", "resources"),
        ("spec.tolerations[9].key", "tolerations"),
        ("spec.tolerations[", "tolerations"),
        ("metadata.namespace.deeper", "shop"),
    ],
)
def test_a_field_is_located_at_its_line_or_its_ancestors(spell, field, written):
    text = spell(listed([NODE, GPU_POD]))
    _, pod = read_manifests([Text(text, "app")], Warnings())
    pod.document.clear()
    assert pod.locate(field) == ("app", text.count("\n", 0, text.index(written)) + 1)


def test_each_object_knows_its_line():
    texts = ["# one\n" + as_yaml(POD, POD), "\n" + as_json(POD) + as_json(listed([POD]))]
    manifests = read_manifests(map(Text, texts), Warnings())
    assert [manifest.origin.line for manifest in manifests] == [2, 12, 2, 21]
    assert [manifest.origin.line for manifest in reversed(manifests)] == [21, 2, 12, 2]


def test_a_merged_field_is_located_where_it_is_written():
    text = "apiVersion: v1\nkind: Pod\nmetadata: &m\n  name: web\nspec:\n  <<: *m\n"
    assert read_manifests([Text(text)], Warnings())[0].locate("spec.name").line == 4


@pytest.mark.parametrize(
    ("hook", "kept"), [("test", 0), ("test-success", 0), ("pre-install", 1), ("test, post-install", 1)]
)
def test_only_helm_tests_are_skipped(hook, kept):
    assert len(manifest_documents(POD | {"metadata": {"name": "x", "annotations": {"helm.sh/hook": hook}}})) == kept


def test_a_kind_that_only_ends_in_list_is_an_object():
    allow_list = {"apiVersion": "example.com/v1", "kind": "AllowList", "metadata": {"name": "x"}}
    assert manifest_documents(allow_list) == [allow_list]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": None}, "has no metadata"),
        ({"metadata": "web"}, "metadata must be a map"),
        ({"metadata": {"name": "web-{{ .Release.Name }}"}}, "Helm template"),
        ({"kind": 3}, "kind must be a string"),
        ({"kind": "KubeSchedulerConfiguration"}, "-c"),
        ({"apiVersion": "batch/v1beta1", "kind": "CronJob"}, "removed in Kubernetes 1.25; use batch/v1"),
        ({"apiVersion": "extensions/v1beta1", "kind": "Deployment"}, "removed in Kubernetes 1.16; use apps/v1"),
    ],
)
def test_refusals(change, words):
    assert words in refusal(manifest_documents, POD | change).cause
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("resource", "quantity", "words"),
    [
        ("memory", "100m", "thousandths of a byte"),
        ("ephemeral-storage", "500m", "thousandths of a byte"),
        ("memory", 512, "in bytes"),
        ("cpu", "100M", "millions of cores"),
        ("cpu", "500Mi", "millions of cores"),
        ("cpu", 500, "whole cores"),
        ("memory", "1181116006400m", None),
        ("memory", "128M", None),
        ("memory", 134217728, None),
        ("memory", 0, None),
        ("cpu", 0.5, None),
        ("cpu", "1.2.3", None),
        ("nvidia.com/gpu", 1, None),
    ],
)
def test_a_doubtful_unit_warns(resource, quantity, words):
    pod = {"spec": {"initContainers": [{"resources": {"limits": {resource: quantity}}}]}}
    spec = {"jobTemplate": {"spec": {"template": pod}}}
    text = as_yaml({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "tidy"}, "spec": spec})
    found = warnings_from(manifest_documents, Text(text))
    assert [words in each and each.endswith("(CronJob tidy at <text>:13)") for each in found] == [True] * bool(words)


def test_a_rendered_object_is_traced_to_its_template(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deploy/chart/templates").mkdir(parents=True)
    (tmp_path / "deploy/chart/templates/web.yaml").touch()
    (tmp_path / "deploy/chart/Chart.yaml").write_text("apiVersion: v2\nname: shop\n")
    sources = ["# Source: shop/templates/web.yaml\n# A note\n\n", "", "# Source: db/templates/web.yaml\n"]
    text = "".join(f"---\n{source}apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n" for source in sources)
    found, plain, elsewhere = (manifest.origin for manifest in read_manifests([Text(text)], Warnings()))
    assert (str(found), plain.line, str(elsewhere)) == ("deploy/chart/templates/web.yaml", 9, "db/templates/web.yaml")
