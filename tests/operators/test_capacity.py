"""`capacity` for operators' resources, and what an adapter warns of."""

import pytest

from podplan import Cluster, InputError
from tests.manifests import listing
from tests.operators import resources as r

ALONE = {"podAntiAffinityType": "required"}


def cluster_with(*documents):
    return Cluster(listing(*r.CLUSTER)).apply(*documents)


@pytest.mark.parametrize(
    ("document", "name", "running", "fits"),
    [
        (r.postgres("2"), "cluster/x", 3, 8),
        (r.postgres("2"), "pod/x-1", 3, 8),
        (r.postgres(count=5, affinity=ALONE), "cluster/x", 4, 4),
        (r.node_pool("2"), "kafkanodepool/x", 3, 8),
        (r.prometheus("2"), "prometheus/x", 2, 4),  # the reloader's 10m keeps a second off each node
    ],
)
def test_replicas_are_counted_with_claims_of_their_own(document, name, running, fits):
    found = cluster_with(document).capacity(name)
    assert (found.running, found.fits) == (running, fits)


def test_a_pending_instance_takes_none_of_the_added_nodes():
    found = cluster_with(r.postgres(count=5, affinity=ALONE)).capacity("cluster/x", replicas=6)
    assert sum(each.count for each in found.add) == 2


@pytest.mark.parametrize("document", [r.ray(), r.leader_worker_set()])
def test_a_resource_with_several_roles_is_not_counted(document):
    with pytest.raises(InputError, match="name one of its pods"):
        cluster_with(document).capacity(f"{document['kind']}/x")


def test_strimzi_warns_of_a_component_that_may_not_fit_and_of_a_pool_without_its_label():
    def warnings(*documents):
        return [each for each in cluster_with(*documents).warnings if "Strimzi" in each]

    assert warnings(r.node_pool(), r.kafka(entityOperator={"topicOperator": {}})) == []
    [warning] = warnings(r.node_pool(), r.kafka(cruiseControl={"resources": r.asks("64")}))
    assert "cruise-control" in warning
    [warning] = warnings(r.node_pool() | {"metadata": {"name": "x"}})
    assert "without the label strimzi.io/cluster" in warning
