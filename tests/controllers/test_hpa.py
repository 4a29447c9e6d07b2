"""HorizontalPodAutoscalers: their bounds, their status, their warning, and `maximize hpa`."""

import pytest

from podplan import Cluster
from tests.manifests import listing, manifest, nodes, workload


def hpa(name, minimum=3, maximum=6):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name.rpartition("/")[2]}
    spec = {"scaleTargetRef": target, "minReplicas": minimum, "maxReplicas": maximum}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, spec=spec)


def cluster_with(*objects):
    return Cluster(listing(*nodes(2), workload("web", 4), hpa("web"), *objects))


def warns_of_load(cluster):
    return any("no load to measure" in warning for warning in cluster.warnings)


@pytest.mark.parametrize(("scaled", "held"), [(1, 3), (5, 5), (9, 6), (0, 0)])
def test_a_workload_that_is_scaled_past_a_bound_is_back_at_the_next_sync(scaled, held):
    cluster = cluster_with()
    cluster.scale("deployment/web", scaled)
    assert len(cluster.pods("web")) == scaled
    cluster.wait("15s")
    assert len(cluster.pods("web")) == held


def test_capacity_counts_past_the_maximum():
    assert cluster_with().capacity("web").fits == 80  # 8 cpus at 100m


def test_get_shows_the_replicas_of_the_workload():
    header, row = cluster_with().run("get hpa").output
    assert row[header.index("REPLICAS") :].split()[0] == "4"


def test_only_a_change_to_an_autoscaled_workload_warns_of_load():
    cluster = cluster_with(workload("db", 1))
    cluster.drain("n0")
    cluster.scale("deployment/db", 2)
    assert not warns_of_load(cluster)
    cluster.set_resources("deployment/web", requests={"cpu": "50m"})
    assert warns_of_load(cluster)


@pytest.mark.parametrize(("words", "counts"), [("", [6, 8]), ("web", [6, 3]), ("-n shop", [4, 8])])
def test_maximize_takes_every_autoscaler_unless_it_is_narrowed(words, counts):
    cluster = cluster_with(workload("shop/cart", 3), hpa("shop/cart", maximum=8), workload("off", 0), hpa("off"))
    assert cluster.run(f"maximize hpa {words}").ok
    cluster.wait("1h")
    assert [len(cluster.pods(name)) for name in ("web", "cart", "off")] == [*counts, 0]


def test_maximize_fails_with_no_autoscaler_or_no_target():
    assert not Cluster().run("maximize hpa").ok
    cluster = cluster_with(hpa("absent"))
    assert "Deployment/absent" in cluster.run("maximize hpa").errors[0]
    assert len(cluster.pods("web")) == 6
