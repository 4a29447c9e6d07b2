"""Which files of a folder are read, which are passed over, and which are errors."""

import json

import pytest

from tests.manifests import listing, node, pod
from tests.readers.samples import NODE, as_yaml, dump_documents, manifest_documents, refusal, warnings_from

STRAY = {
    ".yamllint.yaml": "extends: default\n",
    "renovate.json": '{"extends": ["config:recommended"]}',
    "tsconfig.json": '{\n  // strict\n  "compilerOptions": {/* none */}\n',
    "values.yaml": "kind: Deployment\nreplicaCount: 2\nmonitor:\n  metadata: {}\n",
    "kind.yaml": "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes: [{role: worker}]\n",
    "playbook.yml": "- hosts: all\n",
    "resources.json": '[{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}]}]',
    "secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: 'ENC[x]'}\nsops: {version: 3.9.0}\n",
}


@pytest.mark.parametrize("name", STRAY)
def test_a_file_that_is_no_manifest_is_skipped_and_named(read, saved, tmp_path, name):
    saved(as_yaml(NODE), "node.yaml")
    saved(STRAY[name], name)
    assert read(tmp_path) == [NODE]
    [warning] = warnings_from(read, tmp_path)
    assert name in warning


@pytest.mark.parametrize("name", ["renovate.json", "values.yaml"])
def test_it_is_an_error_when_it_is_named_or_alone(read, saved, tmp_path, name):
    path = saved(STRAY[name], name)
    assert name in str(refusal(read, tmp_path))
    assert name in str(refusal(read, saved(as_yaml(NODE), "node.yaml"), path))


@pytest.mark.parametrize(
    "text",
    [
        "kind: Deployment\nmetadata: {name: web}\n",
        "metadata: {name: web}\nspec: {replicas: 1}\n",
        "apiversion: v1\nKind: Pod\nMetadata: {name: web}\n",
        "apiVersion: apps/v1\nkind: Deployment\n",
        "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetdata: {name: web}\nspec: {}\n",
        "extends: default\n---\nkind: Pod\nspec: {}\n",
        "apiVersion: v1\nkind: [Pod\n",
        '{"apiVersion": "v1", "items": [',
        '[{"metadata": {"name": "web"}, "spec": {}}]',
        '{{- include "common.deployment" . }}\n',
        "Error: template: chart/templates/web.yaml:3: nil pointer\n",
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
    ],
)
def test_a_broken_manifest_in_a_folder_is_an_error(saved, tmp_path, text):
    saved(as_yaml(NODE), "node.yaml")
    saved(text, "web.yaml")
    assert "web.yaml" in str(refusal(manifest_documents, tmp_path))


@pytest.mark.parametrize("encrypted", [{}, {"apiVersion": "ENC[AES256_GCM,data:a]", "kind": "ENC[AES256_GCM,data:b]"}])
def test_an_encrypted_workload_is_not_skipped(podplan_cli, saved, tmp_path, encrypted):
    saved(as_yaml(pod("plain")), "plain.yaml")
    saved(as_yaml(pod("web") | encrypted | {"sops": {"version": "3.9.0"}}), "web.yaml")
    assert podplan_cli("place", "-f", tmp_path).exit_code == 2


NODES, PODS = listing(node("n", cpu="1")), listing(pod("shop/web", cpu="600m", nodeName="n"))
GATHERED = "image-sha256-00"
LAYOUTS = {
    "cluster-info dump": {"nodes.json": NODES, "shop/pods.json": PODS, "shop/web/logs.txt": "started"},
    "troubleshoot.sh": {
        "version.yaml": {"apiVersion": "troubleshoot.sh/v1beta2", "kind": "SupportBundle", "spec": {}},
        "analysis.json": [{"name": "nodes", "involvedObject": {"apiVersion": "v1", "kind": "Node"}}],
        "cluster-info/cluster_version.json": {"info": {"major": "1"}},
        "cluster-resources/nodes.json": NODES,
        "cluster-resources/pods/shop.json": PODS,
        "cluster-resources/jobs/shop.json": {"apiVersion": "batch/v1", "kind": "JobList", "items": None},
        "cluster-resources/custom-resources/custom-resources-errors.json": {"things": "forbidden"},
    },
    "must-gather, which has each pod twice": {
        f"{GATHERED}/cluster-scoped-resources/core/nodes/n.yaml": NODES["items"][0],
        f"{GATHERED}/namespaces/shop/core/pods.yaml": PODS,
        f"{GATHERED}/namespaces/shop/pods/web/web.yaml": PODS["items"][0],
        f"{GATHERED}/etcd_info/member_list.json": {"members": []},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dump_with_subfolders_is_read_whole(podplan_cli, saved, tmp_path, layout):
    for name, content in LAYOUTS[layout].items():
        saved(json.dumps(content), name)
    [found] = podplan_cli("place", "-c", tmp_path, "-o", "json").json()["nodes"]
    assert found["requested"]["cpu"] == 600


def test_a_subfolder_with_another_dump_is_left_out_and_named(saved, tmp_path):
    for name, content in {"nodes.json": NODES, "monday/nodes.json": NODES, "monday/pods.json": PODS}.items():
        saved(json.dumps(content), name)
    assert [obj["kind"] for obj in dump_documents(tmp_path)] == ["Node"]
    [warning] = warnings_from(dump_documents, tmp_path)
    assert "monday" in warning
