"""Each rule on sound and on faulty workloads. The answers are reasoned, and each finding is replayed by `what-if`."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.check.scenarios import DISKS, checked, found, with_image, written
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    budget,
    claim_templates,
    job,
    node,
    nodes,
    pod,
    priority_class,
    quota,
    rolling,
    spread,
    storage_class,
    workload,
    zoned,
)

RECORDED = sorted((Path(__file__).parents[1] / "cases/checks").glob("*.yaml"))
WEB, DB = "Deployment/web", "StatefulSet/db"


def hook(policy, **spec):
    """It has the chart's labels, as hooks usually do."""
    made = job("migrate", spec, labels={"app": "web"})
    made["metadata"]["annotations"] = {"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": policy}
    return made


def pool(taint="pool", value="batch", effect="NoSchedule", **resources):
    taints = [{"key": taint, "value": value, "effect": effect}] if taint else []
    return node("special", labels={"pool": "batch"}, taints=taints, **resources)


def tolerating(key="pool"):
    return {"tolerations": [{"key": key, "operator": "Exists"}]}


def web(replicas=3, **spec):
    return workload("web", replicas, **spec)


def db(replicas=3, settings=None, **spec):
    return workload("db", replicas, "StatefulSet", settings, **spec)


def crashing(owner):
    """A dump's one pod of a Deployment, which has long been running and is not ready."""
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d9", "uid": "u", "controller": True}
    one = pod(
        "web-5d9-a", owner["spec"]["template"]["metadata"]["labels"] | {"pod-template-hash": "5d9"}, nodeName="n0"
    )
    one["metadata"]["ownerReferences"] = [reference]
    waiting = {"name": "app", "restartCount": 40, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    unready = [{"type": "Ready", "status": "False"}]
    return [one | {"status": {"phase": "Running", "conditions": unready, "containerStatuses": [waiting]}}]


def zonal(**fields):
    return {"topologySpreadConstraints": [spread("web", **fields)]}


PORT = {"containers": [{"name": "app", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
BATCH = {"nodeSelector": {"pool": "batch"}}
HIGH = priority_class("high", 100)
SSD = node("ssd", cpu="2", labels={"disk": "ssd"})
ON_SSD = {"nodeSelector": {"disk": "ssd"}, "cpu": "1500m"}
SPOT = "cloud.google.com/gke-spot"
APART = {"affinity": apart("web")}
BY_REVISION = {"matchLabelKeys": ["pod-template-hash"]}

# For each rule and case: the cluster, the manifests, and the workloads in which that rule finds a fault.
CASES = {
    "unschedulable": {
        "too large for any node": (nodes(2), [web(cpu="5")], [WEB]),
        "one replica too many": (nodes(3), [web(7, cpu="2")], [WEB]),
        "an exact fit": (nodes(3), [web(6, cpu="2")], []),
        "a quota refuses the third": (nodes(2), [quota("q", {"pods": "2"}), web()], [WEB]),
        "a quota refuses a bare pod": (nodes(2), [quota("q", {"pods": "0"}), pod("lone")], ["Pod/lone"]),
        "a missing priority class": (nodes(2), [web(priorityClassName="gone")], [WEB]),
        "a job that would time out": (
            nodes(2), [job("j", {"cpu": "9"}, labels={}, activeDeadlineSeconds=60)], ["Job/j"]),
        "a hook too large": (nodes(2), [hook("hook-succeeded", cpu="9")], ["Job/migrate"]),
        "a hook alone": (nodes(2), [hook("hook-succeeded")], []),
        "a daemon too large for one node": (
            [*nodes(2), SSD], [workload("agent", None, "DaemonSet", cpu="3")], ["DaemonSet/agent"]),
        "a named node that is too small": (nodes(2), [pod("lone", nodeName="n0", cpu="9")], ["Pod/lone"]),
        "a gated pod is not judged": (nodes(2), [web(schedulingGates=[{"name": "later"}])], []),
        "a companion that comes later": (nodes(2), [web(affinity=beside("db")), db(1)], []),
        "only by a tie": ([*nodes(2, cpu="2"), SSD], [db(1, cpu="1"), web(1, **ON_SSD)], []),
        "a neighbour is preempted for good": (
            [*nodes(2), HIGH, web(2, cpu="3")], [db(1, cpu="3", priorityClassName="high")], [WEB]),
        "a preempted neighbour finds room": (
            [node("n0"), SSD, HIGH, web(1, cpu="2")], [db(1, cpu="3", priorityClassName="high")], []),
        "a bare neighbour is preempted": (
            [node("n0"), HIGH, pod("lone", cpu="3")], [db(1, cpu="3", priorityClassName="high")], ["Pod/lone"]),
        "a neighbour was Pending before": ([*nodes(2), web(cpu="9")], [db()], []),
        "the same fault is applied again": ([*nodes(2), web(cpu="9")], [web(cpu="9")], []),
        "more pods wait than before": ([*nodes(2), web(cpu="9")], [web(4, cpu="9")], [WEB]),
        "a dump alone": ([*nodes(2), web(cpu="9"), db()], [], [WEB]),
    },
    "tie-break": {
        "a port is taken on the one node": (
            [*nodes(5, cpu="2"), SSD], [db(1, **PORT), web(1, nodeSelector={"disk": "ssd"}, **PORT)], [WEB]),
        "the choosy pod comes first": ([*nodes(5, cpu="2"), SSD], [web(1, **ON_SSD), db(1, cpu="1")], []),
        "the choosy pod has priority": (
            [*nodes(5, cpu="2"), SSD, HIGH], [db(1, cpu="1"), web(1, priorityClassName="high", **ON_SSD)], []),
        "a score keeps the first pod away": ([*nodes(5, cpu="8"), SSD], [db(1, cpu="1"), web(1, **ON_SSD)], []),
        "a zone is closed by anti-affinity": (
            zoned("abc", 2), [db(1), web(1, affinity=apart("db", ZONE), nodeSelector={ZONE: "b"})], [WEB]),
        "a volume is made in a full zone": (
            [*zoned("a"), node("tiny", cpu="1", labels={ZONE: "b"}), storage_class("fast", DISKS, waits=False)],
            [db(1, claim_templates(), cpu="2")], [DB]),
        "a volume waits for its pod": (
            [*zoned("a"), node("tiny", cpu="1", labels={ZONE: "b"}), storage_class("fast", DISKS)],
            [db(1, claim_templates(), cpu="2")], []),
        "a scale-down frees the wrong node": (
            [node("n0", cpu="2"), SSD, web(2, cpu="1500m")], [web(1, cpu="1500m"), db(1, **ON_SSD)], [DB]),
        "in a dump alone": ([*nodes(2, cpu="2"), SSD, workload("first", cpu="1"), web(1, **ON_SSD)], [], [WEB]),
        "however ties fall": (nodes(3), [web(7, cpu="2")], []),
    },
    "rollout-stuck": {
        "no room to surge": (nodes(3), [web(cpu="3")], [WEB]),
        "no port to surge": (nodes(3), [web(**PORT)], [WEB]),
        "no quota to surge": (nodes(5), [quota("q", {"pods": "3"}), web()], [WEB]),
        "Recreate needs no room": (nodes(3), [web(cpu="3", settings={"strategy": {"type": "Recreate"}})], []),
        "a StatefulSet needs no room": (nodes(3), [db(cpu="3")], []),
        "a slow rollout ends": (nodes(3), [web(settings={"minReadySeconds": 400})], []),
        "a slow rollout sticks": (nodes(3), [web(cpu="3", settings={"minReadySeconds": 30})], [WEB]),
        "a surging daemon holds its port": (
            nodes(2),
            [workload("agent", None, "DaemonSet", {"updateStrategy": rolling(maxSurge=1, maxUnavailable=0)}, **PORT)],
            ["DaemonSet/agent"]),
        "the update itself": ([*nodes(3), web(**APART)], [with_image(web(**APART), "app:2")], [WEB]),
        "an update with room": ([*nodes(4), web(**APART)], [with_image(web(**APART), "app:2")], []),
        "an update that cannot run": ([*nodes(3), db()], [db(cpu="9")], [DB]),
        "its pods were crashing before": ([*nodes(3), *crashing(web(1))], [web(1, cpu="200m")], []),
        "a paused one is not tried": (nodes(3), [web(cpu="3", settings={"paused": True})], []),
        "it would have stuck before": ([*nodes(3), web(cpu="3")], [db(1)], []),
        "a neighbour loses its room": ([*nodes(3), web(2, cpu="3")], [db(1, cpu="3")], [WEB]),
    },
    "rollout-skew": {
        "over nodes": (nodes(3), [web(**zonal(key=HOSTNAME))], [WEB]),
        "the update itself": ([*zoned("abc"), web(**zonal())], [with_image(web(**zonal()), "app:2")], [WEB]),
        "by revision": (zoned("abc", 3), [web(6, **zonal(**BY_REVISION))], []),
        "Recreate": (zoned("abc"), [web(settings={"strategy": {"type": "Recreate"}}, **zonal())], []),
        "each pod goes before its successor comes": (
            zoned("abc"), [web(settings={"strategy": rolling(maxSurge=0, maxUnavailable=1)}, **zonal())], []),
        "a skew that three pods cannot pass": (zoned("abc"), [web(**zonal(maxSkew=3))], []),
        "a soft spread promises nothing": (zoned("abc"), [web(**zonal(whenUnsatisfiable="ScheduleAnyway"))], []),
        "one replica": (zoned("abc"), [web(1, **zonal())], []),
    },
    "drain-blocked": {
        "maxUnavailable 0": (nodes(3), [web(), budget("web", maxUnavailable=0)], [WEB]),
        "a share that rounds up to all": (nodes(3), [web(), budget("web", minAvailable="80%")], [WEB]),
        "a share that rounds up to one": (nodes(3), [web(), budget("web", maxUnavailable="10%")], []),
        "one replica that must stay": (nodes(3), [db(1), budget("db", minAvailable=1)], [DB]),
        "two budgets": (
            nodes(9), [web(), budget("web", maxUnavailable=1), budget("other", {"app": "web"}, minAvailable=1)], [WEB]),
        "two on a node, replaced in turn": (nodes(2), [web(4), budget("web", maxUnavailable=1)], []),
        "two on a node, and no room": (nodes(2), [web(4, cpu="2"), budget("web", maxUnavailable=1)], [WEB]),
        "one on a node, and no room": (nodes(3), [web(cpu="3"), budget("web", maxUnavailable=1)], []),
        "a bare pod": (nodes(2), [pod("lone"), web()], ["Pod/lone"]),
        "a bare pod hides no budget": (
            nodes(1), [pod("lone"), web(), budget("web", maxUnavailable=0)], ["Pod/lone", WEB]),
        "daemons are left alone": (
            nodes(2), [workload("agent", None, "DaemonSet"), budget("agent", maxUnavailable=0)], []),
        "a finished Job under the budget": (
            nodes(3), [web(), budget("web", maxUnavailable=1), hook("before-hook-creation")], [WEB]),
        "a hook that Helm deletes": (nodes(3), [web(), budget("web", maxUnavailable=1), hook("hook-succeeded")], []),
        "a hook hides no fault": (nodes(3), [web(), budget("web", maxUnavailable=0), hook("hook-succeeded")], [WEB]),
        "only the budget is new": ([*nodes(3), web()], [budget("web", minAvailable=3)], [WEB]),
        "the budget was there": (
            [*nodes(9), web(), budget("web", minAvailable=3)], [with_image(web(), "app:2")], []),
        "a scale-down to the budget": ([*nodes(3), web(), budget("web", minAvailable=2)], [web(2)], [WEB]),
    },
    "node-loss": {
        "no room": (nodes(3), [web(cpu="3")], [WEB]),
        "a node to spare": (nodes(4), [web(cpu="3")], []),
        "a dead node stays a domain": (nodes(3), [web(**zonal(key=HOSTNAME))], [WEB]),
        "unless taints are honoured": (nodes(3), [web(**zonal(key=HOSTNAME, nodeTaintsPolicy="Honor"))], []),
        "a StatefulSet, once force-deleted": (nodes(3), [db()], []),
        "a volume on the node": (
            [*nodes(9), storage_class("fast", "example.com/local")], [db(2, claim_templates())], [DB]),
        "a volume in the zone": ([*zoned("ab", 2), storage_class("fast", DISKS)], [db(2, claim_templates())], []),
        "daemons are exempt": (nodes(3), [workload("agent", None, "DaemonSet")], []),
        "a job is run again": (nodes(3), [job("j", labels={})], []),
        "a job with no retry has no replicas to miss": (nodes(3), [job("j", labels={}, backoffLimit=0)], []),
        "a pod that never gives up its node": (nodes(9), [web(1, **tolerating("node.kubernetes.io/unreachable"),
                                                                nodeSelector={HOSTNAME: "n1"})], [WEB]),
        "the victim of its replacement": (
            [*nodes(2), HIGH], [db(1, cpu="3", priorityClassName="high"), web(1, cpu="3")], [WEB]),
        "a neighbour loses its spare node": ([*nodes(3), web(2, cpu="3")], [db(1, cpu="2")], [WEB, DB]),
        "it had none before": ([*nodes(3), web(cpu="3")], [db(1)], []),
        "already short, and no shorter": ([*nodes(3, cpu="1"), node("big"), web(2, cpu="9")], [], []),
    },
    "zone-loss": {
        "a volume in the zone": ([*zoned("ab", 2), storage_class("fast", DISKS)], [db(2, claim_templates())], [DB]),
        "one replica a zone": (zoned("abc", 2), [web(affinity=apart("web", ZONE))], [WEB]),
        "a zone to spare": (zoned("abc", 2), [web(2, affinity=apart("web", ZONE))], []),
        "taints are honoured": (zoned("abc", 2), [web(6, **zonal(nodeTaintsPolicy="Honor"))], []),
        "but minDomains is three": (zoned("abc", 2), [web(6, **zonal(nodeTaintsPolicy="Honor", minDomains=3))], [WEB]),
        "pinned to a zone": (zoned("ab", 2), [web(nodeSelector={ZONE: "a"})], [WEB]),
        "the only zone": (zoned("a", 3), [web()], []),
    },
    "outage": {
        "all on one node": (nodes(3), [web(affinity=beside("web"))], [WEB]),
        "all in one zone": (zoned("ab", 3), [web(affinity=beside("web", ZONE))], [WEB]),
        "a StatefulSet on one node": (nodes(3), [db(affinity=beside("db"))], [DB]),
        "spread by default": (zoned("ab", 3), [web()], []),
        "one replica": (zoned("ab", 3), [web(1)], []),
        "the only zone": (zoned("a", 3), [web()], []),
        "it was so before": ([*nodes(3), web(affinity=beside("web"))], [web(4, affinity=beside("web"))], []),
    },
    "dedicated-node": {
        "a toleration alone": ([*nodes(3), pool(effect="NoExecute")], [web(**tolerating())], [WEB]),
        "with a selector": ([*nodes(3), pool()], [web(**tolerating(), **BATCH), db()], []),
        "only the pool is large enough": ([*nodes(3), pool(cpu="32")], [web(cpu="6", **tolerating())], []),
        "the pool is too small": ([*nodes(3), pool(cpu="1")], [web(cpu="2", **tolerating())], []),
        "it tolerates everything": ([*nodes(3), pool()], [web(tolerations=[{"operator": "Exists"}])], []),
        "a soft taint": ([*nodes(3), pool(effect="PreferNoSchedule")], [web(**tolerating())], []),
        "a spot taint": ([*nodes(3), pool(SPOT)], [web(**tolerating(SPOT))], []),
        "the control plane": (
            [*nodes(3), pool("node-role.kubernetes.io/control-plane", "")],
            [web(**tolerating("node-role.kubernetes.io/control-plane"))], []),
        "a daemon": ([*nodes(3), pool()], [workload("agent", None, "DaemonSet", **tolerating())], []),
        "a pool with no taint": ([*nodes(3), pool(None)], [web(**BATCH), db(4)], [WEB]),
        "and nobody else": ([*nodes(3), pool(None)], [web(**BATCH), workload("agent", None, "DaemonSet")], []),
        "a stranger that has not gone there yet": ([*nodes(3), pool(None)], [web(**BATCH), db(1)], [WEB]),
        "a pod that has not strayed yet": ([*nodes(3), pool(cpu="32")], [web(1, cpu="2", **tolerating())], [WEB]),
        "a disk is no pool": ([*nodes(3), SSD], [web(**ON_SSD), db(4)], []),
        "unless a taint was expected": (
            [*nodes(3), SSD], [web(**ON_SSD, **tolerating("disk")), db(4)], [WEB]),
        "a zone is no pool": (zoned("abc"), [web(nodeSelector={ZONE: "a"}), db()], []),
    },
}  # fmt: skip


def assert_replays(podplan_cli, inputs, finding):
    choices = ["--choices", ",".join(finding["choices"])] * bool(finding["choices"])
    end = podplan_cli("what-if", *inputs, *choices, *finding["steps"], "-o", "json").json()
    rule, name = finding["rule"], finding["workload"]
    assert not [warning for warning in end["warnings"] if "--choices" in warning["message"]]
    assert [step["ok"] for step in end["steps"]] == [" drain " not in step for step in finding["steps"]]
    pods = [one for one in end["pods"] if one["workload"] == name]
    if rule == "drain-blocked":
        assert name in [blocker["workload"] for blocker in end["steps"][-1]["blockers"]]
    elif rule == "rollout-skew":
        domains = {one["name"]: one["zone"] or one["name"] for one in end["nodes"]}
        held = Counter(domains[one["node"]] for one in pods)
        assert max(held.values()) - min(held[domain] for domain in domains.values()) > 1
    elif rule == "outage":
        assert {one["node"] for one in end["start"]["pods"] if one["workload"] == name} <= {None, *finding["nodes"]}
        assert not [one for one in pods if one["ready"] and one["node"] in finding["nodes"]]
    elif rule == "dedicated-node":
        inside = {one["workload"] for one in end["pods"] if one["node"] in finding["nodes"]}
        assert inside - {name} or any(one["node"] not in finding["nodes"] for one in pods)
    elif not name.startswith("Job"):
        refused = name in [refusal["workload"] for refusal in end["refused"]]
        assert refused or not pods or any(one["state"] in ("Pending", "Failed") for one in pods)


@pytest.mark.parametrize(("rule", "name"), [(rule, name) for rule, cases in CASES.items() for name in cases])
def test_a_rule(rule, name, podplan_cli, tmp_path):
    cluster, manifests, faulty = CASES[rule][name]
    inputs = written(tmp_path, cluster, manifests)
    findings = podplan_cli("check", *inputs, "--rules", rule, "--no-fixes", "-o", "json").json()["findings"]
    assert sorted(finding["workload"] for finding in findings) == sorted(faulty)
    for finding in findings:
        assert_replays(podplan_cli, inputs, finding)


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case.stem)
def test_a_known_answer(case, podplan_cli, tmp_path):
    text = case.read_text()
    objects = list(yaml.safe_load_all(text))
    inputs = written(tmp_path, *([obj for obj in objects if (obj["kind"] == "Node") == side] for side in (True, False)))
    findings = podplan_cli("check", *inputs, "--no-fixes", "-o", "json").json()["findings"]
    for claim, *words in (line.split()[1:] for line in text.splitlines() if line.startswith("# ")):
        if claim == "finds":
            assert words in [[finding["rule"], finding["workload"]] for finding in findings]
        elif claim == "clean":
            assert [finding["rule"] for finding in findings if finding["rule"] in words] == []
    for finding in findings:
        assert_replays(podplan_cli, inputs, finding)


@pytest.mark.parametrize(
    ("manifests", "lasts"),
    [
        ([web()], "for 5m, after 50s"),
        ([db()], "until its dead pods are force-deleted"),
        ([web(nodeSelector={HOSTNAME: "n0"})], "ever again"),
    ],
)
def test_an_outage_says_how_long(manifests, lasts):
    (finding,) = checked([node("n0"), pool(effect="PreferNoSchedule")], manifests, "outage").findings
    assert lasts in finding.message


@pytest.mark.parametrize(
    ("rule", "cluster", "manifests", "words"),
    [
        ("unschedulable", [*nodes(2), pool()], [web(4, **zonal(key=HOSTNAME))], "Honor"),
        ("rollout-stuck", nodes(3), [web(**APART)], "maxUnavailable"),
        ("rollout-stuck", nodes(5), [quota("q", {"pods": "3"}), web()], '"maxSurge":0'),
        ("rollout-skew", zoned("abc"), [web(**zonal())], "matchLabelKeys"),
        ("drain-blocked", nodes(3), [web(), budget("web", minAvailable=3)], "maxUnavailable"),
        ("zone-loss", zoned("abc", 2), [web(6, **zonal())], "Honor"),
        ("dedicated-node", [*nodes(3), pool()], [web(**tolerating())], "nodeSelector"),
    ],
)
def test_a_fix_is_tried(rule, cluster, manifests, words):
    (finding,) = checked(cluster, manifests, rule, fixes=True).findings
    assert words in " ".join(finding.fix.steps)


@pytest.mark.parametrize(("kind", "keyed"), [("Deployment", True), ("StatefulSet", False)])
def test_the_fix_for_an_outage_names_no_label_that_the_pods_lack(kind, keyed):
    cluster = [node("large", cpu="64"), node("small", cpu="1")]
    (finding,) = checked(cluster, [workload("web", 2, kind, cpu="900m")], "outage", fixes=True).findings
    assert ("pod-template-hash" in finding.fix.steps[0]) == keyed


def test_a_newcomer_is_not_failed_for_another_teams_open_pool():
    (finding,) = checked([*nodes(3), pool(None), web(**BATCH)], [db(1)], "dedicated-node").findings
    assert (finding.workload, finding.severity) == (WEB, "note")


def test_a_budget_that_cannot_count_names_the_owner():
    manifests = [web(), budget("web", maxUnavailable=1), hook("before-hook-creation")]
    assert all("Job/migrate" in one.message for one in checked(nodes(3), manifests, "drain-blocked").findings)


def test_no_fix_selects_a_label_that_only_node_groups_have():
    def group(name, **spec):
        spec |= {"count": 2, "cpu": 4, "memory": "8Gi"}
        return {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": name}, "spec": spec}

    cluster = [group("main"), group("gpu", taints=["gpu:NoSchedule"], labels={"type": "l4"})]
    (finding,) = checked(cluster, [web(**tolerating("gpu"))], "dedicated-node", fixes=True).findings
    assert '"nodeSelector":{"type":"l4"}' in finding.fix.steps[0]


@pytest.mark.parametrize(
    ("replicas", "strategy", "provisioner", "warned"),
    [
        (2, "Recreate", "disks.example.com", True),
        (1, "RollingUpdate", "disks.example.com", True),
        (1, "Recreate", "disks.example.com", False),
        (2, "RollingUpdate", "example.com/local", False),
    ],
)
def test_a_disk_that_would_be_attached_twice_is_warned_of(replicas, strategy, provisioner, warned):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | claim_templates()["volumeClaimTemplates"][0]
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    manifests = [claim, web(replicas, settings={"strategy": {"type": strategy}}, volumes=volumes)]
    result = checked([*zoned("a", 3), storage_class("fast", provisioner)], manifests, "unschedulable")
    assert any("ReadWriteOnce" in warning.message for warning in result.warnings) == warned


def test_claims_with_no_class_to_bind_them_are_warned_of():
    (warning,) = checked(nodes(2), [db(1, claim_templates())], "unschedulable").warnings
    assert "no StorageClass" in warning.message


def test_a_sweep_tries_one_of_each_class_and_names_the_rest():
    result = checked([*zoned("abc", 10), node("big", cpu="5")], [web(31, cpu="3")], "node-loss")
    assert result.checked[0].summary == "31 nodes with pods, of which 2 needed a trial"
    assert "and 28 more" in result.findings[0].message


def test_what_was_wrong_before_is_listed_apart():
    result = checked([*nodes(3), web(cpu="3"), workload("big", cpu="9")], [db(1)])
    assert found(result) == set()
    known = {(finding.rule, finding.workload) for finding in result.already_there}
    assert known == {("unschedulable", "Deployment/big"), ("rollout-stuck", WEB), ("node-loss", WEB)}
