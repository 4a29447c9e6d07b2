"""New pods get a mesh's proxy by that mesh's own rules."""

import json
from copy import deepcopy

import pytest

from podplan.model.requests import requests_of
from podplan.readers import snapshot_fields, snapshot_key
from podplan.readers.redaction import redact
from tests.manifests import daemon_set, listing, namespace, node, pod, workload
from tests.production.dumps import play, pods_of, running

ISTIO, LINKERD = "istio-proxy", "linkerd-proxy"
INJECT, CPU = "sidecar.istio.io/inject", "sidecar.istio.io/proxyCPU"
LINKERD_CPU = "config.linkerd.io/proxy-cpu-request"
ENABLED = {"labels": {"istio-injection": "enabled"}}
LINKED = {"annotations": {"linkerd.io/inject": "enabled"}}
NODE = node("a", cpu="32")
MIB = 2**20


def marked(obj, labels=None, annotations=None):
    """Add labels and annotations to a pod, or to a workload's template."""
    metadata = obj["spec"].get("template", obj)["metadata"]
    metadata["labels"] = metadata["labels"] | (labels or {})
    metadata["annotations"] = annotations or {}
    return obj


def meshed(name, proxy=ISTIO, cpu="50m", where="default", native=False, **marks):
    """Return a running workload of 100m, with a proxy."""
    container = {"name": proxy, "image": "proxy:1", "resources": {"requests": {"cpu": cpu, "memory": "64Mi"}}}

    def admit(spec):
        if native:
            spec["initContainers"] = [container | {"restartPolicy": "Always"}]
        else:
            spec["containers"].append(container)

    objects = running(name, ["a"], admit=admit)
    for obj in objects:
        marked(obj, **marks)["metadata"]["namespace"] = where
    return objects


def requests(dump, *actions, name="new"):
    [new] = pods_of(play([NODE, *dump], *actions), name)
    found = requests_of(new.spec)
    return found["cpu"], found.get("memory", 0) // MIB


WITH, WITHOUT = (150, 64), (100, 0)


@pytest.mark.parametrize(
    ("labels", "marks", "expected"),
    [
        ({"istio-injection": "enabled"}, {}, WITH),
        ({"istio.io/rev": "stable"}, {}, WITH),
        ({"istio.io/rev": "stable", "istio-injection": "disabled"}, {}, WITHOUT),
        ({"istio.io/dataplane-mode": "ambient"}, {}, WITHOUT),
        ({}, {"labels": {INJECT: "true"}}, WITH),
        ({}, {"labels": {"istio.io/rev": "stable"}}, WITH),
        ({}, {"annotations": {INJECT: "true"}}, WITHOUT),
        ({"istio-injection": "disabled"}, {"labels": {INJECT: "true"}}, WITHOUT),
        ({"istio-injection": "enabled"}, {"labels": {INJECT: "false"}}, WITHOUT),
        ({"istio-injection": "enabled"}, {"annotations": {INJECT: "false"}}, WITHOUT),
        ({"istio-injection": "enabled"}, {"labels": {INJECT: "true"}, "annotations": {INJECT: "false"}}, WITH),
        ({"istio-injection": "enabled"}, {"annotations": {"linkerd.io/inject": "disabled"}}, WITH),
        ({"istio-injection": "enabled"}, {"annotations": {CPU: "1"}}, (1100, 0)),
        ({"istio-injection": "enabled"}, {"annotations": {f"{CPU}Limit": "2"}}, (2100, 0)),
    ],
)
def test_istio(labels, marks, expected):
    dump = [namespace("default", **ENABLED), *meshed("web")]
    assert requests(dump, listing(namespace("shop", labels=labels), marked(workload("shop/new"), **marks))) == expected


@pytest.mark.parametrize(
    ("of_namespace", "of_pod", "expected"),
    [
        ({"linkerd.io/inject": "enabled"}, {}, WITH),
        ({"linkerd.io/inject": "enabled"}, {"linkerd.io/inject": "disabled"}, WITHOUT),
        ({"linkerd.io/inject": "disabled"}, {"linkerd.io/inject": "ingress"}, WITH),
        ({}, {}, WITHOUT),
        ({"linkerd.io/inject": "enabled", LINKERD_CPU: "1"}, {}, (1100, 64)),
        ({"linkerd.io/inject": "enabled", LINKERD_CPU: "1"}, {LINKERD_CPU: "2"}, (2100, 64)),
        ({"linkerd.io/inject": "enabled"}, {LINKERD_CPU: "lots"}, WITH),
    ],
)
def test_linkerd(of_namespace, of_pod, expected):
    dump = [namespace("default", **LINKED), *meshed("web", LINKERD), namespace("shop", annotations=of_namespace)]
    assert requests(dump, marked(workload("shop/new"), annotations=of_pod)) == expected


