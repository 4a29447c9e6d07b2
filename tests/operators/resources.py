"""Small custom resources of each operator, and the dumps that a real operator would leave."""

from podplan.cluster.rendering import render
from podplan.model.pods import Pod
from podplan.model.requests import requests_of
from tests.manifests import nodes, pod_spec

CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "disk", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "disk.example.com",
    "volumeBindingMode": "WaitForFirstConsumer",
}
CLUSTER = [*nodes(4, memory="16Gi"), CLASS]
SIDECAR = {"name": "exporter", "image": "exporter:1", "resources": {"requests": {"cpu": "7m"}}}


def resource(api_version, kind, spec, name="x", **metadata):
    metadata = {"name": name, "namespace": "default"} | metadata
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def asks(cpu):
    return {"requests": {"cpu": cpu}}


def template(cpu):
    return {"spec": pod_spec(cpu)}


def prometheus(cpu="1", count=2, kind="Prometheus", **spec):
    return resource("monitoring.coreos.com/v1", kind, {"replicas": count, "resources": asks(cpu)} | spec)


def postgres(cpu="1", count=3, **spec):
    fields = {"instances": count, "resources": asks(cpu), "storage": {"size": "1Gi"}}
    return resource("postgresql.cnpg.io/v1", "Cluster", fields | spec)


def kafka(**spec):
    return resource("kafka.strimzi.io/v1beta2", "Kafka", {"kafka": {}} | spec, "k")


def node_pool(cpu="1", count=3):
    storage = {"type": "jbod", "volumes": [{"id": 0, "type": "persistent-claim", "size": "1Gi"}]}
    spec = {"replicas": count, "roles": ["broker"], "resources": asks(cpu), "storage": storage}
    return resource("kafka.strimzi.io/v1beta2", "KafkaNodePool", spec, labels={"strimzi.io/cluster": "k"})


def elasticsearch(cpu="1", count=3, others=(), **spec):
    pods = {"spec": {"containers": [{"name": "elasticsearch", "resources": asks(cpu)}]}}
    node_sets = [{"name": "hot", "count": count, "podTemplate": pods}, *others]
    return resource(
        "elasticsearch.k8s.elastic.co/v1", "Elasticsearch", {"version": "9.0.0", "nodeSets": node_sets} | spec
    )


def ray(cpu="1", count=2, group=None, **spec):
    workers = {"groupName": "cpu", "replicas": count, "template": template(cpu)} | (group or {})
    groups = {"headGroupSpec": {"template": template(cpu)}, "workerGroupSpecs": [workers]}
    return resource("ray.io/v1", "RayCluster", groups | spec)


def spark(cpu="1", count=2, **spec):
    roles = {"driver": {"coreRequest": cpu}, "executor": {"coreRequest": cpu, "instances": count}}
    return resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", {"type": "Scala"} | roles | spec)


def replicated_job(name="train", cpu="1", count=2, **fields):
    job = {"parallelism": 2, "completions": 2, "backoffLimit": 0, "template": template(cpu)}
    return {"name": name, "replicas": count, "template": {"spec": job}} | fields


def job_set(cpu="1", count=2, **spec):
    return resource(
        "jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": [replicated_job("train", cpu, count)]} | spec
    )


def leader_worker_set(cpu="1", count=2, **group):
    spec = {"replicas": count, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template(cpu)} | group}
    return resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec)


def active(plane):
    return sorted((pod for pod in plane.store.all(Pod) if pod.active), key=lambda pod: pod.name)


def requested(plane, name="cpu"):
    return [requests_of(pod.spec).get(name, 0) for pod in active(plane)]


def uids(plane):
    return {pod.uid for pod in active(plane)}


def as_real_dump(plane):
    """Return a plane's objects without podplan's marks, and with a sidecar that no adapter knows of."""

    def realistic(value):
        if isinstance(value, list):
            return [realistic(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {key: realistic(item) for key, item in value.items() if not key.startswith("podplan.dev/")}
        if "containers" in kept and "dnsPolicy" in kept:
            kept["containers"] = [*kept["containers"], SIDECAR]
        return kept

    return [realistic(render(plane, obj)) for obj in plane.store.all_objects()]
