"""`patch --subresource resize`: the API server's rules, and what the kubelet and the scheduler then do."""

import json
import shlex

import pytest

from podplan import Cluster
from tests.reference.control_plane import PATCH, RefCluster, read_objects
from tests.test_docs import ROOT


def run_pod(name, cpu):
    container = {"name": "app", "image": "x", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    spec = {"nodeSelector": {"kubernetes.io/hostname": "worker"}, "containers": [container]}
    return f"run {name} --image=x --overrides={shlex.quote(json.dumps({'spec': spec}))}"


def resize(name, container="app", **resources):
    patch = {"spec": {"containers": [{"name": container, "resources": resources}]}}
    return f"patch pod {name} --subresource=resize -p {shlex.quote(json.dumps(patch))}"


def cluster_after(*lines):
    cluster = Cluster()
    for line in lines:
        assert cluster.run(line).ok, line
    return cluster


def field(cluster, name, path):
    return "".join(cluster.run(["get", "pod", name, "-o", f"jsonpath={{{path}}}"]).output)


def allocation(cluster, name):
    pending = field(cluster, name, '.status.conditions[?(@.type=="PodResizePending")].reason')
    return field(cluster, name, ".status.containerStatuses[0].allocatedResources.cpu"), pending


def test_shrinking_makes_room_for_a_pending_pod():
    cluster = cluster_after(run_pod("a", "3"), run_pod("b", "2"))
    assert field(cluster, "b", ".status.phase") == "Pending"
    cluster.run(resize("a", requests={"cpu": "2"}))
    cluster.run("wait 10s")
    assert field(cluster, "b", ".status.phase") == "Running"


@pytest.mark.parametrize("making_room", ["delete pod b", resize("b", requests={"cpu": "1"})])
def test_a_deferred_resize_waits_for_room(making_room):
    cluster = cluster_after(run_pod("a", "1"), run_pod("b", "2"), resize("a", requests={"cpu": "3"}), run_pod("c", "1"))
    assert allocation(cluster, "a") == ("1", "Deferred")
    assert field(cluster, "c", ".status.phase") == "Pending"
    cluster.run("delete pod c")
    cluster.run(making_room)
    assert allocation(cluster, "a") == ("3", "")


def test_an_infeasible_resize_holds_no_more_room():
    cluster = cluster_after(run_pod("a", "1"), resize("a", requests={"cpu": "5"}), run_pod("b", "3"))
    assert allocation(cluster, "a") == ("1", "Infeasible")
    assert field(cluster, "b", ".status.phase") == "Running"


@pytest.mark.real
def test_the_api_server_answers_alike():
    setup = run_pod("a", "1"), "create quota q --hard=requests.cpu=2"
    resizes = (
        resize("a", requests={"cpu": "1"}),
        resize("a", limits={"cpu": "1", "memory": "1Gi"}),
        resize("a", limits={"cpu": "500m"}),
        resize("a", requests={"memory": None}),
        resize("a", requests={"ephemeral-storage": "1Gi"}),
        """patch pod a --subresource=resize -p '{"spec":{"containers":[{"name":"b","image":"x"}]}}' """,
        resize("a", requests={"cpu": "3"}),
        resize("a", requests={"cpu": "2"}),
        "patch node worker --subresource=resize -p {}",
    )
    ours = cluster_after(*setup)
    with RefCluster() as real:
        real.load(read_objects(ROOT / "tests/cases/kubectl/cluster.yaml"))
        for line in setup:
            real.kubectl(*shlex.split(line))
        real.settle()
        # The stand-in kubelet does not report resources, and the API server takes that for no support of resizing.
        reports = real.call("GET", "/api/v1/namespaces/default/pods/a")["status"]["containerStatuses"]
        reports[0]["resources"] = {"requests": {"cpu": "1", "memory": "1Gi"}}
        real.call(
            "PATCH", "/api/v1/namespaces/default/pods/a/status", {"status": {"containerStatuses": reports}}, PATCH
        )
        answers = [real.kubectl(*shlex.split(line)) for line in resizes]
    assert [ours.run(line).output for line in resizes] == [(done.stdout + done.stderr).splitlines() for done in answers]
