"""The fields and kinds that depend on the version or on a feature gate. The expectations are from kubernetes/api."""

import pytest

from podplan import Cluster, InputError
from podplan.model.taints import Taint, Toleration
from tests.gangs import gang_job, native_group
from tests.manifests import job, manifest, node, nodes, pod, workload

COMPARING = {"kube_version": "1.35", "feature_gates": {"TaintTolerationComparisonOperators": True}}
GANG_GATES = {"GenericWorkload": True, "GangScheduling": True}


def above(value):
    return [{"key": "sla", "operator": "Gt", "value": value, "effect": "NoSchedule"}]


def placed(cluster):
    return sum(bool(found.node) for found in cluster.pods())


@pytest.mark.parametrize(
    ("operator", "bound", "value", "expected"),
    [
        ("Gt", "950", "990", True),
        ("Gt", "950", "950", False),
        ("Gt", "9", "10", True),
        ("Lt", "0", "-1", True),
        ("Lt", "950", "990", False),
        ("Gt", "1", "010", False),
        ("Gt", "1", "high", False),
        ("Lt", "1", "", False),
        ("Gt", "1", str(2**63), False),
    ],
)
def test_gt_and_lt_compare_canonical_integers(operator, bound, value, expected):
    assert Toleration(key="k", operator=operator, value=bound).tolerates(Taint(key="k", value=value)) is expected


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        ({"kube_version": "1.36"}, "950", 'Unsupported value: "Gt".*--feature-gates TaintTolerationComparison'),
        (COMPARING, "0950", "must be a valid decimal integer in canonical form"),
        (COMPARING, str(2**63), "value out of range"),
    ],
)
def test_a_comparison_needs_its_gate_and_a_number(options, value, message):
    with pytest.raises(InputError, match=message):
        Cluster(**options).apply(workload("web", tolerations=above(value)))


def test_a_pod_is_evicted_when_a_taint_falls_below_its_bound():
    tolerations = [{"key": "sla", "operator": "Gt", "value": "950"}]
    cluster = Cluster(node("n"), **COMPARING).apply(pod("p", tolerations=tolerations))
    cluster.taint("n", "sla=990:NoExecute")
    assert placed(cluster) == 1
    cluster.taint("n", "sla=900:NoExecute", overwrite=True)
    assert not cluster.pods()


def test_a_workload_with_no_pods_also_shows_that_a_gate_is_on():
    tainted = node("n", taints=[{"key": "sla", "value": "990", "effect": "NoSchedule"}])
    cluster = Cluster(tainted, workload("idle", 0, tolerations=above("950")), kube_version="1.36")
    cluster.scale("deploy/idle", 2)
    assert placed(cluster) == 2


@pytest.mark.parametrize(
    ("version", "fields", "message"),
    [
        ("1.34", {"schedulingGroup": {"podGroupName": "g"}}, r"schedulingGroup.*exists from Kubernetes 1\.36;"),
        (
            "1.36",
            {"workloadRef": {"name": "w", "podGroup": "g"}},
            r"from Kubernetes 1\.35, and is gone in 1\.36",
        ),
        ("1.31", {"resources": {"limits": {"cpu": "1"}}}, 'unknown field "spec.resources"'),
        ("1.36", {"colour": "red"}, 'unknown field "spec.colour"'),
    ],
)
def test_a_field_of_another_version_is_unknown(version, fields, message):
    with pytest.raises(InputError, match=message):
        Cluster(kube_version=version).apply(pod("p", **fields))


def test_a_field_whose_gate_is_off_is_dropped_with_a_warning():
    cluster = Cluster(*nodes(3), kube_version="1.37").apply(gang_job(native_group("train", 4), 4))
    assert placed(cluster) == 3
    assert cluster.warnings == [
        "the field schedulingGroup is dropped, as the feature gate GenericWorkload is off (Job/train)"
    ]


@pytest.mark.parametrize(
    ("version", "document", "advice"),
    [
        ("1.37", native_group("g", 2), "it needs --feature-gates GenericWorkload=true"),
        ("1.34", native_group("g", 2), r'v1beta1": use --kube-version 1\.37'),
        ("1.37", native_group("g", 2, "v1alpha2"), "use apiVersion scheduling.k8s.io/v1beta1"),
        ("1.33", manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={}), "resource.k8s.io/v1beta2, or"),
        ("1.32", manifest("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "f"), "use apiVersion flowcontrol"),
    ],
)
def test_a_kind_that_is_not_served_is_refused_with_advice(version, document, advice):
    with pytest.raises(InputError, match=f"no matches for kind.*{advice}"):
        Cluster(kube_version=version).apply(document)


def test_an_older_version_takes_the_beta_that_it_serves():
    cluster = Cluster(kube_version="1.31").apply(manifest("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "f"))
    assert cluster.warnings == []


@pytest.mark.parametrize(("gates", "count"), [(GANG_GATES, 0), ({"GenericWorkload": True}, 3)])
def test_gangs_of_1_36_need_the_schedulers_gate_too(gates, count):
    group = native_group("train", 4, "v1alpha2")
    assert (
        placed(Cluster(*nodes(3), kube_version="1.36", feature_gates=gates).apply(group, gang_job(group, 4))) == count
    )


def test_a_dumps_group_shows_that_gangs_are_on():
    group = native_group("train", 4, "v1alpha2")
    assert placed(Cluster(*nodes(3), group, kube_version="1.36").apply(gang_job(group, 4))) == 0


def test_the_basic_policy_places_pods_one_by_one():
    group = native_group("train", None)
    assert placed(Cluster(*nodes(3), group, kube_version="1.37").apply(gang_job(group, 4))) == 3


def test_in_1_35_each_replica_key_of_a_workloads_group_is_a_gang():
    groups = [{"name": "workers", "policy": {"gang": {"minCount": 2}}}]
    manifests = [manifest("scheduling.k8s.io/v1alpha1", "Workload", "train", spec={"podGroups": groups})]
    for key in "ab":
        reference = {"name": "train", "podGroup": "workers", "podGroupReplicaKey": key}
        manifests.append(job(key, {"cpu": "3", "workloadRef": reference}, parallelism=2))
    cluster = Cluster(*nodes(3), kube_version="1.35", feature_gates=GANG_GATES).apply(*manifests)
    assert [found.gang for found in cluster.pods() if found.node] == 2 * ["train/workers/a"]


def test_why_gives_the_bound_of_a_comparison():
    tainted = node("n", taints=[{"key": "sla", "value": "900", "effect": "NoSchedule"}])
    (explanation,) = Cluster(tainted, **COMPARING).apply(pod("p", tolerations=above("950"))).why()
    assert "the toleration is for integers above 950" in explanation.nodes[0].reasons[0].detail


@pytest.mark.parametrize(
    ("value", "message"), [(0, "cannot be 0"), ("0%", "cannot be 0"), ("150%", "greater than 100%"), (-1, "or equal")]
)
def test_a_stateful_sets_max_unavailable_is_validated_only_if_it_is_kept(value, message):
    stateful = workload("db", 1, "StatefulSet", {"updateStrategy": {"rollingUpdate": {"maxUnavailable": value}}})
    assert placed(Cluster(kube_version="1.36").apply(stateful)) == 1
    with pytest.raises(InputError, match=message):
        Cluster(kube_version="1.37").apply(stateful)
