"""`podplan scheduler` on a real API server, under the RBAC that ships with it."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live.running import DEPLOY, kubeconfig_for, kubectl, scheduler
from tests.manifests import ZONE, apart, node, pod, spread
from tests.reference.control_plane import RefCluster, address, scheduling_message, wait_for

PODS = "/api/v1/namespaces/default/pods"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/podplan-scheduler-podplan"


@pytest.fixture(scope="module")
def cluster(real_programs):
    with RefCluster(controllers=False) as real:
        kubectl(real, "apply", "-f", DEPLOY / "scheduler.yaml")
        real.limited = kubeconfig_for(real, "podplan", "podplan-scheduler")
        yield real


def shorten_lease(cluster):
    """Saves waiting 15 seconds for the Lease of a scheduler that was killed."""
    cluster.call("PATCH", LEASE, {"spec": {"leaseDurationSeconds": 1}}, "application/merge-patch+json")


def ours(name, pool, **options):
    return pod(name, schedulerName="podplan", nodeSelector={"pool": pool}, **{"cpu": "1"} | options)


def shown(cluster, name):
    return cluster.call("GET", f"{PODS}/{name}")


def events(cluster, name):
    found = cluster.items(f"/api/v1/events?fieldSelector=involvedObject.name={name},source=podplan")
    return {event["reason"]: event["message"] for event in found}


def test_conditions_events_retries_preemption_and_refusals(cluster, tmp_path):
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "late",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    cluster.load([
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9},
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
         "provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim},
        node("small", cpu="2", labels={"pool": "small"}),
        pod("victim", cpu="2", nodeName="small"),
        pod("theirs", cpu="0"),
        ours("waits", "small"),
        ours("claims", "small", cpu="0", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
        ours("devices", "small", cpu="0", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        ours("gated", "small", cpu="0", schedulingGates=[{"name": "example.com/later"}]),
    ])  # fmt: skip
    theirs = shown(cluster, "theirs")
    with scheduler(cluster.limited, log := tmp_path / "log"):
        full = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."  # noqa: E501
        assert wait_for(lambda: events(cluster, "waits"), "an Event") == {"FailedScheduling": full}
        assert wait_for(lambda: scheduling_message(shown(cluster, "waits")), "a condition") == full
        assert "first consumer" in wait_for(lambda: events(cluster, "claims"), "an Event")["FailedScheduling"]
        assert "resource claims" in wait_for(lambda: events(cluster, "devices"), "an Event")["FailedScheduling"]

        cluster.create(ours("urgent", "small", cpu="2", priorityClassName="high"))
        wait_for(lambda: "Preempted" in events(cluster, "victim"), "the preemption")
        wait_for(lambda: shown(cluster, "urgent")["status"].get("nominatedNodeName") == "small", "the nomination")
        victim = shown(cluster, "victim")
        assert "deletionTimestamp" in victim["metadata"]
        assert [c["reason"] for c in victim["status"]["conditions"]] == ["PreemptionByScheduler"]
        assert "nodeName" not in shown(cluster, "urgent")["spec"]
        cluster.call("DELETE", address(victim), {"gracePeriodSeconds": 0})
        wait_for(lambda: "Scheduled" in events(cluster, "urgent"), "the freed node to go to the nominee")

        assert not any("nodeName" in shown(cluster, name)["spec"] for name in ("waits", "gated"))
        cluster.create(node("added", labels={"pool": "small"}))
        cluster.call("PATCH", f"{PODS}/gated", {"spec": {"schedulingGates": None}}, "application/merge-patch+json")
        assigned = wait_for(lambda: events(cluster, "waits").get("Scheduled"), "a retry on the new node")
        assert assigned == "Successfully assigned default/waits to added"
        wait_for(lambda: shown(cluster, "gated")["spec"].get("nodeName"), "the pod that lost its gate")
    shorten_lease(cluster)
    assert not any("nodeName" in shown(cluster, name)["spec"] for name in ("claims", "devices"))
    assert shown(cluster, "theirs") == theirs
    assert "warning" not in log.read_text()


def big_node(number):
    """Room for 8 pods that keep apart, for 20 that spread, or, behind a taint, for 50 plain ones."""
    zone = {ZONE: "abcde"[number % 5]}
    if number < 25:
        return node(f"big-{number}", "800m", labels={"pool": "apart", **zone})
    if number < 40:
        return node(f"big-{number}", "2", labels={"pool": "big", **zone})
    return node(
        f"big-{number}",
        "5",
        labels={"pool": "big", "reserved": "yes", **zone},
        taints=[{"key": "reserved", "effect": "NoSchedule"}],
    )


def big_pod(number):
    """The nodes have just the room for all, in whatever order they come, so none may be lost or used twice."""
    name, labels = f"big-{number:04}", {"load": "big", "app": "plain"}
    if number < 200:
        labels["app"] = app = f"apart-{number % 8}"
        return ours(name, "apart", cpu="100m", labels=labels, affinity=apart(app))
    if number < 500:
        labels["app"] = app = f"spread-{number % 3}"
        return ours(name, "big", cpu="100m", labels=labels, topologySpreadConstraints=[spread(app, ZONE)])
    plain = ours(name, "big", cpu="100m", labels=labels, tolerations=[{"key": "reserved", "operator": "Exists"}])
    plain["spec"]["nodeSelector"]["reserved"] = "yes"
    return plain


def test_a_thousand_pods_survive_a_kill_and_a_restart_of_the_api_server(cluster, tmp_path):
    def unbound():
        page = cluster.call("GET", f"{PODS}?labelSelector=load=big&fieldSelector=spec.nodeName=")
        return len(page["items"])

    def logged():
        return log.read_text().count("Scheduled default/big")

    nodes = [big_node(number) for number in range(50)]
    pods, log = [big_pod(number) for number in range(1000)], tmp_path / "log"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.create, nodes + pods))
    with scheduler(cluster.limited, log):
        wait_for(lambda: logged() >= 350, "the first pods")
    shorten_lease(cluster)
    assert 0 < unbound() <= 650
    with scheduler(cluster.limited, log) as process:
        so_far = logged()
        wait_for(lambda: logged() >= so_far + 100, "the second run")
        cluster.start_api_server()
        wait_for(lambda: logged() >= 1000 - 128 and not unbound(), f"every pod, with {log}")
        cluster.create(ours("one-too-many", "big", cpu="100m", tolerations=[{"operator": "Exists"}]))
        assert "Insufficient cpu" in wait_for(lambda: scheduling_message(shown(cluster, "one-too-many")), "a verdict")
        assert process.poll() is None
    shorten_lease(cluster)

    placed = [
        (found["metadata"]["labels"]["app"], int(found["spec"]["nodeName"].removeprefix("big-")))
        for found in cluster.items(f"{PODS}?labelSelector=load=big")
    ]
    assert Counter(number for _, number in placed) == dict(enumerate([8] * 25 + [20] * 15 + [50] * 10))
    assert {app for app, number in placed if number >= 40} == {"plain"}
    assert {count for (app, _), count in Counter(placed).items() if app.startswith("apart")} == {1}
    assert list(Counter((app, number % 5) for app, number in placed if app.startswith("spread")).values()) == [20] * 15


def test_two_schedulers_overcommit_no_node_and_the_second_takes_over(cluster, tmp_path):
    def create_pods(numbers):
        """Every other pod repels its like."""
        for number in numbers:
            labels = {"load": "pair", "app": "apart" if number % 2 else "plain"}
            affinity = apart("apart") if number % 2 else {}
            cluster.create(ours(f"pair-{number}", "pair", labels=labels, affinity=affinity))

    def all_decided():
        pods = cluster.items(f"{PODS}?labelSelector=load=pair")
        return all(found["spec"].get("nodeName") or scheduling_message(found) for found in pods) and pods

    def holder():
        return cluster.call("GET", LEASE)["spec"]["holderIdentity"]

    cluster.load(node(f"pair-{number}", cpu="3", labels={"pool": "pair"}) for number in range(10))
    logs = tmp_path / "first", tmp_path / "second"
    with scheduler(cluster.limited, logs[0]) as first:
        wait_for(lambda: "Scheduling the pods" in logs[0].read_text(), "the first to lead")
        with scheduler(cluster.limited, logs[1]) as second:
            wait_for(lambda: "Waiting for the Lease" in logs[1].read_text(), "the second to stand by")
            create_pods(range(16))
            wait_for(all_decided, "the first's decisions")
            assert "default/pair" not in logs[1].read_text()

            leader = holder()
            first.kill()
            first.wait()
            shorten_lease(cluster)
            create_pods(range(16, 48))
            pods = wait_for(all_decided, "the second's decisions")
            assert holder() not in ("", leader)
            second.terminate()
            assert second.wait(30) == 0
    assert holder() == ""

    placed = [(found["metadata"]["labels"]["app"], found["spec"].get("nodeName")) for found in pods]
    assert list(Counter(name for _, name in placed if name).values()) == [3] * 10
    assert set(Counter(name for app, name in placed if name and app == "apart").values()) == {1}


def test_without_the_right_to_its_lease_it_says_what_to_apply(cluster, podplan_cli):
    run = podplan_cli("scheduler", "--kubeconfig", cluster.limited, "--name", "batch")
    assert run.exit_code == 2
    assert "kube-system/podplan-scheduler-batch" in run.stderr
    assert "deploy/scheduler.yaml" in run.stderr


def test_in_a_pod_it_uses_the_service_account(cluster, podplan_cli, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(json.loads(cluster.limited.read_text())["users"][0]["user"]["token"])
    (tmp_path / "ca.crt").write_bytes(cluster.certificate.read_bytes())
    monkeypatch.setattr("podplan.live.client.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])
    listed = podplan_cli("snapshot", "--live").json()["items"][0]
    assert "Node" in listed["kinds"]
    assert "Deployment.apps" in listed["forbidden"]
