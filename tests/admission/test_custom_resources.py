"""Misspelt, missing and malformed fields of custom resources. What is valid is from each project's definitions."""

import pytest
import yaml

from podplan import Cluster, InputError
from podplan.admission.custom.known_schemas import schemas_for
from podplan.cluster.inventory import Inventory
from podplan.controllers.workloads.operators import registry
from podplan.live.snapshot.document import redacted_object
from podplan.model.kinds import OPTIONAL
from podplan.readers import snapshot_key
from tests.admission.views import View
from tests.autoscaling.node_pools import node_pool
from tests.gangs import cluster_queue, coscheduling_group, flavor, local_queue, volcano_group
from tests.manifests import manifest
from tests.operators import resources as r
from tests.operators.test_other_kinds import description

TAINTS = [{"key": "gpu", "effect": "NoSchedule"}]
SELECTOR = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]}
APART = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": SELECTOR}]}
TEMPLATE = {"metadata": {"labels": {"app": "db"}}, "spec": r.template("2")["spec"] | {"tolerations": TAINTS}}
ROLLOUT = r.resource(
    "argoproj.io/v1alpha1",
    "Rollout",
    {"replicas": 1, "selector": SELECTOR, "template": TEMPLATE, "strategy": {"canary": {"steps": [{"setWeight": 5}]}}},
)
OWNER = r.resource("example.com/v1", "Set", {"replicas": 1, "template": TEMPLATE})
CACHE = [
    description({"name": "server", "forEach": ".spec.groups", "resources": ".size"}),
    r.resource("example.com/v1", "Cache", {"groups": [{"size": r.asks("2")}]}),
]
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
MISTAKES = [
    (cluster_queue(), "nominalQuota:", "nominalQuotas:", 'did you mean "nominalQuota"?'),
    (cluster_queue(), "nominalQuota:", "nominalquota:", 'did you mean "nominalQuota"?'),
    (cluster_queue(cohortName="all"), "cohortName:", "cohort:", '"spec.cohort" (found only in API version v1beta1)'),
    (cluster_queue(queueingStrategy="StrictFIFO"), "StrictFIFO", "StrictFifo", 'Unsupported value: "StrictFifo"'),
    (local_queue(), "clusterQueue:", "queue:", 'unknown field "spec.queue"'),
    (flavor("gpu", nodeTaints=TAINTS), "nodeTaints:", "taints:", 'unknown field "spec.taints"'),
    (node_pool(limits={"cpu": 8}), "limits:", "limts:", 'did you mean "limits"?'),
    (node_pool(), "requirements:", "requirments:", 'did you mean "requirements"?'),
    (node_pool(weight=5), "weight: 5", "weight: 500", "should be less than or equal to 100"),
    (coscheduling_group("g", 2), "minMember:", "minMembers:", 'did you mean "minMember"?'),
    (volcano_group("g", 2), "minMember:", "minAvailable:", 'unknown field "spec.minAvailable"'),
    (r.prometheus(), "replicas:", "replcas:", 'did you mean "replicas"?'),
    (r.prometheus(tolerations=TAINTS), "tolerations:", "toleratons:", 'did you mean "tolerations"?'),
    (r.prometheus(tolerations=TAINTS), "effect:", "efect:", 'unknown field "spec.tolerations[0].efect"'),
    (r.postgres(), "requests:", "request:", 'unknown field "spec.resources.request"'),
    (r.node_pool(), "size:", "sise:", 'did you mean "size"?'),
    (r.elasticsearch(), "resources:", "resource:", 'did you mean "resources"?'),
    (r.spark(), "instances:", "instance:", 'did you mean "instances"?'),
    (ROLLOUT, "setWeight:", "setweight:", 'did you mean "setWeight"?'),
    (OWNER, "tolerations:", "toleratons:", 'did you mean "tolerations"?'),
    (CACHE, "requests:", "reqests:", 'unknown field "spec.groups[0].size.reqests"'),
    *(
        (document, "cpu: '2'", "cpu: 2GB", 'cpu: Invalid value: "2GB": quantities must match')
        for document in (r.prometheus("2"), r.ray("2"), r.job_set("2"), r.leader_worker_set("2"), ROLLOUT, OWNER, CACHE)
    ),
    (node_pool(limits={"memory": "9Gi"}), "memory: 9Gi", "memory: 9GB", '"9GB": must be a quantity; write it like'),
    (node_pool(claim={"expireAfter": "9h"}), "expireAfter: 9h", "expireAfter: 9d", "must be a duration; write it like"),
    (node_pool(), "kind: NodePool", "kind: Nodepool", 'did you mean "NodePool"?'),
    (cluster_queue(), "kind: ClusterQueue", "kind: ClusterQeue", 'did you mean "ClusterQueue"?'),
    (r.postgres(), "kind: Cluster", "kind: cluster", 'did you mean "Cluster"?'),
    (r.CLASS, "kind: StorageClass", "kind: Storageclass", 'did you mean "StorageClass"?'),
    (node_pool(), "key: karpenter.sh/capacity-type", "key: karpenter.sh/capacitytype", '"karpenter.sh" is restricted'),
    (node_pool(), "key: kubernetes.io/arch", "key: kubernetes.io/hostname", '"kubernetes.io/hostname" is restricted'),
    (node_pool(), "key: kubernetes.io/arch", "key: karpenter.k8s.aws/instance-famliy", 'aws/instance-family"?'),
    (node_pool(), "key: kubernetes.io/arch", "key: karpenter.azure.com/sku-famliy", 'com/sku-family"?'),
    (r.postgres(), "instances: 3", "instances: 0", "should be greater than or equal to 1"),
    (r.node_pool(), "- broker", "- brokers", 'Unsupported value: "brokers"'),
    (r.node_pool(), "type: persistent-claim", "type: persistentClaim", 'Unsupported value: "persistentClaim"'),
    (r.postgres(), "size: 1Gi", "size: 1GB", 'spec.storage.size: Invalid value: "1GB"'),
    (r.spark("2"), "coreRequest: '2'", "coreRequest: two", 'spec.driver.coreRequest: Invalid value: "two"'),
    *(
        (document, "operator: In", "operator: in", "not a valid selector operator")
        for document in (
            r.prometheus(affinity={"podAntiAffinity": APART}),
            r.postgres(affinity={"additionalPodAntiAffinity": APART}),
            r.elasticsearch(podDisruptionBudget={"spec": {"selector": SELECTOR}}),
            ROLLOUT,
        )
    ),
]


