"""Feature gates: their defaults by version, `--feature-gates`, and what a dump shows."""

import pytest

from podplan import Cluster, InputError
from podplan.model import feature_gates
from podplan.model.versions import Version, behaviours_of
from tests.manifests import node, pod

POD_LEVEL = {"resources": {"requests": {"cpu": "3"}, "limits": {"cpu": "3"}}}


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.34", False), ("1.35.3", True), ("1.35.4", False), ("1.35", False), ("1.36", False), ("1.37.0", True)],
)
def test_a_default_can_change_in_a_patch_release(version, expected):
    assert feature_gates.is_on_by_default("MaxUnavailableStatefulSet", Version.parse(version)) is expected


def test_a_gate_needs_the_gates_that_it_builds_on():
    assert not behaviours_of(Version(33), {"DRADeviceTaints": True}).dra_device_taints
    assert behaviours_of(Version(33), {"DRADeviceTaints": True, "DynamicResourceAllocation": True}).dra_device_taints


def test_the_flag_is_read_as_kubernetes_reads_it():
    assert feature_gates.parse(["A=true, B=False,", "C=1,A=f"]) == {"A": False, "B": False, "C": True}
    with pytest.raises(InputError, match="takes NAME=true or NAME=false, not 'A'"):
        feature_gates.parse(["A"])


@pytest.mark.parametrize(
    ("version", "gates", "state"),
    [
        ("1.33", {}, "Running"),
        ("1.33", {"PodLevelResources": True}, "Pending"),
        ("1.33", {"AllAlpha": True}, "Pending"),
        ("1.33", {"PodLevelResources": False, "AllAlpha": True}, "Running"),
        ("1.34", {}, "Pending"),
        ("1.34", {"PodLevelResources": False}, "Running"),
    ],
)
def test_a_gate_overrides_the_versions_default(version, gates, state):
    cluster = Cluster(node("n", cpu="2"), kube_version=version, feature_gates=gates).apply(pod("p", **POD_LEVEL))
    assert [found.state for found in cluster.pods()] == [state]


@pytest.mark.parametrize(("gates", "state"), [({}, "Pending"), ({"PodLevelResources": False}, "Running")])
def test_a_dump_that_uses_a_gated_field_shows_that_the_gate_is_on(gates, state):
    dump = [node("n", cpu="4"), pod("old", nodeName="n", **POD_LEVEL)]
    cluster = Cluster(*dump, kube_version="1.33", feature_gates=gates).apply(pod("new", **POD_LEVEL))
    assert {found.name: found.state for found in cluster.pods()}["new"] == state


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"DRADeviceTaint": True}, r"not a feature gate of Kubernetes \(did you mean DRADeviceTaints\?\)"),
        (
            {"GangScheduling": True},
            "Kubernetes 1.34 has no feature gate GangScheduling: it exists from 1.35, and is gone in 1.37",
        ),
        ({"SidecarContainers": False}, "locked to true in Kubernetes 1.34"),
        ({"PodLevelResources": "false"}, "must be True or False"),
        ("PodLevelResources=false", "must be a dict"),
    ],
)
def test_a_setting_that_kubernetes_would_refuse_is_an_error(gates, message):
    with pytest.raises(InputError, match=message):
        Cluster(feature_gates=gates)


def test_a_gate_that_needs_a_second_is_not_said_to_be_unmodelled():
    assert Cluster(kube_version="1.35", feature_gates={"GenericWorkload": True}).warnings == []


def test_a_real_gate_that_is_not_modelled_is_named():
    gates = {"EventedPLEG": True, "PodLevelResources": False, "NodeSwap": True}  # the last is the default
    assert Cluster(feature_gates=gates).warnings == [
        "these feature gates are not modelled, and decide at most which fields and kinds are accepted (EventedPLEG)"
    ]
