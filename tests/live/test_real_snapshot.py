"""Snapshots, --live, the plugin and audit on a real control plane, under the RBAC that ships for reading."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.live.running import DEPLOY, kubeconfig_for, kubectl
from tests.live.stand_in import write_kubeconfig
from tests.manifests import ZONE, node, pod
from tests.reference.control_plane import RefCluster, program, scheduling_message, wait_for

SHOP = Path(__file__).with_name("shop.yaml")
READER = "system:serviceaccount:default:reader"
TEMPLATE = {"spec": {"containers": [{"name": "a", "image": "a", "env": [{"name": "A", "value": "PLANTED"}]}]}}


def definition(group, kind, scope="Namespaced"):
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": anything}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": scope, "names": names, "versions": versions},
    }


def shop_pods(cluster):
    return cluster.items("/api/v1/namespaces/acme-shop/pods")


def stock(cluster, folder):
    def machine(number, zone, iops, **options):
        made = node(f"ip-172-31-7-{number}.acme.internal", labels={ZONE: zone, "acme.example/iops": iops}, **options)
        made["status"]["images"] = [{"names": ["123456789012.acme.example/web:latest"], "sizeBytes": 9 * 10**8}] * (
            number == 1
        )
        return made

    team = {"key": "acme.example/team", "value": "acme-ml", "effect": "NoSchedule"}
    cluster.load([
        machine(1, "acme-east", "30000000"), machine(2, "acme-west", "25000000"),
        machine(3, "acme-west", "10000000"), machine(4, "acme-east", "30000000", taints=[team]),
    ])  # fmt: skip
    # An earlier revision that differs only in its environment.
    (earlier := folder / "earlier.yaml").write_text(SHOP.read_text().replace("PASSWORD, value: PLANTED-value}\n        -", "PASSWORD, value: PLANTED-old}\n        -"))  # fmt: skip # noqa: E501
    kubectl(cluster, "apply", "-f", earlier)
    wait_for(lambda: len(shop_pods(cluster)) == 10, "the first pods")
    kubectl(cluster, "scale", "-n", "acme-shop", "deploy/acme-web", "--replicas=0")
    wait_for(lambda: len(shop_pods(cluster)) == 7, "the old pods to go")
    kubectl(cluster, "apply", "-f", SHOP)
    wait_for(lambda: len(shop_pods(cluster)) == 10, "the new pods")
    # The volume comes after its claim, so it may wait for the controller's next round.
    wait_for(lambda: sum("nodeName" in found["spec"] for found in shop_pods(cluster)) == 7, "all that fit to be bound")
    cluster.settle(1)
    cluster.restate_messages()


@pytest.fixture(scope="module")
def cluster(real_programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    rules = [{"level": "Metadata", "users": [READER]}, {"level": "None"}]
    (policy := folder / "policy").write_text(
        json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
    )
    subject = ["-subj", "/CN=certified/O=system:masters", "-keyout", folder / "key", "-out", folder / "crt"]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject], check=True, capture_output=True
    )
    flags = [f"--audit-policy-file={policy}", f"--audit-log-path={folder}/audit", f"--client-ca-file={folder}/crt"]
    with RefCluster(api_flags=flags) as real:
        kubectl(real, "apply", "-f", DEPLOY / "reader.yaml")
        kubectl(real, "create", "serviceaccount", "reader")
        kubectl(real, "create", "clusterrolebinding", "reader", "--clusterrole=podplan-reader", f"--user={READER}")
        real.folder, real.reader = folder, kubeconfig_for(real, "default", "reader")
        stock(real, folder)
        yield real


@pytest.fixture(scope="module")
def sources(cluster, podplan_cli):
    """The options that name the cluster, in each of the three ways."""
    live, plain, anonymous = ("--kubeconfig", cluster.reader), cluster.folder / "a.json", cluster.folder / "b.json"
    for run in (podplan_cli("snapshot", *live, plain), podplan_cli("snapshot", *live, anonymous, "--anonymize")):
        assert (run.exit_code, run.stderr) == (0, "")
    return {"live": live, "snapshot": ("-c", plain), "anonymous": ("-c", anonymous)}


def nameless(text):
    return text and re.sub(r"Insufficient \S+/\w+", "Insufficient chip", text)


def test_the_three_ways_give_the_real_schedulers_verdicts(cluster, sources, podplan_cli):
    real = [nameless(scheduling_message(found)) for found in shop_pods(cluster) if "nodeName" not in found["spec"]]
    assert len(set(real)) == 3
    verdicts = []
    for source in sources.values():
        waiting = podplan_cli("why", *source, "--no-fixes", "-o", "json").json()["pods"]
        assert [nameless(found["message"]) for found in waiting] == real
        assert not any(found["recorded_message"] for found in waiting)
        placed = podplan_cli("place", *source, "-o", "json").json()["pods"]
        assert not any(found["new"] for found in placed)
        running = [(found["name"], found["namespace"]) for found in placed if found["node"]]
        judged = [
            podplan_cli("why", name, "-n", space, *source, "--no-fixes", "-o", "json").json() for name, space in running
        ]
        verdicts.append([[(n["feasible"], n["scores"]) for n in answer["pods"][0]["nodes"]] for answer in judged])
    assert verdicts[0] == verdicts[1] == verdicts[2]
    assert any(scores.get("ImageLocality") for nodes in verdicts[2] for _, scores in nodes)


def test_nothing_planted_is_in_any_output(sources, podplan_cli):
    assert "PLANTED" not in sources["snapshot"][1].read_text()
    assert "managedFields" not in sources["snapshot"][1].read_text()
    assert not re.findall("PLANTED|acme|123456789012|172-31", sources["anonymous"][1].read_text())
    for command in ("place", "why", "audit"):
        for form in ("text", "json"):
            run = podplan_cli(command, *sources["live"], "-o", form)
            assert "acme-web" in run.stdout or command == "audit"
            assert "PLANTED" not in run.stdout + run.stderr


def new_pods(podplan_cli, source, manifests):
    placed = podplan_cli("place", *source, "-f", "-", "-o", "json", stdin=manifests).json()["pods"]
    return {found["workload"].partition("/")[0] for found in placed if found["new"]}


@pytest.mark.parametrize("way", ["live", "snapshot"])
def test_unchanged_manifests_move_nothing_and_a_changed_environment_rolls_out(sources, podplan_cli, way):
    def changed(old, new, kinds):
        chosen = [text for text in SHOP.read_text().split("---\n") if re.search(rf"(?m)^kind: ({kinds})$", text)]
        return "---\n".join(chosen).replace(old, new)

    assert new_pods(podplan_cli, sources[way], SHOP.read_text()) == set()
    for kind in ("Deployment", "StatefulSet", "DaemonSet", "CronJob"):
        assert new_pods(podplan_cli, sources[way], changed("PLANTED-value", "other", kind)) == {kind}
    for old, new in (("-argument", ""), ("-checksum", ""), ('        - {name: EMPTY, value: ""}\n', "")):
        assert new_pods(podplan_cli, sources[way], changed(old, new, "Deployment")) == {"Deployment"}
    refused = podplan_cli("place", *sources[way], "-f", "-", stdin=changed("PLANTED-value", "other", "Job"))
    assert refused.exit_code == 2
    assert "field is immutable" in refused.stderr
    assert "PLANTED" not in refused.stderr


@pytest.mark.parametrize("way", ["snapshot", "anonymous"])
def test_a_snapshots_own_objects_move_nothing_and_old_revisions_stay_apart(sources, podplan_cli, way):
    items = json.loads(sources[way][1].read_text())["items"]
    own = [item for item in items if item["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")]
    assert new_pods(podplan_cli, sources[way], json.dumps(own)) == set()
    old, new = (item["spec"]["template"]["spec"] for item in items if item["kind"] == "ReplicaSet")
    assert old != new


def test_the_audit_log_shows_only_reads_and_none_of_secrets(cluster, sources):
    entries = [json.loads(line) for line in (cluster.folder / "audit").read_text().splitlines()]
    named = {(e["verb"], e["objectRef"]["name"]) for e in entries if e.get("objectRef", {}).get("name")}
    assert named == {("get", "cluster-autoscaler-status"), ("get", "cluster-autoscaler-priority-expander")}
    assert {entry["verb"] for entry in entries} == {"get", "list"}
    read = {entry["objectRef"]["resource"] for entry in entries if entry["verb"] == "list"}
    assert {"pods", "nodes", "horizontalpodautoscalers"} <= read
    assert not read & {"secrets", "configmaps"}


def test_kubectl_runs_the_plugin_in_the_contexts_namespace(cluster):
    kubeconfig = kubeconfig_for(cluster, "default", "reader", namespace="acme-shop")
    environment = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": sysconfig.get_path("scripts")}
    command = [program("kubectl"), "podplan", "why", "acme-db-1", "--no-fixes"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    kubeconfig_for(cluster, "default", "reader")
    assert "unbound immediate PersistentVolumeClaims" in done.stdout, done.stderr


def test_certificates_work_and_bad_credentials_say_so(cluster, podplan_cli, tmp_path):
    def run(user, authority=cluster.certificate):
        file = write_kubeconfig(tmp_path / "config", cluster.url, user, **{"certificate-authority": str(authority)})
        return podplan_cli("snapshot", "--kubeconfig", file)

    certified = {"client-certificate": str(cluster.folder / "crt"), "client-key": str(cluster.folder / "key")}
    assert run(certified).json()["items"][0]["forbidden"] == {}
    assert "does not accept the credentials of context test" in run({"token": "wrong"}).stderr
    assert "check the context's certificates" in run(certified, authority=cluster.folder / "crt").stderr


def test_audit_finds_nothing_and_then_what_is_planted(cluster, sources, podplan_cli):
    for source in sources.values():
        found = podplan_cli("audit", *source, "-o", "json").json()
        assert (found["checked"], found["differences"], found["stranded"]) == (
            {"pending": 3, "running": 7, "untried": 0},
            [],
            [],
        )
    cluster.stop("kube-scheduler")
    kubectl(cluster, "label", "node", "ip-172-31-7-2.acme.internal", "acme.example/iops=1", "--overwrite")
    run = podplan_cli("audit", *sources["live"], "-o", "json")
    assert run.exit_code == 1
    causes = [(found["workload"], found["cause"].partition(":")[0]) for found in run.json()["differences"]]
    assert causes == [("Deployment/acme-web", "a stale message"), ("Deployment/acme-web", "a changed label")]
    assert [found["pods"] for found in run.json()["stranded"]] == [run.json()["differences"][1]["pods"]]


def test_a_snapshot_holds_what_autoscalers_and_custom_owners_need(cluster, podplan_cli):
    def create(path, obj):
        return wait_for(lambda: cluster.call("POST", path, obj), f"{path} to be served")

    for made in (definition("karpenter.sh", "NodePool", "Cluster"), definition("argoproj.io", "Rollout"),
                 definition("acme.example", "Fleet")):  # fmt: skip
        create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", made)
    head = {"metadata": {"name": "one", "annotations": {"karpenter.sh/do-not-disrupt": "true"}}}
    pool = {"template": {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}, "limits": {"cpu": "64"}}
    spec = {"replicas": 2, "template": TEMPLATE, "password": "PLANTED"}
    create(
        "/apis/karpenter.sh/v1/nodepools", head | {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "spec": pool}
    )
    cluster.create(head | {"apiVersion": "argoproj.io/v1", "kind": "Rollout", "spec": spec})
    fleet = create("/apis/acme.example/v1/namespaces/default/fleets", head | {"apiVersion": "acme.example/v1", "kind": "Fleet", "spec": spec})  # fmt: skip # noqa: E501
    owned = pod("owned", cpu="99")
    reference = {"apiVersion": "acme.example/v1", "kind": "Fleet", "name": "one", "uid": fleet["metadata"]["uid"]}
    owned["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    about = {"kind": "Pod", "namespace": "default", "name": "owned", "uid": cluster.create(owned)["metadata"]["uid"]}
    for source in ("cluster-autoscaler", "other"):
        event = {"involvedObject": about, "source": {"component": source}, "reason": "NotTriggerScaleUp"}
        cluster.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": source}} | event)

    run = podplan_cli("snapshot", "--kubeconfig", cluster.kubeconfig)
    by_kind = {}
    for item in run.json()["items"]:
        by_kind.setdefault(item["kind"], []).append(item)
    assert by_kind["NodePool"][0]["spec"] == pool
    assert by_kind["NodePool"][0]["metadata"]["annotations"] == head["metadata"]["annotations"]
    assert by_kind["Rollout"][0]["spec"]["replicas"] == by_kind["Fleet"][0]["spec"]["replicas"] == 2
    assert [event["metadata"]["name"] for event in by_kind["Event"]] == ["cluster-autoscaler"]
    assert by_kind["HorizontalPodAutoscaler"][0]["spec"]["maxReplicas"] == 5
    assert "PLANTED" not in run.stdout
    limited = podplan_cli("snapshot", "--kubeconfig", cluster.reader)
    assert list(limited.json()["items"][0]["forbidden"]) == ["Fleet.acme.example"]
    assert "would not list Fleet.acme.example" in limited.stderr