def warnings_for(*documents):
    return Cluster(*r.CLUSTER).apply(*documents).warnings


@pytest.mark.parametrize(("documents", "right", "wrong", "cause"), MISTAKES, ids=lambda each: str(each)[:20])
def test_a_mistake_is_refused_at_its_line(tmp_path, documents, right, wrong, cause):
    text, file = yaml.safe_dump_all(documents if isinstance(documents, list) else [documents]), tmp_path / "given.yaml"
    file.write_text(text)
    assert not any("unknown field" in each for each in Cluster(*r.CLUSTER).apply(file).warnings)
    file.write_text(text.replace(right, wrong, 1))
    with pytest.raises(InputError) as raised:
        Cluster(*r.CLUSTER).apply(file)
    assert cause in raised.value.cause
    assert raised.value.origin == (str(file), text[: text.index(right)].count("\n") + 1)


def test_a_missing_field_is_refused():
    queue = cluster_queue()
    del queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"]
    with pytest.raises(InputError, match=r"resources\[0\].nominalQuota: Required value"):
        Cluster(*r.CLUSTER).apply(queue)
    pool = r.node_pool()
    del pool["spec"]["replicas"]
    with pytest.raises(InputError, match=r"spec.replicas: Required value"):
        Cluster(*r.CLUSTER).apply(pool)


@pytest.mark.parametrize(("build", "typo"), [(r.prometheus, "replcas"), (node_pool, "limts")])
def test_a_snapshots_redaction_hides_no_mistake(build, typo):
    key = snapshot_key.get_or_create()
    dump = [Inventory(key_id=snapshot_key.id_of(key)).document(), *r.CLUSTER, redacted_object(build(), key)]
    with pytest.raises(InputError, match=f'unknown field "spec.{typo}"'):
        Cluster(*dump).apply(build(**{typo: 1}))


def test_a_step_is_refused_too(tmp_path):
    file = tmp_path / "pool.yaml"
    file.write_text(yaml.safe_dump(node_pool(limts={"cpu": 8})))
    result = Cluster(*r.CLUSTER).run(f"apply -f {file}")
    assert not result.ok
    assert 'unknown field "spec.limts"' in str(result)


@pytest.mark.parametrize(
    "document",
    [
        cluster_queue(cohort="all") | {"apiVersion": "kueue.x-k8s.io/v1beta1"},
        cluster_queue(fairSharing={"weight": 2}, admissionScope={"admissionMode": "NoAdmissionFairSharing"}),
        node_pool(replicas=2, disruption={"consolidationPolicy": "Balanced", "consolidateAfter": "1m"}),
        volcano_group("g", 2, queue="default", subGroupPolicy=[{"name": "part", "subGroupSize": 2}]),
        r.prometheus(ruleSelector={}, retention="1d", baseImage="prometheus"),
        r.prometheus(topologySpreadConstraints=[{"additionalLabelSelectors": "OnShard"}]),
        r.ray(group={"rayStartParams": {}, "resources": {"GPU": "1"}}),
        r.elasticsearch(others=[{"name": "cold", "config": {"node.role": "any setting"}}]),
    ],
)
def test_valid_fields_pass_and_so_does_their_redacted_form(document):
    for each in (document, redacted_object(document, b"key")):
        assert not any("unknown field" in warning for warning in Cluster(*r.CLUSTER).apply(each).warnings)


