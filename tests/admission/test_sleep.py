"""A lifecycle hook that sleeps for no time needs the gate PodLifecycleSleepActionAllowZero."""

import pytest

from podplan import Cluster, InputError
from tests.manifests import node, pod


def sleeper():
    document = pod("web")
    document["spec"]["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 0}}}
    return document


@pytest.mark.parametrize("version", ["1.31", "1.32"])
def test_it_is_refused_before_1_33(version):
    with pytest.raises(InputError, match="must be greater than 0 and less than terminationGracePeriodSeconds"):
        Cluster(node("n"), kube_version=version).apply(sleeper())


@pytest.mark.parametrize(("version", "gates"), [("1.32", {"PodLifecycleSleepActionAllowZero": True}), ("1.33", {})])
def test_it_is_accepted_with_the_gate(version, gates):
    cluster = Cluster(node("n"), kube_version=version, feature_gates=gates).apply(sleeper())
    assert [each.node for each in cluster.pods()] == ["n"]
