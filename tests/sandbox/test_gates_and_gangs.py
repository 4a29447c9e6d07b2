"""The sandbox serves its version's kinds and fields, and a snapshot of it keeps its gangs and queues."""

import json

import pytest

from tests.gangs import NATIVE, coscheduling_group, gang_job, native_group, queued_job, queues, volcano_group
from tests.manifests import listing, nodes

GROUPS = [native_group("default/native", 4), coscheduling_group("default/co", 4), volcano_group("default/vc", 4)]
GANGS = listing(*nodes(3), *GROUPS, *(gang_job(group, 4) for group in GROUPS))
QUEUED = listing(*nodes(9), *queues(queueingStrategy="StrictFIFO"), queued_job("first", 2))


def field(wire, root, type_name, name):
    return wire.get(f"/openapi/v3/{root}")["components"]["schemas"][f"io.k8s.api.{type_name}"]["properties"].get(name)


def test_explain_gives_a_fields_default_stage_and_gate(wire):
    described = field(wire, "apis/apps/v1", "apps.v1.RollingUpdateStatefulSetStrategy", "maxUnavailable")["description"]
    assert described.endswith(
        "Default: 1. It is alpha in 1.34, behind the feature gate MaxUnavailableStatefulSet, which is off."
    )
    assert field(wire, "api/v1", "core.v1.PodSpec", "dnsPolicy")["description"] == 'Default: "ClusterFirst".'
    assert field(wire, "api/v1", "core.v1.PodSpec", "schedulingGroup") is None
    assert field(wire, "api/v1", "core.v1.Toleration", "operator")["enum"] == ["Equal", "Exists"]


@pytest.mark.podplan_cluster(**NATIVE)
def test_a_later_version_has_its_own_fields_and_kinds(wire):
    described = field(wire, "api/v1", "core.v1.PodSpec", "schedulingGroup")["description"]
    assert described.endswith("It is beta in 1.37, behind the feature gate GenericWorkload, which is on.")
    assert field(wire, "api/v1", "core.v1.Toleration", "operator")["enum"] == ["Equal", "Exists", "Gt", "Lt"]
    assert [version["version"] for version in wire.get("/apis/scheduling.k8s.io")["versions"]] == ["v1", "v1beta1"]
    group = native_group("train", 4)
    wire.must("POST", "/apis/scheduling.k8s.io/v1beta1/namespaces/default/podgroups", group)
    wire.must("POST", "/apis/batch/v1/namespaces/default/jobs", gang_job(group, 4, cpu="2500m"))
    assert [pod["spec"].get("nodeName") for pod in wire.get("/api/v1/pods")["items"]] == 4 * [None]


@pytest.mark.podplan_cluster(kube_version="1.33")
def test_an_earlier_version_lacks_the_later_kinds(wire):
    assert "resource.k8s.io" not in [group["name"] for group in wire.get("/apis")["groups"]]


def snapshot_of(sandbox, podplan_cli, path, flags):
    assert podplan_cli("snapshot", "--kubeconfig", sandbox.kubeconfig, *flags, path).exit_code == 0
    return path


@pytest.mark.podplan_cluster(GANGS, **NATIVE)
@pytest.mark.parametrize("flags", [(), ("--anonymize",)])
def test_a_snapshot_keeps_every_kind_of_gang(podplan_sandbox, podplan_cli, tmp_path, flags):
    path = snapshot_of(podplan_sandbox, podplan_cli, tmp_path / "snapshot.json", flags)
    gangs = [pod["gang"] for pod in podplan_cli("why", "-c", path, "--no-fixes", "-o", "json").json()["pods"]]
    assert [(gang["minimum"], gang["fit"]) for gang in gangs] == 12 * [(4, 3)]


@pytest.mark.podplan_cluster(QUEUED)
@pytest.mark.parametrize("flags", [(), ("--anonymize",)])
def test_a_snapshot_keeps_kueues_queues_and_what_they_have_admitted(
    podplan_sandbox, podplan_cli, wire, tmp_path, flags
):
    for job in (queued_job("large", 2), queued_job("small", 1)):
        wire.must("POST", "/apis/batch/v1/namespaces/default/jobs", job)
    reserved = wire.get("/apis/kueue.x-k8s.io/v1beta2/clusterqueues/shared")["status"]["flavorsReservation"]
    assert reserved == [{"name": "default", "resources": [{"name": "cpu", "total": "6"}]}]
    path = snapshot_of(podplan_sandbox, podplan_cli, tmp_path / "snapshot.json", flags)
    result = podplan_cli("place", "-c", path, "-o", "json").json()
    assert len(result["pods"]) == 2
    assert "has 3 left of a nominal quota of 9" in json.dumps(result["refused"])
    assert "StrictFIFO" in json.dumps(result["refused"])
