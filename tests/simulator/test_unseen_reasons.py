"""A pod stays Pending if the cluster's own message has a reason that podplan cannot check."""

import pytest

from podplan import Cluster, Plugin
from tests.manifests import node, pod


def waiting_for(reason):
    message = f"0/1 nodes are available: 1 {reason}."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod("p") | {"status": {"phase": "Pending", "conditions": [condition]}}


@pytest.mark.parametrize(
    ("reason", "placed_on"),
    [("node(s) did not have enough free storage", None), ("rack(s) are too hot", None), ("Insufficient cpu", "n")],
)
def test_only_a_reason_that_podplan_can_check_is_overruled(reason, placed_on):
    cluster = Cluster(node("n"), waiting_for(reason))
    assert [found.node for found in cluster.pods()] == [placed_on]
    assert any("cannot show" in warning for warning in cluster.warnings) == (placed_on is None)


def test_a_users_plugin_is_trusted_to_model_a_foreign_reason():
    class Heat(Plugin):
        def filter(self, pod, node):
            return "rack(s) are too hot" if "hot" in node.labels else None

    cluster = Cluster(node("n"), waiting_for("rack(s) are too hot"), plugins=[Heat])
    assert [found.node for found in cluster.pods()] == ["n"]
