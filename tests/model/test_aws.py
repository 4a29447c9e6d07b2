"""EC2 instance types, against the figures that AWS publishes."""

import pytest

from podplan.model import aws

MIB = 2**20


@pytest.mark.parametrize(
    ("name", "cpu", "pods", "architecture"),
    [
        ("m5.large", 1930, 29, "amd64"),
        ("c6a.xlarge", 3920, 58, "amd64"),
        ("r7g.2xlarge", 7910, 58, "arm64"),
        ("t3.medium", 1930, 17, "amd64"),
        ("g5.12xlarge", 47810, 234, "amd64"),
        ("m6id.4xlarge", 15890, 234, "amd64"),
    ],
)
def test_a_name_gives_the_allocatable_cpu_and_pods(name, cpu, pods, architecture):
    found = aws.from_name(name)
    assert (found.allocatable["cpu"], found.allocatable["pods"]) == (cpu, pods)
    assert found.labels["kubernetes.io/arch"] == architecture


def test_memory_is_less_the_hypervisor_the_kubelet_and_the_eviction_threshold():
    assert aws.from_name("m5.large").allocatable["memory"] == (8192 - 615 - (255 + 11 * 29) - 100) * MIB


def test_labels_are_cut_from_the_name():
    labels = aws.from_name("c7g.xlarge").labels
    parts = [labels[f"karpenter.k8s.aws/instance-{part}"] for part in ("category", "generation", "family", "size")]
    assert parts == ["c", "7", "c7g", "xlarge"]
    assert labels["karpenter.k8s.aws/instance-memory"] == "8192"


@pytest.mark.parametrize("name", ["i3.large", "c5n.large", "c4.large", "g5.large", "m5.metal", "m5", "n2-standard-4"])
def test_a_name_that_does_not_give_the_size_gives_no_type(name):
    assert aws.from_name(name) is None


def test_no_type_has_a_price_unless_it_is_given_one():
    names = [name for family in aws.COMMON_FAMILIES for name in aws.names_in(family)]
    assert {offering.price for name in names for offering in aws.from_name(name).offerings} == {None}