@pytest.mark.parametrize(
    "document", [r.prometheus(alertSelector={}), cluster_queue(alertSelector={}) | {"apiVersion": "kueue.x-k8s.io/v9"}]
)
def test_a_field_that_a_newer_release_may_have_causes_a_warning(document):
    assert any('"spec.alertSelector": kubectl refuses it, unless' in each for each in warnings_for(document))


@pytest.mark.parametrize(
    ("documents", "warning"),
    [
        ([r.postgres(replicas=3)], '"spec.replicas" (did you mean "instances"?): kubectl refuses it'),
        ([r.ray(rayversion="2")], '"spec.rayversion" (did you mean "rayVersion"?): kubectl refuses it'),
        ([r.postgres() | {"apiVersion": "postgresql.cnpg.io/v2"}], "unknown apiVersion postgresql.cnpg.io/v2"),
        ([node_pool(labels={"karpenter.k8s.aws/instance-gpu-cores": "1"})], "unless it is newer than podplan knows"),
        ([node_pool(labels={"node-role.kubernetes.io/web": ""})], "Karpenter before 1.9 refuses"),
        ([node_pool(disruption={"consolidationPolicy": "WhenEmpty"})], "without consolidateAfter"),
        ([r.kafka()], "Strimzi refuses a Kafka with no replicas"),
        ([r.node_pool()], "finds no Kafka that the label strimzi.io/cluster names"),
        ([r.ray(group={"minReplicas": 3, "maxReplicas": 1})], "minReplicas is over its maxReplicas"),
    ],
)
def test_what_the_real_cluster_may_refuse_causes_a_warning(documents, warning):
    assert any(warning in each for each in warnings_for(*documents))


@pytest.mark.parametrize(
    "documents",
    [
        [r.node_pool(), r.kafka()],
        [r.kafka(), r.node_pool()],
        [node_pool(labels={"karpenter.k8s.aws/instance-cpu": "4", "node-restriction.kubernetes.io/team": "a"})],
        [r.spark() | {"spec": {"driver": {}, "executor": {}}}],
        [r.prometheus(kind="PrometheusAgent"), r.resource("monitoring.coreos.com/v1alpha1", "AlertmanagerConfig", {})],
    ],
)
def test_what_every_release_accepts_causes_no_warning(documents):
    assert not [each for each in warnings_for(*documents) if "refuses" in each or "Strimzi" in each]


def test_fields_of_another_version_share_one_hint():
    newer = node_pool(claim={"expireAfter": "9h", "terminationGracePeriod": "1h"})
    with pytest.raises(InputError, match="found only in API version v1") as raised:
        Cluster(*r.CLUSTER).apply(newer | {"apiVersion": "karpenter.sh/v1beta1"})
    assert raised.value.cause.count("found only") == 1


def test_the_clusters_own_definition_allows_a_newer_field():
    spec = {"type": "object", "properties": {name: {"type": "string"} for name in ("clusterQueue", "clusterQueues")}}
    version = {"name": "v1beta2", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}
    name = "localqueues.kueue.x-k8s.io"
    definition = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec={"versions": [version]})
    newer = local_queue(clusterQueues="other")
    assert not Cluster(*r.CLUSTER, definition).apply(newer).warnings
    with pytest.raises(InputError, match="unknown field"):
        Cluster(*r.CLUSTER).apply(newer)


def test_the_clusters_own_definition_allows_a_newer_value_and_version():
    versions = [{"name": name, "schema": {"openAPIV3Schema": ANYTHING}} for name in ("v1", "v2")]
    name = "clusters.postgresql.cnpg.io"
    definition = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec={"versions": versions})
    for newer in (r.postgres(count=0), r.postgres() | {"apiVersion": "postgresql.cnpg.io/v2"}):
        assert not any("unknown" in each for each in Cluster(*r.CLUSTER, definition).apply(newer).warnings)


def test_a_dump_is_lenient_and_its_faults_do_not_block_a_change():
    cluster = Cluster(*r.CLUSTER, local_queue(future=1, stopPolicy="Later"))
    assert cluster.run("label localqueue team a=b").ok
    assert not cluster.apply(local_queue(future=2)).warnings


@pytest.mark.parametrize("kind", [kind for kind in OPTIONAL if registry.snapshot_fields(kind.group_kind)])
def test_the_schema_is_generated_from_the_adapters_as_they_are(kind):
    def compare(place, read):
        place = place.items or place
        for name in place.properties.keys() & read.keys():
            inner = place.properties[name]
            assert inner.format or inner.type or inner.items or inner.properties or inner.preserves_unknown_fields
            if isinstance(read[name], dict):
                compare(inner, read[name])

    known = schemas_for({"apiVersion": kind.api_version, "kind": kind.kind}, View()).known
    compare(known.properties["spec"], registry.snapshot_fields(kind.group_kind)["spec"])
