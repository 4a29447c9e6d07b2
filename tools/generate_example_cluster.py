"""Writes examples/production/cluster/dump.json.gz: a made-up EKS cluster, as `kubectl get -o json` would show it.

python tools/generate_example_cluster.py

podplan places the pods, with their sidecars, which are then taken out of the templates as if a webhook had added them.
"""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

from podplan.analysis import change
from podplan.cluster.inventory import Inventory
from podplan.cluster.rendering import render
from podplan.model.kinds import TYPES
from podplan.model.view import AssumptionName, Assumptions
from podplan.readers.manifests import read_manifests
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster

TARGET = Path(__file__).parents[1] / "examples/production/cluster/dump.json.gz"
HOSTNAME, ZONE, POOL = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "eks.amazonaws.com/nodegroup"
SIDECAR = {
    "name": "istio-proxy",
    "image": "istio/proxyv2:1.27",
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
}
ON_SPOT = {"nodeSelector": {POOL: "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
EVERYWHERE = {"tolerations": [{"operator": "Exists"}], "priorityClassName": "system-node-critical"}


def document(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def node(pool, number):
    name = f"{pool}-{number + 1}"
    size = {"cpu": "3920m", "memory": "14800Mi", "pods": "58"}
    taints = [{"key": "spot", "value": "true", "effect": "NoSchedule"}] * (pool == "spot")
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    status = {
        "capacity": size,
        "allocatable": size,
        "conditions": [ready],
        "nodeInfo": {"kubeletVersion": "v1.34.2-eks-ecaa3a6"},
    }
    found = document("v1", "Node", name, spec={"taints": taints}, status=status)
    found["metadata"]["labels"] = {
        HOSTNAME: name,
        ZONE: f"eu-west-1{'abc'[number % 3]}",
        POOL: pool,
        "kubernetes.io/os": "linux",
    }
    return found


def workload(namespace, name, replicas, cpu, memory, kind="Deployment", settings=None, **spec):
    labels = {"app": name}
    app = {"name": "app", "image": f"example.com/{name}:1.0", "resources": {"requests": {"cpu": cpu, "memory": memory}}}
    pod = {"containers": [app, *[SIDECAR] * (namespace == "shop")], **spec}
    if replicas and replicas > 2:
        soft = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
        pod["topologySpreadConstraints"] = [soft | {"labelSelector": {"matchLabels": labels}}]
    fields = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    fields |= ({"replicas": replicas} if replicas else {}) | (settings or {})
    return document("argoproj.io/v1alpha1" if kind == "Rollout" else "apps/v1", kind, name, namespace, spec=fields)


def budget(namespace, name, **limit):
    return document(
        "policy/v1", "PodDisruptionBudget", name, namespace, spec={"selector": {"matchLabels": {"app": name}}, **limit}
    )


def manifests():
    yield from (document("v1", "Namespace", name) for name in ("shop", "data", "batch", "ml"))
    yield document("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000)
    disks = {"provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"}
    yield document("storage.k8s.io/v1", "StorageClass", "gp3", **disks)
    yield workload("kube-system", "aws-node", None, "50m", "64Mi", "DaemonSet", **EVERYWHERE)
    yield workload("kube-system", "fluent-bit", None, "100m", "128Mi", "DaemonSet", **EVERYWHERE)
    yield workload("kube-system", "coredns", 3, "100m", "70Mi", priorityClassName="system-cluster-critical")
    autoscaler = workload("kube-system", "cluster-autoscaler", 1, "100m", "600Mi")
    autoscaler["spec"]["template"]["spec"]["containers"][0]["args"] = [
        "--nodes=24:48:eks-general",
        "--nodes=0:12:eks-spot",
    ]
    yield autoscaler
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "gp3",
        "resources": {"requests": {"storage": "100Gi"}},
    }
    stateful = {"serviceName": "postgres", "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    yield workload("data", "postgres", 3, "2", "8Gi", "StatefulSet", stateful)
    yield workload("shop", "search", 9, "2", "6Gi")
    yield workload("shop", "api", 30, "1", "2Gi")
    yield workload(
        "shop", "frontend", 15, "1", "1Gi", "Rollout", {"strategy": {"canary": {"steps": [{"setWeight": 20}]}}}
    )
    yield workload("shop", "checkout", 12, "1", "2Gi")
    yield workload("shop", "cart", 12, "500m", "512Mi")
    yield workload("batch", "worker", 18, "1500m", "4Gi", **ON_SPOT)
    yield workload("shop", "recommender", 1, "3800m", "8Gi")
    yield from (budget("shop", name, maxUnavailable=1) for name in ("search", "frontend", "checkout"))
    yield budget("shop", "api", minAvailable="90%")
    yield budget("data", "postgres", maxUnavailable=1)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
    scaling = {"scaleTargetRef": target, "minReplicas": 24, "maxReplicas": 60}
    yield document("autoscaling/v2", "HorizontalPodAutoscaler", "api", "shop", spec=scaling)


def as_a_cluster_has_it(obj):
    """No sidecar in a template, and none of podplan's own marks."""
    template = obj.get("spec", {}).get("template")
    if template:
        template["spec"]["containers"] = [c for c in template["spec"]["containers"] if c["name"] != SIDECAR["name"]]
    obj["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return json.loads(json.dumps(obj).replace("podplan.dev/template-hash", "rollouts-pod-template-hash"))


def no_scale_up(pod):
    about = {"kind": "Pod", "namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"]}
    message = "pod didn't trigger scale-up: 1 Insufficient cpu, 2 node(s) had untolerated taint(s)"
    said = {"reason": "NotTriggerScaleUp", "message": message, "source": {"component": "cluster-autoscaler"}}
    return document("v1", "Event", f"{about['name']}.1", about["namespace"], involvedObject=about, **said)


def main():
    nodes = [node("general", number) for number in range(30)] + [node("spot", number) for number in range(9)]
    assumptions = Assumptions(startup_seconds=25, without=frozenset({AssumptionName.GROWTH}))
    plane = open_cluster(nodes, Settings(assumptions=assumptions, now=datetime(2026, 3, 1, 2, 0, tzinfo=UTC)))
    change.bring_up(plane)
    for manifest in read_manifests(list(manifests()), plane.warnings):
        change.begin(plane, [manifest], None)
        clock.run_until(plane, plane.after(120))
    items = [as_a_cluster_has_it(render(plane, obj)) for obj in plane.store.all_objects()]
    items += [no_scale_up(item) for item in items if item["kind"] == "Pod" and "nodeName" not in item["spec"]]
    dump = {"apiVersion": "v1", "kind": "List", "items": [Inventory(kinds=tuple(TYPES)).document(), *items]}
    TARGET.write_bytes(gzip.compress(json.dumps(dump, indent=1).encode(), mtime=0))


if __name__ == "__main__":
    main()
