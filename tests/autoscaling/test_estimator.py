"""The estimator remembers a refusal only for as long as it holds."""

from podplan import Cluster
from tests.manifests import ZONE, apart, manifest, workload

GROUP = {"count": 1, "max": 3, "cpu": 4, "memory": "16Gi", "labels": {ZONE: "a"}}


def test_a_pool_grows_once_the_pod_that_ruled_out_its_zone_has_gone():
    cluster = Cluster(manifest("podplan.dev/v1", "NodeGroup", "g", spec=GROUP))
    cluster.apply(
        workload("filler", cpu="3"), workload("rival"), workload("web", cpu="3", affinity=apart("rival", ZONE))
    )
    cluster.run("wait 10m")
    assert len(cluster.nodes()) == 1
    cluster.run("delete deployment rival")
    cluster.run("wait 10m")
    assert len(cluster.nodes()) == 2
    assert all(pod.node for pod in cluster.pods())
