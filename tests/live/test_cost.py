"""`podplan cost` on a live cluster, against a stand-in server."""

from tests.manifests import pod, stored
from tests.production.dumps import pool_node


def test_a_saving_names_the_cluster_that_was_asked_about(podplan_cli, server):
    kept, busy = pool_node("pool", "kept"), pool_node("pool", "busy")
    kept["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
    scaler = pod("kube-system/scaler", cpu="3", nodeName="busy", image="autoscaling/cluster-autoscaler:v1.34.0")
    scaler["spec"]["containers"][0]["args"] = ["--nodes=1:5:pool"]
    server.items.update(nodes=[stored(kept), stored(busy)], pods=[stored(scaler)])
    (saving,) = podplan_cli("cost", "--kubeconfig", server.kubeconfig, "-o", "json").json()["savings"]
    (step,) = saving["steps"]
    assert step.startswith(f"kubectl --kubeconfig {server.kubeconfig} annotate node kept ")