@pytest.mark.parametrize(("proxy", "metadata"), [(ISTIO, ENABLED), (LINKERD, LINKED)])
def test_any_owner_is_injected_but_not_on_the_hosts_network_or_in_kube_system(proxy, metadata):
    dump = [namespace("default", **metadata), namespace("kube-system", **metadata), *meshed("web", proxy)]
    new = [daemon_set("new"), pod("new"), workload("new", hostNetwork=True), workload("kube-system/new")]
    assert [requests(dump, each) for each in new] == [WITH, WITH, WITHOUT, WITHOUT]


def test_the_size_is_the_usual_one_of_the_namespaces_revision():
    dump = [namespace("default", **ENABLED), namespace("next", labels={"istio.io/rev": "canary"})]
    dump += [*meshed("odd", cpu="3"), *meshed("web"), *meshed("api"), *meshed("trial", cpu="200m", where="next")]
    for name in ("big", "bigger", "biggest"):
        dump += meshed(name, cpu="2", annotations={CPU: "2"})
    assert (requests(dump, workload("new")), requests(dump, workload("next/new"))) == (WITH, (300, 64))


def test_a_running_workload_follows_changes_to_its_annotations_and_its_namespace():
    dump = [namespace("default", **ENABLED), *meshed("web"), *meshed("new", cpu="2", annotations={CPU: "2"})]
    restart = "rollout restart deploy/new"
    assert requests(dump, restart) == (2100, 64)
    assert requests(dump, marked(workload("new"), annotations={CPU: "1"})) == (1100, 0)
    assert requests(dump, "label namespace default istio-injection-", restart) == WITHOUT


def test_a_native_proxy_runs_beside_init_containers():
    dump = [namespace("default", **ENABLED), *meshed("web", native=True)]
    migrate = {"name": "migrate", "image": "app:1", "resources": {"requests": {"cpu": "1"}}}
    assert requests(dump, workload("new", initContainers=[migrate])) == (1050, 64)


def test_a_templates_own_proxy_is_merged_and_a_gateways_is_left_alone():
    dump = [namespace("default", **ENABLED), *meshed("web")]
    new = workload("new")
    own = {"name": ISTIO, "image": "auto", "resources": {"requests": {"cpu": "1"}}}
    new["spec"]["template"]["spec"]["containers"].append(own)
    assert requests(dump, deepcopy(new)) == (1100, 64)
    assert requests(dump, marked(new, annotations={"inject.istio.io/templates": "gateway"})) == (1100, 0)


def test_without_its_namespace_a_dump_shows_injection_by_its_pods():
    gateway = pod("gateway", nodeName="a")
    gateway["spec"]["containers"][0]["name"] = ISTIO
    dump = [gateway, *(obj for obj in meshed("web") if obj["kind"] == "Pod")]
    assert (requests(dump, workload("new")), requests(dump, workload("other/new"))) == (WITH, WITHOUT)


def test_a_mesh_with_no_proxies_yet_has_its_default_size_and_a_label_alone_adds_nothing():
    dump = [namespace("default", **ENABLED), pod("other", nodeName="a")]
    assert requests([*dump, pod("istio-system/istiod-0", nodeName="a")], workload("new")) == (200, 128)
    assert requests(dump, workload("new")) == WITHOUT
    assert any("no sign of Istio" in str(each) for each in play([NODE, *dump], workload("new")).warnings.grouped())


def test_a_manifest_matches_a_snapshot_that_digested_its_size_annotation(podplan_cli, monkeypatch, tmp_path):
    monkeypatch.setenv(snapshot_key.VARIABLE, "k" * 32)
    key = snapshot_key.get_or_create()
    dump = [NODE, namespace("default", **ENABLED), *meshed("web", cpu="2", annotations={CPU: "2"})]
    with monkeypatch.context() as older:
        older.setattr(snapshot_fields, "is_allowed_annotation", lambda key: False)
        items = [redact(obj, key) for obj in dump]
    inventory = {"apiVersion": "podplan.dev/v1", "kind": "Inventory", "formatVersion": 2}
    inventory |= {"metadata": {"name": "snapshot"}, "keyId": snapshot_key.id_of(key)}
    (path := tmp_path / "old.json").write_text(json.dumps(listing(inventory, *items)))
    for cpu, started in (("2", 0), ("1", 1)):
        manifest = json.dumps(marked(workload("web"), annotations={CPU: cpu}))
        answer = podplan_cli("place", "-c", path, "-f", "-", "-o", "json", stdin=manifest).json()
        assert sum(each["new"] for each in answer["pods"]) == started
