"""`why` of a workload whose Pending pods are of two revisions."""

from podplan import Cluster
from tests.manifests import listing, node, workload


def test_a_pod_of_an_earlier_revision_is_not_given_the_cause_and_fixes_of_the_current_one():
    cluster = Cluster(listing(node("a", cpu="4"))).apply(workload("web", cpu="9")).apply(workload("web", cpu="7"))
    current, earlier = sorted(cluster.why("web"), key=lambda pod: pod.superseded)
    assert "asks for 7 cpu" in current.cause
    assert current.fixes
    assert earlier.cause.endswith(f"the current one has {current.name}")
    assert not earlier.fixes
