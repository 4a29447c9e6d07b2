"""Fills a real control plane with every kind of workload, dumps it, and drains a node."""

import json
from collections import Counter

from tests import manifests as o
from tests.reference.control_plane import RefCluster, wait_for

DRAIN = "drain a1 --ignore-daemonsets --force --timeout=60s"
DUMPS = {
    "whole": "nodes,pods,pdb,deploy,rs,rc,sts,ds,controllerrevisions,jobs,cj,ns,quota,limits,pc,pvc,pv,sc",
    "partial": "nodes,pods",
}

_SPREAD = {
    "maxSkew": 1,
    "topologyKey": o.ZONE,
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": {"app": "web"}},
    "matchLabelKeys": ["pod-template-hash"],
}
_APART = {"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": o.HOSTNAME}


def manifests(image="app:1"):
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_APART]}}
    return [
        o.deployment("web", 6, {"image": image, "topologySpreadConstraints": [_SPREAD]}),
        o.budget("web", maxUnavailable=2),
        o.deployment("apart", 3, {"affinity": apart, "priorityClassName": "high"}),
        o.deployment("team/limited", 2, {"image": image, "cpu": None}),
        o.stateful_set("db", 3, {"image": image}, storage_class="zonal"),
        o.daemon_set("agent", {"image": image}),
        o.replica_set("plain", 2),
        o.replication_controller("legacy", 2),
        o.job("task", parallelism=2, completions=4),
        o.cron_job("nightly"),
        o.pod("bare", on="a1"),
        o.claim("huge", "static"),
        o.deployment("huge", 1, {"cpu": "64", "claim": "huge", "priorityClassName": "high"}),
    ]


def _cluster():
    mirror = {"annotations": {"kubernetes.io/config.mirror": "x", "kubernetes.io/config.source": "file"}}
    return [
        *o.named_nodes("a1 a2 b1"),
        o.namespace("team"),
        o.quota("team/pods", {"pods": "10"}),
        o.limit_range("team/limits", defaultRequest={"cpu": "50m"}),
        o.priority_class("high", 100),
        o.storage_class("zonal"),
        *(o.volume(f"zonal-{number}", "zonal", zone) for number, zone in enumerate("aab")),
        o.volume("static", "static", "a"),
        o.pod("kube-system/proxy-a1", metadata=mirror, nodeName="a1"),
    ]


def _counts(cluster):
    pods = cluster.items("/api/v1/pods")
    return Counter(f"{p['metadata'].get('labels', {}).get('app')} {p['status']['phase']}" for p in pods)


def record(folder):
    """Writes the manifests, `whole` and `partial` dumps as JSON and YAML, and the pods' counts after the drain."""

    def kubectl(line):
        done = cluster.kubectl(*line.split(), cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with RefCluster() as cluster:
        cluster.load(_cluster())
        for image in ("app:0", "app:1"):  # so that the workloads have a history
            listed = {"apiVersion": "v1", "kind": "List", "items": manifests(image)}
            (folder / "manifests.json").write_text(json.dumps(listed))
            kubectl("apply -f manifests.json")
            for workload in ("deploy/web", "sts/db", "ds/agent"):
                kubectl(f"rollout status {workload}")
        kubectl("create job nightly-1 --from=cronjob/nightly")
        cluster.restate_messages()
        for name, kinds in DUMPS.items():
            for form in ("json", "yaml"):
                (folder / f"{name}.{form}").write_text(kubectl(f"get {kinds} -A -o {form}"))
        kubectl(DRAIN)
        wait_for(lambda: (n := _counts(cluster))["task Running"] == 2 and n["nightly Running"], "the Jobs' back-off")
        cluster.settle()
        (folder / "drained.json").write_text(json.dumps(_counts(cluster)))
